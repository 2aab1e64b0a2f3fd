"""The layouts of a row of chat. What would change the example is read or refused, never dropped."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

_TURNS = ("messages", "conversations", "prompt")
_IMAGES = ("images", "image")
_SYSTEM = ("system", "system_prompt", "system_message")
_TOOLS = ("tools", "functions")
_UNSUPPORTED = (
    *("video", "videos", "audio", "audios", "history", "documents", "objects"),
    *("chat_template_kwargs", "weight", "loss_mask", "loss_scale"),
)
"""Keys with which other trainers change what a model is shown, or what it learns."""
_NEUTRAL: tuple[object, ...] = (1, "", [], {})
_VERDICTS = ("label", "kto_tag")


def _from_json(value: object) -> object:
    """LLaMA-Factory keeps tools, and OpenAI a call's arguments, as text. Templates take objects."""
    return (json.loads(value) if value.strip() else None) if isinstance(value, str) else value


def _as_a_call(call: object) -> object:
    if not isinstance(call, dict):
        return call
    function = call.get("function")
    if isinstance(function, dict):
        return call | {"function": _as_a_call(function)}
    return (
        call | {"arguments": _from_json(call["arguments"]) or {}} if "arguments" in call else call
    )


class _Layout(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: object) -> object:
        """`datasets` gives each row, turn and part the keys of all the others."""
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None}


class Source(_Layout):
    """An image as `datasets` or OpenAI's API writes one."""

    path: str | None = Field(None, validation_alias=AliasChoices("path", "url"))
    data: bytes | None = Field(None, validation_alias="bytes")
    detail: Literal["auto", "high", "original"] = "auto"


class Part(_Layout):
    type: Literal["text", "image", "image_url"]
    text: str | None = None
    source: str | Source | None = Field(
        None, validation_alias=AliasChoices("image", "image_url", "path", "url")
    )
    index: int | None = None
    """Which of the row's images this is, in some of Hugging Face's data sets."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.source if self.type == "text" else self.text:
            raise ValueError("a part holds both text and an image: make it two")
        return self


class Message(_Layout):
    role: Literal["system", "user", "assistant", "tool", "human", "gpt"] = Field(
        validation_alias=AliasChoices("role", "from")
    )
    content: str | list[Part] | None = Field(
        None, validation_alias=AliasChoices("content", "value")
    )
    reasoning_content: str | None = Field(
        None, validation_alias=AliasChoices("reasoning_content", "reasoning", "thinking")
    )
    tool_calls: list[Annotated[dict[str, Any], BeforeValidator(_as_a_call)]] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    is_learnt: bool = Field(True, validation_alias=AliasChoices("weight", "loss", "train"))

    @property
    def parts(self) -> list[Part]:
        content = self.content or []
        return [Part(type="text", text=content)] if isinstance(content, str) else list(content)

    @property
    def for_the_template(self) -> dict[str, Any]:
        """All but its role and its content."""
        fields = self.model_dump(exclude={"role", "content", "is_learnt"})
        return {key: value for key, value in fields.items() if value}


class Row(_Layout):
    """Any other key is a note about the row, such as an id."""

    model_config = ConfigDict(extra="allow")

    messages: list[Message] = Field(validation_alias=AliasChoices(*_TURNS))
    completion: list[Message] | None = None
    system: str | list[Part] | None = Field(None, validation_alias=AliasChoices(*_SYSTEM))
    images: list[str | Source] | str | Source | None = Field(
        None, validation_alias=AliasChoices(*_IMAGES)
    )
    tools: Annotated[list[dict[str, Any]] | None, BeforeValidator(_from_json)] = Field(
        None, validation_alias=AliasChoices(*_TOOLS)
    )
    score: float | None = None
    success: bool | None = None

    @property
    def turns(self) -> list[Message]:
        turns = [*self.messages, *(self.completion or [])]
        is_missing = self.system and not any(turn.role == "system" for turn in turns[:1])
        return [Message(role="system", content=self.system), *turns] if is_missing else turns

    @property
    def has_failed(self) -> bool:
        """A score of NaN is a table's way to say that there was none."""
        verdicts = [self.success, *map((self.model_extra or {}).get, _VERDICTS)]
        is_low = self.score is not None and not self.score >= 1 - 1e-9
        return is_low or any(verdict is False for verdict in verdicts)

    @model_validator(mode="after")
    def _loses_nothing(self) -> Self:
        extra = self.model_extra or {}
        if key := next((key for key in _UNSUPPORTED if extra.get(key, 1) not in _NEUTRAL), None):
            raise ValueError(f"`{key}` cannot be trained on: put it in the turns, or remove it")
        known = {*type(self).model_fields, *_IMAGES, *_SYSTEM}
        if key := next((key for key in extra if key != key.strip().lower() in known), None):
            raise ValueError(f"{key!r} would not be read: write it as {key.strip().lower()!r}")
        # A `prompt` as text is a common note, beside the turns that hold it.
        notes = [k for k, value in extra.items() if value and (k, type(value)) != ("prompt", str)]
        for names in (_TURNS, _IMAGES, _SYSTEM, _TOOLS):
            if key := next((key for key in names if key in notes), None):
                raise ValueError(f"`{key}` is given beside another of {', '.join(names)}: keep one")
        own = Message(role="system", content=self.system).parts
        if own and self.turns[0].parts != own:
            raise ValueError("`system` differs from the row's system turn: keep one")
        return self
