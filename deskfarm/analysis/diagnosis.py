"""The rules that name what went wrong in an episode, and the step at which it began.

A symptom, such as repeating an action, is the cause only if the agent never got past it. Otherwise
the cause is the way in which the episode ended. It needs no model, and does no I/O.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self, TypeVar

from deskfarm.core.branching import declared_stop
from deskfarm.core.errors import StopReason
from deskfarm.core.records import Diagnosis, Result, Step

R = TypeVar("R", bound=Result)

CAUSES = {
    "slips": "The model's replies could not be run.",
    "refused": "A rule, a person or the agent's mode refused its action.",
    "stuck": "It repeated one action on an unchanged screen.",
    "looping": "It went round the same few actions and screens.",
    "command_errors": "Its commands kept failing.",
    "false_success": "It said that it was done, and was not.",
    "wrong_answer": "It gave an answer, and the task was not solved.",
    "gave_up": "It said that the task could not be done.",
    "out_of_steps": "It was still working at its last step.",
    "out_of_time": "It was still working when its time ran out.",
    "context_full": "The prompt no longer fitted the model.",
    "desktop_broken": "It broke its desktop.",
    "interface_broken": "The setup.sh of its tools failed.",
    "farm_fault": "The farm or the task failed, so there is no score.",
}

_OF_THE_ENDING: dict[StopReason, str] = {
    "done": "false_success",
    "answered": "wrong_answer",
    "gave_up": "gave_up",
    "max_steps": "out_of_steps",
    "max_seconds": "out_of_time",
    "context_full": "context_full",
    "desktop_broken": "desktop_broken",
    "interface_broken": "interface_broken",
    "unparseable": "slips",
    "safety_check": "refused",
}
_CLAIMS = ("done", "answered")
_NEEDS_NO_SYMPTOM = ("desktop_broken", "interface_broken", "safety_check")

REPEATS = 3
"""How often something has to happen to be more than a second try."""
LONGEST_LOOP = 5
STEPS_TO_RECOVER = 2
"""An agent that stops within so many steps of a refusal has not found another way."""

_Stretch = list[int]
"""Some steps, by their numbers from 1, in order."""


def diagnosed(result: R, steps: Sequence[Step]) -> R:
    """The result with its diagnosis, if it should have one and has none."""
    if not lacks_diagnosis(result):
        return result
    return result.model_copy(update={"diagnosis": _diagnose(result, steps)})


def lacks_diagnosis(result: Result) -> bool:
    return result.diagnosis is None and (result.fell_short or result.status == "failed")


def diagnosis_of(result: Result) -> Diagnosis | None:
    """The stored one, or else as much as the result alone tells."""
    return _diagnose(result, []) if lacks_diagnosis(result) else result.diagnosis


def _diagnose(result: Result, steps: Sequence[Step]) -> Diagnosis:
    if result.status == "failed":
        return Diagnosis(cause="farm_fault", step=result.step_count or None)
    ending = result.stop_reason or "done"
    found = None
    if ending == "unparseable":
        lost = _in_a_row(_where(steps, lambda step: step.is_lost))
        found = Diagnosis(cause="slips", step=lost[-1][0]) if lost else None
    elif ending not in _NEEDS_NO_SYMPTOM:
        found = _lasting_symptom(steps, has_claimed=ending in _CLAIMS)
    return found or Diagnosis(cause=_OF_THE_ENDING[ending], step=result.step_count or None)


@dataclass(frozen=True)
class _Symptom:
    cause: str
    stretches: list[_Stretch]
    """Each time that it showed, in order."""
    grace: int = 0
    """How many other steps may follow before the agent counts as having got past it."""

    def lasting(self, last: int, *, by_share: bool) -> _Stretch:
        """The steps that it cost, if it took half of them all or lasted until step `last`."""
        steps = sorted({number for stretch in self.stretches for number in stretch})
        if by_share and len(steps) >= max(REPEATS, last / 2):
            return steps
        return self.stretches[-1] if steps and last - steps[-1] <= self.grace else []


def _lasting_symptom(steps: Sequence[Step], *, has_claimed: bool) -> Diagnosis | None:
    """Of several, the one that began first, since it led to the others.

    An agent that went on to claim success had steps to spare, so wasting some is not its cause.
    """
    working = steps[:-1] if steps and _only_stops(steps[-1]) else steps
    found = [
        Diagnosis(cause=symptom.cause, step=lasting[0])
        for symptom in _symptoms(working)
        if (lasting := symptom.lasting(len(working), by_share=not has_claimed))
    ]
    return min(found, key=lambda diagnosis: diagnosis.step or 0, default=None)


def _symptoms(steps: Sequence[Step]) -> Iterator[_Symptom]:
    """Of two that begin at the same step, the first here is the cause."""
    slipped = _where(steps, lambda step: step.slip is not None)
    yield _Symptom("slips", _scattered(slipped, len(steps)))
    yield _Symptom("refused", _in_a_row(_where(steps, _was_refused)), grace=STEPS_TO_RECOVER)
    turns = [_Turn.of(step) for step in steps]
    yield _Symptom("stuck", list(_repeats(turns)))
    for length in range(2, LONGEST_LOOP + 1):
        yield _Symptom("looping", list(_loops(turns, length)))
    yield _Symptom("command_errors", _scattered(_where(steps, _has_erred), len(steps)))


@dataclass(frozen=True)
class _Turn:
    """What a step did, and what came of it."""

    actions: tuple[Hashable, ...]
    outcome: Hashable

    @classmethod
    def of(cls, step: Step) -> Self:
        ran = [action for action in step.actions if action.refusal is None]
        printed = tuple((action.exit_code, action.output, action.stderr) for action in ran)
        return cls(
            actions=tuple((action.name, _code_of(action.command)) for action in ran),
            outcome=(step.screenshot, printed),
        )


def _code_of(command: str) -> tuple[str, ...]:
    """A model that is stuck often words its comment anew each time."""
    lines = (line.strip() for line in command.splitlines())
    return tuple(line for line in lines if line and not line.startswith("#"))


def _repeats(turns: Sequence[_Turn]) -> Iterator[_Stretch]:
    """Each run of one action that led nowhere new.

    An outcome need not equal the one just before, since a caret blinks and a menu toggles.
    """
    for actions, alike in groupby(enumerate(turns, 1), lambda pair: pair[1].actions):
        outcomes = {number: turn.outcome for number, turn in alike}
        counts = Counter(outcomes.values())
        if actions and max(counts.values()) >= REPEATS:
            yield [number for number, outcome in outcomes.items() if counts[outcome] > 1]


def _loops(turns: Sequence[_Turn], length: int) -> Iterator[_Stretch]:
    """Each run in which `length` steps, not all of one action, come round again and again."""
    again = [n + 1 for n in range(length, len(turns)) if turns[n] == turns[n - length]]
    for stretch in _in_a_row(again):
        first = stretch[0] - length
        kinds = {turn.actions for turn in turns[first - 1 : stretch[0] - 1] if turn.actions}
        if len(kinds) > 1 and len(stretch) >= (REPEATS - 1) * length:
            yield list(range(first, stretch[-1] + 1))


def _scattered(numbers: _Stretch, steps: int) -> list[_Stretch]:
    """For a symptom that is harmless once: all its steps if they are many, or else long runs."""
    if len(numbers) >= max(REPEATS, steps / 2):
        return [numbers]
    return [stretch for stretch in _in_a_row(numbers) if len(stretch) >= REPEATS]


def _where(steps: Sequence[Step], holds: Callable[[Step], bool]) -> _Stretch:
    return [number for number, step in enumerate(steps, 1) if holds(step)]


def _in_a_row(numbers: _Stretch) -> list[_Stretch]:
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]


def _only_stops(step: Step) -> bool:
    return len(step.actions) == 1 and declared_stop(step) is not None


def _was_refused(step: Step) -> bool:
    """An action of a reply that was cut short, or a second one in a turn, has no decision."""
    return any(action.decision and not action.decision.permits for action in step.actions)


def _has_erred(step: Step) -> bool:
    ran = (action for action in step.actions if action.executed)
    return any(action.failed_cli or action.has_failed for action in ran)
