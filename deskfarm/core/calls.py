"""Calls to a model, kept exactly as the model saw them."""

import base64
import zlib
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer
from pydantic_core import from_json, to_json

from deskfarm.core.model import Digest, Model, Record

CallPurpose = Literal["act", "tool", "summary", "judge", "sizing"]
"""The agent's next turn, a request from code in the desktop, a compaction of the context, a task's
own question to the run's judge, or a count of the tokens that the server makes of a screenshot."""

CUT = "length"
"""The `finish_reason` of a reply that was cut short, however its server spelt that."""


def after_thinking(text: str) -> str:
    """A chat template may have opened the block, and a limit on tokens may have left it open."""
    rest = text.rpartition("</think>")[2].strip()
    return "" if rest.startswith("<think>") else rest


def _pack(ids: list[int]) -> str:
    return base64.b64encode(zlib.compress(to_json(ids), level=1)).decode()


def _unpack(ids: object) -> object:
    try:
        return from_json(zlib.decompress(base64.b64decode(ids))) if isinstance(ids, str) else ids
    except zlib.error as error:
        raise ValueError(str(error)) from error


PackedIds = Annotated[list[int], BeforeValidator(_unpack), PlainSerializer(_pack, when_used="json")]
"""Stored compressed, since every prompt repeats its history, and an image repeats one token."""


class Image(Model):
    image: Digest
    """A PNG in the store: the very bytes that were sent."""


class Message(Record):
    role: Literal["system", "user", "assistant"]
    parts: list[str | Image]


class Prompt(Record):
    messages: list[Digest]
    """Each a stored `Message`, so that a history shared by many calls is kept once."""
    token_ids: PackedIds | None = None
    """The server's own tokens for this prompt, if it gives them."""


class Usage(Model):
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the server's cache covered."""
    output_tokens: int = 0
    cost: float = 0
    """Dollars."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=self.cost + other.cost,
        )


class ToolCall(Model):
    """A call that the server parsed out of the reply itself."""

    name: str
    arguments: str


class ModelCall(Model):
    prompt: Digest
    """A stored `Prompt`."""
    purpose: CallPurpose = "act"
    model: str
    """The weights that answered, by the server's name for them."""
    weight_version: int | None = None
    """Which version of `policy.weights` they were. 0 is the base model."""
    text: str
    reasoning: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    token_ids: list[int] | None = None
    logprobs: list[float] | None = None
    finish_reason: str | None = None
    sampling: dict[str, JsonValue] = Field(default_factory=dict)
    """The temperature, `top_p` and limit on tokens that were sent. A refused one is absent."""
    fault: str | None = None
    """What the server sent in place of a reply. Such a call is paid for, and never acted on."""
    usage: Usage = Usage()
    seconds: float = 0
    """The request that succeeded, without any wait for an outage."""

    @property
    def answer(self) -> str:
        """Its text, after any thinking."""
        return after_thinking(self.text)
