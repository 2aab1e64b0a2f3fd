"""Compares runs task by task, on the tasks that they all have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import not_
from typing import Any, Self

from pydantic import Field

from deskfarm.analysis.pairing import Difference, Scores, differences, is_order_open, margin
from deskfarm.analysis.summary import Summary, Tally
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model, flatten
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Group, Result
from deskfarm.core.sampling import with_default_sampling
from deskfarm.core.spec import RunSpec
from deskfarm.desktops.isolation.survey import WAIVED
from deskfarm.protocol.runs import RunInfo

_NO_PART_OF_A_RESULT: Any = {"name", "sweep", "tasks", "concurrency", "priority", "max_cost"}

_Starts = set[tuple[str, BranchPoint | None]]
"""Tasks by id, each with the point that its episodes start from, if they are branches."""


@dataclass(frozen=True)
class RunResults:
    """What a comparison reads of one run."""

    name: str
    spec: RunSpec
    groups: Sequence[Group]
    results: Iterable[Result]
    stopped: str | None = None
    deviations: Sequence[str] = ()
    broken: int = 0

    @classmethod
    def of(cls, info: RunInfo, groups: Sequence[Group], results: Iterable[Result]) -> Self:
        stopped, deviations = info.progress.stopped, info.provenance.deviations
        return cls(info.name, info.spec, groups, results, stopped, deviations, len(info.left_out))


class ComparedRun(Model):
    """One run's row in a comparison."""

    name: str
    settings: dict[str, Any]
    """The settings in which the runs differ."""
    is_model: bool
    left_out: int
    """How many of the run's tasks another run lacks, or has with other content."""
    tasks_left_out: int
    """How many broken tasks the run itself left out."""
    branches: str | None = Field(None, exclude_if=not_)
    """A sentence on the run's branches, if it has any."""
    stopped: str | None
    """Why the farm stopped the run."""
    deviations: list[str]
    """The run's deviations that another run lacks, and any lack of network isolation."""
    summary: Summary
    difference: Difference | None
    """This run minus the first run."""


class Comparison(Model):
    tasks: int
    runs: list[ComparedRun]
    unbeaten: list[str]
    """The runs that scored something, and trail no other on the tasks that both scored."""
    best: str | None
    """The only unbeaten run, if it leads another."""
    lead: Difference | None
    """The best run minus the closest run."""
    could_change: bool
    """Whether the episodes with no score could change the best run, or if its lead is real."""


def compare(runs: Sequence[RunResults]) -> Comparison:
    """Compare the runs, with the first as the baseline."""
    names = [run.name for run in runs]
    if len(set(names)) < max(2, len(names)):
        raise BadInput("compare needs two or more different runs, or a sweep")
    contents = [_starts(run.groups) for run in runs]
    starts = {(task, point) for task, _, point in set.intersection(*contents)}
    shared = {task for task, _ in starts}
    if not shared:
        has_branches = any(point for content in contents for *_, point in content)
        why = ": a branch compares only with branches from the same step" if has_branches else ""
        raise BadInput(f"{' and '.join(names)} share no task with the same id and content{why}")
    tallies = {run.name: _tally(run, starts) for run in runs}
    scores = {name: Scores.of(name, tally.tasks) for name, tally in tallies.items()}
    baseline, *others = scores.values()
    from_baseline = [None, *differences([(other, baseline) for other in others])]
    common = set.intersection(*(set(e.deviations) for e in runs)) - {WAIVED}
    compared = [
        ComparedRun(
            name=run.name,
            settings=settings,
            is_model=not run.spec.policy.is_check,
            left_out=len({task for task, *_ in content} - shared),
            tasks_left_out=run.broken,
            branches=_branches_note(run.groups, starts),
            stopped=run.stopped,
            deviations=[each for each in run.deviations if each not in common],
            summary=tallies[run.name].summary(),
            difference=difference,
        )
        for run, settings, content, difference in zip(
            runs, _differing(runs), contents, from_baseline, strict=True
        )
    ]
    return _ranked(compared, scores, len(shared))


def _ranked(compared: list[ComparedRun], scores: Mapping[str, Scores], tasks: int) -> Comparison:
    """Each pair is judged on its own tasks, so a run that scored few takes none from the rest."""
    candidates = [scores[run.name] for run in compared if run.summary.scored]
    unbeaten = [
        one for one in candidates if all(margin(one, other) >= (0, 0) for other in candidates)
    ]
    could_change = any(
        is_order_open(one, other)
        for one in unbeaten or scores.values()
        for other in scores.values()
        if other is not one
    )
    best, lead = unbeaten[0] if len(unbeaten) == 1 else None, None
    if best and (beaten := [other for other in candidates if margin(best, other) > (0, 0)]):
        closest = min(beaten, key=lambda other: margin(best, other))
        [lead] = differences([(best, closest)], tried=len(candidates) - 1)
    return Comparison(
        tasks=tasks,
        runs=compared,
        unbeaten=[one.name for one in unbeaten],
        best=best.name if best and lead else None,
        lead=lead,
        could_change=could_change or bool(lead and lead.could_change),
    )


def _starts(groups: Sequence[Group]) -> set[tuple[str, str, BranchPoint | None]]:
    """What a run's episodes start from. If any is whole, its branches are left out."""
    whole = [group for group in groups if not group.branch]
    return {(group.task_id, group.task, group.branch) for group in whole or groups}


def _branches_note(groups: Sequence[Group], starts: _Starts) -> str | None:
    if points := sorted(str(point) for _, point in starts if point):
        more = f" and {len(points) - 1} more" if points[1:] else ""
        return f"These are branches from {points[0]}{more}, and no whole episodes."
    has_any = any(group.branch for group in groups)
    return "Only whole episodes are compared, and no branches." if has_any else None


def _tally(run: RunResults, starts: _Starts) -> Tally:
    tally = Tally()
    for group in run.groups:
        if (group.task_id, group.branch) in starts:
            tally.expect(group)
    for result in run.results:
        if (result.task_id, result.branch) in starts:
            tally.add(result)
    return tally


def _differing(runs: Sequence[RunResults]) -> list[dict[str, Any]]:
    specs = [e.spec.model_dump(mode="json", exclude=_NO_PART_OF_A_RESULT) for e in runs]
    flat = [with_default_sampling(flatten(spec)) for spec in specs]
    keys = dict.fromkeys(key for settings in flat for key in settings)
    # A local vLLM's port and a key's name change with every start.
    varying = [key for key in keys if any(s.get(key) != flat[0].get(key) for s in flat)]
    relevant = [key for key in varying if key not in ("policy.url", "policy.credential")]
    if "agent.interface" in relevant:  # It says the same more readably.
        relevant = [key for key in relevant if key != "agent.interface_digest"]
    return [{key: settings.get(key) for key in relevant} for settings in flat]
