"""ScienceBoard's task files, set up and graded by ScienceBoard's own code."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.tasks.base import Bench, Harness, LoadedTask, Source, set_up_files
from deskfarm.tasks.formats.scienceboard import program as inside
from deskfarm.tasks.formats.scienceboard import synthetic
from deskfarm.tasks.formats.scienceboard.harness import ScienceBoardHarness
from deskfarm.tasks.formats.scienceboard.loading import APPLICATIONS, FORMAT, Definition, load_task
from deskfarm.tasks.formats.scienceboard.support_check import unsupported_in
from deskfarm.tasks.isolation import CheckoutFormat, Program
from deskfarm.tasks.isolation.grader_venv import GraderVenv
from deskfarm.tasks.needs import name_some

TASKS = 169

_PACKAGE = "sci"
_APART = ("evaluate", "instruction", "steps")
"""The keys of a task's file that play no part in its set-up."""
_OUR_IMAGES = ("base", "osworld")


class ScienceBoardFormat(CheckoutFormat):
    name = FORMAT
    title = "ScienceBoard"
    code = (_PACKAGE,)

    def claims(self, source: Source) -> bool:
        keys = {"sort", "initialize", "evaluate"} & source.fields.keys()
        # Two are enough, so that a task which lacks one is reported, not passed over.
        return len(keys) >= 2 or synthetic.is_synthetic(source)

    def default_id(self, source: Source) -> str:
        """Each application numbers its files from A-01."""
        return f"{source.fields.get('type')}-{source.path.stem}"

    def load(self, source: Source) -> LoadedTask:
        return synthetic.load_task(source) if synthetic.is_synthetic(source) else load_task(source)

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        parts = {f'"{key}"': value for key, value in task.definition.items() if key not in _APART}
        return {**parts, **set_up_files(task, task.files)}

    def program(self, package: Path, installed: GraderVenv) -> Program:
        title, code = "ScienceBoard's code", {_PACKAGE: package}
        return Program(title, [inside.__name__], installed, code, inside.PORTS)

    def find_ungradable(
        self, tasks: Sequence[Task], program: Program
    ) -> Iterator[tuple[Task, str]]:
        for task in tasks:
            definition = Definition.checked(task.definition)
            yield from ((task, why) for why in unsupported_in(definition, program.code[_PACKAGE]))

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        warnings = super().check(tasks, spec, settings)
        is_ours = (
            spec.desktop.image in _OUR_IMAGES and backend_for(spec.desktop, settings).is_managed
        )
        if is_ours and (some := [task for task in tasks if task.domain in APPLICATIONS]):
            raise BadInput(
                f"{name_some(some)}: the image {spec.desktop.image} has none of ScienceBoard's "
                "applications: use its own image, with desktop=attach or desktop=vm"
            )
        return warnings

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        return Provenance(deviations=list(_deviations(tasks, spec)))

    def harness_on(self, bench: Bench, program: Program) -> Harness:
        return ScienceBoardHarness(bench, program)


def _deviations(tasks: Sequence[Task], spec: RunSpec) -> Iterator[str]:
    yield "The prompt is the agent's own, without ScienceBoard's tips for each application."
    yield "A fresh desktop takes the place of ScienceBoard's snapshot and its reset.sh."
    if len(tasks) != TASKS:
        yield f"It has {len(tasks)} of ScienceBoard's {TASKS} tasks."
    if not spec.agent.task_steps:
        yield f"The agent has {spec.agent.max_steps} steps, and not each task's own limit."
    elif any(spec.agent.max_steps < (task.max_steps or 0) for task in tasks):
        yield f"The agent has at most {spec.agent.max_steps} steps, where some tasks allow more."
    if spec.agent.fail_rule == "upstream":
        yield "Running out of steps counts as FAIL, which is not ScienceBoard's rule."
