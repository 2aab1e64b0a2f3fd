"""A list that lies on disk, for data that may be far larger than memory."""

import hashlib
import io
import pickle
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from deskfarm.core.errors import BadInput

T = TypeVar("T")

_SHARED_LENGTH = 512
"""Text and bytes of this length are stored once, as a system prompt or a screenshot should be."""
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE items (place INTEGER PRIMARY KEY, pickled BLOB);
    CREATE TABLE shared (digest BLOB UNIQUE, pickled BLOB);
"""


class Spool(Sequence[T]):
    """One thread at a time may use it. It takes indices from 0 on, and no slices."""

    def __init__(self) -> None:
        # Without a name, SQLite makes a private file that not even a killed process leaves behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        weakref.finalize(self, self._database.close)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, place: int) -> T:  # type: ignore[override]
        if not 0 <= place < self._length:
            raise IndexError(place)
        pickled = self._select("SELECT pickled FROM items WHERE place = ?", place)
        item: T = _Unpickler(pickled, self._load_shared).load()
        return item

    def extend(self, items: Iterable[T]) -> None:
        share = cache(self._share)  # One episode's examples repeat its screenshots many times.
        for item in items:
            pickled = io.BytesIO()
            _Pickler(pickled, share).dump(item)
            self._insert("INSERT INTO items VALUES (?, ?)", self._length, pickled.getvalue())
            self._length += 1

    def _share(self, value: str | bytes) -> bytes:
        pickled = pickle.dumps(value)
        digest = hashlib.sha256(pickled).digest()
        self._insert("INSERT OR IGNORE INTO shared VALUES (?, ?)", digest, pickled)
        return digest

    def _load_shared(self, digest: bytes) -> Any:
        return pickle.loads(self._select("SELECT pickled FROM shared WHERE digest = ?", digest))

    def _insert(self, statement: str, key: int | bytes, pickled: bytes) -> None:
        try:
            self._database.execute(statement, (key, pickled))
        except sqlite3.OperationalError as error:
            raise BadInput(
                f"the data cannot be copied to a temporary file ({error}): set TMPDIR to a folder "
                "with room for it"
            ) from error

    def _select(self, statement: str, key: int | bytes) -> bytes:
        pickled: bytes = self._database.execute(statement, (key,)).fetchone()[0]
        return pickled


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, share: Callable[[str | bytes], bytes]) -> None:
        super().__init__(file)
        self._share = share

    def persistent_id(self, value: Any) -> bytes | None:
        is_shared = type(value) in (str, bytes) and len(value) >= _SHARED_LENGTH
        return self._share(value) if is_shared else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, load_shared: Callable[[bytes], Any]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._load_shared = load_shared

    def persistent_load(self, digest: bytes) -> Any:
        return self._load_shared(digest)
