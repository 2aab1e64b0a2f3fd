"""Marks of lately deleted runs, by which whatever is written to one afterwards is found.

A write can arrive late over a cut link, when its sender has given up or died and cannot undo it.
"""

import time
from collections.abc import Iterator
from contextlib import suppress

from deskfarm.core.errors import Outage
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.base import Store

KEEP_SECONDS = 3600
"""Longer than TCP goes on resending, and than a worker waits for the store."""

_FOLDER = "deleted"


class Tombstones:
    def __init__(self, store: Store, farm: str) -> None:
        self._store = store
        self._archive = Archive(store)
        self._active = ActiveRuns(store, farm)

    def add(self, run: str) -> None:
        with suppress(Outage):  # A store that is full must still let a run be deleted.
            self._store.put(f"{_FOLDER}/{time.time():.0f}-{run}", b"")

    def sweep(self) -> None:
        """A folder that lacks its record but has no mark is left alone: it may be repaired."""
        marks = list(self._store.children(_FOLDER))
        deleted = {mark.partition("-")[2] for mark in marks}
        for run in deleted and deleted & {*self._store.children("runs"), *self._active}:
            if self._archive.has(run):
                continue
            # Listed before the second check, so that a new run of this name loses nothing.
            late = list(self._keys(f"runs/{run}"))
            if not self._archive.has(run):
                self._active.discard(run)
                for key in late:
                    self._store.delete(key)
                if self._archive.has(run):  # Its submission may have made the mark just removed.
                    self._active.add(run)
        for mark in marks:
            since = mark.partition("-")[0]
            if since.isdecimal() and time.time() - int(since) > KEEP_SECONDS:
                self._store.delete(f"{_FOLDER}/{mark}")

    def _keys(self, folder: str) -> Iterator[str]:
        for key in (f"{folder}/{name}" for name in self._store.children(folder)):
            yield from [key] if self._store.exists(key) else self._keys(key)
