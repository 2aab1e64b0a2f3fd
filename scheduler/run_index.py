"""A finished run's index: its counts, its report and its results, in one ZIP file of pages.

Opening it unpacks only the summary, so a page costs the same in a run of any size.
"""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Self, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import TypeAdapter, ValidationError

from deskfarm.analysis.summary import Report, report_on
from deskfarm.core.model import Digest, Model, digest_of
from deskfarm.core.records import Group, Result
from deskfarm.protocol.runs import FeedPage, Progress
from deskfarm.scheduler.viewer.rows import Row, Selection, choices_in, row_of, select
from deskfarm.store.archive import is_damaged

T = TypeVar("T")

PAGE_RESULTS = 500

_SUMMARY = "summary.json"
_DIGEST_BYTES = 64
"""The ZIP's comment, which ends the file, is the digest of all that comes before it."""

_RESULTS = TypeAdapter(list[Result])
_ROWS = TypeAdapter(list[Row])


class Source(Model):
    """How the store stood just before the index was made from it."""

    version: str
    """Another version of deskfarm may work out another report."""
    fingerprint: Digest
    scores: int


class IndexSummary(Model):
    source: Source
    unplayed: int
    """How many episodes had no stored result."""
    damaged: list[str]
    """The episodes whose stored result could not be read."""
    progress: Progress
    report: Report
    choices: dict[str, list[str]]


class RunIndex:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._zip = ZipFile(io.BytesIO(data))
        self.summary = IndexSummary.model_validate_json(self._zip.read(_SUMMARY))

    @classmethod
    def if_whole(cls, data: bytes) -> Self | None:
        if digest_of(data[:-_DIGEST_BYTES]).encode() != data[-_DIGEST_BYTES:]:
            return None
        try:
            return cls(data)
        except (KeyError, ValidationError):  # Another version wrote it.
            return None

    @classmethod
    def of(
        cls,
        source: Source,
        stored: Iterable[tuple[Group, str, Result | None]],
        *,
        expected: Sequence[Group],
        costs: Mapping[str, float],
        stopped: str | None,
    ) -> Self:
        """`stored` has each episode's group, id and result. One with no result is cancelled."""
        file, tally = io.BytesIO(), _Tally(costs, stopped)
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as pages:
            results = (tally.add(group, episode, result) for group, episode, result in stored)
            report = report_on(_writing(pages, results), expected)
            rows = select(tally.rows, Selection())
            for start in range(0, len(rows), PAGE_RESULTS):
                page = _ROWS.dump_json(rows[start : start + PAGE_RESULTS])
                pages.writestr(f"rows/{start // PAGE_RESULTS}.json", page)
            summary = IndexSummary(
                source=source,
                unplayed=tally.unplayed,
                damaged=tally.damaged,
                progress=tally.progress(),
                report=report,
                choices=choices_in(rows),
            )
            pages.writestr(_SUMMARY, summary.to_bytes())
            pages.comment = bytes(_DIGEST_BYTES)
        body = file.getvalue()[:-_DIGEST_BYTES]
        return cls(body + digest_of(body).encode())

    def feed(self, after: str) -> FeedPage:
        """A cursor of the ledger's, or of another index, starts the feed again."""
        name, _, count = after.partition("-")
        progress = self.summary.progress
        start = min(int(count), progress.total) if name == self._feed_name else 0
        end = min(start + PAGE_RESULTS, progress.total)
        return FeedPage(
            results=self._read(_RESULTS, "results", start, end),
            cursor=f"{self._feed_name}-{end}",
            caught_up=end == progress.total,
            progress=progress,
        )

    def rows(self, start: int, end: int) -> list[Row]:
        """In the viewer's default order."""
        return self._read(_ROWS, "rows", start, min(end, self.summary.progress.total))

    @cached_property
    def _feed_name(self) -> str:
        """It is below any time in milliseconds, so the ledger starts its feed again for it too."""
        return str(1 + int(digest_of(self.summary.to_bytes())[:9], 16))

    def _read(self, kind: TypeAdapter[list[T]], folder: str, start: int, end: int) -> list[T]:
        if start >= end:
            return []
        first, skipped = divmod(start, PAGE_RESULTS)
        numbers = range(first, (end - 1) // PAGE_RESULTS + 1)
        pages = (kind.validate_json(self._zip.read(f"{folder}/{n}.json")) for n in numbers)
        return [item for page in pages for item in page][skipped : skipped + end - start]


class _Tally:
    """What is kept of the results as they stream past."""

    def __init__(self, costs: Mapping[str, float], stopped: str | None) -> None:
        self.rows: list[Row] = []
        self.damaged: list[str] = []
        self.unplayed = 0
        self._costs = costs
        self._stopped = stopped
        self._final = 0
        self._cost = 0.0

    def add(self, group: Group, episode: str, result: Result | None) -> Result:
        cost = self._costs.get(episode, 0)
        if result is None:
            self.unplayed += 1
            result = group.result(episode, "cancelled", error=self._stopped, retry_cost=cost)
        elif is_damaged(result):
            self.damaged.append(episode)
        self.rows.append(row := row_of(result))
        self._final += result.final
        self._cost += max(cost, row.cost)
        return result

    def progress(self) -> Progress:
        outcomes = Counter(row.outcome for row in self.rows)
        return Progress(
            total=len(self.rows),
            pending=0,
            running=0,
            scored=len(self.rows) - outcomes["failed"] - outcomes["cancelled"],
            succeeded=outcomes["succeeded"],
            ungraded=outcomes["ungraded"],
            failed=outcomes["failed"],
            final=self._final,
            cancelled=outcomes["cancelled"],
            cost=self._cost,
            finished=True,
            stopped=self._stopped,
        )


def _writing(pages: ZipFile, results: Iterator[Result]) -> Iterator[Result]:
    for number, page in enumerate(iter(lambda: list(islice(results, PAGE_RESULTS)), [])):
        pages.writestr(f"results/{number}.json", _RESULTS.dump_json(page))
        yield from page
