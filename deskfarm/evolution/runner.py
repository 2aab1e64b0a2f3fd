"""Submits and follows an evolution's runs from any thread, until a cap or the first error."""

import itertools
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from deskfarm.client import Job, Run
from deskfarm.client.job_runs import check_whole
from deskfarm.core.errors import DeskfarmError, SetupFailed
from deskfarm.core.interfaces import Repository
from deskfarm.core.records import Result
from deskfarm.core.spec import RunSpec
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.spending import Purpose, Spending, Spent, cap_reached
from deskfarm.protocol.runs import FeedPage
from deskfarm.tasks import LoadedTask

_SPENDING = "account.json"
_POLL_SECONDS = 0.5
_SAVE_SECONDS = 10


class CapReached(DeskfarmError):
    """The job has used up its cost or its time."""


class UnscoredRun(DeskfarmError):
    """A fault of the farm left an episode without a score, so its run's mean would be biased."""

    def __init__(self, cause: str, *, final: bool = False) -> None:
        remedy = (
            "It is not played again, which would be a second try: mend the task and use a new name."
            if final
            else "Running the job again retries it."
        )
        super().__init__(f"{cause}\n{remedy} See also skip_faults.")
        self.cause = cause


class Halted(Exception):
    """This thread stops because another thread has met an error."""


@dataclass
class TrackedRun:
    """A submitted run, with the results that have arrived so far."""

    purpose: Purpose
    run: Run
    results: dict[str, Result] = field(default_factory=dict)
    running: int = 0
    paused: str | None = None

    def scored(self) -> list[Result]:
        """Return all the results, or raise `UnscoredRun` if any lacks a score."""
        self._require_played(self.results.values())
        return list(self.results.values())

    def not_set_up(self) -> list[Result]:
        """Return the episodes whose task's set-up failed, which training can do without.

        Raises `UnscoredRun` after any other fault, or if no episode was played.
        """
        results, prefix = list(self.results.values()), f"{SetupFailed.cause}:"
        lost = [result for result in results if (result.error or "").startswith(prefix)]
        self._require_played([result for result in results if result not in lost] or lost)
        return lost

    def mean(self) -> float:
        return fmean(result.score or 0 for result in self.scored())

    def _require_played(self, results: Iterable[Result]) -> None:
        for result in results:
            if result.status != "scored":
                cause = f"episode {result.id} of {self.run.name} failed: {result.error}"
                raise UnscoredRun(cause, final=result.final)


class Runner:
    def __init__(self, spec: EvolveSpec, job: Job) -> None:
        self._spec = spec
        self._job = job
        stored = job.get(_SPENDING)
        self._spending = Spending.from_bytes(stored, _SPENDING) if stored else Spending()
        self._saved = time.monotonic()
        self._origin = self._saved - self._spending.seconds
        self._runs: list[TrackedRun] = []
        self._lock = threading.RLock()
        self.error: BaseException | None = None
        """The first error in any thread, which stops all the others."""

    def close(self) -> None:
        """Save the spending, however the job ends."""
        with suppress(DeskfarmError):  # A job that was cancelled can write no more.
            self._save()

    @property
    def spending(self) -> Spending:
        return self._spending.model_copy(update={"seconds": time.monotonic() - self._origin})

    def submit(
        self,
        purpose: Purpose,
        part: str,
        spec: RunSpec,
        tasks: Sequence[LoadedTask],
        interface: Repository | None = None,
    ) -> TrackedRun:
        """A run that exists is resumed, and keeps the episodes that it has scored."""
        self._check(cost=self.spending.spent().cost)
        tracked = TrackedRun(
            purpose, self._job.submit(part, spec, tasks=tasks, interface=interface)
        )
        with self._lock:
            self._runs.append(tracked)
        return tracked

    def wait(self, *runs: TrackedRun) -> None:
        """Follow the runs to their end, unless a cap or another thread's error comes first."""
        feeds = [tracked.run.follow(seconds=_POLL_SECONDS / len(runs)) for tracked in runs]
        for pages in itertools.zip_longest(*feeds):
            updates = [(tracked, page) for tracked, page in zip(runs, pages, strict=True) if page]
            for tracked, page in updates:
                self._update(tracked, page)
            for tracked, page in updates:
                if page.progress.cancelled:
                    self._job.check()
                    if page.progress.stopped and tracked.run.info().events[-1].by == "max_cost":
                        raise CapReached(page.progress.stopped)
                    check_whole(tracked.run, page.progress)
                if not page.progress.finished:
                    # Only time is checked. The farm enforces max_cost on a run in progress, and
                    # lets its requests finish so that their cost is counted.
                    self._check(cost=0)
        self._save()

    def halt(self, error: BaseException) -> None:
        with self._lock:
            self.error = self.error or error

    def _save(self) -> None:
        with self._lock:
            self._saved = time.monotonic()
            self._job.put(_SPENDING, self.spending.to_bytes())

    def _update(self, tracked: TrackedRun, page: FeedPage) -> None:
        tracked.results |= {result.id: result for result in page.results}
        if page.progress.paused and not tracked.paused:
            self._job.say(f"{tracked.run.name} is paused: {page.progress.paused}")
        tracked.running, tracked.paused = page.progress.running, page.progress.paused
        seconds = sum(result.seconds for result in tracked.results.values())
        spent = Spent(
            episodes=len(tracked.results), cost=page.progress.cost, desktop_seconds=seconds
        )
        with self._lock:
            width = max(self._spending.width, sum(each.running for each in self._runs))
            spending = self._spending.with_run(tracked.purpose, tracked.run.name, spent)
            self._spending = spending.model_copy(update={"width": width})
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self._save()

    def _check(self, cost: float) -> None:
        if self.error:
            raise Halted
        spending = self.spending
        if cap := cap_reached(self._spec, cost, spending.seconds):
            raise CapReached(
                f"the job {self._job.name} reached {cap}, at ${spending.spent().cost:.4g} and "
                f"{spending.seconds:.0f} s. What has finished is kept: raise {cap} to go on"
            )
