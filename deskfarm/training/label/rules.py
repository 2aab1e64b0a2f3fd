"""Decides a task's label from its rollouts in the three modes. Nothing here does I/O."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Literal

from deskfarm.core.model import Model
from deskfarm.core.records import Result

Mode = Literal["gui", "cli", "hybrid"]

MODES: tuple[Mode, ...] = ("gui", "cli", "hybrid")
"""The order breaks a final tie: a single interface comes first, and the GUI before the CLI."""

Rule = Literal["success_rate", "steps", "simplicity", "unsolved", "incomplete"]


class ModeResults(Model):
    """The results of one task's rollouts in one mode."""

    run: str
    scored: int
    unscored: int
    successes: list[str]
    """The ids of the episodes that succeeded."""
    cli_successes: int
    """The number of successes that ran a CLI step."""
    median_steps: float | None
    """The median number of steps among the successes."""

    @classmethod
    def of(cls, run: str, results: Sequence[Result]) -> "ModeResults":
        successes = [result for result in results if result.succeeded]
        scored = sum(result.score is not None for result in results)
        return cls(
            run=run,
            scored=scored,
            unscored=len(results) - scored,
            successes=[result.id for result in successes],
            cli_successes=sum(result.cli_steps > 0 for result in successes),
            median_steps=median(result.step_count for result in successes) if successes else None,
        )

    @property
    def rate(self) -> float:
        return len(self.successes) / self.scored


class Evidence(Model):
    """One line of `evidence.jsonl`: a task's label, and the results that decided it."""

    task_id: str
    cli_preferred: bool | None
    winner: Mode | None
    decided_by: Rule
    modes: dict[Mode, ModeResults]


def decide(task_id: str, modes: Mapping[Mode, ModeResults], tolerance: float) -> Evidence:
    winner, rule = _rank(modes, tolerance)
    hybrid = modes["hybrid"]
    prefers = {
        "gui": False,
        "cli": True,
        "hybrid": 2 * hybrid.cli_successes > len(hybrid.successes),
    }
    label = prefers[winner] if winner else None
    return Evidence(
        task_id=task_id, cli_preferred=label, winner=winner, decided_by=rule, modes=dict(modes)
    )


def _rank(modes: Mapping[Mode, ModeResults], tolerance: float) -> tuple[Mode | None, Rule]:
    # A fault of the farm must not decide a label, and one missing episode could.
    if any(rollouts.unscored for rollouts in modes.values()):
        return None, "incomplete"
    lowest = max(rollouts.rate for rollouts in modes.values()) - tolerance - 1e-9
    close = {
        mode: steps
        for mode in MODES
        if (steps := modes[mode].median_steps) is not None and modes[mode].rate >= lowest
    }
    if not close:
        return None, "unsolved"
    quickest = [mode for mode, steps in close.items() if steps == min(close.values())]
    if len(close) == 1:
        return quickest[0], "success_rate"
    return quickest[0], "steps" if len(quickest) == 1 else "simplicity"
