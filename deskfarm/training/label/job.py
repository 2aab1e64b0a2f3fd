"""`deskfarm label`: roll each task out in the three modes, and write it again with its label."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from deskfarm.client import Farm, Job
from deskfarm.client.job import wait_for
from deskfarm.core.driving import DrivingSpec
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.records import Result
from deskfarm.core.sampling import Sampling
from deskfarm.core.spec import AgentSpec, PolicySpec, TasksSpec
from deskfarm.tasks import LoadedTask, load
from deskfarm.tasks.copying import check_copyable, copy_tasks
from deskfarm.training.label.rules import MODES, Evidence, Mode, ModeResults, Rule, decide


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
    equal counts.
    """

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


def label(spec: LabelSpec, farm: Farm, job: Job) -> LabelSummary:
    tasks = load(spec.tasks)
    check_copyable(tasks)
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
    _save(tasks, evidence, job)
    if all(each.winner is None for each in evidence):
        raise DeskfarmError(f"no task could be labelled: {_cause(list(results.values()))}")
    return _summary(evidence)


def _save(tasks: Sequence[LoadedTask], evidence: Sequence[Evidence], job: Job) -> None:
    labelled = [
        replace(loaded, task=loaded.task.model_copy(update={"cli_preferred": each.cli_preferred}))
        for loaded, each in zip(tasks, evidence, strict=True)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy_tasks(labelled, folder / "tasks")
        (folder / "evidence.jsonl").write_bytes(b"".join(e.to_bytes() + b"\n" for e in evidence))
        job.save_folder(OUTPUT, folder)


def _cause(groups: Sequence[Sequence[Result]]) -> str:
    results = [result for group in groups for result in group]
    if errors := [result.error for result in results if result.score is None]:
        return (
            f"{len(errors):,} of {len(results):,} episodes were not scored. One says: {errors[0]}"
        )
    [(reason, count)] = Counter(result.stop_reason for result in results).most_common(1)
    return f"none of {len(results):,} episodes succeeded, and {count:,} ended as {reason}"


def _summary(evidence: Sequence[Evidence]) -> LabelSummary:
    labels, rules = Counter(e.cli_preferred for e in evidence), [e.decided_by for e in evidence]
    return LabelSummary(
        cli=labels[True],
        gui=labels[False],
        unsolved=rules.count("unsolved"),
        incomplete=rules.count("incomplete"),
        winners={m: Counter(e.decided_by for e in evidence if e.winner == m) for m in MODES},
    )
