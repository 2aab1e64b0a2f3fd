"""A run's episodes that did not succeed, grouped by their diagnoses."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from deskfarm.analysis.diagnosis import diagnosis_of
from deskfarm.analysis.summary import EXAMPLES
from deskfarm.core.records import Result


class Onset(NamedTuple):
    result: Result
    step: int | None


@dataclass(frozen=True)
class CauseGroup:
    cause: str
    episodes: list[Onset]
    """In the order of task and sample."""

    @property
    def examples(self) -> list[Onset]:
        """As in a report: the first episode of each of the first few tasks."""
        firsts = {each.result.task_id: each for each in reversed(self.episodes)}
        return list(reversed(firsts.values()))[:EXAMPLES]


@dataclass(frozen=True)
class Triage:
    whole: list[CauseGroup]
    """The commonest cause first."""
    branches: list[CauseGroup]
    judged: int
    """The whole episodes that have a score or failed, of which `whole` has some."""
    branched: int
    """The same for `branches`."""
    cancelled: int
    ungraded: int

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        kinds: dict[str, str] = {}
        wrong: dict[str, Result] = {}
        for result in results:  # An episode that was retried comes again.
            kinds[result.id] = _kind_of(result)
            wrong.pop(result.id, None)
            if diagnosis_of(result):
                wrong[result.id] = result
        counts = Counter(kinds.values())
        return cls(
            whole=_by_cause(each for each in wrong.values() if not each.branch),
            branches=_by_cause(each for each in wrong.values() if each.branch),
            judged=counts["whole"],
            branched=counts["branch"],
            cancelled=counts["cancelled"],
            ungraded=counts["ungraded"],
        )

    @property
    def ended(self) -> int:
        return self.judged + self.branched + self.cancelled + self.ungraded

    @property
    def results(self) -> list[Result]:
        return [each.result for group in (*self.whole, *self.branches) for each in group.episodes]


def _kind_of(result: Result) -> str:
    if result.status == "cancelled":
        return "cancelled"
    return "ungraded" if result.is_ungraded else "branch" if result.branch else "whole"


def _by_cause(results: Iterable[Result]) -> list[CauseGroup]:
    found = defaultdict[str, list[Onset]](list)
    for result in sorted(results, key=lambda each: (each.task_id, each.sample, each.id)):
        if diagnosis := diagnosis_of(result):
            found[diagnosis.cause].append(Onset(result, diagnosis.step))
    groups = (CauseGroup(cause, episodes) for cause, episodes in found.items())
    return sorted(groups, key=lambda group: (-len(group.episodes), group.cause))
