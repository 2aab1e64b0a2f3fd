"""Adds groups to an open run and hands a trainer batches of them, using only the public client.

A thread follows the run, so a group that is dropped during an update is replaced at once, and
the next batch is downloaded meanwhile.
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
from deskfarm.training.rollouts.buffer import ConsumedGroup, GroupBuffer
from deskfarm.training.rollouts.downloads import Downloads
from deskfarm.training.rollouts.metrics import BatchMetrics
from deskfarm.training.rollouts.spec import (
    Position,
    RolloutSpec,
    is_kept,
    key_of,
    number_of,
    task_of,
)

log = logging.getLogger("deskfarm")

_POLL_SECONDS = 2


@dataclass(frozen=True)
class Batch:
    """The groups for one update, with their samples already downloaded."""

    groups: list[SampledGroup]
    """The groups to train on. Each is fresh, and its rewards differ."""
    samples: list[Sample]
    """The samples of all the groups, one for each turn of the agent."""
    figures: BatchMetrics
    """The metrics of every group since the last batch, including the dropped ones."""
    position: Position
    """The position to resume from. Store it with the weights that were trained on this batch."""


class Rollouts:
    """Keeps an open run supplied with groups, and gives a trainer batches. Use it in a `with`
    block.
    """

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
        """`run` must be open. To resume, pass a checkpoint's `position` with the same tasks and
        seed. No group in that checkpoint is returned again, and no scored episode is replayed. A
        group whose update was lost with the trainer may be returned again.

        `say` receives log lines, and `check` is called while `batch` waits. `vet` is called on
        another thread with each sample of the first group that has any, even a dropped group. An
        exception from `check` or `vet` is raised by `batch`.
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
        self._retention_done = Position(next=self._start.settled)
        self._stop = threading.Event()
        self._groups = run.samples(
            spec.reward, retries=spec.retries, skip=self._should_skip, stop=self._stop
        )
        self._added = {group.key: group.task_id for group in run.groups()}
        numbers = map(number_of, self._added)
        existing = max((number + 1 for number in numbers if number is not None), default=0)
        self._buffer = GroupBuffer(spec, self._start, existing)
        self._downloads = Downloads()
        self._changed = threading.Condition()
        self._error: Exception | None = None
        self._refused: set[str] = set()
        self._reported_pause: str | None = None
        self._follower = threading.Thread(target=self._follow, name="rollouts", daemon=True)

    def __enter__(self) -> Self:
        if self._spec.reward.cli_bonus and all(t.task.cli_preferred is None for t in self._tasks):
            self._say("No task has `cli_preferred`, so none gives a bonus: see `deskfarm label`.")
        self._add(self._buffer.position().pending)
        self._follower.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The run continues with the groups that it has, so cancel it once training is over."""
        self._stop.set()
        self._follower.join(timeout=10)
        self._downloads.close()

    def batch(self, version: int) -> Batch:
        """Waits for the next batch. `version` is the version of the weights last published.

        Raises `Stalled` after `patience` groups in a row with nothing to learn from.
        """
        began = time.monotonic()
        with self._changed:
            consumed, position = self._wait(version)
            groups = [each.group for each in consumed if each.outcome == "used"]
            downloads = self._downloads.start(groups)
            self._downloads.forget(each.group for each in consumed)
            self._downloads.start(self._buffer.upcoming())
        samples = [sample for download in downloads for sample in download.result()]
        return Batch(groups, samples, BatchMetrics.of(consumed, time.monotonic() - began), position)

    def settle(self, position: Position) -> None:
        """Discards the trajectories of the groups that `position` is past, except the `keep` share.

        Call this once the checkpoint that holds `position` is safe, because resuming from an
        earlier checkpoint would need those trajectories.
        """
        for number in range(self._first_awaiting_retention(), position.next):
            is_new = position.is_consumed(number) and not self._retention_done.is_consumed(number)
            if is_new and not is_kept(number, self._spec.keep):
                self._run.discard(key_of(number))
        self._retention_done = position

    def _first_awaiting_retention(self) -> int:
        return min(self._retention_done.pending, default=self._retention_done.next)

    def _wait(self, version: int) -> tuple[list[ConsumedGroup], Position]:
        self._buffer.expect_batch(version)
        while True:
            self._check()
            if self._error:
                raise self._error
            # Refill before taking too, or a trainer that never waits would request no groups.
            self._add(self._buffer.refill())
            consumed = self._buffer.take()
            self._add(self._buffer.refill())
            if consumed:
                return consumed, self._buffer.position(self._first_awaiting_retention())
            if not self._changed.wait(_POLL_SECONDS):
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
        if self._vet and (samples := self._download(group)):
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
                self._buffer.receive(number, group)
                self._add(self._buffer.refill())
                self._downloads.start(self._buffer.upcoming())
                self._changed.notify()

    def _download(self, group: SampledGroup) -> list[Sample]:
        with self._changed:
            [download] = self._downloads.start([group])
        return download.result()

    def _should_skip(self, key: str) -> bool:
        number = number_of(key)
        return number is None or self._start.is_consumed(number)

    def _add(self, numbers: Iterable[int]) -> None:
        seed = self._spec.seed if self._spec.shuffle else None
        for number in numbers:
            key, first = key_of(number), task_of(number, len(self._tasks), seed)
            if added := self._added.pop(key, None):
                same = (task for task in self._tasks if task.task.id == added)
                self._add_task(key, next(same, self._tasks[first]))
            else:
                self._add_group(key, first)

    def _add_group(self, key: str, first: int) -> None:
        """Adds a group of task `first`, or of the next task if the farm refuses that one."""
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
        if pause and pause != self._reported_pause:
            self._say(f"Rollouts are paused: {pause}")
            self._reported_pause = pause
