"""OSWorld V2's task classes, set up and graded by their own code in the confined process."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deskfarm.core.assets import asset_name
from deskfarm.core.errors import BadInput
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.packages import Say
from deskfarm.tasks import isolation
from deskfarm.tasks.base import Bench, Format, Harness, LoadedTask, Source
from deskfarm.tasks.formats.osworld_v2 import checkout, loading
from deskfarm.tasks.formats.osworld_v2.deviations import deviations, is_their_image
from deskfarm.tasks.formats.osworld_v2.harness import NO_GITLAB, V2Harness
from deskfarm.tasks.formats.osworld_v2.loading import Definition
from deskfarm.tasks.formats.osworld_v2.set_up_code import without_graders
from deskfarm.tasks.needs import name_some, needing
from deskfarm.tasks.reading import read_python


class OSWorldV2Format(Format):
    name = loading.FORMAT
    pattern = "task_*.py"
    code = checkout.CODE

    def read(self, path: Path) -> Any:
        return {}  # `load` parses it, so that a broken file stops only a run that wants it.

    def claims(self, source: Source) -> bool:
        return loading.is_task_class(source.path)

    def default_id(self, source: Source) -> str:
        return source.path.stem[len("task_") :]

    def load(self, source: Source) -> LoadedTask:
        return loading.load_task(source)

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        """A task has only its file's digest, so the code is read from its run's checkout."""
        definition = Definition.checked(task.definition)
        try:
            file = checkout.task_file(checkout.require(settings), definition)
        except BadInput as error:
            raise BadInput(
                f"task {task.id}: the farm no longer has the {definition.file} that was played, so "
                "it cannot tell that only the grader changed: import each version of the checkout, "
                "instead of editing one in DESKFARM_CHECKOUTS"
            ) from error
        return {"code outside its graders": without_graders(read_python(file))}

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        root = checkout.require(settings)
        files = [checkout.task_file(root, Definition.checked(task.definition)) for task in tasks]
        if not settings.osworld_v2_sites and (some := needing(loading.SITES, tasks)):
            raise BadInput(
                f"{name_some(some)}: host V2's mock sites, and set DESKFARM_OSWORLD_V2_SITES"
            )
        is_imported = spec.assets.get(asset_name(self.name, "downloads")) is not None
        assets = None if is_imported else checkout.assets(root, settings)
        isolation.probe(checkout.program(root, assets, settings), settings)
        return [*_unknown_functions(root, tasks, files), *_warnings(tasks, spec, settings)]

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        return Provenance(deviations=list(deviations(tasks, spec, settings)))

    def prepare(self, image: str, settings: Settings, say: Say) -> None:
        if image == self.name:
            isolation.grader_venv.build(settings, say)

    def harness(self, bench: Bench) -> Harness:
        return V2Harness(bench)


def _unknown_functions(root: Path, tasks: Sequence[Task], files: Sequence[Path]) -> list[str]:
    known, callers = isolation.functions_in(root / "desktop_env"), defaultdict(list)
    for task, file in zip(tasks, files, strict=True):
        for function in sorted(loading.outline_of(file).grading_calls - known):
            callers[function].append(task)
    return [
        f"{name_some(some)}: will fail, as the checkout has no metric or getter {function}"
        for function, some in callers.items()
    ]


def _warnings(tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Iterator[str]:
    if some := needing(loading.GITLAB, tasks):
        yield f"{name_some(some)}: will fail, as {NO_GITLAB}"
    if not is_their_image(spec.desktop, settings):
        yield f"the image {spec.desktop.image} lacks many of the applications of OSWorld V2's own"
