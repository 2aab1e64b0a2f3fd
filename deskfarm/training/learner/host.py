"""Holds a process's learner, and answers the calls of its job."""

from typing import Any

from accelerate.utils.memory import clear_device_cache

from deskfarm.training.learner import out_of_memory
from deskfarm.training.learner.learner import Learner
from deskfarm.training.learner_spec import LearnerSetup


class LearnerHost:
    def call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        """`load` comes first, with a `LearnerSetup`. Any other method is the learner's."""
        if method == "load":
            self._learner: Learner | None = None  # The previous model's memory is freed first.
            self._setup: LearnerSetup = arguments[0]
        with out_of_memory.explained(self._setup.learner):
            if method != "load":
                return getattr(self._learner, method)(*arguments)
            self._learner = Learner(self._setup)
        return None

    def close(self) -> None:
        """PyTorch would keep the GPU's memory from whatever this program starts next."""
        self._learner = None
        clear_device_cache(garbage_collection=True)
