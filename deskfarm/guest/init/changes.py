"""The agent's changes outside the shared folders, as data that can be sent to the graders' root."""

import base64
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SHARED = ("home", "tmp", "var", "opt", "srv", "mnt", "media", "root", "run/user")
"""Graders mount these folders directly, since neither Python nor the linker loads from them."""

_SKIPPED = {*SHARED, "proc", "sys", "dev"}
_MAX_PATHS = 400_000
_MAX_BYTES = 64 << 20


@dataclass
class Change:
    path: str
    """Relative to the root."""
    mode: int
    owner: tuple[int, int] = (0, 0)
    mtime_ns: int = 0
    size: int = 0
    content: str | None = None
    """A link's target, or a file's bytes in base64. None if it was too large or unreadable."""
    is_too_large: bool = False
    names: list[str] | None = None
    """All that a folder now holds, so that what was deleted can be told."""


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each path that is not in a shared folder, after its parent."""
    yield "", root.stat()
    folders, left = [""], _MAX_PATHS
    while folders and left > 0:
        folder = folders.pop()
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if (path := f"{folder}{entry.name}") not in _SKIPPED:
                    left -= 1
                    yield path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{path}/")


def in_upper(root: Path, upper: Path) -> list[Change]:
    """The changes to an overlay file system, whose upper folder holds all of them."""
    return _read(root, (path for path, _ in walk(upper)))


def since(root: Path, time_ns: int) -> list[Change]:
    """The changes to any other root, found by ctime, which no program can set back."""
    return _read(root, (path for path, info in walk(root) if info.st_ctime_ns >= time_ns))


def _read(root: Path, paths: Iterable[str]) -> list[Change]:
    changes = []
    for path in paths:
        with suppress(OSError):
            info = (root / path).lstat()
            owner = info.st_uid, info.st_gid
            changes.append(Change(path, info.st_mode, owner, info.st_mtime_ns, info.st_size))
    room = _MAX_BYTES
    for change in sorted(changes, key=lambda change: change.size):
        with suppress(OSError):
            if stat.S_ISDIR(change.mode):
                change.names = os.listdir(root / change.path)  # noqa: PTH208
            elif stat.S_ISLNK(change.mode):
                change.content = os.readlink(root / change.path)  # noqa: PTH115
            elif stat.S_ISREG(change.mode) and change.size > room:
                change.is_too_large = True
            elif stat.S_ISREG(change.mode):
                room -= change.size
                # It may have become a pipe or a link since it was listed.
                flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
                with os.fdopen(os.open(root / change.path, flags), "rb") as file:
                    change.content = base64.b64encode(file.read(change.size) or b"").decode()
    return changes
