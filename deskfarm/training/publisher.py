"""The weights that `train` publishes under its job's name."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path

from deskfarm.client import Farm, Job
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.weights import BASE, Weights

_NAME_CLAIM = "weights.txt"
"""This file marks the published weights of the job's name as the job's own."""


class WeightPublisher:
    """Publishes and withdraws the versions of the weights that have the job's name."""

    def __init__(self, farm: Farm, job: Job, base: str) -> None:
        self._farm = farm
        self._name = job.name
        self._base = base
        self._job = job
        if job.get(_NAME_CLAIM) is None and self._published():
            raise BadInput(
                f"name: weights named {job.name} exist, and this job would change the model "
                "under any run that follows them: use another name"
            )

    def catch_up(self, version: int, export: Callable[[], AbstractContextManager[Path]]) -> int:
        """Makes the learners' weights the newest version, and returns that version's number.

        The number is `version` unless later versions were published. Those were lost with the job,
        and a number is never reused.
        """
        # The claim waits until now, because a job with no files can still change its settings.
        self._job.put(_NAME_CLAIM, self._name.encode())
        newest = max(self._published(), default=BASE)
        if newest != version:
            version = max(version, newest + 1)
            with export() as folder:
                self.publish(folder, version)
        return version

    def publish(self, folder: Path, version: int) -> Weights:
        return self._farm.publish(self._name, folder, base=self._base, version=version)

    def withdraw_before(self, oldest: int, keep_versions: Collection[int]) -> None:
        """A version that a run still needs stays, and the next call tries it again."""
        for version in self._published():
            if version < oldest and version not in keep_versions:
                self._farm.withdraw(self._name, version)

    def _published(self) -> list[int]:
        try:
            return [weights.version for weights in self._farm.weights(self._name)]
        except NotFound:
            return []
