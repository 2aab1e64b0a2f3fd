"""Saves and restores checkpoints, atomically, among a job's files.

`checkpoints/STEP` holds everything that resuming needs. `models/STEP` holds the same weights in the
form that a server loads, and is saved first so that no checkpoint lacks its model.
"""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from deskfarm.client import Job
from deskfarm.core.model import Record
from deskfarm.training.learner_group import LearnerGroup
from deskfarm.training.spec import CheckpointSpec

_STATES, _MODELS = "checkpoints", "models"
_PROGRESS = "progress.json"


class Progress(Record):
    """The job's own state in a checkpoint, which is stored beside the learners' state."""

    step: int = 0


P = TypeVar("P", bound=Progress)


class Checkpoints:
    def __init__(self, job: Job, learners: LearnerGroup, spec: CheckpointSpec) -> None:
        self._job = job
        self._learners = learners
        self._spec = spec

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

    def save(self, progress: Progress, exported: Path) -> None:
        self._job.save_folder(_path(_MODELS, progress.step), exported)
        with _temporary_folder() as folder:
            self._learners.save(folder)
            (folder / _PROGRESS).write_bytes(progress.to_bytes())
            self._job.save_folder(_path(_STATES, progress.step), folder)

    def prune(self, keep_steps: Collection[int]) -> None:
        """Removes every checkpoint but the newest few and those of `keep_steps`."""
        kept = {*self._steps(_STATES)[-self._spec.keep :], *keep_steps}
        for folder in (_STATES, _MODELS):
            for step in set(self._steps(folder)) - kept:
                self._job.remove(_path(folder, step))

    def _steps(self, folder: str) -> list[int]:
        return sorted(int(name) for name in self._job.list(folder))


def _path(folder: str, step: int) -> str:
    return f"{folder}/{step:06}"


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="deskfarm-training-") as folder:
        yield Path(folder)
