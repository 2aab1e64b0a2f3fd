"""Where attempts lie in a store, and reading them. Each owns its data, under a key of its own."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime

from cachetools import LRUCache

from deskfarm.core.errors import Damaged
from deskfarm.core.model import Digest
from deskfarm.core.records import Attempt, Step
from deskfarm.core.references import AttemptId
from deskfarm.store import format1
from deskfarm.store.base import Store
from deskfarm.store.packs import Entry, Head, Index

_FIRST_BYTES = 64 * 1024
"""Enough for the index and the record of most attempts."""
_INDEXES_KEPT = 64


def pack_key(id_: AttemptId) -> str:
    return f"{_folder(id_.run)}/{id_.episode}/{id_.attempt}.pack"


def part_key(id_: AttemptId, part: int) -> str:
    return f"{_folder(id_.run)}/{id_.episode}/{id_.attempt}.{part}.part"


def live_folder(id_: AttemptId) -> str:
    """What a running attempt has been asked to show: blobs by digest, and older ones in `pack`."""
    return f"{_folder(id_.run)}/{id_.episode}/{id_.attempt}.live"


def _folder(run: str) -> str:
    return f"runs/{run}/trajectories"


class Trajectories:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexes = LRUCache[str, tuple[Index, int]](_INDEXES_KEPT)
        self._lock = threading.Lock()

    def episodes(self, run: str) -> list[str]:
        """The episodes that have any attempt stored."""
        folders = _folder(run), format1.attempts_folder(run)
        return sorted({episode for each in folders for episode in self._store.children(each)})

    def has_both_formats(self, run: str) -> bool:
        folders = format1.attempts_folder(run), _folder(run)
        return all(any(self._store.children(each)) for each in folders)

    def attempts(self, run: str, episode: str) -> list[Attempt]:
        """Oldest first. An attempt whose record is damaged has only an error that says so."""
        return sorted(self._attempts(run, episode), key=lambda attempt: attempt.started)

    def steps(self, id_: AttemptId) -> list[Step]:
        """This reads no screenshot. An attempt that is damaged or was discarded has no steps."""
        attempt = self._record_or_damage(id_)
        return attempt.steps if attempt else []

    def whole(self, id_: AttemptId) -> Attempt | None:
        """The attempt, if all that it names can be read too. Raises `Damaged`."""
        if (data := self._store.get(key := pack_key(id_))) is None:
            return format1.attempt(self._store, id_)
        head = Head.of(data, key)
        for entry in head.index.blocks:
            if entry.part is None:
                start = head.record_end + entry.start
                entry.check(data[start : start + entry.size], key)
            elif self._block(id_, key, entry, 0) is None:
                raise Damaged(f"{key} is damaged: its part {entry.part} is missing")
        return head.record(Attempt)

    def blob(self, id_: AttemptId, digest: Digest) -> bytes | None:
        """Raises `Damaged`. A running attempt may end, and remove its live copies, meanwhile."""
        for read in (self._stored, self._shown, self._in_live_pack, self._stored):
            if (blob := read(id_, digest)) is not None:
                return blob
        return None

    def delete(self, run: str, episode: str) -> None:
        format1.discard(self._store, f"{format1.attempts_folder(run)}/{episode}")
        self._store.delete_all(f"{_folder(run)}/{episode}")

    def delete_all(self, run: str) -> None:
        format1.discard(self._store, format1.attempts_folder(run))
        self._store.delete_all(_folder(run))

    def _attempts(self, run: str, episode: str) -> Iterator[Attempt]:
        for folder, suffix in ((_folder(run), ".pack"), (format1.attempts_folder(run), ".json")):
            for name in self._store.children(f"{folder}/{episode}"):
                id_ = AttemptId(run, episode, name.removesuffix(suffix))
                if name.endswith(suffix) and (attempt := self._record_or_damage(id_)):
                    yield attempt

    def _record_or_damage(self, id_: AttemptId) -> Attempt | None:
        try:
            head = self._head(pack_key(id_), with_record=True)
            return head.record(Attempt) if head else format1.attempt(self._store, id_)
        except Damaged as damage:
            unknown, error = datetime.fromtimestamp(0, UTC), f"damaged: {damage}"
            return Attempt(
                id=id_.attempt, worker="", started=unknown, seconds=0, steps=[], error=error
            )

    def _head(self, key: str, *, with_record: bool) -> Head | None:
        if (data := self._store.get_part(key, 0, _FIRST_BYTES)) is None:
            return None
        head = Head.of(data, key)
        if (end := head.record_end if with_record else head.index_end) <= len(data):
            return head
        data = self._store.get_part(key, 0, end)
        return None if data is None else Head.of(data, key)

    def _stored(self, id_: AttemptId, digest: Digest) -> bytes | None:
        """A pack never changes, so its index is kept for the blobs that are asked for next."""
        with self._lock:
            known = self._indexes.get(key := pack_key(id_))
        if known is None:
            if (head := self._head(key, with_record=False)) is None:
                return None
            known = head.index, head.record_end
            with self._lock:
                self._indexes[key] = known
        index, blocks_start = known
        entry = index.find(digest)
        block = entry and self._block(id_, key, entry, blocks_start)
        return entry.blob(digest, block) if entry and block else None

    def _shown(self, id_: AttemptId, digest: Digest) -> bytes | None:
        return self._store.get(f"{live_folder(id_)}/{digest}")

    def _in_live_pack(self, id_: AttemptId, digest: Digest) -> bytes | None:
        """It is rewritten as the attempt goes on, so it is read in one piece."""
        data = self._store.get(key := f"{live_folder(id_)}/pack")
        if data is None or (entry := (head := Head.of(data, key)).index.find(digest)) is None:
            return None
        if entry.part is not None:
            block = self._block(id_, key, entry, 0)
            return block and entry.blob(digest, block)
        entry.check(block := data[head.record_end + entry.start :][: entry.size], key)
        return entry.blob(digest, block)

    def _block(self, id_: AttemptId, key: str, entry: Entry, blocks_start: int) -> bytes | None:
        if entry.part is not None:
            key, blocks_start = part_key(id_, entry.part), 0
        data = self._store.get_part(key, blocks_start + entry.start, entry.size)
        if data is not None:
            entry.check(data, key)
        return data
