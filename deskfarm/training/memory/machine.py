"""Reads how much host memory and disk are free."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from deskfarm.training.memory.inputs import Disk

_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
"""For versions 2 and 1, by controller: the limit, the use, and the page cache within that use."""


def free_memory() -> int:
    rooms = cgroup_rooms(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
    return min([int(psutil.virtual_memory().available), *rooms])


def cgroup_rooms(membership: str, mount: Path) -> Iterator[int]:
    """What is left under each limit on this process, such as a container's or a Slurm job's."""
    for _, controller, path in (line.split(":", 2) for line in membership.splitlines()):
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, cached = _CGROUP_FILES[controller]
        own = PurePosixPath(path.lstrip("/"))
        for folder in (mount / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # A cgroup without a limit has no number there.
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + sum(int(stat.get(name, 0)) for name in cached)


def disk_of(folder: Path) -> Disk:
    """The disk on which a folder lies, or will once it is made."""
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    return Disk(device=existing.stat().st_dev, free=shutil.disk_usage(existing).free)
