"""Starts runs, resumes them, and adds groups to open ones."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from deskfarm.core import bounds, limits
from deskfarm.core.errors import BadInput
from deskfarm.core.names import numbered_name
from deskfarm.core.records import Event, Group, RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.weights import Ref, WeightsLine
from deskfarm.desktops.isolation import survey
from deskfarm.inference.weights.checks import pinned
from deskfarm.protocol.runs import Receipt, Submission, User
from deskfarm.scheduler import admission, contexts, identity
from deskfarm.scheduler.asset_pins import AssetPins
from deskfarm.scheduler.publishing import Publisher
from deskfarm.scheduler.regrades import Regrades
from deskfarm.scheduler.resolution import ResolvedSubmission, resolve
from deskfarm.scheduler.runs import Runs
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs
from deskfarm.store.jobs import StoredJob, job_of


class Submissions:
    def __init__(
        self,
        runs: Runs,
        store: Store,
        publisher: Publisher,
        settings: Settings,
    ) -> None:
        self._runs = runs
        self._store = store
        self._archive = Archive(store)
        self._active = ActiveRuns(store, settings.farm)
        self._settings = settings
        self._regrades = Regrades(runs, store, settings)
        self._publisher = publisher
        self._catalog = publisher.catalog

    def plan(self, submission: Submission, user: User) -> Receipt:
        """Say what `submit` would do. Nothing is written, and the policy need not be up yet."""
        return self._plan(self._resolve(submission), user)

    def _plan(self, submission: ResolvedSubmission, user: User) -> Receipt:
        receipt, policy = self._receipt(submission, user), submission.spec.policy
        is_played = (receipt.remaining or submission.open) and not submission.regraded
        if policy.kind == "vllm" and is_played:
            others = self._publisher.in_use()
            others.pop(receipt.name, None)
            admission.check_weights(policy, self._settings, self._catalog, others)
        return receipt.model_copy(update={"warnings": list(submission.warnings)})

    def _receipt(self, submission: Submission, user: User) -> Receipt:
        spec = submission.spec
        if not submission.groups and not submission.open:
            raise BadInput("a run needs at least one task")
        admission.check_interface(spec.agent, Blobs(self._store))
        name = spec.name or self._default_name(submission, user)
        if StoredJob(self._store, name).exists():
            raise BadInput(f"name={name}: a job has that name")
        total = sum(group.samples for group in submission.groups)
        if not self._archive.has(name):
            return Receipt(name=name, resumed=False, kept=0, remaining=total)
        record = self._runs.owned(name, user)
        if differences := identity.differences(record, submission):
            raise BadInput(
                f"the run {name} exists, and this is another experiment: "
                f"{'; '.join(differences)}. Give it a new name."
            )
        added = identity.added_episodes(record, submission)
        if spec.samples > record.spec.samples and (job := job_of(self._store, record.spec)):
            raise BadInput(f"the run {name} is part of the job {job.name}, which sets its samples")
        progress = self._runs.progress(name)
        # The ledger has fewer than the record if a scheduler died while it was raising `samples`.
        limits.check_episodes(total := max(progress.total + added, total))
        lost = self._runs.lost_scores(name, progress) if progress.finished else 0
        kept = progress.scored - lost + progress.final
        if remaining := total - kept:
            admission.check_cap(name, spec, progress.cost)
        return Receipt(name=name, resumed=True, kept=kept, remaining=remaining)

    def submit(self, submission: Submission, user: User) -> Receipt:
        return self._submit(self._resolve(submission), user)

    def _submit(self, submission: ResolvedSubmission, user: User) -> Receipt:
        receipt, policy = self._plan(submission, user), submission.spec.policy
        if not receipt.remaining and not submission.open:
            return receipt
        survey.refuse_if_open(submission.spec.desktop, self._settings)
        if not submission.regraded:
            admission.check_policy(policy, self._settings, self._catalog)
            served = contexts.at_submission(submission.spec, self._settings)
            provenance = submission.provenance | served
            submission = submission.model_copy(update={"provenance": provenance})
        admission.check_judge(submission.spec, self._settings)
        if policy.weights and policy.model and submission.open:
            # Or another user could publish under the name first, and so choose this run's model.
            name = Ref.parse(policy.weights).name
            self._catalog.claim(WeightsLine(name=name, owner=user.name, base=policy.model))
        if not AssetPins(self._store, submission.spec).pin_for_job(submission.spec):
            return self.submit(submission, user)
        record = self._record(submission, receipt, user)
        if record is None:  # Another submission took the name.
            return self._submit(submission, user)
        self._runs.start(record)
        return receipt

    def add(self, name: str, groups: Sequence[Group], user: User) -> list[str]:
        """Give an open run more groups, and return warnings. A key that the run has adds
        nothing.
        """
        record, progress = self._runs.owned(name, user), self._runs.progress(name)
        if not record.open or progress.finished:
            raise self._closed_error(name)
        admission.check_groups(groups, record.spec, Blobs(self._store), existing=progress.total)
        new = [group for group in groups if not self._archive.group(record, group.key)]
        warnings = list(self.admit(record, new).warnings) if new else []
        submitted = {group.key: group for group in record.groups}
        for group in groups:
            if (submitted.get(group.key) or self._archive.add_group(name, group)) != group:
                raise BadInput(f"the run {name} has another group with the key {group.key}")
            if not self._runs.extend(name, [group]):
                raise self._closed_error(name)
        return warnings

    def admit(self, record: RunRecord, groups: list[Group]) -> ResolvedSubmission:
        """Check new groups as the run's submission was checked, against the assets that it
        pinned.
        """
        if any(group.regraded for group in groups):
            raise BadInput(f"{record.name}: a regrade is a run of its own")
        pins = AssetPins(self._store, record.spec)
        joining = Submission(spec=record.spec, groups=groups)
        resolved = resolve(joining, self._store, self._settings, pins.for_addition, joining=True)
        pins.pin_for_run(resolved.spec)
        return resolved

    def close(self, name: str, user: User) -> None:
        self._runs.owned(name, user)
        self._runs.rewrite(name, lambda _: {"open": False})
        self._runs.catch_up(name)

    def _closed_error(self, name: str) -> BadInput:
        if cause := self._runs.progress(name).stopped:
            return BadInput(f"the run {name} was stopped: {cause}")
        return BadInput(f"the run {name} is closed, and takes no more episodes")

    def _resolve(self, submission: Submission) -> ResolvedSubmission:
        bounds.check(submission.spec)
        if submission.regraded:
            return self._regrades.resolve(submission)
        spec = admission.with_farm_defaults(submission.spec, self._settings)
        if not submission.open:
            spec = spec.model_copy(update={"policy": pinned(spec.policy, self._catalog)})
        kept = AssetPins(self._store, spec).for_submission
        return resolve(
            submission.model_copy(update={"spec": spec}), self._store, self._settings, kept
        )

    def _record(
        self, submission: ResolvedSubmission, receipt: Receipt, user: User
    ) -> RunRecord | None:
        spec, now = submission.spec.model_copy(update={"name": receipt.name}), datetime.now(UTC)

        def resumption(record: RunRecord) -> dict[str, object]:
            identity.added_episodes(record, submission)  # Another may just have raised `samples`.
            submitted = {group.key: group for group in submission.groups}
            return {
                "spec": spec,
                "groups": [submitted[group.key] for group in record.groups],
                "open": submission.open,
                "events": [*record.events, Event(what="resumed", by=user.name, at=now)],
                "left_out": submission.left_out or record.left_out,
                "provenance": record.provenance | submission.provenance,
            }

        if receipt.resumed:
            # First, or an index could hold a failure that is then replaced under the same record.
            self._archive.reopen(receipt.name)
            record = self._runs.rewrite(receipt.name, resumption)
            self._active.add(record.name)  # Or a ledger that is lost now would come back stopped.
            self._archive.forget_progress(record.name)
            return record
        record = RunRecord(
            name=receipt.name,
            owner=user.name,
            spec=spec,
            groups=submission.groups,
            left_out=submission.left_out,
            open=submission.open,
            submission=submission.id,
            created=now,
            versions={**submission.versions, **_versions()},
            provenance=submission.provenance,
        )
        # Marked first, or a reader could find the record and take the run for a stopped one.
        self._active.add(record.name)
        if not self._archive.create(record):
            return None
        self._archive.reopen(record.name)  # A deleted run of this name may have written late.
        return record

    def _default_name(self, submission: Submission, user: User) -> str:
        """The next free name, or that of this experiment's last run if it was interrupted."""

        def resumes(last: str) -> bool:
            record = self._archive.record(last)
            if record.submission == submission.id:  # A repeated request.
                return True
            if record.spec.samples != submission.spec.samples:  # They were raised under its name.
                return False
            return not submission.open and self._runs.progress(last).cancelled > 0

        return numbered_name(identity.name_stem(submission, user.name), self._archive.has, resumes)


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("deskfarm", "celery", "pydantic")}
    return {"python": platform.python_version(), **packages}
