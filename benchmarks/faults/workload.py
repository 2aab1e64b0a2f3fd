"""What users do meanwhile, through the public client: evaluations, training, and branching."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tenacity import (
    Retrying,
    retry_if_exception_message,
    stop_after_delay,
    wait_fixed,
)

from benchmarks.faults.known import KnownTask
from deskfarm.client import Farm
from deskfarm.client.run import Run
from deskfarm.core.errors import NotFound
from deskfarm.core.records import Result

STALL_SECONDS = 360

Spec = Mapping[str, Any]
Pace = Callable[[int], bool]
"""Whether a user that has had this many episodes should start its next run now."""


def _at_once(_: int) -> bool:
    return True


def _retrying(message: str) -> Retrying:
    return Retrying(
        retry=retry_if_exception_message(match=message),
        stop=stop_after_delay(STALL_SECONDS),
        wait=wait_fixed(0.5),
        reraise=True,
    )


@dataclass
class Played:
    """One run, as its user saw it."""

    name: str
    known: dict[str, float] = field(default_factory=dict)
    """The score of each episode that was asked for."""
    heard: list[Result] = field(default_factory=list)
    discarded: set[str] = field(default_factory=set)
    """The groups whose trajectories were removed on purpose."""
    when_deleted: dict[str, Result] | None = None
    """The results that it had, if its user has deleted it."""

    def expect(self, key: str, task: KnownTask, samples: int) -> None:
        self.known |= {f"{key}.{sample}": task.score for sample in range(samples)}


class Workload:
    """Each user goes on until `may_end` is set, and then finishes what it has begun."""

    def __init__(self, farm: Farm, tasks: Sequence[KnownTask]) -> None:
        self.runs: list[Played] = []
        self.errors: list[str] = []
        self.may_end = threading.Event()
        self._farm = farm
        self._tasks = tasks
        self._users: list[threading.Thread] = []
        farm.user()  # A client waits only for a farm that has answered it before.

    @property
    def kept(self) -> list[Played]:
        return [played for played in self.runs if played.when_deleted is None]

    def ended(self) -> int:
        return sum(len(run.heard) for run in self.runs)

    def evaluate(
        self, name: str, spec: Spec, *, size: int, then: int | None = None, pace: Pace = _at_once
    ) -> None:
        """Closed runs of `size` episodes. With `then`, all but the first have that many."""

        def play(number: int) -> int:
            return self._evaluate(f"{name}-{number}", spec, then if then and number > 1 else size)

        self._begin(name, play, pace)

    def train(self, name: str, spec: Spec, *, group: int, size: float = math.inf) -> None:
        """Open runs. Each group that is used is replaced by another, and most are discarded."""
        self._begin(name, lambda n: self._train(f"{name}-{n}", spec, group, size), _at_once)

    def branch(self, name: str, spec: Spec, *, samples: int, pace: Pace = _at_once) -> None:
        """An episode, and then a branch from it. The source is deleted, and every other branch."""
        self._begin(name, partial(self._branch, name, spec, samples), pace)

    def wait(self, condition: Callable[[], object] = lambda: False) -> bool:
        """Whether `condition` came to hold before all users ended, one failed, or all stalled."""
        count, since = self.ended(), time.monotonic()
        while not condition():
            if self.errors or not any(user.is_alive() for user in self._users):
                return False
            if count != (count := self.ended()):
                since = time.monotonic()
            if time.monotonic() - since > STALL_SECONDS:
                self.errors.append(f"no episode ended for {STALL_SECONDS} s")
            time.sleep(0.05)
        return True

    def _begin(self, name: str, play: Callable[[int], int], pace: Pace) -> None:
        """`play` takes the number of a user's turn, and returns how many episodes that had."""

        def user() -> None:
            had = 0
            try:
                for number in itertools.count(1):
                    had += play(number)
                    while not (pace(had) or self.may_end.wait(0.1)):
                        pass
                    if self.may_end.is_set():
                        return
            except Exception as error:
                self.errors.append(f"{name}: {error!r}")

        self._users.append(thread := threading.Thread(target=user, daemon=True))
        thread.start()

    def _submit(self, played: Played, spec: Spec, **options: Any) -> Run:
        return self._start(played, self._farm.submit, {**spec, "name": played.name}, **options)

    def _start(self, played: Played, start: Callable[..., Run], *args: Any, **options: Any) -> Run:
        # A submission is refused while its model is away, so that a wrong URL shows at once.
        run = _retrying("policy.url: .* cannot be reached")(start, *args, **options)
        self.runs.append(played)
        return run

    def _branch(self, name: str, spec: Spec, samples: int, number: int) -> int:
        task = self._tasks[number % len(self._tasks)]
        source, branch = Played(f"source-{name}-{number}"), Played(f"{name}-{number}")
        source.expect(key := task.loaded.task.id, task, 1)
        branch.expect(key, task, samples)
        source.heard += self._submit(source, spec, tasks=[task.loaded]).results()
        changes = {"name": branch.name, "samples": samples}
        run = self._start(branch, self._farm.branch, source.name, key, number % 3, changes)
        branch.heard += run.results()
        for played in [source, branch][: 2 - number % 2]:
            self._delete(played)
        return 1 + samples

    def _delete(self, played: Played) -> None:
        run = self._farm.run(played.name)
        played.when_deleted = {
            episode: Result(**run.episode(episode).model_dump(include=set(Result.model_fields)))
            for episode in played.known
        }
        # After Redis has lost its last writes, a run that has ended may be going again for a while.
        retrying = _retrying(".*(still running|has not finished)")
        with suppress(NotFound):  # The request is repeated if its scheduler dies before it answers.
            retrying(run.delete)

    def _evaluate(self, name: str, spec: Spec, wanted: int) -> int:
        tasks = self._tasks[:wanted]
        played, samples = Played(name), -(-wanted // len(tasks))
        for task in tasks:
            played.expect(task.loaded.task.id, task, samples)
        run = self._submit(played, {**spec, "samples": samples}, tasks=[t.loaded for t in tasks])
        for result in run.results():
            played.heard.append(result)
        return len(played.known)

    def _train(self, name: str, spec: Spec, samples: int, size: float) -> int:
        played, numbers = Played(name), itertools.count()
        run = self._submit(played, spec, tasks=[], open=True)

        def feed() -> None:
            if len(played.known) >= size or (played.known and self.may_end.is_set()):
                run.close()
                return
            task = self._tasks[(number := next(numbers)) % len(self._tasks)]
            played.expect(f"g{number}", task, samples)
            run.add(f"g{number}", task.loaded, samples)

        for _ in range(1 + -(-spec["concurrency"] // samples)):
            feed()
        for number, group in enumerate(run.samples()):
            played.heard += [*group.results, *group.failures]
            if number % 3 == 0:
                group.samples()  # This raises if a prompt, a token or a pixel is missing.
            else:
                played.discarded.add(group.key)
                run.discard(group.key)
            feed()
        return len(played.known)
