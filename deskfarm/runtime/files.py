"""Files that processes share: locks, and changes of which no reader or crash sees half."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(path: Path, check: Callable[[], None]) -> Iterator[None]:
    """Hold the lock file `path`. While another does, `check` may end the wait by raising."""
    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            check()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """A free path for the block to make. It replaces `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_beside(target) as scratch:
        yield (draft := Path(scratch, target.name))
        draft.replace(target)


def atomic_remove(target: Path) -> None:
    with _scratch_beside(target) as scratch:
        target.rename(Path(scratch, target.name))


def _scratch_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    """A rename is atomic only within one file system."""
    return tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-")
