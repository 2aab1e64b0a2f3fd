"""The runs that people are looking at, kept in memory so that turning a page reads only the news.

It is a cache of the ledger's feed, and nothing is lost with it.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from deskfarm.protocol.runs import Page
from deskfarm.scheduler.runs import Runs
from deskfarm.scheduler.viewer.rows import Row, Selection, row_of, select

RUNS_KEPT = 4
SELECTIONS_KEPT = 8

_START = "0-0"


def pages_of(runs: Runs, name: str, after: str = _START) -> Iterator[Page]:
    """The feed as far as it goes now."""
    while True:
        yield (page := runs.page(name, after, wait=0))
        if page.caught_up:
            return
        after = page.cursor


class RunCache:
    def __init__(self, runs: Runs) -> None:
        self.open = lru_cache(RUNS_KEPT)(lambda name: OpenRun(runs, name))


class OpenRun:
    def __init__(self, runs: Runs, name: str) -> None:
        self._runs = runs
        self._name = name
        self._lock = threading.Lock()
        self._clear()

    def select(self, selection: Selection) -> tuple[list[Row], dict[str, list[str]]]:
        """The rows, and the values that a filter can take."""
        with self._lock:
            self._catch_up()
            rows = self._selections.pop(selection, None)
            if rows is None:
                rows = select(self._rows.values(), selection)
            self._selections[selection] = rows
            if len(self._selections) > SELECTIONS_KEPT:
                del self._selections[next(iter(self._selections))]
            return rows, {name: sorted(values) for name, values in self._choices.items()}

    def _clear(self) -> None:
        self._cursor = _START
        self._rows: dict[str, Row] = {}
        self._counts = Counter[str]()
        self._choices: dict[str, set[str]] = {"domain": set(), "stop": set()}
        self._selections: dict[Selection, list[Row]] = {}

    def _catch_up(self) -> None:
        self._read_news()
        # Resuming or deleting a run takes results out of its feed, which shows only in the counts.
        progress = self._runs.progress(self._name)
        if any(count > getattr(progress, status) for status, count in self._counts.items()):
            self._clear()
            self._read_news()

    def _read_news(self) -> None:
        for page in pages_of(self._runs, self._name, self._cursor):
            for result in page.results:
                self._rows[result.id] = row = row_of(result)
                self._counts[result.status] += 1
                self._choices["domain"].add(row.domain)
                self._choices["stop"].add(row.stop or "")
                self._selections.clear()
            self._cursor = page.cursor
