"""Finds the indexes of finished runs, and writes those that are missing, damaged or out of date.

Whoever changes a run need not think of its index. An index says how the store stood before it was
read, and counts only while the store still stands so. No kill and no race can then leave one stale.
"""

import logging
import queue
import threading
import time
from contextlib import suppress
from importlib.metadata import version
from itertools import tee

from cachetools import LRUCache, cached

from deskfarm.core.errors import DeskfarmError, NotFound, Outage
from deskfarm.ledger.runs import KEEP_SECONDS, RunLedger
from deskfarm.scheduler.diagnoses import with_diagnoses
from deskfarm.scheduler.plans import with_plan
from deskfarm.scheduler.run_index import IndexSummary, RunIndex, Source
from deskfarm.store.archive import ActiveRuns, Archive, is_damaged

log = logging.getLogger(__name__)

INDEXES_KEPT = 16

QUIET_SECONDS = 0.02
"""For each of its episodes, how long a leased run must stay finished before it is indexed.

It finishes after every episode, and indexing it each time would take quadratic time.
"""

_POLL_SECONDS = 0.05


class Indexes:
    def __init__(self, archive: Archive, ledger: RunLedger, active: ActiveRuns) -> None:
        self._archive = archive
        self._ledger = ledger
        self._active = active
        self._version = version("deskfarm")
        self._finished = queue.SimpleQueue[tuple[str, int]]()
        # Checking an index can mean listing a large folder, so it is done once for each absence.
        self._during = cached(LRUCache(INDEXES_KEPT), condition=threading.Condition())(
            lambda name, absence: self._current(name)
        )

    def find(self, name: str) -> RunIndex | None:
        """The index of a run that has ended and left the ledger. None for any other."""
        if not self._archive.has(name) or name in self._active:
            return None
        absence = self._ledger.absence(name)
        return self._during(name, absence) if absence else None

    def note_damage(self, name: str, episode: str) -> None:
        """An index from before a result was damaged would still give its score."""
        index = self.find(name)
        if index and episode not in index.summary.damaged:
            self._archive.forget_index(name)
            self._archive.forget_progress(name)
            self._ledger.renew_absence(name)

    def note_finished(self, name: str, episodes: int) -> None:
        """Have `run_until` index a run. This returns at once, since the dispatcher calls it."""
        self._finished.put((name, episodes))

    def run_until(self, stop: threading.Event) -> None:
        """A run that this misses, as when the scheduler is killed, is indexed when it is opened."""
        due: dict[str, float] = {}
        while not (stop.is_set() and self._finished.empty()):
            try:
                with suppress(queue.Empty):
                    name, episodes = self._finished.get(timeout=_POLL_SECONDS)
                    due[name] = time.monotonic() + self._delay(name, episodes)
                for name in [name for name, at in due.items() if at <= time.monotonic()]:
                    del due[name]
                    if self._has_ended(name):
                        self._current(name)
            except NotFound:  # It was deleted meanwhile.
                continue
            except DeskfarmError as error:
                log.warning("Cannot index a finished run: %s", error)
            except Exception:
                log.exception("Indexing failed")

    def _delay(self, name: str, episodes: int) -> float:
        is_leased = self._archive.record(name).spec.policy.kind == "client"
        return min(episodes * QUIET_SECONDS, KEEP_SECONDS / 2) if is_leased else 0

    def _has_ended(self, name: str) -> bool:
        progress = self._ledger.progress(name)
        return name not in self._active and (progress is None or progress.finished)

    def _current(self, name: str) -> RunIndex:
        fingerprint = self._archive.fingerprint(name)
        index = RunIndex.if_whole(self._archive.saved_index(name) or b"")
        if index and self._holds(name, index.summary, fingerprint):
            return index
        index = self._read_results(name, fingerprint)
        with suppress(Outage):  # A store that is full must still open.
            self._save(name, index)
        return index

    def _holds(self, name: str, summary: IndexSummary, fingerprint: str) -> bool:
        """A score never changes, so only an episode that had no result can have gained one."""
        source = summary.source
        return (
            (source.version, source.fingerprint) == (self._version, fingerprint)
            and not (summary.unplayed and source.scores != self._archive.count_scores(name))
            and all(is_damaged(self._archive.result(name, each)) for each in summary.damaged)
        )

    def _read_results(self, name: str, fingerprint: str) -> RunIndex:
        archive = self._archive
        record = archive.record(name)
        groups = list({group.key: group for group in archive.groups(record)}.values())
        places, stored = tee(archive.in_order(name, groups))
        results = with_diagnoses(archive, name, (result for *_, result in stored))
        return RunIndex.of(
            Source(
                version=self._version, fingerprint=fingerprint, scores=archive.count_scores(name)
            ),
            ((group, id_, result) for (group, id_, _), result in zip(places, results, strict=True)),
            expected=with_plan(groups, archive.plan(name)),
            costs=archive.costs(name),
            stopped=record.events[-1].cause if record.events else None,
        )

    def _save(self, name: str, index: RunIndex) -> None:
        self._archive.save_index(name, index.data)
        if self._ledger.progress(name) is None:  # Otherwise its counts are saved as it retires.
            self._archive.save_progress(name, index.summary.progress)
            # Nothing checks saved counts later, and the run may have been resumed meanwhile.
            is_same = self._archive.fingerprint(name) == index.summary.source.fingerprint
            if not (is_same and self._has_ended(name)):
                self._archive.forget_progress(name)
