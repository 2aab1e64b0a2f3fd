"""The rules that name what went wrong in an episode, and the step at which it began.

A symptom, such as repeating an action, is the cause only if the agent never got past it. Otherwise
the cause is the way in which the episode ended. It needs no model, and does no I/O.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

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
STEPS_TO_RECOVER = 3
"""After so many steps without a symptom, the agent has got past it."""
LONGEST_LOOP = 5
JITTER = 5
"""A model that aims at one spot again may miss its last coordinates by this much."""

_NUMBER = re.compile(r"\d{1,9}")

_Numbers = list[int]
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
        lost = _spells(_where(steps, lambda step: step.is_lost), gap=0)
        found = Diagnosis(cause="slips", step=lost[-1][0]) if lost else None
    elif steps and ending not in _NEEDS_NO_SYMPTOM:
        found = _lasting_symptom(steps, ending)
    return found or Diagnosis(cause=_OF_THE_ENDING[ending], step=result.step_count or None)


def _lasting_symptom(steps: Sequence[Step], ending: StopReason) -> Diagnosis | None:
    """Of several, the one that began first, since it led to the others."""
    last = len(steps)
    if ending in _CLAIMS:  # Waiting before a claim is care, and no symptom.
        last = max(_where(steps, _works), default=0)
    elif ending == "gave_up" and not _works(steps[-1]):
        last -= 1
    found = (
        Diagnosis(cause=cause, step=spell[0])
        for cause, numbers in _symptoms(steps[:last])
        for spell in _spells(numbers, gap=STEPS_TO_RECOVER - 1)
        if _decided(cause, spell, last, ending)
    )
    return min(found, key=lambda diagnosis: diagnosis.step or 0, default=None)


def _decided(cause: str, spell: _Numbers, last: int, ending: StopReason) -> bool:
    """Whether a spell of a symptom is why the episode went wrong, whose work ended at `last`."""
    has_claimed, steps_after = ending in _CLAIMS, last - spell[-1]
    is_repeated = len(spell) >= REPEATS
    took_half = is_repeated and len(spell) >= last / 2
    allowed_after = 0 if has_claimed else 1
    if cause == "refused":  # One is enough to make an agent stop, after a look round.
        has_stopped = has_claimed or ending == "gave_up"
        return took_half or ((is_repeated or has_stopped) and steps_after <= allowed_after + 1)
    # An agent that went on to claim success had steps to spare, so wasting some is not its cause.
    return (took_half and not has_claimed) or (is_repeated and steps_after <= allowed_after)


def _symptoms(steps: Sequence[Step]) -> Iterator[tuple[str, _Numbers]]:
    """Each with the steps that show it. Of two that begin together, the first here is the cause."""
    yield "slips", _where(steps, lambda step: step.slip is not None)
    yield "refused", _where(steps, _was_refused)
    turns = [turn for number, step in enumerate(steps, 1) if (turn := _Turn.of(number, step))]
    yield "stuck", list(_repeats(turns))
    yield "looping", sorted({n for size in range(2, LONGEST_LOOP + 1) for n in _loops(turns, size)})
    yield "command_errors", _where(steps, _has_erred)


@dataclass(frozen=True)
class _Turn:
    """What a step ran, and what came of it."""

    number: int = field(compare=False)
    code: str
    is_gesture: bool
    outcome: Hashable

    @classmethod
    def of(cls, number: int, step: Step) -> Self | None:
        """Comments are left out, since a model that is stuck often words them anew."""
        if not (ran := [action for action in step.actions if action.refusal is None]):
            return None
        lines = (line.strip() for each in ran for line in (each.name, *each.command.splitlines()))
        printed = tuple((action.exit_code, action.output, action.stderr) for action in ran)
        return cls(
            number=number,
            code="\n".join(line for line in lines if line and not line.startswith("#")),
            is_gesture=all(action.kind == "gui" for action in ran),
            outcome=(step.screenshot, printed),
        )

    def repeats(self, other: "_Turn") -> bool:
        if not self.is_gesture or _NUMBER.split(self.code) != _NUMBER.split(other.code):
            return self.code == other.code
        pairs = zip(_NUMBER.findall(self.code), _NUMBER.findall(other.code), strict=True)
        return all(abs(int(own) - int(its)) <= JITTER for own, its in pairs)


def _repeats(turns: Sequence[_Turn]) -> Iterator[int]:
    """The steps in which one action, taken again and again, led nowhere new.

    An outcome need not equal the one just before, since a caret blinks and a menu toggles.
    """
    runs: list[list[_Turn]] = []
    for turn in turns:
        if not (runs and turn.repeats(runs[-1][0])):
            runs.append([])
        runs[-1].append(turn)
    for run in runs:
        counts = Counter(turn.outcome for turn in run)
        if max(counts.values()) >= REPEATS:
            yield from (turn.number for turn in run if counts[turn.outcome] > 1)


def _loops(turns: Sequence[_Turn], size: int) -> Iterator[int]:
    """The steps in which `size` turns, not all of one action, come round again and again."""
    again = [at for at in range(size, len(turns)) if turns[at] == turns[at - size]]
    for spell in _spells(again, gap=0):
        first, *others = looped = turns[spell[0] - size : spell[-1] + 1]
        if len(looped) >= REPEATS * size and not all(each.repeats(first) for each in others):
            yield from (turn.number for turn in looped)


def _where(steps: Sequence[Step], holds: Callable[[Step], bool]) -> _Numbers:
    return [number for number, step in enumerate(steps, 1) if holds(step)]


def _spells(numbers: _Numbers, *, gap: int) -> list[_Numbers]:
    """Split the numbers wherever more than `gap` others lie between two."""
    spells: list[_Numbers] = []
    for number in numbers:
        if not spells or number - spells[-1][-1] > gap + 1:
            spells.append([])
        spells[-1].append(number)
    return spells


def _works(step: Step) -> bool:
    """Whether it does, or tries to do, more than wait or stop."""
    return step.slip is not None or any(action.kind != "control" for action in step.actions)


def _was_refused(step: Step) -> bool:
    """An action of a reply that was cut short, or a second one in a turn, has no decision."""
    return any(action.decision and not action.decision.permits for action in step.actions)


def _has_erred(step: Step) -> bool:
    ran = (action for action in step.actions if action.executed)
    return any(action.failed_cli or action.has_failed for action in ran)
