"""Opens, closes and cancels jobs.

A job's record in the store names the one process that holds it, and the ledger says whether that
process is alive. A holder that was silent for a while, or that outlived Redis, goes on unless
another has taken its place.
"""

import json
import logging
import threading
from datetime import UTC, datetime
from typing import Any

from deskfarm.core.errors import BadInput, DeskfarmError, Forbidden, JobStopped
from deskfarm.core.jobs import INPUTS, Closing, JobInfo, JobRecord, Launch, Opening, fixed
from deskfarm.core.model import differing, digest_of
from deskfarm.core.names import SETTINGS_SINCE_FORMAT_1, numbered_name
from deskfarm.core.records import RunRecord
from deskfarm.ledger.jobs import JobHeartbeats
from deskfarm.protocol.runs import User
from deskfarm.scheduler.jobs.cluster import Cluster
from deskfarm.scheduler.jobs.manifest import name_of
from deskfarm.scheduler.runs import Runs
from deskfarm.store.base import Store
from deskfarm.store.jobs import StoredJob, job_names

log = logging.getLogger(__name__)

_RESCUE_SECONDS = 15


class Jobs:
    def __init__(
        self, store: Store, heartbeats: JobHeartbeats, runs: Runs, cluster: Cluster
    ) -> None:
        self.heartbeats = heartbeats
        self._store = store
        self._runs = runs
        self._cluster = cluster

    def stored(self, name: str) -> StoredJob:
        return StoredJob(self._store, name)

    def info(self, name: str) -> JobInfo:
        """The job's record, with its state corrected if its holder has vanished."""
        record = self.stored(name).record()
        left = record.holder and self.heartbeats.lapses_in(name, record.holder.id)
        info = JobInfo(**dict(record), lapses_in=left)
        if left or not record.is_active:
            return info
        state, detail = ("interrupted", "its process vanished")
        if record.launch:
            state, detail = self._cluster.state(name, record.launch)
        return info.model_copy(update={"state": state, "detail": detail})

    def all(self) -> list[JobInfo]:
        return sorted(map(self.info, job_names(self._store)), key=lambda info: info.created)

    def runs(self, name: str) -> list[str]:
        return [record.name for record in self.stored(name).records()]

    def check_unneeded(self, run: RunRecord) -> None:
        """Refuse to delete a run whose job may resume, and would then repeat or miss episodes."""
        job = self.stored(run.spec.sweep or "")
        if job.exists() and job.record().state != "done" and run.name in job.runs():
            raise BadInput(
                f"the job {job.name} needs the run {run.name} to resume: "
                f"`deskfarm delete {job.name}` deletes both"
            )

    def owned(self, name: str, user: User) -> JobRecord:
        """Return the job's record, or raise `Forbidden` if this user may not change the job."""
        record = self.stored(name).record()
        if not user.admin and user.name != record.owner:
            raise Forbidden(
                f"the job {name} is {record.owner}'s: only they or an admin may do that"
            )
        return record

    def held(self, name: str, user: User, holder: str, *, or_cancelled: bool = False) -> JobRecord:
        """Return the job's record, or raise `JobStopped` unless `holder` may still write to the
        job.
        """
        record = self.owned(name, user)
        if record.holder is None or record.holder.id != holder:
            raise JobStopped(f"this process no longer holds the job {name}")
        if record.state == "cancelled" and not or_cancelled:
            raise JobStopped(f"the job {name} was {record.detail}")
        return record

    def open(self, opening: Opening, user: User) -> JobInfo:
        """Start or resume a job. The reply's holder is the caller, or another that may be alive."""
        if opening.cluster:
            self._cluster.check(opening.cluster)
        name, now = opening.name or self._default_name(opening, user), datetime.now(UTC)
        taken = {"kind": opening.kind, "settings": opening.settings, "holder": opening.holder}
        with self.heartbeats.locked(name):
            if self.stored(name).exists():
                record, info = self.owned(name, user), self.info(name)
                self._check_resumes(info, opening, user)
                if info.lapses_in and info.holder and info.holder.id != opening.replaces:
                    return info
                if record.launch and user.job != name:
                    self._cluster.remove(name, record.launch)
                    record = record.model_copy(update={"launch": None})
            elif self._runs.archive.has(name):
                raise BadInput(f"name={name}: a run has that name")
            else:
                new = {"name": name, "owner": user.name, "created": now, "changed": now}
                record = JobRecord.model_validate({**taken, **new, "state": "running"})
            self.heartbeats.beat(name, opening.holder.id)
            self._update(record, **taken, state="running", detail=None, starts=record.starts + 1)
        self._runs.budgets.load(self.stored(name))
        return self.info(name)

    def launch(self, name: str, launch: Launch, user: User, holder: str) -> None:
        """Start a Kubernetes Job, whose first pod takes over once this holder closes the job."""
        self._cluster.check(launch)
        with self.heartbeats.locked(name):
            self._update(self.held(name, user, holder), launch=launch)
            self._cluster.start(name, launch)

    def rescue_until(self, stop: threading.Event) -> None:
        while not stop.wait(_RESCUE_SECONDS):
            try:
                self.rescue()
            except DeskfarmError as error:
                log.warning("Cannot move jobs off lost nodes: %s", error)
            except Exception:
                log.exception("Moving jobs off lost nodes failed")

    def rescue(self) -> None:
        """Launch anew each job that waits for a lost node, which voids the old pod's token."""
        for name, stranded in self._cluster.stranded():
            with self.heartbeats.locked(name):
                record = self.stored(name).record() if self.stored(name).exists() else None
                old = record.launch if record and record.is_active else None
                if record and old and name_of(name, old) == stranded:
                    log.warning("The job %s lost its node, and is launched again", name)
                    # In this order, a scheduler that dies midway leaves the job to the next round.
                    self._cluster.start(name, new := Launch(**old.model_dump(exclude={"id"})))
                    self._update(record, launch=new)
                    self._cluster.remove(name, old)

    def close(self, name: str, closing: Closing, user: User, holder: str) -> JobInfo:
        with self.heartbeats.locked(name):
            record = self.owned(name, user)
            if record.holder and record.holder.id == holder:
                if record.launch and record.is_active and closing.state == "interrupted":
                    # Its runs go on, and the next pod finds their results.
                    self._update(record, holder=None, state="pending")
                else:
                    self._cancel_runs(name, user)
                    ending = dict(closing) if record.is_active else {}
                    self._update(record, holder=None, **ending)
        return self.info(name)

    def cancel(self, name: str, user: User) -> JobInfo:
        with self.heartbeats.locked(name):
            record = self.owned(name, user)
            # The record first: whoever sees the runs end must find the job cancelled.
            if record.is_active:
                self._update(record, state="cancelled", detail=f"cancelled by {user.name}")
            self._cancel_runs(name, user)
            if record.launch:
                self._cluster.remove(name, record.launch)
        return self.info(name)

    def _check_resumes(self, old: JobInfo, new: Opening, user: User) -> None:
        name = old.name
        if user.job == name and not old.is_active:
            raise JobStopped(f"the job {name} is {old.state}")
        if user.job != name and old.launch and old.is_active:
            raise BadInput(
                f"the job {name} is {old.state} on the cluster: "
                f"`deskfarm attach {name}` follows it, and `deskfarm cancel {name}` stops it"
            )
        before, after = (fixed(job.settings, new.adjustable) for job in (old, new))
        # A setting that did not exist when the job began is no difference, unless it was given.
        after = {key: after[key] for key in after if key in before or key not in new.defaults}
        differences = [f"it is a {old.kind}"] if old.kind != new.kind else differing(before, after)
        if differences and self._has_work(name):
            raise BadInput(
                f"the job {name} exists, and this is another experiment: "
                f"{'; '.join(differences)}. Give it a new name."
            )

    def _has_work(self, name: str) -> bool:
        """A job that stopped on a wrong setting before it made anything may be corrected."""
        job = self.stored(name)
        return bool(set(job.children("")) - {INPUTS} or job.curves(pages=1) or self.runs(name))

    def _default_name(self, opening: Opening, user: User) -> str:
        """The next free name, or that of this experiment's last job if it is not done."""
        newer = [key for key in opening.defaults if key in SETTINGS_SINCE_FORMAT_1]
        settings = fixed(opening.settings, [*opening.adjustable, *newer])
        identity = json.dumps([user.name, settings], sort_keys=True)
        stem = f"{opening.kind}-{digest_of(identity.encode())[:6]}"
        return numbered_name(
            stem,
            exists=lambda name: self.stored(name).exists(),
            resumes=lambda name: self.stored(name).record().state != "done",
        )

    def _cancel_runs(self, name: str, user: User) -> None:
        for run in self.runs(name):
            if not self._runs.info(run).progress.finished:
                self._runs.cancel(run, by=user.name)

    def _update(self, record: JobRecord, **changes: Any) -> None:
        changed = record.model_copy(update={**changes, "changed": datetime.now(UTC)})
        self.stored(record.name).write(changed)
