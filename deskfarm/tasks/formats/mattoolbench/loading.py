"""Turning one of MatToolBench's task files into a `Task`."""

import re
from collections.abc import Iterator
from typing import Any, Self

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter, model_validator

from deskfarm.core.model import Model
from deskfarm.core.task import Task
from deskfarm.tasks import needs
from deskfarm.tasks.base import LoadedTask, Source
from deskfarm.tasks.files import TaskFiles, is_remote
from deskfarm.tasks.formats.osworld import loading as osworld
from deskfarm.tasks.setup.steps import File, Text

FORMAT = "mattoolbench"
OCR = "ocr"

_LINUX_PATH = '"/home/'
"""MatToolBench's own tasks are for Windows. This path marks a task as one for Linux."""
_READS_SCREENSHOTS = "check_"
_USES_A_JUDGE = {"origin_aesthetic_score", "validate_file_with_model", "validate_image_with_model"}
_DATABASES = {"materialproject", "oqmd", "optimade"}
_FILES = TypeAdapter(list[File])


class Step(Model):
    """A set-up step. Upstream's controller performs it, so only downloads are validated here."""

    model_config = ConfigDict(extra="ignore")

    type: Text
    parameters: dict[str, JsonValue]

    @property
    def files(self) -> list[File]:
        if self.type != "download":
            return []
        return _FILES.validate_python(self.parameters.get("files"))

    @model_validator(mode="after")
    def _names_its_files(self) -> Self:
        _ = self.files
        return self


class Evaluator(osworld.Evaluator):
    postconfig: list[Step] = Field(default_factory=list)  # type: ignore[assignment]

    @property
    def checkpoints(self) -> list[str]:
        """A name for each sub-check, if there are several."""
        results: Any = self.result if isinstance(self.result, list) else []
        return [f"{number}-{result['type']}" for number, result in enumerate(results, 1)]

    @model_validator(mode="after")
    def _has_both_sides_of_each_sub_check(self) -> Self:
        if isinstance(self.func, list):
            if not isinstance(self.result, list) or not all(self.result):
                raise ValueError('each "result" needs a "type"')
            if not self.expected:
                raise ValueError('"expected" is missing: give null for a metric that has none')
        return self


class Definition(Model):
    """A MatToolBench task's `Task.definition`."""

    config: list[Step] = Field(default_factory=list)
    evaluator: Evaluator

    @property
    def steps(self) -> list[Step]:
        return [*self.config, *self.evaluator.postconfig]

    def names(self) -> Iterator[tuple[str, str]]:
        """Each step, getter and metric that it names."""
        yield from (("step", step.type) for step in self.steps)
        yield from (("getter", str(getter["type"])) for getter in self.evaluator.getters)
        yield from (("metric", name) for name in self.evaluator.metrics)

    def urls(self) -> Iterator[str]:
        yield from (file.url for step in self.steps for file in step.files)
        yield from (url for url, _ in self.evaluator.cloud_files())


class Manifest(Definition):
    model_config = ConfigDict(extra="ignore")

    id: str
    instruction: Text
    related_apps: list[str] = Field(default_factory=list)
    trajectory: str = ""
    """A path such as `trajectories/jade/`, which is the only field that tells the domain."""


def load_task(source: Source) -> LoadedTask:
    manifest, files = source.parse(Manifest), TaskFiles(source)
    for url in manifest.urls():
        files.require("the url", url)
    folder = "".join(re.findall(r"\w+", manifest.trajectory.lower())[1:2])
    task = Task(
        id=manifest.id,
        format=FORMAT,
        instruction=manifest.instruction,
        domain="mp" if folder == "materialproject" else folder,
        definition=manifest.model_dump(
            mode="json", include=set(Definition.model_fields), exclude_unset=True
        ),
        checkpoints=manifest.evaluator.checkpoints,
        needs=sorted(_needs(manifest)),
        infeasible=manifest.evaluator.infeasible,
    )
    return files.attach(task)


def _needs(manifest: Manifest) -> set[str]:
    found = {needs.application(label) for label in manifest.related_apps} - {"python"}
    getters = {str(getter["type"]) for getter in manifest.evaluator.getters}
    others = {
        needs.WINDOWS: _LINUX_PATH not in manifest.model_dump_json(),
        needs.NETWORK: found & _DATABASES,
        needs.DOWNLOADS: any(map(is_remote, manifest.urls())),
        needs.JUDGE: getters & _USES_A_JUDGE,
        OCR: any(getter.startswith(_READS_SCREENSHOTS) for getter in getters),
    }
    return found | {need for need, is_needed in others.items() if is_needed}
