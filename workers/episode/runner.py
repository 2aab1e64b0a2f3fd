"""Takes a claimed episode to its result, or back to the queue, according to whose fault it was."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deskfarm.analysis.diagnosis import diagnosed
from deskfarm.core.costs import is_paid
from deskfarm.core.errors import (
    Abandoned,
    DeskfarmError,
    Evicted,
    FarmFault,
    Outage,
    PolicyFailed,
    PolicyUnusable,
    Revoked,
    Unscorable,
)
from deskfarm.core.records import Attempt, Status
from deskfarm.core.references import AttemptId
from deskfarm.core.settings import Settings
from deskfarm.core.task import Task
from deskfarm.ledger.leases import Claim, Leases
from deskfarm.ledger.live import LiveLedger
from deskfarm.protocol.leased_desktops import GIVEN_BACK
from deskfarm.runtime.cancellation import CancelToken, Meter
from deskfarm.store.archive import Archive
from deskfarm.store.attempt_blobs import AttemptBlobs
from deskfarm.store.base import Store
from deskfarm.store.blob_cache import BlobCache
from deskfarm.store.retrying import RetryingStore, retry_outages
from deskfarm.store.weights import Catalog
from deskfarm.tasks import assets, needs
from deskfarm.workers import metrics
from deskfarm.workers.episode.agent_source import AgentSource, PolicySource
from deskfarm.workers.episode.attempt import run_attempt
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.episode.drive_lock import DriveInUse, drive_lock
from deskfarm.workers.episode.grading import Verdict
from deskfarm.workers.episode.metering import AttemptMeter
from deskfarm.workers.episode.recorder import Recorder
from deskfarm.workers.episode.remote_client import RemoteClient
from deskfarm.workers.pool import WarmPool

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerContext:
    """What all of a worker's episodes share."""

    name: str
    leases: Leases
    live: LiveLedger
    store: Store
    pool: WarmPool
    settings: Settings
    shared_blobs: BlobCache = field(default_factory=BlobCache)


class EpisodeRunner:
    def __init__(self, claim: Claim, worker: WorkerContext) -> None:
        self.cancel_token = CancelToken()
        self.is_given_back = False
        """Whether the attempt was revoked because a client gave its desktop back."""
        self._claim = claim
        self._worker = worker
        self._store = RetryingStore(worker.store, self.cancel_token)
        self._archive = Archive(self._store)
        id_ = AttemptId(claim.lease.run, claim.lease.episode, claim.lease.attempt)
        self._blobs = AttemptBlobs(self._store, id_, worker.shared_blobs)
        self._publishing = threading.Lock()
        self._is_committed = False
        self.recorder = Recorder(claim.lease.attempt, worker.name, self._blobs)
        self._meter = AttemptMeter(
            claim, worker.leases, self._archive, self.recorder, self.cancel_token
        )
        self._source = self._agent_source()

    def run(self) -> None:
        lease, outcome = self._claim.lease, self._attempt()
        if isinstance(outcome, DriveInUse):
            self._retrying(lambda: self._worker.leases.park(lease))
            return
        record = self._record(outcome)
        log.info("Attempt %d: %s", self._claim.attempts, record.error or "graded")
        metrics.count_attempt(record)
        try:
            self._blobs.store(record)
            self._finish(outcome)
        except (Outage, Revoked) as interruption:
            self._finish(interruption)
        # Its run may have been cancelled and deleted before the record was written.
        if not self._is_committed and not self._archive.has(lease.run):
            self._archive.trajectories.delete(lease.run, lease.episode)
            self._archive.delete_cost(lease.run, lease.attempt)

    def publish(self) -> None:
        """Show the steps so far to whoever watches. It writes to the store, so it may be slow."""
        if not self._publishing.acquire(blocking=False):
            return
        try:
            record = self.recorder.record(running=True)
            self._blobs.show_all()
            self._worker.live.publish(record)
        except (Outage, Revoked) as interruption:
            log.warning("Cannot show a running attempt: %s", interruption)
        finally:
            self._publishing.release()

    def _agent_source(self) -> AgentSource:
        spec, lease = self._claim.spec, self._claim.lease
        if spec.policy.kind != "client" or self._claim.group.regraded:
            return PolicySource()
        inbox = self._worker.live.inbox(lease.run, lease.episode)
        return RemoteClient(inbox, lease.attempt, spec, self._blobs, self.cancel_token)

    def _record(self, outcome: Verdict | Exception) -> Attempt:
        return self.recorder.record(None if isinstance(outcome, Verdict) else _message(outcome))

    def _retrying(self, call: Callable[[], T]) -> T:
        return retry_outages(call, self.cancel_token)

    def _attempt(self) -> Verdict | Exception:
        claim, worker = self._claim, self._worker
        if is_paid(claim.spec):
            self.cancel_token.meter = self._meter
        try:
            try:
                task = self._blobs.load(Task, claim.group.task)
                settings = assets.for_attempt(
                    worker.settings, claim.spec, task, self._store, self.cancel_token
                )
                context = AttemptContext(
                    task=task,
                    spec=claim.spec,
                    group=claim.group,
                    lease=claim.lease,
                    faults=claim.faults,
                    pool=worker.pool,
                    blobs=self._blobs,
                    archive=self._archive,
                    catalog=Catalog(self._store),
                    live=worker.live,
                    settings=settings,
                    cancel_token=self.cancel_token,
                    recorder=self.recorder,
                )
                with self._drive_lock(task):
                    return run_attempt(context, self._source)
            finally:
                # Or the two would be a cycle that holds screenshots.
                self.cancel_token.meter = Meter()
                # Revoking destroys the desktop, so whatever came of the attempt means nothing.
                self.cancel_token.check()
        except Revoked as revoked:
            return Abandoned(GIVEN_BACK) if self.is_given_back else revoked
        except Exception as error:
            if not isinstance(error, DeskfarmError | DriveInUse):
                log.exception("The attempt met a bug")
            return error

    def _drive_lock(self, task: Task) -> AbstractContextManager[None]:
        """It is taken before the desktop, so that none stands idle while an episode waits."""
        if needs.GOOGLE_ACCOUNT not in task.needs:
            return nullcontext()
        return drive_lock(self._worker.settings, self._store, self._worker.name, self.cancel_token)

    def _finish(self, outcome: Verdict | Exception) -> None:
        """The retry policy."""
        claim = self._claim
        if isinstance(outcome, Verdict):
            self._commit("scored", **_scores(outcome))
        elif isinstance(outcome, Revoked):
            self._release(outcome)
        elif isinstance(outcome, Abandoned):
            self._commit("cancelled", error=_message(outcome))
        elif isinstance(outcome, Unscorable) or not self._source.is_repeatable:
            self._commit("failed", error=_message(outcome), final=self._is_final(outcome))
        elif isinstance(outcome, PolicyUnusable):
            self._release(outcome, unusable=str(outcome).encode(errors="replace").decode())
        elif isinstance(outcome, Outage):
            self._release(outcome, pause=str(outcome))
        elif isinstance(outcome, Evicted) and claim.may_be_lost_again:
            self._release(outcome, loss=True)
        elif claim.faults + 1 < claim.spec.max_attempts:
            self._release(outcome, fault=True)
        else:
            self._commit("failed", error=_message(outcome))

    def _is_final(self, failure: Exception) -> bool:
        """If the agent's work decides whether there is a score, a replay is a second try."""
        is_the_task = isinstance(failure, Unscorable) and not isinstance(failure, PolicyFailed)
        return is_the_task and self.cancel_token.step > 0 and not self._claim.spec.policy.is_check

    def _release(self, error: Exception, **how: Any) -> None:
        lease, cost = self._claim.lease, self.recorder.usage.cost
        self._retrying(lambda: self._worker.leases.release(lease, cost=cost, **how))
        metrics.RETRIES.labels(_cause(error)).inc()

    def _commit(self, status: Status, **fields: Any) -> None:
        claim = self._claim
        discarded = max(0, round(self._meter.spent - self.recorder.usage.cost, 12))
        result = claim.group.result(
            claim.lease.episode,
            status,
            attempts=claim.attempts,
            attempt=claim.lease.attempt,
            retry_cost=claim.retry_cost + discarded,
            **self.recorder.totals(),
            **fields,
        )
        result = diagnosed(result, self.recorder.steps)
        self._is_committed = self._retrying(lambda: self._worker.leases.commit(claim.lease, result))
        if self._is_committed:
            metrics.count_result(result)


def _scores(verdict: Verdict) -> dict[str, Any]:
    return {
        **(verdict.grade.model_dump(include={"score", "checkpoints"}) if verdict.grade else {}),
        "stop_reason": verdict.stop.reason,
        "stop_detail": verdict.ungradable or verdict.stop.detail,
        "answer": verdict.stop.answer,
        "flag": None if verdict.ungradable is None else "ungradable",
    }


def _cause(error: Exception) -> str:
    return error.cause if isinstance(error, FarmFault | Revoked | Abandoned) else FarmFault.cause


def _message(error: Exception) -> str:
    kind = "" if isinstance(error, DeskfarmError) else f"{type(error).__name__}: "
    return f"{_cause(error)}: {kind}{error}".encode(errors="replace").decode()
