"""OSWorld's task files, graded by OSWorld's own code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.images.software import Software
from deskfarm.runtime.packages import Finding, Say
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import isolation, needs
from deskfarm.tasks.base import Bench, Format, Harness, LoadedTask, Source
from deskfarm.tasks.files import config_and_files, is_remote
from deskfarm.tasks.formats.osworld import graders, upstream
from deskfarm.tasks.formats.osworld.harness import OSWorldHarness
from deskfarm.tasks.formats.osworld.loading import FORMAT, Definition, load_task
from deskfarm.tasks.needs import name_some, needing
from deskfarm.tasks.setup import downloads, programs
from deskfarm.tasks.setup.accounts import read_accounts
from deskfarm.tasks.setup.steps import Runs, stay_in_desktop, urls_in

IMAGE = "osworld"

_ONLINE_TASKS = {
    *("42f4d1c7", "48d05431", "68a25bd4", "69acbb55", "6f4073b8", "873cafdd", "94d95f96"),
    *("a82b78bb", "b337d106", "bba3381f", "c7c1e4c3", "deec51c9", "e1fc0df3", "f8369178"),
}
"""Only their instructions tell that the agent must install or look up something. Model-labelled."""


class OSWorldFormat(Format):
    name = FORMAT
    code = (graders.PACKAGE,)
    has_default_code = True

    def default_code_digest(self, settings: Settings) -> Digest:
        return graders.digest(graders.find(settings))

    def claims(self, source: Source) -> bool:
        evaluator = source.fields.get("evaluator")
        return isinstance(evaluator, dict) and bool({"func", "result"} & evaluator.keys())

    def load(self, source: Source) -> LoadedTask:
        return load_task(source)

    def further_needs(self, task: Task) -> set[str]:
        return {needs.NETWORK} if task.id.partition("-")[0] in _ONLINE_TASKS else set()

    def can_start_warm(self, task: Task) -> bool:
        return stay_in_desktop(Definition.model_validate(task.definition).config)

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        config = Definition.checked(task.definition).config
        return config_and_files(task, (url for _, url in urls_in(config, "config")))

    def missing_software(self, task: Task, present: Software, blobs: Blobs) -> Software:
        """Only what is launched counts, since OSWorld goes on when a command fails."""
        config = Definition.model_validate(task.definition).config
        set_up = "\n".join(step.line for step in config if isinstance(step, Runs))
        if programs.may_add_software(set_up):
            return Software()
        return Software.of(programs=programs.launched(task, config)) - present

    def prepare(self, image: str, settings: Settings, say: Say) -> None:
        if image == IMAGE:
            isolation.grader_venv.build(settings, say)

    def findings(self, settings: Settings) -> list[Finding]:
        try:
            code = _working_graders(settings).code[graders.PACKAGE]
        except BadInput as error:
            return [Finding("OSWorld's graders", False, str(error), required=False)]
        return [Finding("OSWorld's graders", True, str(code), required=False)]

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        desktop = spec.desktop
        image = desktop.image if backend_for(desktop, settings).is_managed else None
        if image == "base":
            raise BadInput(
                f"{name_some(tasks)}: OSWorld's tasks need its applications: "
                f"add desktop.image={IMAGE}"
            )
        ungradable = _ungradable(tasks, _working_graders(settings))
        warnings = [f"{name_some(some)}: will fail, as {why}" for why, some in ungradable.items()]
        if sum(map(len, ungradable.values())) == len(tasks):
            raise BadInput("; ".join(warnings[:3]))
        warnings += _undownloadable(tasks, settings)
        if (desktop.width, desktop.height) != (upstream.DESKTOP.width, upstream.DESKTOP.height):
            warnings.append("OSWorld's tasks were written for a screen of 1920x1080")
        return warnings

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        found = graders.find(settings)
        ungradable = _ungradable(tasks, found).items()
        deviations = [f"No score for {name_some(some)}, as {why}." for why, some in ungradable]
        deviations += upstream.deviations(tasks, spec, read_accounts(settings))
        if FORMAT in settings.checkouts:
            return Provenance(deviations=deviations)
        release = f"The graders are those of {isolation.grader_venv.RELEASE}, and not a checkout's."
        digests: dict[str, str | None] = {"graders": graders.digest(found)}
        return Provenance(digests=digests, deviations=[release, *deviations])

    def harness(self, bench: Bench) -> Harness:
        return OSWorldHarness(bench)


def _working_graders(settings: Settings) -> isolation.Program:
    found = graders.find(settings)
    isolation.probe(found, settings)
    return found


def _ungradable(tasks: Sequence[Task], found: isolation.Program) -> dict[str, list[Task]]:
    """The tasks that these graders cannot grade, by the reason."""
    ungradable, functions = defaultdict(list), graders.functions(found)
    for task in tasks:
        evaluator = Definition.model_validate(task.definition).evaluator
        if why := graders.why_ungradable(evaluator, found, functions):
            ungradable[why].append(task)
    return ungradable


def _undownloadable(tasks: Sequence[Task], settings: Settings) -> Iterator[str]:
    def lacks_one(task: Task) -> bool:
        urls = (url for _, url in Definition.model_validate(task.definition).urls())
        return any(is_remote(url) and not downloads.find(url, settings) for url in urls)

    if settings.downloads and (some := list(filter(lacks_one, needing(needs.DOWNLOADS, tasks)))):
        yield f"{name_some(some)}: will fail, as DESKFARM_DOWNLOADS lacks a file"
