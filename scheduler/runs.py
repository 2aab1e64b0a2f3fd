"""Reads, stops and recovers runs.

The store is the truth, and the ledger is a working copy. A run that the ledger lacks is read from
its index if it has ended, and is otherwise rebuilt from the store. A run that the ledger has in
part catches up with the store.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from weakref import WeakValueDictionary

from deskfarm.analysis.diagnosis import diagnosed, lacks_diagnosis
from deskfarm.core.costs import is_paid
from deskfarm.core.errors import BadInput, Forbidden, NotFound, Outage
from deskfarm.core.names import suggest
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import Episode, Event, Group, Result, RunRecord
from deskfarm.ledger.runs import RunLedger, Spending
from deskfarm.protocol.runs import FeedPage, Progress, RunInfo, User
from deskfarm.scheduler.diagnoses import with_diagnoses
from deskfarm.scheduler.indexes import Indexes
from deskfarm.scheduler.provenance import TWO_RELEASES
from deskfarm.scheduler.run_index import PAGE_RESULTS
from deskfarm.store.archive import ActiveRuns, Archive, is_damaged
from deskfarm.store.base import Store
from deskfarm.store.jobs import StoredJob, job_of

log = logging.getLogger(__name__)

FEED_START = "0-0"


class Budgets:
    """A job's `max_cost` covers all its runs. The ledger enforces it even if the job is killed."""

    def __init__(self, store: Store, ledger: RunLedger) -> None:
        self._store = store
        self._archive = Archive(store)
        self._ledger = ledger

    def load(self, job: StoredJob) -> None:
        """Give the ledger the job's cap, and the costs of its runs if the ledger lacks them."""
        dollars = job.record().settings.get("max_cost")
        if not isinstance(dollars, int | float):
            self._ledger.budget(job.name, None)
        elif not self._ledger.budget(job.name, dollars):
            costs = {record.name: self._archive.total_cost(record.name) for record in job.records()}
            self._ledger.budget(job.name, dollars, costs)

    def forget(self, job: str) -> None:
        self._ledger.forget_budget(job)

    def spending(self, record: RunRecord) -> Spending:
        """What a run has spent, as it enters the ledger. Its job's budget is loaded first."""
        # A run that costs nothing may go on when its job has reached the cap.
        if job := job_of(self._store, record.spec) if is_paid(record.spec) else None:
            self.load(job)
        return Spending(self._archive.costs(record.name), job.name if job else None)


class Runs:
    def __init__(self, store: Store, ledger: RunLedger, farm: str) -> None:
        self.archive = Archive(store)
        self.budgets = Budgets(store, ledger)
        self._active = ActiveRuns(store, farm)
        self.indexes = Indexes(self.archive, ledger, self._active)
        self._ledger = ledger
        self._rebuilding: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._rebuilding_lock = threading.Lock()

    def owned(self, name: str, user: User) -> RunRecord:
        """Return the run's record, or raise `Forbidden` if this user may not change the run."""
        record = self.archive.record(name)
        if not user.admin and user.name != record.owner:
            raise Forbidden(
                f"the run {name} is {record.owner}'s: only they or an admin may do that"
            )
        return record

    def rewrite(self, name: str, changes: Callable[[RunRecord], dict[str, object]]) -> RunRecord:
        """Change some fields of the newest record, so that no other request's change is lost."""
        with self._ledger.locked(name):
            record = self.archive.record(name)
            self.archive.update(record := record.model_copy(update=changes(record)))
        return record

    def cancel(self, name: str, by: str, cause: str | None = None) -> Progress:
        """Cancel the run's remaining episodes. `cause` is given when the farm itself stops it."""
        if is_running := not self.progress(name).finished:
            event = Event(what="cancelled", by=by, at=datetime.now(UTC), cause=cause)
            self.rewrite(name, lambda record: {"events": [*record.events, event]})
        # The store first: if the ledger were lost in between, the run must not come back.
        self._active.discard(name)
        self._ledger.cancel(name, cause if is_running else None)
        return self.progress(name)

    def prepare_deletion(self, name: str) -> None:
        """Raise `BadInput` unless the run has finished. Its results are not read for this."""
        progress = self.load(name) if name in self._active else self._ledger.progress(name)
        if progress and not progress.finished:
            raise BadInput(f"the run {name} is still running: `deskfarm cancel {name}` first")
        self._active.discard(name)

    def start(self, record: RunRecord) -> None:
        """Queue each episode of a stored run that has neither a score nor a final failure."""
        stored = chain(self.archive.final(record.name), self.archive.scored(record.name))
        kept = with_diagnoses(self.archive, record.name, stored)
        spending = self.budgets.spending(record)
        known = self._ledger.progress(record.name)
        if known and known.finished and self.lost_scores(record.name, known):
            self._ledger.forget(record.name)  # It never queues an episode that it knows as scored.
        self._ledger.start(record, self.archive.groups(record), kept, spending)
        self._active.add(record.name)

    def extend(self, name: str, groups: Sequence[Group]) -> bool:
        """Queue groups that are already stored. False if the run is not open."""
        return self._accepted(name, self._ledger.add(name, groups))

    def retry(self, name: str, episode: str) -> bool:
        """Queue a failed episode again. False if the run is not open, or the failure is final."""
        record = self.archive.record(name)
        if not record.open or self.progress(name).finished:
            return False
        self.group(name, episode.rpartition(".")[0])
        result = self.archive.result(name, episode)
        if result and result.status == "failed":
            if result.final or not self._accepted(name, self._ledger.retry(name, result)):
                return False
            self.archive.forget_failure(name, result)
        return True

    def retire(self, name: str) -> None:
        """Save a finished run's counts, and stop scheduling it."""
        progress = self._ledger.progress(name)
        if not (progress and progress.finished):  # The dispatcher's demands can be stale.
            return
        if self.archive.trajectories.has_both_formats(name):
            note = Provenance(deviations=[TWO_RELEASES])
            self.rewrite(name, lambda record: {"provenance": record.provenance | note})
        self.archive.save_progress(name, progress)
        if was_active := name in self._active:
            self._active.discard(name)
        if self._ledger.retire(name):
            self.indexes.note_finished(name, progress.total)
        elif was_active:  # It was resumed in between, or Redis forgot its end.
            self._active.add(name)

    def recover(self) -> None:
        """Bring the ledger up to date after Redis has lost everything, or only its last writes."""
        in_ledger = {demand.run for demand in self._ledger.demand()[1]}
        for name in {*self._active, *in_ledger}:
            try:
                if self.archive.has(name):
                    self.catch_up(name)
                    spending = self.budgets.spending(self.archive.record(name))
                    self._ledger.recount(name, spending.costs)
                elif name in in_ledger:  # Redis has forgotten that it was deleted.
                    self._ledger.forget(name)
            except BadInput as damage:
                log.error("The run %s cannot go on: %s", name, damage)

    def catch_up(self, name: str) -> None:
        """Tell the ledger whatever the store says of a run's groups, retries and end."""
        progress, record = self.progress(name), self.archive.record(name)
        if progress.total < sum(group.samples for group in record.groups) and name in self._active:
            self.start(record)  # Its samples were raised, and the ledger has not heard.
        elif progress.finished:
            return
        if record.events and record.events[-1].what == "cancelled" and name not in self._active:
            self._ledger.cancel(name, record.events[-1].cause)
            return
        self._ledger.add(name, self.archive.groups(record))
        for failure in self.archive.retried(name):
            self._ledger.retry(name, failure)
        if not record.open:
            self._ledger.close(name)

    def progress(self, name: str) -> Progress:
        if progress := self._ledger.progress(name):
            return progress
        index = self.indexes.find(name)
        return index.summary.progress if index else self.load(name)

    def lost_scores(self, name: str, progress: Progress) -> int:
        """How many of the scores that the ledger or the index counted the store no longer has."""
        return progress.scored and max(0, progress.scored - self.archive.count_scores(name))

    def load(self, name: str) -> Progress:
        """See that the ledger has the run, even if it has ended."""
        while (progress := self._ledger.progress(name)) is None:
            if self._rebuild(name):
                # Whoever changed the run while it was read found nothing in the ledger to change.
                self.catch_up(name)
        return progress

    def info(self, name: str) -> RunInfo:
        record = self.archive.record(name)
        shared = {key: value for key, value in record if key in RunInfo.model_fields}
        known = self._ledger.progress(name) or self.archive.saved_progress(name)
        progress = known or self.progress(name)
        if record.spec.policy.kind == "client" and (plan := self.archive.plan(name)):
            # Or a client could start only its easiest task, and be listed with full success.
            planned = sum(group.samples for group in plan.groups)
            progress = progress.model_copy(update={"total": max(progress.total, planned)})
        return RunInfo(**shared, regraded=record.regraded, progress=progress)

    def all(self) -> list[RunInfo]:
        return sorted(map(self.info, self.archive.names()), key=lambda info: info.created)

    def page(self, name: str, after: str, wait: float) -> FeedPage:
        progress = self._ledger.progress(name)
        if progress is None and (index := self.indexes.find(name)):
            return index.feed(after)
        progress = progress or self.load(name)
        wait = 0 if progress.finished else wait
        results, cursor = self._ledger.feed(name, after, count=PAGE_RESULTS, wait=wait)
        if any(result.attempt and lacks_diagnosis(result) for result in results):
            results = list(with_diagnoses(self.archive, name, results))
        caught_up = len(results) < PAGE_RESULTS
        return FeedPage(results=results, cursor=cursor, caught_up=caught_up, progress=progress)

    def pages(self, name: str, after: str = FEED_START) -> Iterator[FeedPage]:
        """The pages of a run's feed, up to its current end."""
        while True:
            yield (page := self.page(name, after, wait=0))
            if page.caught_up:
                return
            after = page.cursor

    def group(self, name: str, key: str) -> Group:
        if group := self.archive.group(self.archive.record(name), key):
            return group
        raise NotFound(f"the run {name} has no group {key}")

    def result(self, name: str, episode: str) -> Result | None:
        if is_damaged(result := self.archive.result(name, episode)):
            self.indexes.note_damage(name, episode)
        return result

    def episode(self, name: str, episode: str) -> Episode:
        if result := self.result(name, episode):
            found = self.archive.episode(name, result)
            return diagnosed(found, found.steps)
        groups = self.archive.groups(self.archive.record(name))
        known = [known for group in groups for known in group.episode_ids()]
        if episode in known and (lost := self.lost_scores(name, self.progress(name))):
            raise NotFound(
                f"episode {episode} of {name} has no result, and the store has lost {lost} of the "
                "run's scores: restore them, or resume the run after its end to play them again"
            )
        if episode in known:
            raise NotFound(f"episode {episode} of {name} has not run to its end")
        raise NotFound(f"the run {name} has no episode {episode}{suggest(episode, known[:5000])}")

    def _rebuild(self, name: str) -> bool:
        """Load the run from the store, or return False if another thread just has.

        After Redis is wiped, every client that follows a run asks for it at once.
        """
        with self._rebuilding_lock:
            lock = self._rebuilding.setdefault(name, threading.Lock())
        with lock:
            if self._ledger.progress(name):
                return False
            # First, or the episodes that ended while it was read would count as cancelled.
            is_active = name in self._active
            record = self.archive.record(name)
            groups = self.archive.groups(record)
            stored = chain(self.archive.unscored(name), self.archive.scored(name))
            results = with_diagnoses(self.archive, name, stored)
            spending = self.budgets.spending(record)
            self._ledger.restore(record, groups, results, spending, active=is_active)
            return True

    def _accepted(self, name: str, by_ledger: bool) -> bool:
        """The ledger refuses a run that it has just lost as it does a closed one, so check
        which.
        """
        if not by_ledger and self.archive.record(name).open and name in self._active:
            raise Outage(f"Redis has lost the run {name}, which is being rebuilt")
        return by_ledger
