"""The checker. It compares what users asked for and heard with what the farm holds afterwards."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from redis import Redis

from benchmarks.faults.workload import Played, Workload
from deskfarm.client import Farm
from deskfarm.core.calls import Image, Message, Prompt
from deskfarm.core.errors import NotFound
from deskfarm.core.model import Digest
from deskfarm.core.records import Attempt, Result
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs

Kind = Literal["lost", "duplicated", "wrong score", "changed", "damaged", "leaked", "crashed"]

SETTLING_SECONDS = 180


@dataclass(frozen=True)
class Finding:
    kind: Kind
    what: str


def judge(played: Played, stored: Mapping[str, Result], announced: int) -> Iterator[Finding]:
    """`announced` is how many endings the run's feed holds."""
    run, times = played.name, Counter(result.id for result in played.heard)
    for episode, score in played.known.items():
        result = stored.get(episode)
        if result is None or result.status != "scored":
            yield Finding("lost", f"{run}/{episode}: {result.error if result else 'no result'}")
        elif not times[episode]:
            yield Finding("lost", f"{run}/{episode} was scored, and its user never heard")
        if result and result.score not in (None, score):
            yield Finding("wrong score", f"{run}/{episode} has {result.score}, not {score}")
        if times[episode] > 1:
            yield Finding("duplicated", f"{run}/{episode} was heard {times[episode]} times")
    for episode in sorted({*stored, *times} - set(played.known)):
        yield Finding("duplicated", f"{run}/{episode} was never asked for")
    if announced > len(played.known):
        yield Finding("duplicated", f"{run} announced {announced} of {len(played.known)} episodes")
    for result in played.heard:
        if result.status == "scored" and stored.get(result.id) != result:
            yield Finding("changed", f"{run}/{result.id} is not stored as its user heard it")


class Audit:
    def __init__(self, farm: Farm, store: Store, redis: Redis) -> None:
        self.findings: list[Finding] = []
        self.setbacks = Counter[str]()
        """The recorded attempts that ended without a grade, by cause."""
        self._farm = farm
        self._store = store
        self._archive = Archive(store)
        self._blobs = Blobs(store)
        self._redis = redis
        self._shown_in = cache(self._read_prompt)

    def check_runs(self, workload: Workload) -> None:
        self.findings += [Finding("crashed", error) for error in workload.errors]
        # After Redis has lost its last writes, it plays again episodes that their users have heard.
        if not workload.errors:
            self.check_gone(lambda: (f"the work of {name}" for name in self._going(workload)))
        present = set(self._blobs)
        for played in workload.runs:
            progress = self._farm.run(played.name).info().progress
            announced = progress.scored + progress.failed + progress.cancelled
            stored = self._archive.results(played.name)
            self.findings += judge(played, stored, announced)
            attempts = {attempt.id: attempt for attempt in self._archive.all_attempts(played.name)}
            self.setbacks.update(a.error.partition(":")[0] for a in attempts.values() if a.error)
            for result in stored.values():
                is_kept = result.status == "scored" and result.group not in played.discarded
                if is_kept and (flaw := self._flaw(result, attempts, present)):
                    self.findings.append(Finding("damaged", f"{played.name}/{result.id} {flaw}"))

    def check_gone(self, leftovers: Callable[[], Iterable[str]]) -> None:
        """Tidying up takes a while. What is still there after that has leaked."""
        deadline = time.monotonic() + SETTLING_SECONDS
        while (left := list(leftovers())) and time.monotonic() < deadline:
            time.sleep(0.5)
        self.findings += [Finding("leaked", thing) for thing in left]

    def check_emptied(self, workload: Workload) -> None:
        """Delete every run. Nothing but the uploaded tasks may then be left in the store."""
        self.check_gone(self._pinned)
        # The largest first, since each deletion reads all that is left.
        for played in sorted(workload.runs, key=lambda played: -len(played.known)):
            run = self._farm.run(played.name)
            run.cancel()
            run.delete()
        self.check_gone(self._stored)

    def _going(self, workload: Workload) -> Iterator[str]:
        for played in workload.runs:
            progress = self._farm.run(played.name).info().progress
            if progress.pending or progress.running:
                yield played.name

    def _flaw(self, result: Result, attempts: Mapping[str, Attempt], present: set[Digest]) -> str:
        attempt = attempts.get(result.attempt or "")
        if attempt is None or attempt.error or not attempt.grade:
            return "has no graded attempt"
        if (attempt.grade.score, len(attempt.steps)) != (result.score, result.step_count):
            return "disagrees with its attempt"
        used = {attempt.first_screenshot, *(step.screenshot for step in attempt.steps)} - {None}
        try:
            used.update(*(self._shown_in(c.prompt) for step in attempt.steps for c in step.calls))
        except NotFound as missing:
            return f"lacks a prompt or a message: {missing}"
        return "" if used <= present else "lacks a screenshot"

    def _read_prompt(self, prompt: Digest) -> set[Digest]:
        messages = [self._blobs.load(Message, m) for m in self._blobs.load(Prompt, prompt).messages]
        return {part.image for m in messages for part in m.parts if isinstance(part, Image)}

    def _pinned(self) -> Iterator[str]:
        uploads, now = {d.encode() for d in self._blobs.uploads()}, self._redis.time()[0]
        for holder in self._redis.zrangebyscore("df:private", now, "+inf"):
            yield f"the private pins of {holder.decode()}"
        for holder in self._redis.zrangebyscore("df:pinners", now, "+inf"):
            if self._redis.smembers(b"df:pins:" + holder) - uploads:
                yield f"the pins of {holder.decode()}"

    def _stored(self) -> Iterator[str]:
        strays = filter(self._blobs.has, set(self._blobs) - self._blobs.uploads())
        yield from (f"the blob {digest}" for digest in strays)
        for folder in ("runs", "trash", "active"):
            yield from self._objects(folder)

    def _objects(self, folder: str) -> Iterator[str]:
        for key in (f"{folder}/{name}" for name in self._store.children(folder)):
            yield from [key] if self._store.exists(key) else self._objects(key)


def report(title: str, faults: Counter[str], workload: Workload, audit: Audit) -> str:
    found = Counter(finding.kind for finding in audit.findings)
    episodes = Counter[str]()
    for played in workload.runs:
        episodes[played.name.partition("-")[0]] += len(played.known)
    tables: dict[str, Sequence[tuple[str, int]]] = {
        f"{episodes.total():,} episodes": sorted(episodes.items()),
        f"{faults.total():,} faults": sorted(faults.items()),
        "Recorded attempts that were run again": sorted(audit.setbacks.items()),
        "Findings": [(kind, found[kind]) for kind in get_args(Kind)],
    }
    lines = [title]
    for heading, rows in tables.items():
        lines += ["", heading, *(f"  {name:24}{count:6,}" for name, count in rows)]
    lines += ["", *(f"{finding.kind}: {finding.what}" for finding in audit.findings[:50])]
    return "\n".join([*lines, "FAILED" if audit.findings else "PASSED"])
