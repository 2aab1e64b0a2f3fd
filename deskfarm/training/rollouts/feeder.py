"""Feeds an open run with groups and a trainer with batches, through the public client alone.

A thread follows the run, so a group that is dropped during an update is replaced during it.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from deskfarm.client import Run, RunStopped
from deskfarm.client.samples import Sample, SampledGroup
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.runtime.packages import Say
from deskfarm.tasks import LoadedTask
from deskfarm.training.rollouts.figures import Figures
from deskfarm.training.rollouts.plan import (
    Position,
    RolloutSpec,
    is_kept,
    key_of,
    number_of,
    task_of,
)
from deskfarm.training.rollouts.window import Spent, Window

log = logging.getLogger("deskfarm")

_LOOK_SECONDS = 2


@dataclass(frozen=True)
class Batch:
    groups: list[SampledGroup]
    samples: list[Sample]
    figures: Figures
    position: Position
    """Store it with the weights that have learnt from this batch."""


class Rollouts:
    def __init__(
        self,
        run: Run,
        tasks: Sequence[LoadedTask],
        spec: RolloutSpec,
        position: Position | None = None,
        *,
        say: Say = log.info,
        check: Callable[[], None] = lambda: None,
        vet: Callable[[Sample], None] | None = None,
    ) -> None:
        """`run` is open. Whatever `check` or `vet` raises comes out of `batch`.

        `check` is called while a batch is awaited. `vet` is given the samples of the first group
        that has any, used or not, on another thread.
        """
        if not tasks:
            raise BadInput("training needs at least one task")
        self._run = run
        self._tasks = tasks
        self._spec = spec
        self._say = say
        self._check = check
        self._vet = vet
        self._start = position or Position()
        self._settled = Position(next=self._start.settled)
        self._stop = threading.Event()
        self._groups = run.samples(
            spec.reward, retries=spec.retries, skip=self._is_not_ours, stop=self._stop
        )
        self._added = {group.key: group.task_id for group in run.groups()}
        numbers = map(number_of, self._added)
        known = max((number + 1 for number in numbers if number is not None), default=0)
        self._window = Window(spec, self._start, known)
        self._changed = threading.Condition()
        self._error: Exception | None = None
        self._refused: set[str] = set()
        self._pause: str | None = None
        self._follower = threading.Thread(target=self._follow, name="rollouts", daemon=True)

    def __enter__(self) -> Self:
        if self._spec.reward.cli_bonus and all(t.task.cli_preferred is None for t in self._tasks):
            self._say("No task has `cli_preferred`, so none gives a bonus: see `deskfarm label`.")
        self._add(self._window.position().pending)
        self._follower.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The run goes on with the groups that it has. Cancel it once training is over."""
        self._stop.set()
        self._follower.join(timeout=10)

    def batch(self, version: int) -> Batch:
        """Wait for the next batch. `version` is that of the weights that were last published."""
        began = time.monotonic()
        spent, position = self._wait(version)
        groups = [each.group for each in spent if each.fate == "used"]
        samples = [sample for group in groups for sample in group.samples()]
        return Batch(groups, samples, Figures.of(spent, time.monotonic() - began), position)

    def settle(self, position: Position) -> None:
        """Discard the trajectories that `position` is past, but for the share that is kept.

        Call it once the checkpoint that holds `position` is safe. An earlier checkpoint would
        need them.
        """
        for number in range(self._first_unsettled(), position.next):
            is_new = position.is_spent(number) and not self._settled.is_spent(number)
            if is_new and not is_kept(number, self._spec.keep):
                self._run.discard(key_of(number))
        self._settled = position

    def _first_unsettled(self) -> int:
        return min(self._settled.pending, default=self._settled.next)

    def _wait(self, version: int) -> tuple[list[Spent], Position]:
        with self._changed:
            self._window.begin(version)
            while True:
                self._check()
                if self._error:
                    raise self._error
                # Before taking, too: a trainer that never waits must still ask for more.
                self._add(self._window.top_up())
                spent = self._window.take()
                self._add(self._window.top_up())
                if spent:
                    return spent, self._window.position(self._first_unsettled())
                if not self._changed.wait(_LOOK_SECONDS):
                    self._report_pause()

    def _follow(self) -> None:
        try:
            for group in self._groups:
                self._receive(group)
            raise DeskfarmError(
                f"the run {self._run.name} was stopped, so no more groups will come"
            )
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify()

    def _receive(self, group: SampledGroup) -> None:
        if self._vet and (samples := group.samples()):
            for sample in samples:
                self._vet(sample)
            self._vet = None
        if group.failures:
            self._say(
                f"{group.key} ({group.task_id}) goes on without {len(group.failures)} of its "
                f"episodes: {group.failures[-1].error}"
            )
        with self._changed:
            if (number := number_of(group.key)) is not None and not self._stop.is_set():
                self._window.receive(number, group)
                self._add(self._window.top_up())
                self._changed.notify()

    def _is_not_ours(self, key: str) -> bool:
        number = number_of(key)
        return number is None or self._start.is_spent(number)

    def _add(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            key, first = key_of(number), task_of(number, len(self._tasks), self._spec.seed)
            if added := self._added.pop(key, None):
                same = (task for task in self._tasks if task.task.id == added)
                self._add_task(key, next(same, self._tasks[first]))
            else:
                self._add_group(key, first)

    def _add_group(self, key: str, first: int) -> None:
        """A task that could only fail gives its place to the next, as it would teach nothing."""
        for task in chain(islice(self._tasks, first, None), islice(self._tasks, first)):
            if task.task.id in self._refused:
                continue
            try:
                self._add_task(key, task)
            except BadInput as refusal:
                if self._run.info().progress.finished or len(self._refused) + 1 == len(self._tasks):
                    raise
                self._refused.add(task.task.id)
                self._say(f"Training goes on without {task.task.id}: {refusal}")
            else:
                return

    def _add_task(self, key: str, task: LoadedTask) -> None:
        try:
            self._run.add(key, task, self._spec.group_size)
        except BadInput as refusal:
            if cause := self._run.info().progress.stopped:
                raise RunStopped(self._run.name, cause) from refusal
            raise

    def _report_pause(self) -> None:
        pause = self._run.info().progress.paused
        if pause and pause != self._pause:
            self._say(f"Rollouts are paused: {pause}")
            self._pause = pause
