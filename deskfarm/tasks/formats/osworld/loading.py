"""Turning one of OSWorld's task files into a `Task`."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter, model_validator

from deskfarm.core.model import Model
from deskfarm.core.task import Task
from deskfarm.tasks import needs
from deskfarm.tasks.base import LoadedTask, Source
from deskfarm.tasks.files import TaskFiles
from deskfarm.tasks.formats.osworld.drive_files import DriveFiles
from deskfarm.tasks.reading import parse
from deskfarm.tasks.setup.steps import Step, Text, urls_in

FORMAT = "osworld"
DRIVE_GETTER = "googledrive_file"

_DOMAIN_IN_URL = re.compile(r"_osworld_file_cache/resolve/[^/]+/(\w+)/")
_WINDOWS_PATH = re.compile(r'"[A-Za-z]:\\\\')
_ONLINE_GETTERS = {
    "gotoRecreationPage_and_get_html_content",
    "info_from_website",
    "page_info",
    "pdf_from_url",
}
"""The getters that have the desktop's browser load a live site."""

Getter = dict[str, JsonValue]


class Evaluator(Model):
    """A task's `evaluator`. Only its shape is validated, and upstream gets it unchanged."""

    model_config = ConfigDict(extra="allow")

    func: JsonValue
    conj: Literal["and", "or"] = "and"
    result: JsonValue = None
    expected: JsonValue = None
    options: JsonValue = None
    postconfig: list[Step] = Field(default_factory=list)

    @property
    def metrics(self) -> list[str]:
        return [str(name) for name in _listed(self.func)]

    @property
    def getters(self) -> list[Getter]:
        given = _listed(self.result) + _listed(self.expected)
        return [getter for getter in given if isinstance(getter, dict) and getter]

    @property
    def infeasible(self) -> bool:
        return self.func == "infeasible"

    def cloud_files(self) -> Iterator[tuple[str, str]]:
        """The URL of each file that upstream would download, and its name in the cache folder."""
        for getter in self.getters:
            if getter["type"] == "cloud_file":
                urls, names = _listed(getter["path"]), _listed(getter["dest"])
                yield from zip(map(str, urls), map(str, names), strict=False)

    def for_upstream(self, served: Callable[[Getter], Getter] = dict) -> dict[str, Any]:
        """`served` may put another getter in the place of each."""
        fields = self.model_dump(mode="json", exclude={"postconfig"}, exclude_none=True)
        for key in ("result", "expected"):
            if isinstance(given := fields.get(key), list):
                fields[key] = [getter and served(getter) for getter in given]
            elif given:
                fields[key] = served(given)
        return fields

    @model_validator(mode="after")
    def _has_a_getter_for_each_metric(self) -> Self:
        if not _are_names(self.func):
            raise ValueError('"func" must be the name of a metric, or a list of names')
        if not self.result and not self.infeasible:
            raise ValueError('"result" is missing')
        for key in ("result", "expected", "options"):
            if value := getattr(self, key):
                _check_shape(key, value, self.func)
        for getter in self.getters:
            if not isinstance(getter.get("type"), str):
                raise ValueError('each "result" and "expected" needs a "type"')
            if getter["type"] in ("cloud_file", "vm_file"):
                for key in ("path", "dest"):
                    if not _are_names(getter.get(key)):
                        raise ValueError(f'a {getter["type"]} has no "{key}"')
            if getter["type"] == DRIVE_GETTER:
                DriveFiles.of(getter)
        return self


class Definition(Model):
    """An OSWorld task's `Task.definition`."""

    config: list[Step] = Field(default_factory=list)
    evaluator: Evaluator

    def urls(self) -> Iterator[tuple[str, str]]:
        """Each file that set-up or grading fetches: the key that names it, and its URL."""
        yield from urls_in(self.config, "config")
        yield from urls_in(self.evaluator.postconfig, "evaluator.postconfig")
        yield from (("evaluator's cloud_file", url) for url, _ in self.evaluator.cloud_files())


class Manifest(Definition):
    model_config = ConfigDict(extra="ignore")

    id: str
    instruction: Text
    related_apps: list[str] = Field(default_factory=list)
    proxy: bool = False
    needs: list[Text] = Field(default_factory=list)
    cli_preferred: bool | None = None


_MANIFEST = TypeAdapter(Manifest)


def load_task(source: Source) -> LoadedTask:
    manifest = parse(_MANIFEST, source.fields, source.path)
    files = TaskFiles(source)
    for key, url in manifest.urls():
        files.require(key, url)
    task = Task(
        id=manifest.id,
        format=FORMAT,
        instruction=manifest.instruction,
        domain=_domain(manifest),
        definition=manifest.model_dump(mode="json", include=set(Definition.model_fields)),
        needs=sorted(_needs(manifest)),
        infeasible=manifest.evaluator.infeasible,
        cli_preferred=manifest.cli_preferred,
    )
    return files.attach(task)


def _domain(manifest: Manifest) -> str:
    """The folder that upstream keeps the task in, told from its content so that it may move."""
    for _, url in manifest.urls():
        if found := _DOMAIN_IN_URL.search(url):
            return found[1]
    if len(manifest.related_apps) > 1:
        return "multi_apps"
    return needs.application("".join(manifest.related_apps))


def _needs(manifest: Manifest) -> set[str]:
    steps = [*manifest.config, *manifest.evaluator.postconfig]
    urls = (url for _, url in manifest.urls())
    found = needs.needs_of(steps, urls, manifest.related_apps)
    found.update(manifest.needs)
    getters = {getter["type"] for getter in manifest.evaluator.getters}
    if manifest.proxy:
        found |= {needs.PROXY, needs.NETWORK}
    if getters & _ONLINE_GETTERS:
        found.add(needs.NETWORK)
    if DRIVE_GETTER in getters:
        found.add(needs.GOOGLE_ACCOUNT)
    has_windows_path = _WINDOWS_PATH.search(manifest.model_dump_json(exclude={"instruction"}))
    if has_windows_path or found & needs.OFFICE:
        found.add(needs.WINDOWS)
    return found


def _listed(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [value]


def _are_names(value: JsonValue) -> bool:
    return bool(value) and all(isinstance(name, str) and name for name in _listed(value))


def _check_shape(key: str, value: JsonValue, func: JsonValue) -> None:
    if not isinstance(func, list):
        if not isinstance(value, dict):
            raise ValueError(f'"{key}" must be an object, as "func" names one metric')
    elif not isinstance(value, list) or len(value) != len(func):
        raise ValueError(f'"{key}" must be a list of {len(func)}, as "func" is')
    elif not all(item is None or isinstance(item, dict) for item in value):
        raise ValueError(f'"{key}" must be a list of objects')
