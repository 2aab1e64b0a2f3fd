"""In-memory caches of the runs that people are looking at: their episode lists and reports.

Both are built from a run's feed or its index, so nothing is lost with them.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from cachetools import LRUCache

from deskfarm.analysis.comparison import Comparison, RunResults, compare
from deskfarm.analysis.summary import Report, report_on
from deskfarm.core.model import Model
from deskfarm.core.records import RunRecord
from deskfarm.protocol.runs import FeedPage
from deskfarm.scheduler.plans import expected_groups
from deskfarm.scheduler.run_index import RunIndex
from deskfarm.scheduler.runs import Runs
from deskfarm.scheduler.viewer.rows import Row, Selection, choices_in, row_of, select

RUNS_KEPT = 4
SELECTIONS_KEPT = 8

_START = "0-0"

T = TypeVar("T", bound=Model)

REPORTS_KEPT = 32
STALE_FACTOR = 10
"""While a run goes on, a report is reused for this many times its time to compute."""


def pages_of(runs: Runs, name: str, after: str = _START) -> Iterator[FeedPage]:
    """Yield the pages of a run's feed, up to its current end."""
    while True:
        yield (page := runs.page(name, after, wait=0))
        if page.caught_up:
            return
        after = page.cursor


class Listing(Model):
    total: int
    """The number of episodes that match the filters."""
    rows: list[Row]
    choices: dict[str, list[str]]
    """The values that `domain` and `stop` take in this run."""


class RunCache:
    def __init__(self, runs: Runs) -> None:
        self._indexes = runs.indexes
        self.open = lru_cache(RUNS_KEPT)(lambda name: _EpisodeList(runs, name))

    def listing(self, name: str, selection: Selection, start: int, end: int) -> Listing:
        if selection == Selection() and (index := self._indexes.find(name)):
            total, choices = index.summary.progress.total, index.summary.choices
            return Listing(total=total, rows=index.rows(start, end), choices=choices)
        rows, choices = self.open(name).select(selection)
        return Listing(total=len(rows), rows=rows[start:end], choices=choices)


class _EpisodeList:
    """One run's rows. Turning a page reads only the results that are new."""

    def __init__(self, runs: Runs, name: str) -> None:
        self._runs = runs
        self._name = name
        self._lock = threading.Lock()
        self._clear()

    def select(self, selection: Selection) -> tuple[list[Row], dict[str, list[str]]]:
        """The selected rows, and the values that each filter can take."""
        with self._lock:
            self._catch_up()
            if (rows := self._selections.get(selection)) is None:
                rows = self._selections[selection] = select(self._rows.values(), selection)
            return rows, {name: sorted(values) for name, values in self._choices.items()}

    def _clear(self) -> None:
        self._cursor = _START
        self._index: RunIndex | None = None
        self._rows: dict[str, Row] = {}
        self._counts = Counter[str]()
        self._choices: dict[str, set[str]] = {"domain": set(), "stop": set()}
        self._selections = LRUCache[Selection, list[Row]](SELECTIONS_KEPT)

    def _catch_up(self) -> None:
        if (index := self._runs.indexes.find(self._name)) is not self._index:
            self._clear()
            if index:
                self._add(index.rows(0, index.summary.progress.total))
                self._index = index
        if index:
            return
        self._read_new_results()
        # Resuming or deleting a run takes results out of its feed, which shows only in the counts.
        progress = self._runs.progress(self._name)
        if any(count > getattr(progress, status) for status, count in self._counts.items()):
            self._clear()
            self._read_new_results()

    def _read_new_results(self) -> None:
        for page in pages_of(self._runs, self._name, self._cursor):
            self._add([row_of(result) for result in page.results])
            self._counts.update(result.status for result in page.results)
            self._cursor = page.cursor

    def _add(self, rows: list[Row]) -> None:
        self._rows |= {row.id: row for row in rows}
        for name, values in choices_in(rows).items():
            self._choices[name].update(values)
        if rows:
            self._selections.clear()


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
        self._state: object = None
        self._reusable_until = 0.0

    def get(self) -> Cached[T]:
        with self._lock:
            records = [self._runs.archive.record(name) for name in self._names]
            progress = [self._runs.progress(name) for name in self._names]
            state = [
                (record.created, len(record.events), p.total, p.scored, p.failed, p.cancelled)
                for record, p in zip(records, progress, strict=True)
            ]
            started = time.monotonic()
            may_be_stale = started < self._reusable_until and not all(p.finished for p in progress)
            if self._value is None or not (state == self._state or may_be_stale):
                self._value, self._state = self._compute([*map(self._load, records)]), state
                self._reusable_until = started + STALE_FACTOR * (time.monotonic() - started)
            return Cached(value=self._value, fresh=state == self._state)

    def _load(self, record: RunRecord) -> RunResults:
        results = (result for page in pages_of(self._runs, record.name) for result in page.results)
        return RunResults.of(
            self._runs.info(record.name), expected_groups(self._runs.archive, record), results
        )
