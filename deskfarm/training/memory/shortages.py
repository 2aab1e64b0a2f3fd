"""Names the setting to change when host memory or a disk runs out during a job."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.runtime.packages import Say
from deskfarm.training.memory.advice import MORE_DISK
from deskfarm.training.memory.budgets import gib
from deskfarm.training.memory.inputs import GIB
from deskfarm.training.memory.machine import free_memory

_LESS_MEMORY = (
    "To use less host memory, set fewer learner.processes, or on a CPU learner.recompute=true and "
    "a lower learner.micro_batch. A new job needs less with learner.method=lora or kl=0."
)
_RESUMES = "The same command then resumes from the last checkpoint."
_NO_ROOM = re.compile(r"No space left|quota exceeded|is full:|minimum free (drive|disk)", re.I)
_NO_MEMORY = re.compile(r"(?<!OutOf)MemoryError|(can't|cannot) allocate memory|lack of mem", re.I)
_LOW_BYTES = GIB // 2
_WATCH_SECONDS = 1


def advice_on(cause: str) -> str | None:
    """Errors cross processes and libraries as text, so that is what tells them apart."""
    if _NO_ROOM.search(cause):
        if "the store " in cause:
            return f"Lower checkpoints.keep, or make room. {MORE_DISK['the store']}"
        return f"Checkpoints pass through {tempfile.gettempdir()}. {MORE_DISK['TMPDIR']}"
    return _LESS_MEMORY if _NO_MEMORY.search(cause) else None


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_ours = isinstance(error, DeskfarmError)
        cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
        if (advice := advice_on(cause)) is None:
            raise
        message = f"{cause.rstrip()}\n{advice} {_RESUMES}"
        if not is_ours:
            raise BadInput(message) from error
        error.args = (message,)  # Its class decides whether a cluster starts the job again.
        raise


@contextmanager
def watching_memory(say: Say) -> Iterator[None]:
    """Linux kills a process that it has no memory for, so the advice has to be logged before."""
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(_WATCH_SECONDS):
            if (free := free_memory()) < _LOW_BYTES:
                say(f"{gib(free)} GiB of memory is left, so the job may be killed. {_LESS_MEMORY}")
                return

    threading.Thread(target=watch, name="memory-watch", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
