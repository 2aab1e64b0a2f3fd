"""A worker's memory of small shared blobs. Every sample of a task reads the same ones."""

import threading
from collections.abc import Callable

from cachetools import LRUCache

from deskfarm.core.limits import MIB
from deskfarm.core.model import Digest

_BYTES = 16 * MIB
_LARGEST = MIB
_ENTRY_BYTES = 512


class BlobCache:
    """A digest names one content for good, so nothing here can be stale."""

    def __init__(self) -> None:
        self._blobs = LRUCache[Digest, bytes](_BYTES, lambda blob: _ENTRY_BYTES + len(blob))
        self._lock = threading.Lock()

    def get(self, digest: Digest, read: Callable[[Digest], bytes]) -> bytes:
        with self._lock:
            blob = self._blobs.get(digest)
        if blob is not None:
            return blob
        if len(blob := read(digest)) <= _LARGEST:
            with self._lock:
                self._blobs[digest] = blob
        return blob
