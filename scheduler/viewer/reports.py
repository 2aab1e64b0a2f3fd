"""The reports and comparisons that people are looking at, kept in memory."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from deskfarm.analysis.comparison import Comparison, RunResults, compare
from deskfarm.analysis.summary import Report, report_on
from deskfarm.core.model import Model
from deskfarm.core.records import RunRecord
from deskfarm.scheduler.plans import expected_groups
from deskfarm.scheduler.runs import Runs

T = TypeVar("T", bound=Model)

REPORTS_KEPT = 32
STALE_FACTOR = 10
"""While a run goes on, a report is reused for this many times its time to compute."""


class Cached(Model, Generic[T]):
    value: T
    fresh: bool
    """False if results have come in since the value was computed."""


class ReportCache:
    """Reports and comparisons, computed again only when one of their runs has changed."""

    def __init__(self, runs: Runs) -> None:
        self._indexes = runs.indexes
        self._reports = lru_cache(REPORTS_KEPT)(
            lambda *names: _CachedAnalysis(runs, names, _report)
        )
        self._comparisons = lru_cache(REPORTS_KEPT)(
            lambda *names: _CachedAnalysis(runs, names, compare)
        )

    def report(self, name: str) -> Cached[Report]:
        if index := self._indexes.find(name):
            return Cached(value=index.summary.report, fresh=True)
        return self._reports(name).get()

    def comparison(self, *names: str) -> Cached[Comparison]:
        return self._comparisons(*names).get()


def _report(runs: Sequence[RunResults]) -> Report:
    return report_on(runs[0].results, runs[0].groups)


class _CachedAnalysis(Generic[T]):
    def __init__(
        self, runs: Runs, names: Sequence[str], compute: Callable[[Sequence[RunResults]], T]
    ) -> None:
        self._runs = runs
        self._names = names
        self._compute = compute
        self._lock = threading.Lock()
        self._value: T | None = None
        self._starts: object = None
        self._counts: object = None
        self._reusable_until = 0.0

    def get(self) -> Cached[T]:
        with self._lock:
            records = [self._runs.archive.record(name) for name in self._names]
            progress = [self._runs.progress(name) for name in self._names]
            starts = [(record.created, len(record.events)) for record in records]
            counts = [(p.total, p.scored, p.failed, p.cancelled) for p in progress]
            started = time.monotonic()
            may_lag = started < self._reusable_until and not all(p.finished for p in progress)
            # A figure may lag behind new results, but never behind a cancel, a resume or a new run.
            is_usable = starts == self._starts and (counts == self._counts or may_lag)
            if self._value is None or not is_usable:
                self._value = self._compute([*map(self._load, records)])
                self._starts, self._counts = starts, counts
                self._reusable_until = started + STALE_FACTOR * (time.monotonic() - started)
            return Cached(value=self._value, fresh=counts == self._counts)

    def _load(self, record: RunRecord) -> RunResults:
        results = (result for page in self._runs.pages(record.name) for result in page.results)
        return RunResults.of(
            self._runs.info(record.name), expected_groups(self._runs.archive, record), results
        )
