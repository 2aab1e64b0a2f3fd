"""Decodes a file's rows one at a time, so that memory never holds the file."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import pyarrow
import pyarrow.parquet

from deskfarm.core.errors import BadInput

_BLOCK = 2**18
_PARQUET_ROWS = 8
_SPACE = re.compile(r"[ \t\r\n]*")
_LONGEST_TOKEN = len(r"\ud83d\ude00")
"""JSON that is merely cut off fails this near its end, unless the cut is inside a string."""


def rows_in(file: Path) -> Iterator[tuple[str, Any]]:
    """Each row of a file, after the place to name in an error about that row."""
    try:
        yield from (_parquet_rows if file.suffix == ".parquet" else _json_rows)(file)
    except (UnicodeError, pyarrow.ArrowException) as error:
        raise BadInput(f"{file} is not JSON Lines, JSON or Parquet: {error}") from error


def _numbered(file: Path, rows: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{file}, row {number}", row) for number, row in enumerate(rows, 1))


def _parquet_rows(file: Path) -> Iterator[tuple[str, Any]]:
    """Only with these options does Arrow read a page at a time, and not a whole row group."""
    with (
        file.open("rb") as source,
        pyarrow.parquet.ParquetFile(source, buffer_size=_BLOCK, pre_buffer=False) as table,
    ):
        batches = table.iter_batches(_PARQUET_ROWS, use_threads=False)
        yield from _numbered(file, (_without_nulls(r) for b in batches for r in b.to_pylist()))


def _without_nulls(value: Any) -> Any:
    """Parquet gives each row every key that any row has, down to the arguments of a call."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _json_rows(file: Path) -> Iterator[tuple[str, Any]]:
    """The bytes are read as `json.loads` would read them."""
    with file.open("rb") as source:
        encoding = json.detect_encoding(source.peek(4))
        text = io.TextIOWrapper(source, encoding, errors="surrogatepass")
        try:
            if (window := _Window(text)).skip("["):
                yield from _numbered(file, _array_items(window, file))
            else:
                text.seek(0)
                yield from _lines(text, file)
        except UnicodeDecodeError as error:  # Its own position counts from the last block read.
            position = source.tell() - len(error.object) + error.start
            raise UnicodeError(f"its byte at position {position} is not {encoding}") from error


def _lines(text: TextIO, file: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield f"{file}:{number}", _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                raise BadInput(f"{file}:{number} is not valid JSON: {error}") from error


def _array_items(window: "_Window", file: Path) -> Iterator[Any]:
    """ijson would refuse the NaN that Python writes for a missing score, and miss a double key."""
    for number in count(1):
        try:
            if window.skip("]"):
                break
            if number > 1 and not window.skip(","):
                raise ValueError(f"Expecting ',' or ']': {window.place()}")
            yield window.value()
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{file} is not valid JSON, at row {number}: {error}") from error
    if window.peek():
        raise BadInput(f"{file} is not valid JSON: Extra data: {window.place()}")


class _Window:
    """The part of a JSON text that is being decoded. It grows only to hold one whole value."""

    def __init__(self, source: TextIO) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self._start = (1, 1)
        """The line and the column of the window's first character."""

    def peek(self) -> str:
        """Moves to the next character that is no space, and returns it. It is empty at the end."""
        while True:
            self._at = next(_SPACE.finditer(self._text, self._at)).end()
            if self._at < len(self._text) or not self._advance():
                return self._text[self._at : self._at + 1]

    def skip(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_near_end = len(self._text) - error.pos <= _LONGEST_TOKEN
                may_be_cut = is_near_end or error.msg.startswith("Unterminated string")
                if not (may_be_cut and self._advance()):
                    self._at = error.pos
                    raise ValueError(f"{error.msg}: {self.place()}") from error
            else:
                return value

    def place(self) -> str:
        return "line {} column {}".format(*self._position())

    def _position(self) -> tuple[int, int]:
        line, column = self._start
        if breaks := self._text.count("\n", 0, self._at):
            return line + breaks, self._at - self._text.rfind("\n", 0, self._at)
        return line, column + self._at

    def _advance(self) -> bool:
        """Drops what has been decoded, and at least doubles the rest. False at the file's end."""
        if more := self._source.read(max(_BLOCK, len(self._text) - self._at)):
            self._start = self._position()
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} is given twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)
