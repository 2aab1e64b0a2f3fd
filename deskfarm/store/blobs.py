"""Screenshots, messages and task files, each stored once under the hash of its content."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from deskfarm.core.errors import NotFound
from deskfarm.core.model import Digest, Record, digest_of
from deskfarm.store.base import Store

R = TypeVar("R", bound=Record)


class Blobs:
    """Make one for each attempt: it remembers what it has stored, to skip asking again."""

    def __init__(self, store: Store, pin: Callable[[list[Digest]], None] = lambda _: None) -> None:
        """`pin` keeps blobs from being freed until a stored record mentions them."""
        self._store = store
        self._pin = pin
        self._stored: set[Digest] = set()

    def put(self, data: bytes) -> Digest:
        return self.put_all([data])[0]

    def put_all(self, contents: Sequence[bytes]) -> list[Digest]:
        digests = list(map(digest_of, contents))
        new = {d: data for d, data in zip(digests, contents, strict=True) if d not in self._stored}
        if new:
            self._pin(list(new))
        for digest, data in new.items():
            if not self.has(digest):
                self._store.put(_key(digest), data)
            self._stored.add(digest)
        return digests

    def upload(self, data: bytes) -> Digest:
        """A client's blob stays for good, since a job may need it long before any run does."""
        self._store.put(f"uploads/{digest_of(data)}", b"")
        return self.put(data)

    def uploads(self) -> set[Digest]:
        return set(self._store.children("uploads"))

    def __iter__(self) -> Iterator[Digest]:
        """All that are stored. The order differs each time, so the first few are a fair sample."""
        folders = list(self._store.children("blobs"))
        for folder in random.sample(folders, len(folders)):
            yield from self._store.children(f"blobs/{folder}")

    def has(self, digest: Digest) -> bool:
        return self._store.exists(_key(digest))

    def get(self, digest: Digest) -> bytes:
        data = self._store.get(_key(digest))
        if data is None:
            raise NotFound(f"the store has no blob {digest}")
        return data

    def delete(self, digest: Digest) -> None:
        self._store.delete(_key(digest))

    def load(self, kind: type[R], digest: Digest) -> R:
        return kind.from_bytes(self.get(digest), _key(digest))


def _key(digest: Digest) -> str:
    return f"blobs/{digest[:2]}/{digest}"
