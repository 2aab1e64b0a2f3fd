"""What `evaluate` returned, as a grade. Binary success is a partial score of 1."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, field_validator, model_validator

from deskfarm.core.model import Model
from deskfarm.core.task import Grade

_NOISE = 1e-12
"""Weights that sum to 1 may miss it by this much in floating point."""


class Phase(Model):
    name: str
    instruction: str = Field(min_length=1)
    weight: float | None = None
    """What it scores if all goes right."""
    gate: bool = False
    gate_min_score: float | None = None

    def is_met(self, score: float) -> bool:
        return score > 0 and _reaches(score, self.weight or 0)

    def passes_gate(self, score: float) -> bool:
        is_short = self.gate_min_score is not None and score < self.gate_min_score
        return not is_short and not (self.gate and score <= 0)


class Evaluation(BaseModel):
    """A number, or an object with a `score` and whatever else its author cared to add."""

    score: FiniteFloat
    partial_scores: Any = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_number(cls, result: Any) -> Any:
        return result if isinstance(result, dict) else {"score": result}

    @field_validator("score")
    @classmethod
    def _is_a_share(cls, score: float) -> float:
        if not -_NOISE <= score <= 1 + _NOISE:
            raise ValueError("it must be between 0 and 1")
        return 1.0 if _reaches(score, 1) else max(score, 0.0)

    def checkpoints(self) -> dict[str, bool]:
        """Each part is scored from 0 to 1 before it is weighted."""
        parts = self.partial_scores if isinstance(self.partial_scores, dict) else {}
        scores = {
            n: part.get("score") if isinstance(part, dict) else part for n, part in parts.items()
        }
        return {n: _reaches(s, 1) for n, s in scores.items() if isinstance(s, int | float)}


def grade_of(phases: Sequence[Phase], evaluations: Sequence[Evaluation], output: str) -> Grade:
    """`evaluations` has one for each phase reached, or just one for a task without phases."""
    if not phases:
        return Grade(
            score=evaluations[0].score, checkpoints=evaluations[0].checkpoints(), output=output
        )
    checkpoints = {}
    for number, phase in enumerate(phases):
        evaluation = evaluations[number] if number < len(evaluations) else Evaluation(score=0)
        checkpoints[phase.name] = phase.is_met(evaluation.score)
        checkpoints |= {f"{phase.name}: {n}": ok for n, ok in evaluation.checkpoints().items()}
    score = round(
        min(sum(evaluation.score for evaluation in evaluations), 1), 4
    )  # As V2's runner does.
    return Grade(score=score, checkpoints=checkpoints, output=output)


def _reaches(score: float, full: float) -> bool:
    return score >= full - _NOISE
