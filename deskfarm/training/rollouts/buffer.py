"""Decides which groups to request, to train on and to drop. Nothing here does I/O.

The buffer runs `staleness` batches ahead of the one being taken and no further, because a group
beyond that would be stale before its turn.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from deskfarm.client.samples import SampledGroup
from deskfarm.core.errors import DeskfarmError
from deskfarm.training.rollouts.spec import Position, RolloutSpec

Outcome = Literal["used", "equal", "stale", "failed"]


class Stalled(DeskfarmError):
    """Too many groups in a row had nothing to learn from. The message says why."""


@dataclass(frozen=True)
class ConsumedGroup:
    """A group that has left the buffer, either into a batch or because it was dropped."""

    group: SampledGroup
    outcome: Outcome
    age: int
    """How many versions the group's oldest episode was behind the trainer."""


class GroupBuffer:
    def __init__(self, spec: RolloutSpec, position: Position, existing: int = 0) -> None:
        """The run already has the groups numbered below `existing`.

        Those past `position` are pending again, because their updates were lost with the trainer.
        """
        self._spec = spec
        self._version = position.version
        self._pending = position.pending | dict.fromkeys(
            range(position.next, existing), self._version
        )
        self._next = self._first_new = max(position.next, existing)
        self._capacity = 0
        self._updates_to_come = 0
        """The updates before the next batch is taken: 1 while the trainer has a batch."""
        self._ready: dict[int, SampledGroup] = {}
        self._consumed: list[ConsumedGroup] = []
        self._useless_streak: list[ConsumedGroup] = []

    def position(self, settled: int = 0) -> Position:
        return Position(
            next=self._next, pending=self._pending, version=self._version, settled=settled
        )

    def expect_batch(self, version: int) -> None:
        """Notes that the trainer is waiting for a batch, and that its weights have this version."""
        self._version = version
        self._updates_to_come = 0
        self._capacity = (self._spec.staleness + 1) * self._spec.groups

    def refill(self) -> list[int]:
        """Returns the numbers of the groups to add to the run now, and marks them as pending."""
        room = 0 if self._is_stalled() else max(0, self._capacity - len(self._pending))
        numbers = range(self._next, self._next + room)
        self._pending |= dict.fromkeys(numbers, self._version)
        self._next = numbers.stop
        return list(numbers)

    def receive(self, number: int, group: SampledGroup) -> None:
        if number not in self._pending:
            return
        if group.has_variance:
            self._ready[number] = group
            if self._is_fresh(number, group):
                self._useless_streak.clear()
        else:
            self._drop(number, group, "equal" if len(group.results) > 1 else "failed")

    def take(self) -> list[ConsumedGroup] | None:
        """Returns a batch of the oldest groups, with the groups dropped since the last batch.

        Returns None if too few groups are ready.
        """
        for number, group in list(self._ready.items()):
            if not self._is_fresh(number, group):
                self._drop(number, self._ready.pop(number), "stale")
        if len(self._ready) < self._spec.groups:
            if self._is_stalled():
                raise Stalled(_describe_stall(self._useless_streak, self._version))
            return None
        for number in sorted(self._oldest()):
            self._consume(number, self._ready.pop(number), "used")
        self._capacity = self._spec.staleness * self._spec.groups
        self._updates_to_come = 1
        self._useless_streak.clear()
        consumed, self._consumed = self._consumed, []
        return consumed

    def upcoming(self) -> list[SampledGroup]:
        """The ready groups that the next batch is likely to take."""
        return [self._ready[number] for number in self._oldest()]

    def _oldest(self) -> list[int]:
        """The groups that will still be fresh when the next batch is taken, up to a batch."""
        ages = {number: max(self._ages(number, group)) for number, group in self._ready.items()}
        limit = self._spec.staleness - self._updates_to_come
        fresh = (number for number, age in ages.items() if age <= limit)
        return sorted(fresh, key=lambda number: (-ages[number], number))[: self._spec.groups]

    def _is_stalled(self) -> bool:
        return len(self._useless_streak) >= self._spec.patience

    def _ages(self, number: int, group: SampledGroup) -> list[int]:
        """An episode that names no version is taken to be as old as the request for its group."""
        requested_at = self._pending[number]
        versions = [
            requested_at if r.weight_version is None else r.weight_version for r in group.results
        ]
        return [self._version - version for version in versions]

    def _is_fresh(self, number: int, group: SampledGroup) -> bool:
        """A version ahead of the trainer's was lost in a return to a checkpoint, so is stale."""
        return all(0 <= age <= self._spec.staleness for age in self._ages(number, group))

    def _consume(self, number: int, group: SampledGroup, outcome: Outcome) -> ConsumedGroup:
        consumed = ConsumedGroup(group, outcome, max(self._ages(number, group), default=0))
        del self._pending[number]
        self._consumed.append(consumed)
        return consumed

    def _drop(self, number: int, group: SampledGroup, outcome: Outcome) -> None:
        # Updates overtake a slow group now and then, which is no sign that training has stalled.
        is_overtaken = outcome == "stale" and self._pending[number] != self._version
        consumed = self._consume(number, group, outcome)
        # Groups from before a resume do not count, or a stalled job could never be tried again.
        if number >= self._first_new and not is_overtaken:
            self._useless_streak.append(consumed)


def _describe_stall(streak: list[ConsumedGroup], version: int) -> str:
    findings = []
    for outcome, count in Counter(consumed.outcome for consumed in streak).most_common():
        groups = [consumed.group for consumed in streak if consumed.outcome == outcome]
        findings.append(f"In {count}, {_drop_cause(outcome, groups, version)}.")
    opening = f"{len(streak)} groups in a row had nothing to learn from (`patience`)."
    return " ".join([opening, *findings])


def _drop_cause(outcome: Outcome, groups: list[SampledGroup], version: int) -> str:
    if outcome == "failed":
        errors = [failure.error for group in groups for failure in group.failures]
        return f"the episodes failed, the last with: {errors[-1]}"
    results = [result for group in groups for result in group.results]
    if outcome == "stale":
        return (
            f"the policy served version {results[-1].weight_version} while the trainer had "
            f"{version}: publish each version under the name in policy.weights"
        )
    stop, _ = Counter(result.stop_reason for result in results).most_common(1)[0]
    return (
        f"the rewards had no variance: {sum(result.succeeded for result in results)} of "
        f"{len(results)} episodes succeeded, and the commonest stop was `{stop}`. Use tasks that "
        "the model solves some of the time, and a policy.temperature above 0"
    )
