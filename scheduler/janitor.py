"""Deletes runs and trajectories. An attempt owns its data, so that removes a prefix and no more.

Only the attempts of format 1 shared their blobs, and deleting those reads all others like them.
"""

import logging
import threading
from collections.abc import Iterable

from deskfarm.core.errors import Outage
from deskfarm.core.records import Group
from deskfarm.ledger.format1 import has_running_attempts
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from deskfarm.store import format1
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.base import Store
from deskfarm.store.tombstones import Tombstones

log = logging.getLogger(__name__)

_LEASES_A_ROUND = 10


class Janitor:
    def __init__(self, store: Store, ledger: RunLedger, scripts: Scripts, farm: str) -> None:
        self._store = store
        self._archive = Archive(store)
        self._ledger = ledger
        self._scripts = scripts
        self._farm = farm
        self._tombstones = Tombstones(store, farm)

    def delete(self, runs: Iterable[str]) -> int | None:
        """How many episodes had trajectories, or None if blobs of format 1 have to wait."""
        episodes, had_format_1 = 0, False
        for run in runs:
            episodes += len(self._archive.trajectories.episodes(run))
            had_format_1 |= any(self._store.children(format1.attempts_folder(run)))
            self._tombstones.add(run)
            # Also first: after a crash between the two, its name must start afresh.
            self._ledger.forget(run)
            self._archive.delete(run)
            self._ledger.forget(run)
        # A full store takes no mark, so this also goes by what it saw.
        has_garbage = had_format_1 or any(self._store.children("trash"))
        return episodes if not has_garbage or self._free_format_1() else None

    def discard(self, run: str, group: Group) -> None:
        """Remove the attempts of a group's ended episodes, and keep their results."""
        for episode in group.episode_ids():
            if self._archive.result(run, episode):
                self._archive.trajectories.delete(run, episode)

    def run_until(self, stop: threading.Event, lease_seconds: float) -> None:
        self.finish_earlier_deletions()
        while not stop.wait(_LEASES_A_ROUND * lease_seconds):
            self.finish_earlier_deletions()

    def finish_earlier_deletions(self) -> None:
        """Remove late writes, and the blobs of format 1 that were left or had to wait."""
        try:
            self._tombstones.sweep()
            if any(self._store.children("trash")):
                self._free_format_1()
        except Outage as outage:
            log.warning("Cannot finish earlier deletions: %s", outage)

    def _free_format_1(self) -> bool:
        """Another farm on this store, or a worker from before an upgrade, may be of a release that
        still shares its blobs. No record names those until their attempt ends.
        """
        if ActiveRuns.any_in(self._store, but=self._farm) or has_running_attempts(self._scripts):
            return False
        format1.free_blobs(self._store)
        return True
