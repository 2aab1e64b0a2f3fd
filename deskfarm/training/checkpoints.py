"""Saves and restores checkpoints, atomically, among a job's files.

`checkpoints/STEP` holds everything that resuming needs. `models/STEP` holds the same weights in the
form that a server loads, and is saved first so that no checkpoint lacks its model.

The learners write a checkpoint to a local folder, and a thread stores it while they go on.
"""

import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from deskfarm.client import Job
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Record
from deskfarm.core.weights import Weights
from deskfarm.training.learner_group import LearnerGroup
from deskfarm.training.spec import CheckpointSpec

_STATES, _MODELS = "checkpoints", "models"
_PROGRESS = "progress.json"


class Progress(Record):
    """The job's own state in a checkpoint, which is stored beside the learners' state."""

    step: int = 0


P = TypeVar("P", bound=Progress)


class Checkpoints:
    """Use it in a `with` block, which ends only once the checkpoint under way is stored."""

    def __init__(self, job: Job, learners: LearnerGroup, spec: CheckpointSpec) -> None:
        self._job = job
        self._learners = learners
        self._spec = spec
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="checkpoints")
        self._write: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._writer.shutdown(wait=False)
        if error is None or self._write is None:
            self.wait()
            return
        # The error that stopped the job is the one to raise, whatever becomes of the write.
        if not self._write.done():
            self._say("Storing the last checkpoint before stopping.")
        if (failure := self._write.exception()) and failure is not error:
            self._say(f"The last checkpoint could not be stored: {failure}")

    def is_due(self, step: int, steps: int) -> bool:
        return step % self._spec.every == 0 or step == steps

    def resume(self, progress_type: type[P]) -> P | None:
        """Restores the learners from the newest checkpoint and returns its progress, if there is
        one.
        """
        if not (steps := self._steps(_STATES)):
            return None
        path = _path(_STATES, steps[-1])
        self._job.say(f"Resuming after step {steps[-1]}.")
        with _temporary_folder() as folder:
            self._job.load_folder(path, folder)
            progress = progress_type.from_bytes(
                (folder / _PROGRESS).read_bytes(), f"{path}/{_PROGRESS}"
            )
            self._learners.restore(folder)
        return progress

    @contextmanager
    def exported(self) -> Iterator[Path]:
        """Exports the learners' current weights to a folder that lasts as long as the block."""
        with _temporary_folder() as folder:
            self._learners.export(folder)
            yield folder

    def save(
        self, progress: Progress, keep_steps: Collection[int], published: Weights | None = None
    ) -> None:
        """Begins a checkpoint of the learners as they are now, once the previous one is stored.

        Older ones are pruned only when it is safe. `published` is a version that has the learners'
        weights, which is then copied within the store, so it must stay until `is_stored`.
        """
        self.wait()
        with ExitStack() as stack:
            state = stack.enter_context(_temporary_folder())
            model = published or stack.enter_context(self.exported())
            self._learners.save(state)
            (state / _PROGRESS).write_bytes(progress.to_bytes())
            self._write = self._writer.submit(
                self._store, progress.step, model, state, keep_steps, stack.pop_all()
            )

    def check(self) -> None:
        """Raises the cause if the latest checkpoint could not be stored."""
        if self._write and self._write.done():
            self.wait()

    def is_stored(self) -> bool:
        self.check()
        return self._write is None

    def wait(self) -> None:
        """Waits until the latest checkpoint is safe. Raises the cause if it cannot be stored."""
        if self._write:
            self._write.result()
            self._write = None

    def save_output(self) -> None:
        """Makes the newest checkpoint's model the job's output."""
        self.wait()
        self._job.copy_folder(OUTPUT, _path(_MODELS, self._steps(_STATES)[-1]))

    def prune(self, keep_steps: Collection[int]) -> None:
        """Removes every checkpoint but the newest few and those of `keep_steps`."""
        kept = {*self._steps(_STATES)[-self._spec.keep :], *keep_steps}
        for folder in (_STATES, _MODELS):
            for step in set(self._steps(folder)) - kept:
                self._job.remove(_path(folder, step))

    def _store(
        self,
        step: int,
        model: Path | Weights,
        state: Path,
        keep_steps: Collection[int],
        folders: ExitStack,
    ) -> None:
        with folders:
            if isinstance(model, Weights):
                self._job.copy_folder(_path(_MODELS, step), model)
            else:
                self._job.save_folder(_path(_MODELS, step), model)
            self._job.save_folder(_path(_STATES, step), state)
        self.prune(keep_steps)

    def _say(self, line: str) -> None:
        with suppress(DeskfarmError):
            self._job.say(line)

    def _steps(self, folder: str) -> list[int]:
        return sorted(int(name) for name in self._job.list(folder))


def _path(folder: str, step: int) -> str:
    return f"{folder}/{step:06}"


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="deskfarm-training-") as folder:
        yield Path(folder)
