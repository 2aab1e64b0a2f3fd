"""The figures of a report. An episode with no score may have any, so it makes a score a range.

Results stream through: what is kept grows with the number of tasks, and not of episodes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from deskfarm.analysis.diagnosis import diagnosis_of
from deskfarm.analysis.estimates import Cluster, Interval, mean_interval, pass_at, score_range
from deskfarm.analysis.steps import PURPOSES
from deskfarm.core.actions import ToolUse
from deskfarm.core.model import Model
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Group, Result
from deskfarm.core.slip_rate import slips_of

LISTED = 50
"""Of checkpoints and of causes of failure, only the commonest are listed."""
EXAMPLES = 3

_SUMMED = ("step_count", "executed_steps", "cli_steps", "failed_cli_steps", "switches")


def _success_range(fields: dict[str, Any]) -> Interval | None:
    return _range(fields["succeeded"], fields)


def _partial_range(fields: dict[str, Any]) -> Interval | None:
    total = (fields["partial_score_of_all"] or 0) * fields["episodes"]
    return _range(total, fields)


def _range(total: float, fields: dict[str, Any]) -> Interval | None:
    if fields["ungraded"] == fields["episodes"]:
        return None
    return score_range(total, fields["scored"], fields["episodes"])


class Summary(Model):
    """The statistics of a set of episodes."""

    episodes: int
    """Every episode that the run asked for, ended or not."""
    scored: int
    failed: int
    cancelled: int
    unfinished: int
    succeeded: int
    flagged: int
    """The episodes that scored 0 because what the agent left could not be graded."""
    ungraded: int = 0
    """The episodes that were played on a task with no grader, and so have no score."""
    tasks: int
    """The tasks that have a scored episode."""
    success_rate: float | None
    """The share of scored episodes that succeeded. Every mean is None if none was scored."""
    success_interval: Interval | None
    """The 95% interval, which holds whatever the episodes with no score would score."""
    partial_score: float | None
    partial_interval: Interval | None
    success_rate_of_all: float | None
    """With every episode that has no score counted as 0."""
    partial_score_of_all: float | None
    success_range: Interval | None = Field(default_factory=_success_range)
    """The run's score: from every episode with no score as 0, to every one as 1."""
    partial_range: Interval | None = Field(default_factory=_partial_range)
    pass_at: dict[int, float]
    """The pass@k of the scored episodes alone, by k."""
    pass_at_range: dict[int, Interval] = Field(default_factory=dict)
    mean_steps: float | None
    slips: int = 0
    slip_rate: float | None = None
    """The share of steps that were lost to a reply that could not be run."""
    cli_share: float | None
    """The share of the steps with a command that used the shell."""
    cli_error_rate: float | None
    mean_switches: float | None
    """Changes between GUI and CLI in an episode."""
    input_tokens: int
    output_tokens: int
    cost: float
    """Dollars, failed and repeated attempts included."""
    cost_per_task: float | None
    """`cost` for each scored episode: what one try at a task costs."""
    causes: dict[str, int] = Field(default_factory=dict)
    """The episodes that scored below 1 or failed, by what went wrong, the commonest first."""


class InterfaceCounts(Model):
    gui: int
    cli: int


class ToolSummary(ToolUse):
    episodes: int
    """The episodes that called the tool."""


class FailedCheckpoint(Model):
    task_id: str
    checkpoint: str
    episodes: int


class Failure(Model):
    error: str
    episodes: int
    task_id: str
    """One of the tasks that failed with this error."""


class Example(Model):
    episode: str
    step: int | None


class Report(Summary):
    domains: dict[str, Summary]
    stop_reasons: dict[str, Summary]
    purposes: dict[str, InterfaceCounts]
    tools: dict[str, ToolSummary]
    """The interface repository's tools, the most called first."""
    first_failed: list[FailedCheckpoint]
    """The first checkpoint that failed, in the order in which the task names them."""
    failures: list[Failure]
    examples: dict[str, list[Example]]
    """For each cause, an episode from each of a few tasks."""
    branches: "BranchReport | None" = Field(None, exclude_if=lambda report: report is None)
    """The run's branches. Every other figure is of its whole episodes alone."""


class BranchReport(Report):
    points: list[BranchPoint]
    """Where the branches started, for the first few such points."""


@dataclass(slots=True)
class TaskScores:
    expected: int = 0
    ended: int = 0
    scored: int = 0
    succeeded: int = 0
    total: float = 0

    @property
    def episodes(self) -> int:
        return max(self.expected, self.ended)

    @property
    def unscored(self) -> int:
        return self.episodes - self.scored


class Tally:
    """Accumulates results one at a time, for a `Summary`."""

    def __init__(self) -> None:
        self.tasks = defaultdict[str, TaskScores](TaskScores)
        self._counts, self._causes = Counter[str](), Counter[str]()
        self._cost = 0.0

    def expect(self, group: Group) -> None:
        self.tasks[group.task_id].expected += group.samples

    def add(self, result: Result) -> None:
        counts, task = self._counts, self.tasks[result.task_id]
        counts["ungraded" if result.is_ungraded else result.status] += 1
        counts["input"] += result.usage.input_tokens
        counts["output"] += result.usage.output_tokens
        self._cost += result.usage.cost + result.retry_cost
        task.ended += 1
        if diagnosis := diagnosis_of(result):
            self._causes[diagnosis.cause] += 1
        if result.score is not None:
            task.scored += 1
            task.succeeded += result.succeeded
            task.total += result.score
            counts["flagged"] += result.flag is not None
        if result.status == "scored":
            counts["slips"] += slips_of(result)
            for name in _SUMMED:
                counts[name] += getattr(result, name)

    def summary(self) -> Summary:
        counts, scored, tasks = self._counts, self._counts["scored"], self.tasks.values()
        played = scored + counts["ungraded"]
        ended = played + counts["failed"] + counts["cancelled"]
        episodes = sum(task.episodes for task in tasks)
        succeeded, total = sum(t.succeeded for t in tasks), sum(t.total for t in tasks)
        wins = [(t.succeeded, t.scored) for t in tasks if t.scored]
        fewest, most = ([(t.succeeded + x * t.unscored, t.episodes) for t in tasks] for x in (0, 1))
        gradable = episodes if counts["ungraded"] < episodes else 0
        worst, best = ([(t.total + x * t.unscored, t.episodes) for t in tasks] for x in (0, 1))
        return Summary(
            episodes=episodes,
            scored=scored,
            failed=counts["failed"],
            cancelled=counts["cancelled"],
            unfinished=episodes - ended,
            succeeded=succeeded,
            flagged=counts["flagged"],
            ungraded=counts["ungraded"],
            tasks=len(wins),
            success_rate=_ratio(succeeded, scored),
            success_interval=_spanning(fewest, most) if scored else None,
            partial_score=_ratio(total, scored),
            partial_interval=_spanning(worst, best) if scored else None,
            success_rate_of_all=_ratio(succeeded, gradable),
            partial_score_of_all=_ratio(total, gradable),
            pass_at={k: pass_at(k, wins) or 0 for k in _pass_at_ks(wins)},
            pass_at_range={
                k: Interval(low=pass_at(k, fewest) or 0, high=pass_at(k, most) or 0)
                for k in _pass_at_ks(most if gradable else [])
            },
            mean_steps=_ratio(counts["step_count"], played),
            slips=counts["slips"],
            slip_rate=_ratio(counts["slips"], counts["step_count"]),
            cli_share=_ratio(counts["cli_steps"], counts["executed_steps"]),
            cli_error_rate=_ratio(counts["failed_cli_steps"], counts["cli_steps"]),
            mean_switches=_ratio(counts["switches"], played),
            input_tokens=counts["input"],
            output_tokens=counts["output"],
            cost=self._cost,
            cost_per_task=_ratio(self._cost, played),
            causes=dict(sorted(self._causes.items(), key=lambda pair: (-pair[1], pair[0]))),
        )


def summary_of(results: Iterable[Result], groups: Iterable[Group] = ()) -> Summary:
    tally = Tally()
    for group in groups:
        tally.expect(group)
    for result in results:
        tally.add(result)
    return tally.summary()


class _Breakdown:
    """Accumulates results one at a time, for a `Report`."""

    def __init__(self) -> None:
        self.points: dict[BranchPoint, None] = {}
        self._all = Tally()
        self._domains, self._stops = defaultdict[str, Tally](Tally), defaultdict[str, Tally](Tally)
        self._uses, self._errors = Counter[str](), Counter[str]()
        self._checkpoints = Counter[tuple[str, str]]()
        self._example: dict[str, str] = {}
        self._tools = defaultdict[str, Counter[str]](Counter)
        self._first_of_task = defaultdict[str, dict[str, tuple[int, str, int | None]]](dict)
        """By cause and then by task: its lowest sample, with that episode's id and step."""

    def expect(self, group: Group) -> None:
        self._note(group.branch)
        self._all.expect(group)
        self._domains[group.domain].expect(group)

    def add(self, result: Result) -> None:
        self._note(result.branch)
        self._all.add(result)
        self._domains[result.domain].add(result)
        if diagnosis := diagnosis_of(result):
            firsts, own = self._first_of_task[diagnosis.cause], (result.sample, result.id)
            if result.task_id not in firsts or own < firsts[result.task_id][:2]:
                firsts[result.task_id] = (*own, diagnosis.step)
        if result.status == "scored":
            if not result.is_ungraded:
                self._stops[result.stop_reason or "done"].add(result)
            self._uses.update(result.purposes)
            for tool, use in result.tools.items():
                self._tools[tool].update(calls=use.calls, errors=use.errors, episodes=1)
            if checkpoint := first_failed(result):
                self._checkpoints[result.task_id, checkpoint] += 1
        elif result.status == "failed":
            error = (result.error or "")[:2000]
            self._errors[error] += 1
            self._example.setdefault(error, result.task_id)

    def report(self) -> Report:
        domains, stops, uses, tools = self._domains, self._stops, self._uses, self._tools
        return Report(
            **dict(self._all.summary()),
            domains={domain: domains[domain].summary() for domain in sorted(domains)},
            stop_reasons={reason: stops[reason].summary() for reason in sorted(stops)},
            purposes={
                p: InterfaceCounts(gui=uses[f"{p}:gui"], cli=uses[f"{p}:cli"]) for p in PURPOSES
            },
            tools={
                tool: ToolSummary(**tools[tool])
                for tool in sorted(tools, key=lambda tool: (-tools[tool]["calls"], tool))
            },
            first_failed=[
                FailedCheckpoint(task_id=task, checkpoint=checkpoint, episodes=count)
                for (task, checkpoint), count in self._checkpoints.most_common(LISTED)
            ],
            failures=[
                Failure(error=error, episodes=count, task_id=self._example[error])
                for error, count in self._errors.most_common(LISTED)
            ],
            examples={
                cause: [
                    Example(episode=episode, step=step)
                    for _, (_, episode, step) in sorted(firsts.items())[:EXAMPLES]
                ]
                for cause, firsts in sorted(self._first_of_task.items())
            },
        )

    def _note(self, point: BranchPoint | None) -> None:
        if point and len(self.points) < LISTED:
            self.points[point] = None


def report_on(results: Iterable[Result], groups: Iterable[Group] = ()) -> Report:
    """`groups` are all that the run asked for, so that what has not ended is counted too."""
    whole, branches = _Breakdown(), _Breakdown()
    for group in groups:
        (branches if group.branch else whole).expect(group)
    for result in results:
        (branches if result.branch else whole).add(result)
    if not branches.points:
        return whole.report()
    apart = BranchReport(**dict(branches.report()), points=list(branches.points))
    return whole.report().model_copy(update={"branches": apart})


def first_failed(result: Result) -> str | None:
    """In the order in which the task names its checkpoints."""
    return next((name for name, passed in result.checkpoints.items() if not passed), None)


def _spanning(worst: Collection[Cluster], best: Collection[Cluster]) -> Interval | None:
    lower = mean_interval(worst)
    upper = lower if best == worst else mean_interval(best)
    return lower and upper and Interval(low=lower.low, high=upper.high)


def _pass_at_ks(tasks: Iterable[Cluster]) -> list[int]:
    """The k of pass@k: powers of two, and the most samples that a task has."""
    most = max((count for _, count in tasks), default=0)
    return sorted({*(2**power for power in range(most.bit_length())), most} - {0})


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
