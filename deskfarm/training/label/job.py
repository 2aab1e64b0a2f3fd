"""`deskfarm label`: roll each task out in the three modes, and write it again with its label."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from deskfarm.client import Farm, Job
from deskfarm.client.job_runs import wait_for
from deskfarm.core.driving import DrivingSpec
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.records import Result
from deskfarm.core.sampling import Sampling
from deskfarm.core.spec import AgentSpec, PolicySpec, TasksSpec
from deskfarm.tasks import LoadedTask, TaskSet
from deskfarm.tasks.copying import check_copyable, copy_tasks
from deskfarm.training.label.rules import MODES, Evidence, Mode, ModeResults, Rule, decide
from deskfarm.training.task_sets import load_graded


class LabelSpec(DrivingSpec):
    """The job tries the modes `gui`, `cli` and `hybrid` itself, so leave `agent.mode` alone."""

    ADJUSTABLE: ClassVar[Collection[str]] = (*DrivingSpec.ADJUSTABLE, "tolerance")

    tasks: TasksSpec = TasksSpec()
    policy: PolicySpec = PolicySpec(default_sampling=Sampling(temperature=1))
    """The model that plays the tasks. Its default temperature is 1, since at 0 a task's rollouts
    would all be the same.
    """
    samples: int = Field(16, ge=1)
    """The number of rollouts of each task in each mode."""
    tolerance: float = Field(0.05, ge=0, le=1)
    """A success rate this close to the best one ties with it. With 16 rollouts, the default means
    equal counts. A tie goes to the mode whose successes have the fewest median steps, and then to
    the first of `gui`, `cli` and `hybrid`.
    """
    relabel: bool = Field(True, exclude_if=bool)
    """With `false`, a task that has a `cli_preferred` keeps it, and is not played."""

    @model_validator(mode="after")
    def _leaves_the_mode_open(self) -> Self:
        if self.agent.mode != AgentSpec().mode:
            raise ValueError(f"label tries every mode itself: leave out agent={self.agent.mode}")
        return self


class LabelSummary(Model):
    cli: int
    gui: int
    unsolved: int
    incomplete: int
    """Tasks with an episode that was not scored. Running the job again tries those again."""
    winners: dict[Mode, dict[Rule, int]]
    """How many tasks each mode won, by the rule that decided."""
    kept: int = 0
    """The number of tasks that kept the label which they came with."""
    tasks_left_out: int = 0
    """The number of broken tasks that `skip_broken` left out."""


def label(spec: LabelSpec, farm: Farm, job: Job) -> LabelSummary:
    tasks = load_graded(spec.tasks, farm, job)
    check_copyable(tasks)
    wanted = [each for each in tasks if spec.relabel or each.task.cli_preferred is None]
    kept = len(tasks) - len(wanted)
    evidence, results = _play(spec, TaskSet(wanted, tasks.left_out), job) if wanted else ([], [])
    _save(tasks, evidence, job)
    if evidence and all(each.winner is None for each in evidence):
        if not kept:
            raise DeskfarmError(f"no task could be labelled: {_cause(results)}")
        job.say(f"No further task could be labelled: {_cause(results)}")
    return _summary(evidence, kept=kept, tasks_left_out=len(tasks.left_out))


def _play(spec: LabelSpec, tasks: TaskSet, job: Job) -> tuple[list[Evidence], list[Result]]:
    agents = {mode: spec.agent.model_copy(update={"mode": mode}) for mode in MODES}
    runs = {
        mode: job.submit(mode, spec.run(agent=agent, samples=spec.samples), tasks=tasks)
        for mode, agent in agents.items()
    }
    results = defaultdict[tuple[str, Mode], list[Result]](list)
    for mode, run in runs.items():
        for result in wait_for(job, run):
            results[result.task_id, mode].append(result)
    evidence = [
        decide(
            id_, {m: ModeResults.of(runs[m].name, results[id_, m]) for m in MODES}, spec.tolerance
        )
        for id_ in (loaded.task.id for loaded in tasks)
    ]
    return evidence, [result for some in results.values() for result in some]


def _save(tasks: Sequence[LoadedTask], evidence: Sequence[Evidence], job: Job) -> None:
    changes = {each.task_id: {"cli_preferred": each.cli_preferred} for each in evidence}
    labelled = [
        replace(loaded, task=loaded.task.model_copy(update=changes.get(loaded.task.id)))
        for loaded in tasks
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy_tasks(labelled, folder / "tasks")
        (folder / "evidence.jsonl").write_bytes(b"".join(e.to_bytes() + b"\n" for e in evidence))
        job.save_folder(OUTPUT, folder)


def _cause(results: Sequence[Result]) -> str:
    if errors := [result.error for result in results if result.score is None]:
        return (
            f"{len(errors):,} of {len(results):,} episodes were not scored. One says: {errors[0]}"
        )
    [(reason, count)] = Counter(result.stop_reason for result in results).most_common(1)
    return f"none of {len(results):,} episodes succeeded, and {count:,} ended as {reason}"


def _summary(evidence: Sequence[Evidence], *, kept: int, tasks_left_out: int) -> LabelSummary:
    labels, rules = Counter(e.cli_preferred for e in evidence), [e.decided_by for e in evidence]
    return LabelSummary(
        cli=labels[True],
        gui=labels[False],
        unsolved=rules.count("unsolved"),
        incomplete=rules.count("incomplete"),
        winners={m: Counter(e.decided_by for e in evidence if e.winner == m) for m in MODES},
        kept=kept,
        tasks_left_out=tasks_left_out,
    )
