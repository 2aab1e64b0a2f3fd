"""The checker. It compares what users asked for and heard with what the farm holds afterwards."""

import io
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, cast, get_args

import PIL.Image
from redis import Redis

from benchmarks.faults.workload import Played, Workload
from deskfarm.client import Farm
from deskfarm.core.calls import Message, Prompt
from deskfarm.core.errors import BadInput
from deskfarm.core.records import Attempt, Result
from deskfarm.core.references import Reference, owner_of
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs

Kind = Literal[
    "lost", "duplicated", "wrong score", "changed", "damaged", "leaked", "crashed", "too few"
]

SETTLING_SECONDS = 180

_WORK_IN_REDIS = ("df:leases", "df:active")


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


class _WholeObjects:
    """Reads a store, with one request for an attempt's pack and not one for each of its blobs."""

    def __init__(self, store: Store) -> None:
        self.get = lru_cache(maxsize=16)(store.get)
        self.children = store.children

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        data = self.get(key)
        return data and data[start : start + size]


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

    def check_runs(self, workload: Workload) -> None:
        self.findings += [Finding("crashed", error) for error in workload.errors]
        # After Redis has lost its last writes, it plays again episodes that their users have heard.
        if not workload.errors:
            self.check_gone(lambda: (f"the work of {name}" for name in self._going(workload)))
        for played in workload.runs:
            if played.when_deleted is not None:
                self.findings += judge(played, played.when_deleted, len(played.known))
                self.check_gone(partial(self._objects, f"runs/{played.name}"))
                continue
            progress = self._farm.run(played.name).info().progress
            announced = progress.scored + progress.failed + progress.cancelled
            stored = self._archive.results(played.name)
            self.findings += judge(played, stored, announced)
            with ThreadPoolExecutor(4) as pool:
                read = pool.map(partial(self._read_episode, played), stored.values())
                for result, (attempts, flaw) in zip(stored.values(), read, strict=True):
                    self.setbacks.update(a.error.partition(":")[0] for a in attempts if a.error)
                    if flaw:
                        what = f"{played.name}/{result.id} {flaw}"
                        self.findings.append(Finding("damaged", what))

    def check_gone(self, leftovers: Callable[[], Iterable[str]]) -> None:
        """Tidying up takes a while. What is still there after that has leaked."""
        deadline = time.monotonic() + SETTLING_SECONDS
        while (left := list(leftovers())) and time.monotonic() < deadline:
            time.sleep(0.5)
        self.findings += [Finding("leaked", thing) for thing in left]

    def check_emptied(self, workload: Workload) -> None:
        """Delete every run. Nothing but the uploaded tasks may then be left in the store, and
        nothing of a run may stay in Redis for good.
        """
        for played in workload.kept:
            run = self._farm.run(played.name)
            run.cancel()
            run.delete()
        self.check_gone(self._stored)
        self.check_gone(partial(self._in_redis, {played.name for played in workload.runs}))

    def _going(self, workload: Workload) -> Iterator[str]:
        for played in workload.kept:
            progress = self._farm.run(played.name).info().progress
            if progress.pending or progress.running:
                yield played.name

    def _read_episode(self, played: Played, result: Result) -> tuple[list[Attempt], str]:
        """Its attempts, and what is wrong with the one that was scored."""
        store = cast(Store, _WholeObjects(self._store))
        attempts = Archive(store).attempts(played.name, result.id)
        if result.status != "scored" or result.group in played.discarded:
            return attempts, ""
        scored = next((each for each in attempts if each.id == result.attempt), None)
        return attempts, self._flaw(played.name, result, scored, Blobs(store))

    def _flaw(self, run: str, result: Result, attempt: Attempt | None, blobs: Blobs) -> str:
        if attempt is None or attempt.error or not attempt.grade:
            return "has no graded attempt"
        if (attempt.grade.score, len(attempt.steps)) != (result.score, result.step_count):
            return "disagrees with its attempt"
        try:
            owners = set(map(owner_of, self._read_all(attempt, blobs)))
        except (BadInput, OSError) as error:
            return f"lacks a screenshot, a prompt or a message: {error}"
        return "" if owners == {(run, result.id, attempt.id)} else "names another's blob"

    def _read_all(self, attempt: Attempt, blobs: Blobs) -> set[Reference]:
        """Open all that an attempt names, and return the references."""
        prompts = {call.prompt for step in attempt.steps for call in step.calls}
        messages = {m for prompt in prompts for m in blobs.load(Prompt, prompt).messages}
        shown = {part.image for m in messages for part in blobs.load(Message, m).images}
        taken = [attempt.first_screenshot, *(step.screenshot for step in attempt.steps)]
        for image in (images := {*shown, *filter(None, taken)}):
            PIL.Image.open(io.BytesIO(blobs.get(image))).load()
        return prompts | messages | images

    def _stored(self) -> Iterator[str]:
        strays = (digest for digest in self._blobs if not self._blobs.is_uploaded(digest))
        yield from (f"the blob {digest}" for digest in strays)
        for folder in ("runs", "trash", "active"):
            yield from self._objects(folder)

    def _in_redis(self, runs: set[str]) -> Iterator[str]:
        for key in map(bytes.decode, self._redis.scan_iter(count=1000)):
            is_of_work = key in _WORK_IN_REDIS or key.rpartition(":")[2] in runs
            if is_of_work and self._redis.ttl(key) == -1:
                yield f"the key {key} in Redis"

    def _objects(self, folder: str) -> Iterator[str]:
        for key in (f"{folder}/{name}" for name in self._store.children(folder)):
            yield from [key] if self._store.exists(key) else self._objects(key)


def shortfalls(faults: int, episodes: int, wanted: tuple[int, int]) -> Iterator[Finding]:
    for what, count, target in zip(("faults", "episodes"), (faults, episodes), wanted, strict=True):
        if count < target:
            yield Finding("too few", f"{count:,} of {target:,} {what}")


def report(title: str, faults: Counter[str], workload: Workload, audit: Audit) -> str:
    found = Counter(finding.kind for finding in audit.findings)
    episodes = Counter[str]()
    for played in workload.runs:
        episodes[played.name.partition("-")[0]] += len(played.known)
    tables: dict[str, Sequence[tuple[str, int]]] = {
        f"{episodes.total():,} episodes": sorted(episodes.items()),
        f"{faults.total():,} faults": sorted(faults.items()),
        "Runs": [
            ("kept", len(workload.kept)),
            ("deleted", len(workload.runs) - len(workload.kept)),
        ],
        "Recorded attempts that were run again": sorted(audit.setbacks.items()),
        "Findings": [(kind, found[kind]) for kind in get_args(Kind)],
    }
    lines = [title]
    for heading, rows in tables.items():
        lines += ["", heading, *(f"  {name:40}{count:6,}" for name, count in rows)]
    lines += ["", *(f"{finding.kind}: {finding.what}" for finding in audit.findings[:50])]
    return "\n".join([*lines, "FAILED" if audit.findings else "PASSED"])
