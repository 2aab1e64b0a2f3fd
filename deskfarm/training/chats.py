"""Reading a supervised data set: ours, or a user's in one of the common chat layouts.

Every row is checked here, so that a bad one stops the job before a model is loaded.
"""

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow
import pyarrow.parquet
from pydantic import ValidationError

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, explain
from deskfarm.training.chat_rows import Part, Row, Source
from deskfarm.training.examples import Chat

Turns = Literal["last", "all"]

_IN_A_FOLDER = "data.jsonl"
_PLACEHOLDER = "<image>"
_ROLES = {"human": "user", "gpt": "assistant"}
_IMAGE_FILE = re.compile(r"\.(png|jpe?g|webp|bmp|gif)\b|^data:image/|^{'bytes'", re.IGNORECASE)


@dataclass(frozen=True)
class DataSet:
    chats: list[Chat]
    failures: int
    """Rows left out because they say that their episode did not succeed."""
    digest: Digest
    unread: list[str]
    """Keys of the rows that were taken for notes about them, such as an id."""


def read_chats(path: Path, turns: Turns = "last") -> DataSet:
    """`path` is a JSON Lines, JSON or Parquet file, or a folder with a data.jsonl."""
    file = path / _IN_A_FOLDER if path.is_dir() else path
    chats, failures, unread = list[Chat](), 0, set[str]()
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


def _rows(file: Path) -> Iterator[tuple[str, Any]]:
    if file.suffix == ".parquet":
        rows = _without_nulls(pyarrow.parquet.read_table(file).to_pylist())
    else:
        encoding = json.detect_encoding(_first_bytes(file))
        with file.open(encoding=encoding) as text:
            is_array = text.read(4096).lstrip().startswith("[")
            text.seek(0)
            if not is_array:
                lines = ((f"{file}:{n}", line) for n, line in enumerate(text, 1) if line.strip())
                yield from ((where, _parse(line, where)) for where, line in lines)
                return
            rows = _parse(text.read(), str(file))
    yield from ((f"{file}, row {number}", row) for number, row in enumerate(rows, 1))


def _without_nulls(value: Any) -> Any:
    """Parquet gives each row every key that any row has, down to the arguments of a call."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _first_bytes(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(4)


def _parse(text: str, where: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_once_each)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{where} is not valid JSON: {error}") from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} is given twice")
    return fields


def _chats(row: Row, where: str, folder: Path, turns: Turns) -> list[Chat]:
    given = row.turns
    roles = [_ROLES.get(message.role, message.role) for message in given]
    if roles[-1:] != ["assistant"] or "user" not in roles:
        raise ValueError("a row needs a user's turn, and must end with the assistant's")
    contents, images = _placed(row, roles, folder)

    chats, messages, shown = [], [], 0
    for number, (role, parts, message) in enumerate(zip(roles, contents, given, strict=True), 1):
        messages.append({"role": role, "content": _content(parts), **message.for_the_template})
        count = sum(part.type != "text" for part in parts)
        shown += count
        is_wanted = message.is_learnt and (turns == "all" or number == len(given))
        if role == "assistant" and number > 1 and is_wanted:
            if count or not (message.tool_calls or any(part.text for part in parts)):
                raise ValueError(f"messages[{number - 1}] must be text, and not empty")
            chats.append(Chat(where, list(messages), images[:shown], row.tools))
    if not chats:
        which = "each reply" if turns == "all" else "its last reply, which alone is read,"
        raise ValueError(f"{which} is marked as not to be learnt: see `turns`, or remove the row")
    return chats


def _placed(
    row: Row, roles: list[str], folder: Path
) -> tuple[list[list[Part]], list[Path | bytes]]:
    """Each turn's parts, and the images in the order of their places."""
    listed = row.images if isinstance(row.images, list) else list(filter(None, [row.images]))
    contents = [message.parts for message in row.turns]
    has_places = any(part.type != "text" for parts in contents for part in parts)
    if listed:  # A list of parts that places images itself means a placeholder as text.
        contents = [
            parts if has_places and not isinstance(message.content, str) else _split(parts)
            for parts, message in zip(contents, row.turns, strict=True)
        ]
    places = [part for parts in contents for part in parts if part.type != "text"]
    if not places:  # TRL's rule for images that the text does not place.
        contents[roles.index("user")][:0] = places = [Part(type="image") for _ in listed]
    if not places:
        _check_lacks_no_image(row)
    if (unfilled := sum(place.source is None for place in places)) != len(listed):
        raise ValueError(f"the messages place {unfilled} images, and the row lists {len(listed)}")
    order = [place.index for place in places if place.source is None]
    if any(index not in (None, number) for number, index in enumerate(order)):
        raise ValueError("its parts' `index` takes the images out of order: list them as shown")
    unplaced = iter(listed)
    return contents, [_image(place.source or next(unplaced), folder) for place in places]


def _check_lacks_no_image(row: Row) -> None:
    for key, value in (row.model_extra or {}).items():
        values = value if isinstance(value, list) else [value]
        if re.search("image|img|screen|picture", key, re.IGNORECASE) and any(
            isinstance(each, bytes) or _IMAGE_FILE.search(str(each)) for each in values
        ):
            raise ValueError(f"{key} would not be shown to the model: name it `images`")
    texts = [(part.text or "").strip() for turn in row.turns[:-1] for part in turn.parts]
    if any(text.startswith(_PLACEHOLDER) or text.endswith(_PLACEHOLDER) for text in texts):
        raise ValueError(f"a turn has the placeholder {_PLACEHOLDER}, and the row lists no image")


def _split(given: list[Part]) -> list[Part]:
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


def _image(source: str | Source, folder: Path) -> Path | bytes:
    if isinstance(source, Source) and source.data:
        return source.data
    name = source if isinstance(source, str) else source.path or ""
    if name.startswith("data:"):
        return base64.b64decode(name.partition(",")[2])
    if not (folder / name).is_file():
        raise ValueError(f"the image {name!r:.200} is no file, from {folder}")
    return folder / name
