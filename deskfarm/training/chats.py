"""Reads a supervised data set, from the `dataset` job or in one of the common chat layouts.

Every row is checked here, so that a bad row stops the job before a model is loaded. A key that
would change the example is either read or refused, and never dropped in silence.
"""

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pyarrow
import pyarrow.parquet
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, explain
from deskfarm.training.examples import ChatExample

Turns = Literal["last", "all"]

_DEFAULT_FILE = "data.jsonl"
_PLACEHOLDER = "<image>"
_ROLES = {"human": "user", "gpt": "assistant"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")
"""Unlike `str.splitlines`, this ends no line at U+2028, which a JSON string may hold."""
_IMAGE_FILE = re.compile(r"\.(png|jpe?g|webp|bmp|gif)\b|^data:image/|^{'bytes'", re.IGNORECASE)

_TURN_KEYS = ("messages", "conversations", "prompt")
_IMAGE_KEYS = ("images", "image")
_SYSTEM_KEYS = ("system", "system_prompt", "system_message")
_TOOL_KEYS = ("tools", "functions")
_UNSUPPORTED_KEYS = (
    *("video", "videos", "audio", "audios", "history", "documents", "objects"),
    *("chat_template_kwargs", "weight", "loss_mask", "loss_scale"),
)
"""With these keys, other trainers change what a model is shown or what it learns."""
_NEUTRAL_VALUES: tuple[object, ...] = (1, "", [], {})
_OUTCOME_KEYS = ("label", "kto_tag")


def _from_json(value: object) -> object:
    """LLaMA-Factory stores tools as JSON text, and OpenAI a call's arguments. Chat templates need
    objects.
    """
    return (json.loads(value) if value.strip() else None) if isinstance(value, str) else value


def _parse_tool_call(call: object) -> object:
    if not isinstance(call, dict):
        return call
    function = call.get("function")
    if isinstance(function, dict):
        return call | {"function": _parse_tool_call(function)}
    return (
        call | {"arguments": _from_json(call["arguments"]) or {}} if "arguments" in call else call
    )


class _RowModel(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_null_fields(cls, fields: object) -> object:
        """The `datasets` library gives each row, turn and part the keys of all the others, as
        nulls.
        """
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None}


class ImageSource(_RowModel):
    """An image, as the `datasets` library or OpenAI's API writes one."""

    path: str | None = Field(None, validation_alias=AliasChoices("path", "url"))
    data: bytes | None = Field(None, validation_alias="bytes")
    detail: Literal["auto", "high", "original"] = "auto"


class Part(_RowModel):
    type: Literal["text", "image", "image_url"]
    text: str | None = None
    source: str | ImageSource | None = Field(
        None, validation_alias=AliasChoices("image", "image_url", "path", "url")
    )
    index: int | None = None
    """Some of Hugging Face's data sets say here which of the row's images this part is."""

    @model_validator(mode="after")
    def _check_text_or_image(self) -> Self:
        if self.source if self.type == "text" else self.text:
            raise ValueError("a part holds both text and an image: make it two")
        return self


class Message(_RowModel):
    role: Literal["system", "user", "assistant", "tool", "human", "gpt"] = Field(
        validation_alias=AliasChoices("role", "from")
    )
    content: str | list[Part] | None = Field(
        None, validation_alias=AliasChoices("content", "value")
    )
    reasoning_content: str | None = Field(
        None, validation_alias=AliasChoices("reasoning_content", "reasoning", "thinking")
    )
    tool_calls: list[Annotated[dict[str, Any], BeforeValidator(_parse_tool_call)]] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    is_trained: bool = Field(True, validation_alias=AliasChoices("weight", "loss", "train"))

    @property
    def parts(self) -> list[Part]:
        content = self.content or []
        return [Part(type="text", text=content)] if isinstance(content, str) else list(content)

    @property
    def template_fields(self) -> dict[str, Any]:
        """The fields, other than the role and the content, that go to the chat template."""
        fields = self.model_dump(exclude={"role", "content", "is_trained"})
        return {key: value for key, value in fields.items() if value}


class Row(_RowModel):
    """One row of a data set. Any other key is taken for metadata, such as an id."""

    model_config = ConfigDict(extra="allow")

    messages: list[Message] = Field(validation_alias=AliasChoices(*_TURN_KEYS))
    completion: list[Message] | None = None
    system: str | list[Part] | None = Field(None, validation_alias=AliasChoices(*_SYSTEM_KEYS))
    images: list[str | ImageSource] | str | ImageSource | None = Field(
        None, validation_alias=AliasChoices(*_IMAGE_KEYS)
    )
    tools: Annotated[list[dict[str, Any]] | None, BeforeValidator(_from_json)] = Field(
        None, validation_alias=AliasChoices(*_TOOL_KEYS)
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
        """Whether the row's episode failed. A score of NaN is how a table says that it had none."""
        outcomes = [self.success, *map((self.model_extra or {}).get, _OUTCOME_KEYS)]
        is_low = self.score is not None and not self.score >= 1 - 1e-9
        return is_low or any(outcome is False for outcome in outcomes)

    @model_validator(mode="after")
    def _check_nothing_is_dropped(self) -> Self:
        extra = self.model_extra or {}
        if key := next(
            (key for key in _UNSUPPORTED_KEYS if extra.get(key, 1) not in _NEUTRAL_VALUES), None
        ):
            raise ValueError(f"`{key}` cannot be trained on: put it in the turns, or remove it")
        known = {*type(self).model_fields, *_IMAGE_KEYS, *_SYSTEM_KEYS}
        if key := next((key for key in extra if key != key.strip().lower() in known), None):
            raise ValueError(f"{key!r} would not be read: write it as {key.strip().lower()!r}")
        # A `prompt` that is plain text is common as metadata, beside the turns that hold it.
        metadata = [
            k for k, value in extra.items() if value and (k, type(value)) != ("prompt", str)
        ]
        for names in (_TURN_KEYS, _IMAGE_KEYS, _SYSTEM_KEYS, _TOOL_KEYS):
            if key := next((key for key in names if key in metadata), None):
                raise ValueError(f"`{key}` is given beside another of {', '.join(names)}: keep one")
        own = Message(role="system", content=self.system).parts
        if own and self.turns[0].parts != own:
            raise ValueError("`system` differs from the row's system turn: keep one")
        return self


@dataclass(frozen=True)
class DataSet:
    chats: list[ChatExample]
    failures: int
    """The number of rows that were left out because their episodes did not succeed."""
    digest: Digest
    unread: list[str]
    """The keys that were taken for metadata, and so are not trained on."""


def read_chats(path: Path, turns: Turns = "last") -> DataSet:
    """Reads a JSON Lines, JSON or Parquet file, or a folder with a data.jsonl."""
    file = path / _DEFAULT_FILE if path.is_dir() else path
    chats, failures, unread = list[ChatExample](), 0, set[str]()
    try:
        for where, fields in _rows(file):
            try:
                row = Row.model_validate(fields)
                unread.update(row.model_extra or ())
                if row.has_failed:
                    failures += 1
                else:
                    chats += _chats(row, where, file.parent, turns)
            except ValidationError as error:
                raise BadInput(f"{where}: {explain(error)}") from error
            except ValueError as error:
                raise BadInput(f"{where}: {error}") from error
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror or error}") from error
    except (UnicodeError, pyarrow.ArrowException) as error:
        raise BadInput(f"{file} is not JSON Lines, JSON or Parquet: {error}") from error
    if not chats:
        found = f"all {failures} rows are of failed episodes" if failures else "it has no rows"
        raise BadInput(f"{file} holds no success to learn from: {found}")
    return DataSet(chats, failures, digest, sorted(unread))


def _rows(file: Path) -> Iterable[tuple[str, Any]]:
    """Each row of a file, after the place to name in an error about that row."""
    if file.suffix == ".parquet":
        return _numbered(file, _without_nulls(pyarrow.parquet.read_table(file).to_pylist()))
    rows: Iterable[tuple[str, Any]] = json.loads(file.read_bytes(), cls=_RowsDecoder, file=file)
    return rows


def _numbered(file: Path, rows: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{file}, row {number}", row) for number, row in enumerate(rows, 1))


class _RowsDecoder(json.JSONDecoder):
    """Decodes one JSON array, or JSON Lines.

    Lines cannot be split in the bytes of UTF-16, so they are split here, in the text that
    `json.loads` has made of the bytes.
    """

    def __init__(self, file: Path) -> None:
        super().__init__(object_pairs_hook=_unique_keys)
        self._file = file

    def decode(self, s: str, *_: Any, **__: Any) -> Iterator[tuple[str, Any]]:
        if re.match(r"\s*\[", s):
            yield from _numbered(self._file, self._value(s, where=str(self._file)))
            return
        for number, line in enumerate(_LINE.finditer(s), 1):
            if line[0].strip():
                where = f"{self._file}:{number}"
                yield where, self._value(line[0], where=where)

    def _value(self, text: str, where: str) -> Any:
        try:
            return super().decode(text)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{where} is not valid JSON: {error}") from error


def _without_nulls(value: Any) -> Any:
    """Parquet gives each row every key that any row has, down to the arguments of a call."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} is given twice")
    return fields


def _chats(row: Row, where: str, folder: Path, turns: Turns) -> list[ChatExample]:
    given = row.turns
    roles = [_ROLES.get(message.role, message.role) for message in given]
    if roles[-1:] != ["assistant"] or "user" not in roles:
        raise ValueError("a row needs a user's turn, and must end with the assistant's")
    contents, images = _place_images(row, roles, folder)

    chats, messages, shown = [], [], 0
    for number, (role, parts, message) in enumerate(zip(roles, contents, given, strict=True), 1):
        messages.append({"role": role, "content": _content(parts), **message.template_fields})
        count = sum(part.type != "text" for part in parts)
        shown += count
        is_wanted = message.is_trained and (turns == "all" or number == len(given))
        if role == "assistant" and number > 1 and is_wanted:
            if count or not (message.tool_calls or any(part.text for part in parts)):
                raise ValueError(f"messages[{number - 1}] must be text, and not empty")
            chats.append(ChatExample(where, list(messages), images[:shown], row.tools))
    if not chats:
        which = "each reply" if turns == "all" else "its last reply, which alone is read,"
        raise ValueError(f"{which} is marked as not to be learnt: see `turns`, or remove the row")
    return chats


def _place_images(
    row: Row, roles: list[str], folder: Path
) -> tuple[list[list[Part]], list[Path | bytes]]:
    """Returns each turn's parts, and the row's images in the order in which the turns show them."""
    listed = row.images if isinstance(row.images, list) else list(filter(None, [row.images]))
    contents = [message.parts for message in row.turns]
    has_places = any(part.type != "text" for parts in contents for part in parts)
    if listed:  # Where a list of parts places images itself, a placeholder in it is only text.
        contents = [
            parts
            if has_places and not isinstance(message.content, str)
            else _split_at_placeholders(parts)
            for parts, message in zip(contents, row.turns, strict=True)
        ]
    places = [part for parts in contents for part in parts if part.type != "text"]
    if not places:  # As in TRL, images that the text does not place open the first user turn.
        contents[roles.index("user")][:0] = places = [Part(type="image") for _ in listed]
    if not places:
        _check_no_image_is_missed(row)
    if (unfilled := sum(place.source is None for place in places)) != len(listed):
        raise ValueError(f"the messages place {unfilled} images, and the row lists {len(listed)}")
    order = [place.index for place in places if place.source is None]
    if any(index not in (None, number) for number, index in enumerate(order)):
        raise ValueError("its parts' `index` takes the images out of order: list them as shown")
    unplaced = iter(listed)
    return contents, [_image(place.source or next(unplaced), folder) for place in places]


def _check_no_image_is_missed(row: Row) -> None:
    for key, value in (row.model_extra or {}).items():
        values = value if isinstance(value, list) else [value]
        if re.search("image|img|screen|picture", key, re.IGNORECASE) and any(
            isinstance(each, bytes) or _IMAGE_FILE.search(str(each)) for each in values
        ):
            raise ValueError(f"{key} would not be shown to the model: name it `images`")
    texts = [(part.text or "").strip() for turn in row.turns[:-1] for part in turn.parts]
    if any(text.startswith(_PLACEHOLDER) or text.endswith(_PLACEHOLDER) for text in texts):
        raise ValueError(f"a turn has the placeholder {_PLACEHOLDER}, and the row lists no image")


def _split_at_placeholders(given: list[Part]) -> list[Part]:
    parts = []
    for part in given:
        first, *others = (part.text or "").split(_PLACEHOLDER)
        parts.append(part.model_copy(update={"text": first}) if others else part)
        for text in others:
            parts += [Part(type="image"), Part(type="text", text=text)]
    return [part for part in parts if part.text or part.type != "text"]


def _content(parts: list[Part]) -> list[dict[str, str]]:
    if any(part.text and storable(part.text) != part.text for part in parts):
        raise ValueError("its text holds half of a character, which no tokenizer takes")
    return [
        {"type": "text", "text": part.text or ""} if part.type == "text" else {"type": "image"}
        for part in parts or [Part(type="text")]
    ]


def _image(source: str | ImageSource, folder: Path) -> Path | bytes:
    if isinstance(source, ImageSource) and source.data:
        return source.data
    name = source if isinstance(source, str) else source.path or ""
    if name.startswith("data:"):
        return base64.b64decode(name.partition(",")[2])
    if not (folder / name).is_file():
        raise ValueError(f"the image {name!r:.200} is no file, from {folder}")
    return folder / name
