"""Making and removing a file or a folder so that no reader, and no crash, sees half of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
