"""Short prompts that a trainer sends to every replica of a run, to compare the logprobs."""

from pydantic import Field

from deskfarm.core import limits
from deskfarm.core.model import Model
from deskfarm.core.weights import BASE


class ProbePrompt(Model):
    text: str = Field(max_length=limits.TEXT_CHARACTERS)
    png: str | None = None
    """A screenshot that comes before the text, in base64."""
    seed: int = Field(ge=0, lt=2**31)


class Probe(Model):
    version: int = Field(ge=BASE, lt=10**9)
    """The version of the run's `policy.weights` that is to answer."""
    prompts: list[ProbePrompt] = Field(min_length=1, max_length=8)
    tokens: int = Field(ge=1, le=64)
    """The length of each reply."""


class ProbeReply(Model):
    prompt_token_ids: list[int]
    token_ids: list[int]
    logprobs: list[float]


class ReplicaReplies(Model):
    url: str
    replies: list[ProbeReply] = Field(default_factory=list)
    """One for each prompt, in order, unless the replica is unavailable."""
    unavailable: str | None = None
    """Why the replica gave no replies."""
