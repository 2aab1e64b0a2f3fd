"""Reports and comparisons for the charts, computed again only when a run has changed."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from deskfarm.analysis.comparison import Comparison, Entrant, compare
from deskfarm.analysis.summary import Report, report_on
from deskfarm.core.model import Model
from deskfarm.core.records import RunRecord
from deskfarm.scheduler.runs import Runs
from deskfarm.scheduler.viewer.run_cache import pages_of

T = TypeVar("T", bound=Model)

KEPT = 32
REST = 10
"""While a run goes on, figures that took one second to compute stand for this many."""


class Fresh(Model, Generic[T]):
    value: T
    fresh: bool
    """False if results have come in since it was computed."""


class Figures:
    def __init__(self, runs: Runs) -> None:
        self._reports = lru_cache(KEPT)(lambda *names: _Kept(runs, names, _report))
        self._comparisons = lru_cache(KEPT)(lambda *names: _Kept(runs, names, compare))

    def report(self, name: str) -> Fresh[Report]:
        return self._reports(name).get()

    def comparison(self, *names: str) -> Fresh[Comparison]:
        return self._comparisons(*names).get()


def _report(entrants: Sequence[Entrant]) -> Report:
    return report_on(entrants[0].results, entrants[0].groups)


class _Kept(Generic[T]):
    def __init__(
        self, runs: Runs, names: Sequence[str], compute: Callable[[Sequence[Entrant]], T]
    ) -> None:
        self._runs = runs
        self._names = names
        self._compute = compute
        self._lock = threading.Lock()
        self._value: T | None = None
        self._state: object = None
        self._rests_until = 0.0

    def get(self) -> Fresh[T]:
        with self._lock:
            records = [self._runs.archive.record(name) for name in self._names]
            progress = [self._runs.progress(name) for name in self._names]
            state = [
                (record.created, len(record.events), p.total, p.scored, p.failed, p.cancelled)
                for record, p in zip(records, progress, strict=True)
            ]
            started = time.monotonic()
            may_lag = started < self._rests_until and not all(p.finished for p in progress)
            if self._value is None or not (state == self._state or may_lag):
                self._value, self._state = self._compute([*map(self._entrant, records)]), state
                self._rests_until = started + REST * (time.monotonic() - started)
            return Fresh(value=self._value, fresh=state == self._state)

    def _entrant(self, record: RunRecord) -> Entrant:
        results = (result for page in pages_of(self._runs, record.name) for result in page.results)
        return Entrant.of(self._runs.info(record.name), self._runs.archive.groups(record), results)
