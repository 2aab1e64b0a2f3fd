"""A job's `max_cost` covers all its runs. The ledger holds them to it, whoever holds the job."""

from deskfarm.core.costs import Cap, is_paid
from deskfarm.core.errors import BadInput
from deskfarm.core.records import RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.core.store.archive import Archive
from deskfarm.core.store.base import Store
from deskfarm.core.store.jobs import StoredJob, job_of
from deskfarm.ledger.runs import RunLedger, Spending


class Budgets:
    def __init__(self, store: Store, ledger: RunLedger) -> None:
        self._store = store
        self._archive = Archive(store)
        self._ledger = ledger

    def load(self, job: StoredJob) -> Cap | None:
        """Tell the ledger the job's cap, and what its runs have cost unless it knows."""
        dollars = job.record().settings.get("max_cost")
        if not isinstance(dollars, int | float):
            self._ledger.budget(job.name, None)
            return None
        if (cost := self._ledger.budget(job.name, dollars)) is None:
            costs = {record.name: self._archive.total_cost(record.name) for record in job.records()}
            cost = self._ledger.budget(job.name, dollars, costs)
        return Cap(dollars, cost or 0, job.name)

    def forget(self, job: str) -> None:
        self._ledger.forget_budget(job)

    def check(self, spec: RunSpec, cost: float) -> None:
        """Refuse more episodes of a run that has cost this much, if a cap has been reached."""
        job = self._payer(spec)
        for cap in (job and self.load(job), spec.max_cost and Cap(spec.max_cost, cost)):
            if cap and cap.is_reached:
                raise BadInput(f"{spec.name}: {cap}")

    def spending(self, record: RunRecord) -> Spending:
        """For a run that enters the ledger. Its job's budget goes first, as both may be lost."""
        if job := self._payer(record.spec):
            self.load(job)
        return Spending(self._archive.costs(record.name), job.name if job else None)

    def _payer(self, spec: RunSpec) -> StoredJob | None:
        """A run that costs nothing may go on when its job has reached the cap."""
        return job_of(self._store, spec) if is_paid(spec) else None
