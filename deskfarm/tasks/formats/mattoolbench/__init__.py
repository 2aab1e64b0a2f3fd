"""MatToolBench's task files, set up and graded by MatToolBench's own code."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.packages import Say
from deskfarm.tasks import needs
from deskfarm.tasks.base import Bench, Harness, LoadedTask, Source
from deskfarm.tasks.files import config_and_files
from deskfarm.tasks.formats.mattoolbench import ocr
from deskfarm.tasks.formats.mattoolbench import program as inside
from deskfarm.tasks.formats.mattoolbench.harness import MatToolBenchHarness
from deskfarm.tasks.formats.mattoolbench.loading import FORMAT, OCR, Definition, load_task
from deskfarm.tasks.isolation import CheckoutFormat, Program, functions_in, grader_venv

TASKS = 204

_PACKAGE = "desktop_env"
_KINDS = {
    "step": ("controllers/setup.py", "_{}_setup"),
    "getter": ("evaluators/getters", "get_{}"),
    "metric": ("evaluators/metrics", "{}"),
}
"""Where upstream looks for each thing that a task names, and under what name."""
_SECONDS = 3 * 3600
"""A getter may read every screenshot of the episode, on one core."""


class MatToolBenchFormat(CheckoutFormat):
    name = FORMAT
    title = "MatToolBench"
    code = (f"src/mattoolbench-container/client/{_PACKAGE}",)

    def claims(self, source: Source) -> bool:
        """Its files look like OSWorld's, but for an id that ends in `-wos`, or a `func_conj`."""
        evaluator = source.fields.get("evaluator")
        is_marked = str(source.fields.get("id")).endswith("-wos")
        return isinstance(evaluator, dict) and (is_marked or "func_conj" in evaluator)

    def load(self, source: Source) -> LoadedTask:
        return load_task(source)

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        config = Definition.checked(task.definition).config
        return config_and_files(task, (file.url for step in config for file in step.files))

    def program(self, package: Path, installed: grader_venv.GraderVenv) -> Program:
        title, code = "MatToolBench's code", {_PACKAGE: package}
        return Program(title, [inside.__name__], installed, code, seconds=_SECONDS)

    def find_ungradable(
        self, tasks: Sequence[Task], program: Program
    ) -> Iterator[tuple[Task, str]]:
        package = program.code[_PACKAGE]
        known = {kind: functions_in(package / where) for kind, (where, _) in _KINDS.items()}
        for task in tasks:
            for kind, name in dict.fromkeys(Definition.checked(task.definition).names()):
                if _KINDS[kind][1].format(name) not in known[kind]:
                    yield task, f'the checkout has no {kind} "{name}"'
            if OCR in task.needs and not ocr.is_installed(program.environment):
                fix = f"run `deskfarm setup {FORMAT}`, or build a cluster with --{FORMAT}-graders"
                yield task, f"EasyOCR is not installed: {fix}"

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        return Provenance(deviations=list(_deviations(tasks, spec)))

    def harness_on(self, bench: Bench, program: Program) -> Harness:
        return MatToolBenchHarness(bench, program)

    def prepare(self, image: str, settings: Settings, say: Say) -> None:
        if image == self.name:
            grader_venv.build(settings, say, lambda built: ocr.install(built, say))


def _deviations(tasks: Sequence[Task], spec: RunSpec) -> Iterator[str]:
    yield "One agent plays every task, without MatToolBench's hints and template scripts."
    if len(tasks) != TASKS:
        yield f"It has {len(tasks)} of MatToolBench's {TASKS} tasks."
    if needs.needing(OCR, tasks):
        yield "Its getters see a screenshot after each step, and not after each action."
    if spec.judge and needs.needing(needs.JUDGE, tasks):
        yield f"The judge is {spec.judge.model}."
    evaluators = (Definition.checked(task.definition).evaluator for task in tasks)
    if any(getattr(evaluator, "score_by_attempts", False) for evaluator in evaluators):
        yield "No score is lowered for the tries that it took, as score_by_attempts asks."
