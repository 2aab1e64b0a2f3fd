"""Searches the replies, commands and output of a run's episodes.

No index is kept, so a search reads trajectories. It reads for a moment at a time, and the page asks
again until all have been read.
"""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from cachetools import LRUCache, cached

from deskfarm.core.limits import MIB
from deskfarm.core.model import Model
from deskfarm.core.records import Step
from deskfarm.core.references import AttemptId
from deskfarm.scheduler.viewer.rows import Row
from deskfarm.store.trajectories import Trajectories

SECONDS_AT_A_TIME = 0.5
CHARACTERS_KEPT = 32 * MIB
"""For each run, so that a second search need not read again what the first one read."""
SEARCHES_KEPT = 4
CONTEXT_CHARACTERS = 60

_BATCH = 32

Part = Literal["command", "output", "reply"]


class Match(Model):
    """The first place in an episode that has the text."""

    step: int
    part: Part
    before: str
    found: str
    after: str
    steps: int
    """How many steps have it."""


class Passage(NamedTuple):
    step: int
    part: Part
    text: str


def passages_of(steps: Sequence[Step]) -> list[Passage]:
    return [
        Passage(number, part, " ".join(text.split()))
        for number, step in enumerate(steps, 1)
        for part, text in _texts(step)
        if text
    ]


def _texts(step: Step) -> Iterator[tuple[Part, str | None]]:
    """A reply repeats its commands, so those come first."""
    for action in step.actions:
        yield "command", action.command
        for printed in (action.output, action.stderr, action.refusal, action.notice):
            yield "output", printed
    yield "output", step.slip
    yield "reply", step.text
    for call in step.calls:
        for written in (call.text, call.reasoning, *(each.arguments for each in call.tool_calls)):
            yield "reply", written


def first_match(passages: Sequence[Passage], pattern: re.Pattern[str]) -> Match | None:
    hits = [(passage, hit) for passage in passages if (hit := pattern.search(passage.text))]
    if not hits:
        return None
    (step, part, text), hit = hits[0]
    start, end = max(0, hit.start() - CONTEXT_CHARACTERS), hit.end() + CONTEXT_CHARACTERS
    return Match(
        step=step,
        part=part,
        before="…" * (start > 0) + text[start : hit.start()],
        found=hit[0],
        after=text[hit.end() : end] + "…" * (end < len(text)),
        steps=len({passage.step for passage, _ in hits}),
    )


class StepSearch:
    """The searches in one run. An attempt never changes, so neither does what was found in it."""

    def __init__(self, trajectories: Trajectories, run: str) -> None:
        self._lock = threading.Lock()
        self._found = LRUCache[re.Pattern[str], dict[AttemptId, Match | None]](SEARCHES_KEPT)
        self._run = run
        kept = LRUCache[object, list[Passage]](CHARACTERS_KEPT, getsizeof=_size)
        self._passages = cached(kept, lock=threading.Lock())(
            lambda id_: passages_of(trajectories.steps(id_))
        )

    def find(self, rows: Sequence[Row], pattern: re.Pattern[str]) -> tuple[dict[str, Match], int]:
        """The matches so far by episode, and how many of the rows have yet to be read."""
        with self._lock:
            found = self._found.setdefault(pattern, {})
        ids = [AttemptId(self._run, row.id, row.attempt) for row in rows if row.attempt]
        unread = [id_ for id_ in ids if id_ not in found]
        deadline = time.monotonic() + SECONDS_AT_A_TIME
        with ThreadPoolExecutor(8) as pool:
            for start in range(0, len(unread), _BATCH):
                batch = unread[start : start + _BATCH]
                for id_, passages in zip(batch, pool.map(self._passages, batch), strict=True):
                    found[id_] = first_match(passages, pattern)
                if time.monotonic() > deadline:
                    break
        matches = {id_.episode: match for id_ in ids if (match := found.get(id_))}
        return matches, sum(id_ not in found for id_ in unread)


def _size(passages: list[Passage]) -> int:
    return 100 + sum(100 + len(passage.text) for passage in passages)
