"""Decides whether a server's logprobs are the trainer's, and names the likely causes if not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from deskfarm.protocol.probes import ProbeReply

_TOLERANCE = 0.12
"""Two bfloat16 implementations of one model are 0.01 to 0.05 apart on sampled tokens."""


@dataclass(frozen=True)
class Scored:
    """A server's reply, with the trainer's logprobs of its tokens."""

    reply: ProbeReply
    has_image: bool
    logprobs: Sequence[float] | None
    """None if the trainer cannot use the reply, as when it holds an image's token."""


@dataclass(frozen=True)
class Gap:
    """One replica's mean distance from the trainer, for each token."""

    url: str
    text: float
    image: float | None

    @classmethod
    def of(cls, url: str, scored: Sequence[Scored]) -> "Gap":
        text, image = (
            [(each.logprobs, each.reply.logprobs) for each in scored if each.has_image == has_image]
            for has_image in (False, True)
        )
        return cls(url, _distance(text), _distance(image) if image else None)

    @property
    def widest(self) -> float:
        return max(self.text, self.image or 0)


def default_tolerance(temperature: float) -> float:
    """A low temperature magnifies the rounding of logits."""
    return _TOLERANCE / min(temperature, 1)


def is_stale(before: Sequence[Scored], now: Sequence[Scored], tolerance: float) -> bool:
    """Whether the server repeated its seeded replies to the last digit, while the trainer moved.

    One update can change logprobs by less than rounding does, so the gap alone would not show it.
    """
    if [each.reply for each in before] != [each.reply for each in now]:
        return False
    pairs = [(new.logprobs, old.logprobs or ()) for old, new in zip(before, now, strict=True)]
    return tolerance / 10 < _distance(pairs) < math.inf


def explain(
    gaps: Sequence[Gap], tolerance: float, *, has_agreed: bool, temperature: float
) -> str | None:
    """None if every replica agrees. `has_agreed` says whether an earlier version did."""
    if not (apart := [gap for gap in gaps if gap.widest > tolerance]):
        return None
    worst = max(apart, key=lambda gap: gap.widest)
    with_image = "" if worst.image is None else f" and by {worst.image:.3f} with a screenshot"
    seen = (
        f"at {worst.url} they differ by {worst.text:.3f} a token on text{with_image}, and "
        f"logprob_tolerance allows {tolerance:.3g}"
    )
    if len(apart) < len(gaps):
        cause = (
            f"{len(gaps) - len(apart)} of the {len(gaps)} replicas agree, so this one holds "
            "damaged or other weights: restart it"
        )
    elif worst.text <= tolerance and has_agreed:
        cause = "Text agrees, and so did images before, so vLLM loaded the vision layers wrongly"
    elif worst.text <= tolerance:
        cause = (
            "Text agrees, so the two prepare images differently or have other vision layers: set "
            "learner.processor to the server's --mm-processor-kwargs"
        )
    elif has_agreed:
        cause = (
            "An earlier version agreed, so vLLM kept old weights, or loaded these wrongly or in "
            "part: see its log, and restart it. If the gap has grown slowly, the server's "
            "precision is too coarse for the updates"
        )
    else:
        flags = "--generation-config=vllm"
        flags += "" if temperature == 1 else " and --logprobs-mode=processed_logprobs"
        cause = (
            "They have never agreed, so the server holds another model than policy.model, such as "
            f"another revision or a quantised one, or it lacks {flags}"
        )
    return f"{seen}. {cause}"


def _distance(pairs: Iterable[tuple[Sequence[float] | None, Sequence[float]]]) -> float:
    """Infinite if nothing can be compared, or if a logprob is not a number."""
    distances = [
        abs(one - other)
        for ones, others in pairs
        for one, other in zip(ones or (), others, strict=False)
    ]
    return fmean(distances) if distances and all(map(math.isfinite, distances)) else math.inf
