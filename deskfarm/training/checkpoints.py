"""Checkpoints among a job's files. Each is there whole or not at all.

`checkpoints/STEP` has all that resuming needs. `models/STEP` has the same weights as a server loads
them, and is saved first, so that no checkpoint lacks one.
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
    """What a job keeps in a checkpoint, beside its learners' state."""

    step: int = 0


P = TypeVar("P", bound=Progress)


class Checkpoints:
    def __init__(self, job: Job, team: LearnerGroup, spec: CheckpointSpec) -> None:
        self._job = job
        self._team = team
        self._spec = spec

    def is_due(self, step: int, steps: int) -> bool:
        return step % self._spec.every == 0 or step == steps

    def resume(self, kind: type[P]) -> P | None:
        """Put the learners back as the newest checkpoint has them, if there is one."""
        if not (steps := self._steps(_STATES)):
            return None
        path = _path(_STATES, steps[-1])
        self._job.say(f"Resuming after step {steps[-1]}.")
        with _scratch() as folder:
            self._job.load_folder(path, folder)
            progress = kind.from_bytes((folder / _PROGRESS).read_bytes(), f"{path}/{_PROGRESS}")
            self._team.restore(folder)
        return progress

    @contextmanager
    def exported(self) -> Iterator[Path]:
        """The learners' weights as they are now, in a folder that lasts as long as the block."""
        with _scratch() as folder:
            self._team.export(folder)
            yield folder

    def save(self, progress: Progress, exported: Path) -> None:
        self._job.save_folder(_path(_MODELS, progress.step), exported)
        with _scratch() as folder:
            self._team.save(folder)
            (folder / _PROGRESS).write_bytes(progress.to_bytes())
            self._job.save_folder(_path(_STATES, progress.step), folder)

    def prune(self, spared: Collection[int]) -> None:
        """Remove all but the newest few, and those of the steps in `spared`."""
        kept = {*self._steps(_STATES)[-self._spec.keep :], *spared}
        for folder in (_STATES, _MODELS):
            for step in set(self._steps(folder)) - kept:
                self._job.remove(_path(folder, step))

    def _steps(self, folder: str) -> list[int]:
        return sorted(int(name) for name in self._job.list(folder))


def _path(folder: str, step: int) -> str:
    return f"{folder}/{step:06}"


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="deskfarm-training-") as folder:
        yield Path(folder)
