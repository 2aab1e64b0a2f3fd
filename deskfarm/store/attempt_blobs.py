"""Gathers what one attempt stores, and writes it as that attempt's own pack when it ends."""

import threading
from collections.abc import Iterable

from deskfarm.core.errors import NotFound
from deskfarm.core.limits import MIB
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.records import Attempt
from deskfarm.core.references import AttemptId, Reference, digest_in, owner_of
from deskfarm.store import packs
from deskfarm.store.base import Store
from deskfarm.store.blob_cache import BlobCache
from deskfarm.store.blobs import Blobs
from deskfarm.store.trajectories import live_folder, pack_key, part_key

BATCH_BYTES = 8 * MIB
"""Blobs wait as they came until there are this many, so most episodes compress none in a step."""
BATCH_BLOBS = 256
PART_BYTES = 32 * MIB
"""Compressed blocks go ahead to the store at this size, which is some 1,500 ordinary steps."""


class AttemptBlobs(Blobs):
    """Nobody else can read a blob before `show` or `store`. Any thread may call any method."""

    def __init__(self, store: Store, id_: AttemptId, shared: BlobCache | None = None) -> None:
        super().__init__(store)
        self._id = id_
        self._shared = shared or BlobCache()
        self._lock = threading.RLock()
        self._is_exact: dict[Digest, bool] = {}
        self._images: dict[Digest, bytes] = {}
        self._others: dict[Digest, bytes] = {}
        self._batch_bytes = 0
        self._blocks: list[packs.Block] = []
        self._in_parts: list[packs.Entry] = []
        self._parts = 0
        self._showing = threading.Lock()
        self._has_live_folder = self._has_ended = False
        self._shown: set[Digest] = set()
        self._blocks_shown = 0

    def put(self, data: bytes) -> Reference:
        return self._add(data, is_exact=True)

    def put_image(self, png: bytes) -> Reference:
        return self._add(png, is_exact=False)

    def get(self, digest: Reference) -> bytes:
        if (owner := owner_of(digest)) != self._id:
            return super().get(digest) if owner else self._shared.get(digest, super().get)
        own = digest_in(digest)
        with self._lock:
            if (waiting := self._others.get(own, self._images.get(own))) is not None:
                return waiting
            held = b"".join(block.data for block in self._blocks)
            index = packs.Index(blocks=[*self._in_parts, *packs.entries_of(self._blocks, None)])
        if (entry := index.find(own)) is None:
            raise NotFound(f"the attempt has no blob {own}")
        if entry.part is None:
            return entry.blob(own, held[entry.start : entry.start + entry.size])
        key = part_key(self._id, entry.part)
        entry.check(block := self._store.get_part(key, entry.start, entry.size) or b"", key)
        return entry.blob(own, block)

    def show(self, references: Iterable[Reference]) -> None:
        """Let others read these blobs while the attempt runs."""
        for reference in references:
            if owner_of(reference) == self._id and digest_in(reference) not in self._shown:
                self._write_live(digest_in(reference), self.get(reference))

    def show_all(self) -> None:
        """Let others read every blob so far. Only what is new since the last call is written."""
        with self._lock:
            waiting, blocks = self._images | self._others, list(self._blocks)
            in_parts = list(self._in_parts)
        if (count := len(in_parts) + len(blocks)) > self._blocks_shown:
            self._write_live("pack", packs.pack(b"", in_parts, blocks))
            self._blocks_shown = count
        for digest in waiting.keys() - self._shown:
            self._write_live(digest, waiting[digest])

    def store(self, record: Attempt) -> None:
        """Write the attempt with all its blobs, and remove the live copies."""
        with self._lock:
            self._compress()
            pack = packs.pack(record.to_bytes(), self._in_parts, self._blocks)
        with self._showing:
            self._has_ended = True
        self._store.put(pack_key(self._id), pack)
        if self._has_live_folder:
            self._store.delete_all(live_folder(self._id))

    def _add(self, data: bytes, *, is_exact: bool) -> Reference:
        digest = digest_of(data)
        with self._lock:
            if digest not in self._is_exact or is_exact > self._is_exact[digest]:
                # Before, so that a prompt's newest screenshot is at hand when it is sent.
                self._make_room()
                (self._others if is_exact else self._images)[digest] = data
                self._is_exact[digest] = is_exact
                self._batch_bytes += len(data)
        return self._id.reference(digest)

    def _make_room(self) -> None:
        if self._batch_bytes >= BATCH_BYTES or len(self._images) + len(self._others) >= BATCH_BLOBS:
            self._compress()
            if sum(len(block.data) for block in self._blocks) >= PART_BYTES:
                self._write_part()

    def _compress(self) -> None:
        self._blocks += packs.blocks_of(self._images, self._others)
        self._images, self._others, self._batch_bytes = {}, {}, 0

    def _write_part(self) -> None:
        data = b"".join(block.data for block in self._blocks)
        self._store.put(part_key(self._id, self._parts), data)
        self._in_parts += packs.entries_of(self._blocks, self._parts)
        self._blocks, self._parts = [], self._parts + 1

    def _write_live(self, name: str, data: bytes) -> None:
        with self._showing:
            if not self._has_ended:
                self._has_live_folder = True
                self._store.put(f"{live_folder(self._id)}/{name}", data)
                self._shown.add(name)
