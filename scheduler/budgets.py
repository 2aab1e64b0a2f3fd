"""A job's `max_cost` covers all its runs. The ledger holds them to it, whoever holds the job."""

from deskfarm.core.costs import is_paid
from deskfarm.core.records import RunRecord
from deskfarm.ledger.runs import RunLedger, Spending
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.jobs import StoredJob, job_of


class Budgets:
    def __init__(self, store: Store, ledger: RunLedger) -> None:
        self._store = store
        self._archive = Archive(store)
        self._ledger = ledger

    def load(self, job: StoredJob) -> None:
        """Tell the ledger the job's cap, and what its runs have cost unless it knows."""
        dollars = job.record().settings.get("max_cost")
        if not isinstance(dollars, int | float):
            self._ledger.budget(job.name, None)
        elif not self._ledger.budget(job.name, dollars):
            costs = {record.name: self._archive.total_cost(record.name) for record in job.records()}
            self._ledger.budget(job.name, dollars, costs)

    def forget(self, job: str) -> None:
        self._ledger.forget_budget(job)

    def spending(self, record: RunRecord) -> Spending:
        """For a run that enters the ledger. Its job's budget goes first, as both may be lost."""
        # A run that costs nothing may go on when its job has reached the cap.
        if job := job_of(self._store, record.spec) if is_paid(record.spec) else None:
            self.load(job)
        return Spending(self._archive.costs(record.name), job.name if job else None)
