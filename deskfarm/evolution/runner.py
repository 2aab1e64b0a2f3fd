"""Plays an evolution's runs, from any thread, and stops them all at a cap or at the first error."""

import itertools
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from deskfarm.client import Job, Run
from deskfarm.client.waiting import check_whole
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.interfaces import Repository
from deskfarm.core.records import Result
from deskfarm.core.spec import RunSpec
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.spending import Account, Purpose, Spent, cap_reached
from deskfarm.protocol.runs import Page
from deskfarm.tasks import LoadedTask

_ACCOUNT = "account.json"
_LOOK_SECONDS = 0.5
_SAVE_SECONDS = 10


class CapReached(DeskfarmError):
    """The job has used up its cost or its time."""


class Unscored(DeskfarmError):
    """A fault of the farm left an episode without a score, so its run has no mean to trust."""

    def __init__(self, cause: str, *, final: bool = False) -> None:
        way_on = (
            "It is not played again, which would be a second try: mend the task and use a new name."
            if final
            else "Running the job again retries it."
        )
        super().__init__(f"{cause}\n{way_on} See also skip_faults.")
        self.cause = cause


class Halted(Exception):
    """Another thread's error ends this one's work."""


@dataclass
class Play:
    """One run, and the results that have come so far."""

    purpose: Purpose
    run: Run
    results: dict[str, Result] = field(default_factory=dict)
    running: int = 0
    paused: str | None = None

    def scored(self) -> list[Result]:
        """All its results. Raises `Unscored`."""
        for result in self.results.values():
            if result.status != "scored":
                cause = f"episode {result.id} of {self.run.name} failed: {result.error}"
                raise Unscored(cause, final=result.final)
        return list(self.results.values())

    def mean(self) -> float:
        return fmean(result.score or 0 for result in self.scored())


class Runner:
    def __init__(self, spec: EvolveSpec, job: Job) -> None:
        self._spec = spec
        self._job = job
        kept = job.get(_ACCOUNT)
        self._account = Account.from_bytes(kept, _ACCOUNT) if kept else Account()
        self._saved = time.monotonic()
        self._origin = self._saved - self._account.seconds
        self._plays: list[Play] = []
        self._lock = threading.RLock()
        self.error: BaseException | None = None
        """What ended the work of all threads."""

    def close(self) -> None:
        """Keep what has been spent, however the job ends."""
        with suppress(DeskfarmError):  # A job that was cancelled can write no more.
            self._save()

    @property
    def account(self) -> Account:
        return self._account.model_copy(update={"seconds": time.monotonic() - self._origin})

    def start(
        self,
        purpose: Purpose,
        part: str,
        spec: RunSpec,
        tasks: Sequence[LoadedTask],
        interface: Repository | None = None,
    ) -> Play:
        """A run that exists is resumed, and keeps the episodes that it has scored."""
        self._check(self.account.spent().cost)
        play = Play(purpose, self._job.submit(part, spec, tasks=tasks, interface=interface))
        with self._lock:
            self._plays.append(play)
        return play

    def finish(self, *plays: Play) -> None:
        feeds = [play.run.follow(seconds=_LOOK_SECONDS / len(plays)) for play in plays]
        for pages in itertools.zip_longest(*feeds):
            news = [(play, page) for play, page in zip(plays, pages, strict=True) if page]
            for play, page in news:
                self._note(play, page)
            for play, page in news:
                if page.progress.cancelled:
                    self._job.check()
                    if page.progress.stopped and play.run.info().events[-1].by == "max_cost":
                        raise CapReached(page.progress.stopped)
                    check_whole(play.run, page.progress)
                if not page.progress.finished:
                    # The farm holds runs to max_cost, and lets requests end so as to count them.
                    self._check(cost=0)
        self._save()

    def halt(self, error: BaseException) -> None:
        with self._lock:
            self.error = self.error or error

    def _save(self) -> None:
        with self._lock:
            self._saved = time.monotonic()
            self._job.put(_ACCOUNT, self.account.to_bytes())

    def _note(self, play: Play, page: Page) -> None:
        play.results |= {result.id: result for result in page.results}
        if page.progress.paused and not play.paused:
            self._job.say(f"{play.run.name} is paused: {page.progress.paused}")
        play.running, play.paused = page.progress.running, page.progress.paused
        seconds = sum(result.seconds for result in play.results.values())
        spent = Spent(episodes=len(play.results), cost=page.progress.cost, desktop_seconds=seconds)
        with self._lock:
            width = max(self._account.width, sum(each.running for each in self._plays))
            noted = self._account.noting(play.purpose, play.run.name, spent)
            self._account = noted.model_copy(update={"width": width})
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self._save()

    def _check(self, cost: float) -> None:
        if self.error:
            raise Halted
        account = self.account
        if cap := cap_reached(self._spec, cost, account.seconds):
            raise CapReached(
                f"the job {self._job.name} reached {cap}, at ${account.spent().cost:.4g} and "
                f"{account.seconds:.0f} s. What has finished is kept: raise {cap} to go on"
            )
