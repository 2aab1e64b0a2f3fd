"""What a job sends to its learners, and the result that comes back. Nothing here needs torch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ChatExample:
    """A conversation whose last turn is the target of supervised learning."""

    where: str
    """The file and line that the example came from, for error messages."""
    messages: Sequence[dict[str, Any]]
    """The messages are in the form that a chat template takes."""
    images: Sequence[Path | bytes] = ()
    tools: list[dict[str, Any]] | None = None
    enable_thinking: bool | None = None
    """The chat template's switch, if the row sets it."""


@dataclass(frozen=True)
class RolloutExample:
    """One reply that the policy sampled, in the server's own tokens."""

    prompt_token_ids: Sequence[int]
    token_ids: Sequence[int]
    logprobs: Sequence[float]
    """The logprob of each token of the reply, under the weights that sampled it."""
    advantage: float
    images: Sequence[bytes] = ()


Example = ChatExample | RolloutExample


@dataclass(frozen=True)
class Sft:
    """The cross-entropy objective, in which every token has the same weight."""


@dataclass(frozen=True)
class Grpo:
    """The clipped policy gradient with a KL term, in which every sample has the same weight."""

    clip: float
    kl: float
    temperature: float


Objective = Sft | Grpo


@dataclass(frozen=True)
class UpdateResult:
    metrics: dict[str, float]
    skipped: Counter[str] = field(default_factory=Counter)
    """The number of examples that could not be used, by cause."""
    weight: float = 0
    """The tokens or samples that the metrics are means over."""

    def describe(self, opening: str) -> str:
        """The job's log entry for this update, which mentions every cause of a skipped example."""
        causes = [f"  Skipped {count}: {cause}" for cause, count in self.skipped.items()]
        return "\n".join([opening, *causes])
