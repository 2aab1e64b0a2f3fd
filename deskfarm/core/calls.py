"""Calls to a model, kept exactly as the model saw them."""

import base64
import zlib
from collections.abc import Callable
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer, model_validator
from pydantic_core import from_json, to_json

from deskfarm.core.model import Model, Record
from deskfarm.core.references import Reference

CallPurpose = Literal["act", "tool", "summary", "judge", "sizing"]
"""The agent's next turn, a request from code in the desktop, a compaction of the context, a task's
own request to the run's judge, or a count of the tokens that the server makes of a screenshot."""

CUT = "length"
"""The `finish_reason` of a reply that was cut short, however its server spelt that."""

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")
"""The names under which a call's `sampling` may hold its limit on output tokens."""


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
    image: Reference
    """A PNG in the store: the very pixels that were sent."""


class Tool(Model):
    """A tool that the model may call."""

    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default={"type": "object", "properties": {}})
    """The JSON Schema of its arguments."""
    native: dict[str, JsonValue] | None = None
    """For a tool that one vendor defines, such as a computer tool: its definition in that API's
    own form, which is sent in place of the other fields."""


class ToolCall(Model):
    """A call that the server parsed out of the reply itself."""

    name: str
    arguments: str
    """JSON as the model wrote it, so it may be invalid."""
    id: str | None = Field(None, exclude_if=not_)
    """What the call's result refers to. A reply to a prompt with tools always has one."""


class Message(Record):
    """One turn of a prompt.

    All text and images are in `parts`, whatever the role, so code that looks for them need not know
    about tools. The other fields are stored only when set, so a plain message keeps its digest.
    """

    role: Literal["system", "user", "assistant", "tool"]
    """A `tool` message is the result of one tool call."""
    parts: list[str | Image]
    tools: list[Tool] = Field(default_factory=list, exclude_if=not_)
    """In a system message: the tools that the model may call."""
    tool_calls: list[ToolCall] = Field(default_factory=list, exclude_if=not_)
    """In an assistant message: the calls that the model made, each with its id."""
    opaque_reasoning: str | None = Field(None, exclude_if=not_)
    """In an assistant message: the `opaque_reasoning` of the reply that it repeats."""
    tool_call_id: str | None = Field(None, exclude_if=not_)
    """In a tool message: the id of the call that it answers."""
    is_error: bool = Field(False, exclude_if=not_)
    """In a tool message: whether the call failed. Not every API is told, so say it in text too."""
    acknowledged: list[str] = Field(default_factory=list, exclude_if=not_)
    """In a tool message: the ids of the call's safety checks that a person has approved."""

    @model_validator(mode="after")
    def _suits_its_role(self) -> Self:
        if self.tools and self.role != "system":
            raise ValueError("only a system message has tools")
        if (self.tool_calls or self.opaque_reasoning) and self.role != "assistant":
            raise ValueError("only an assistant message has tool_calls or opaque_reasoning")
        if self.tool_calls and not all(call.id for call in self.tool_calls):
            raise ValueError("each of a message's tool_calls needs an id")
        if (self.tool_call_id or self.is_error or self.acknowledged) and self.role != "tool":
            raise ValueError("only a tool message has tool_call_id, is_error or acknowledged")
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("a tool message needs a tool_call_id")
        return self

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]

    def map_text(self, change: Callable[[str], str]) -> Self:
        """A copy with `change` applied to each text, and to the arguments of each tool call."""
        parts = [change(part) if isinstance(part, str) else part for part in self.parts]
        calls = [c.model_copy(update={"arguments": change(c.arguments)}) for c in self.tool_calls]
        return self.model_copy(update={"parts": parts, "tool_calls": calls})


class Prompt(Record):
    messages: list[Reference]
    """Each a stored `Message`, so that a history shared by many calls is kept once."""
    token_ids: PackedIds | None = None
    """The server's own tokens for this prompt, if it gives them."""


class Usage(Model):
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the server's cache covered."""
    cache_write_tokens: int = Field(0, exclude_if=not_)
    """The part of `input_tokens` that the server wrote to its cache, where it bills for that."""
    output_tokens: int = 0
    cost: float = 0
    """Dollars."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=self.cost + other.cost,
        )


class ModelCall(Model):
    prompt: Reference
    """A stored `Prompt`."""
    purpose: CallPurpose = "act"
    model: str
    """The weights that answered, by the server's name for them."""
    weight_version: int | None = None
    """Which version of `policy.weights` they were. 0 is the base model."""
    text: str
    reasoning: str | None = None
    opaque_reasoning: str | None = Field(None, exclude_if=not_)
    """Reasoning that the API wants back in later prompts. It may be signed or encrypted, and only
    the provider that wrote it can read it."""
    ends_in_thinking: bool = Field(False, exclude_if=not_)
    """Whether the server's tokens show that the thinking was never closed. All of `text` is then
    thinking, though it has no tag if the chat template opened the block."""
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
        """The reply's text, after any thinking."""
        return "" if self.ends_in_thinking else after_thinking(self.text)

    @property
    def is_cut(self) -> bool:
        """Whether the reply reached a limit on tokens before its end."""
        return self.finish_reason == CUT

    def as_message(self) -> Message:
        """The reply as a later prompt repeats it, ahead of the results of its tool calls."""
        return Message(
            role="assistant",
            parts=[self.answer] if self.answer else [],
            tool_calls=self.tool_calls,
            opaque_reasoning=self.opaque_reasoning,
        )
