"""The lists of episodes of the runs that people are looking at, kept in memory.

They are built from a run's feed or its index, so nothing is lost with them.
"""

import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from cachetools import LRUCache

from deskfarm.analysis.sentences import SentenceGroup, group_alike
from deskfarm.core.model import Model
from deskfarm.core.records import Explanation
from deskfarm.scheduler.run_index import RunIndex
from deskfarm.scheduler.runs import FEED_START, Runs
from deskfarm.scheduler.viewer.rows import (
    Row,
    Selection,
    choices_in,
    pattern_for,
    row_of,
    select,
    showing,
    text_of,
)
from deskfarm.scheduler.viewer.search import Match, StepSearch

RUNS_KEPT = 4
SELECTIONS_KEPT = 8


class Listing(Model):
    total: int
    """The number of episodes that match the filters, of those searched so far."""
    rows: list[Row]
    choices: dict[str, list[str]]
    """The values that `domain`, `stop` and `cause` take in this run."""
    matches: dict[str, Match]
    """For the rows that the search found by their steps."""
    unsearched: int
    """How many episodes' steps the search has yet to read. The same request reads on."""
    explanations: dict[str, Explanation]
    """For the rows that a judge has explained."""


@dataclass(frozen=True)
class Selected:
    rows: list[Row]
    choices: dict[str, list[str]]
    matches: dict[str, Match] = field(default_factory=dict)
    unsearched: int = 0


@dataclass(frozen=True)
class Explained:
    """What judges have written of one run."""

    by_episode: dict[str, Explanation]
    groups: list[SentenceGroup]

    def like(self, sentence: str) -> set[str]:
        alike = (group.explanations for group in self.groups if group.sentence == sentence)
        return {explanation.episode for explanation in next(alike, [])}


class EpisodeLists:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._open = lru_cache(RUNS_KEPT)(lambda name: _EpisodeList(runs, name))
        self._explained = lru_cache(RUNS_KEPT)(lambda name, keys: self._read_explained(name))

    def listing(self, name: str, selection: Selection, start: int, end: int) -> Listing:
        if selection == Selection() and (index := self._runs.indexes.find(name)):
            selected = Selected(index.rows(start, end), index.summary.choices)
            total, rows = index.summary.progress.total, selected.rows
        else:
            selected = self.select(name, selection)
            total, rows = len(selected.rows), selected.rows[start:end]
        matches, explained = selected.matches, self.explained(name).by_episode
        return Listing(
            total=total,
            rows=rows,
            choices=selected.choices,
            matches={row.id: matches[row.id] for row in rows if row.id in matches},
            unsearched=selected.unsearched,
            explanations={row.id: explained[row.id] for row in rows if row.id in explained},
        )

    def select(self, name: str, selection: Selection) -> Selected:
        episodes, explained = self._open(name), self.explained(name)
        rows, choices = episodes.select(selection.model_copy(update={"q": "", "sentence": None}))
        if selection.sentence is not None:
            alike = explained.like(selection.sentence)
            rows = [row for row in rows if row.id in alike]
        if not (text := selection.q.strip()):
            return Selected(rows, choices)
        sentences = explained.by_episode
        shown = showing(text, {row.id: text_of(row, sentences.get(row.id)) for row in rows})
        others = [row for row in rows if row.id not in shown]
        matches, unsearched = episodes.search.find(others, pattern_for(text))
        found = [row for row in rows if row.id in shown or row.id in matches]
        return Selected(found, choices, matches, unsearched)

    def explained(self, name: str) -> Explained:
        return self._explained(name, tuple(self._runs.archive.explanation_keys(name)))

    def _read_explained(self, name: str) -> Explained:
        by_episode = self._runs.archive.explanations(name)
        return Explained(by_episode, group_alike(by_episode.values()))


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
        self._cursor = FEED_START
        self._index: RunIndex | None = None
        self.search = StepSearch(self._runs.archive.trajectories, self._name)
        self._rows: dict[str, Row] = {}
        self._counts = Counter[str]()
        self._choices: dict[str, set[str]] = {name: set() for name in choices_in([])}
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
        for page in self._runs.pages(self._name, self._cursor):
            self._add([row_of(result) for result in page.results])
            self._counts.update(result.status for result in page.results)
            self._cursor = page.cursor

    def _add(self, rows: list[Row]) -> None:
        self._rows |= {row.id: row for row in rows}
        for name, values in choices_in(rows).items():
            self._choices[name].update(values)
        if rows:
            self._selections.clear()
