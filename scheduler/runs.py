"""Reading and stopping runs.

The store is the truth and the ledger a working copy: a run that the ledger lacks is rebuilt from
the store whenever it is asked for, and one that it has in part catches up with the store.
"""

import logging
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from weakref import WeakValueDictionary

from deskfarm.core.errors import BadInput, Forbidden, NotFound, Outage
from deskfarm.core.names import suggest
from deskfarm.core.records import Episode, Event, Group, RunRecord
from deskfarm.ledger.runs import RunLedger
from deskfarm.protocol.runs import Page, Progress, RunInfo, User
from deskfarm.scheduler.budgets import Budgets
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.base import Store

log = logging.getLogger(__name__)

PAGE_RESULTS = 500


class Runs:
    def __init__(self, store: Store, ledger: RunLedger, farm: str) -> None:
        self.archive = Archive(store)
        self.budgets = Budgets(store, ledger)
        self._active = ActiveRuns(store, farm)
        self._ledger = ledger
        self._rebuilding: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._choosing = threading.Lock()

    def owned(self, name: str, user: User) -> RunRecord:
        """A run that this user may change."""
        record = self.archive.record(name)
        if not user.admin and user.name != record.owner:
            raise Forbidden(
                f"the run {name} is {record.owner}'s: only they or an admin may do that"
            )
        return record

    def cancel(self, name: str, by: str, cause: str | None = None) -> Progress:
        """`cause` is why the farm itself stops it."""
        if is_going := not self.progress(name).finished:
            record = self.archive.record(name)
            event = Event(what="cancelled", by=by, at=datetime.now(UTC), cause=cause)
            self.archive.update(record.model_copy(update={"events": [*record.events, event]}))
        # The store first: if the ledger were lost in between, the run must not come back.
        self._active.discard(name)
        self._ledger.cancel(name, cause if is_going else None)
        return self.progress(name)

    def extend(self, name: str, groups: Sequence[Group]) -> bool:
        """Queue groups that are already stored. False if the run is not open."""
        return self._taken(name, self._ledger.add(name, groups))

    def retry(self, name: str, episode: str) -> bool:
        """False if the run is not open, or the failure is final. Any other episode is left be."""
        record = self.archive.record(name)
        if not record.open or self.progress(name).finished:
            return False
        self.group(name, episode.rpartition(".")[0])
        result = self.archive.result(name, episode)
        if result and result.status == "failed":
            if result.final or not self._taken(name, self._ledger.retry(name, result)):
                return False
            self.archive.forget_failure(name, result)
        return True

    def retire(self, name: str) -> None:
        progress = self._ledger.progress(name)
        if not (progress and progress.finished):  # Another scheduler's news can be old.
            return
        self.archive.keep_progress(name, progress)
        if was_active := name in self._active:
            self._active.discard(name)
        # It was resumed in between, or Redis forgot its end. A cancelled run had no mark to lose.
        if not self._ledger.retire(name) and was_active:
            self._active.add(name)

    def recover(self) -> None:
        """After Redis has lost everything, or only its last writes."""
        for name in {*self._active, *(demand.run for demand in self._ledger.demand()[1])}:
            try:
                if self.archive.has(name):
                    self.catch_up(name)
                    spending = self.budgets.spending(self.archive.record(name))
                    self._ledger.recount(name, spending.costs)
            except BadInput as damage:
                log.error("The run %s cannot go on: %s", name, damage)

    def catch_up(self, name: str) -> None:
        """Tell the ledger whatever the store says of a run's groups, retries and end."""
        if self.progress(name).finished:
            return
        record = self.archive.record(name)
        if record.events and record.events[-1].what == "cancelled" and name not in self._active:
            self._ledger.cancel(name, record.events[-1].cause)
            return
        self._ledger.add(name, self.archive.groups(record))
        for failure in self.archive.retried(name):
            self._ledger.retry(name, failure)
        if not record.open:
            self._ledger.close(name)

    def progress(self, name: str) -> Progress:
        while (progress := self._ledger.progress(name)) is None:
            if self._rebuild(name):
                # Whoever changed the run while it was read found nothing in the ledger to change.
                self.catch_up(name)
        return progress

    def info(self, name: str) -> RunInfo:
        record = self.archive.record(name)
        shared = {key: value for key, value in record if key in RunInfo.model_fields}
        known = self._ledger.progress(name) or self.archive.kept_progress(name)
        return RunInfo(**shared, progress=known or self.progress(name))

    def all(self) -> list[RunInfo]:
        return sorted(map(self.info, self.archive.names()), key=lambda info: info.created)

    def page(self, name: str, after: str, wait: float) -> Page:
        progress = self.progress(name)
        wait = 0 if progress.finished else wait
        results, cursor = self._ledger.feed(name, after, count=PAGE_RESULTS, wait=wait)
        caught_up = len(results) < PAGE_RESULTS
        return Page(results=results, cursor=cursor, caught_up=caught_up, progress=progress)

    def group(self, name: str, key: str) -> Group:
        if group := self.archive.group(self.archive.record(name), key):
            return group
        raise NotFound(f"the run {name} has no group {key}")

    def episode(self, name: str, episode: str) -> Episode:
        if result := self.archive.result(name, episode):
            return self.archive.episode(name, result)
        groups = self.archive.groups(self.archive.record(name))
        known = [known for group in groups for known in group.episode_ids()]
        if episode in known:
            raise NotFound(f"episode {episode} of {name} has not run to its end")
        raise NotFound(f"the run {name} has no episode {episode}{suggest(episode, known[:5000])}")

    def _rebuild(self, name: str) -> bool:
        """False if another thread has done it. After a wipe, all who follow a run ask at once."""
        with self._choosing:
            turn = self._rebuilding.setdefault(name, threading.Lock())
        with turn:
            if self._ledger.progress(name):
                return False
            record = self.archive.record(name)
            groups = self.archive.groups(record)
            results = chain(self.archive.unscored(name), self.archive.scored(name))
            spending = self.budgets.spending(record)
            self._ledger.restore(record, groups, results, spending, active=name in self._active)
            return True

    def _taken(self, name: str, by_ledger: bool) -> bool:
        """The ledger refuses a run that it has just lost as it does a closed one."""
        if not by_ledger and self.archive.record(name).open and name in self._active:
            raise Outage(f"Redis has lost the run {name}, which is being rebuilt")
        return by_ledger
