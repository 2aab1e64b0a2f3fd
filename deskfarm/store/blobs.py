"""Blobs by reference. Those of tasks are shared by all runs, and the rest are an attempt's own."""

from collections.abc import Iterator
from typing import TypeVar

from deskfarm.core.errors import NotFound
from deskfarm.core.model import Digest, Record, digest_of
from deskfarm.core.references import Reference, digest_in, owner_of
from deskfarm.store.base import Store, shared_key
from deskfarm.store.trajectories import Trajectories

R = TypeVar("R", bound=Record)


class Blobs:
    """The files of tasks, and the screenshots, prompts and messages of attempts."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._trajectories = Trajectories(store)

    def put(self, data: bytes) -> Reference:
        """Share `data` under its digest. `AttemptBlobs` keeps it with an attempt instead."""
        if not self.has(digest := digest_of(data)):
            self._store.put(shared_key(digest), data)
        return digest

    def put_image(self, png: bytes) -> Reference:
        """As `put`, but `get` may return the same pixels in other bytes."""
        return self.put(png)

    def upload(self, data: bytes) -> Digest:
        """A client's blob stays for good, since a job may need it long before any run does."""
        self._store.put(f"uploads/{digest_of(data)}", b"")
        return self.put(data)

    def is_uploaded(self, digest: Digest) -> bool:
        """Format 1 shared attempts' blobs too, and those may yet be freed."""
        return self._store.exists(f"uploads/{digest}") and self.has(digest)

    def __iter__(self) -> Iterator[Digest]:
        """All that are shared."""
        for folder in self._store.children("blobs"):
            yield from self._store.children(f"blobs/{folder}")

    def has(self, reference: Reference) -> bool:
        if owner := owner_of(reference):
            return self._trajectories.blob(owner, digest_in(reference)) is not None
        return self._store.exists(shared_key(reference))

    def get(self, digest: Reference) -> bytes:
        """Read a blob by the reference that a task or a record gives."""
        if owner := owner_of(digest):
            data = self._trajectories.blob(owner, digest_in(digest))
        else:
            data = self._store.get(shared_key(digest))
        if data is None:
            why = ": its trajectory may have been deleted" if owner else ""
            raise NotFound(f"the store has no blob {digest}{why}")
        return data

    def load(self, kind: type[R], reference: Reference) -> R:
        return kind.from_bytes(self.get(reference), f"the blob {reference}")
