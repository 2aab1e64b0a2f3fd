"""A cap on one desktop's memory, where this process may make a cgroup."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from deskfarm.core.limits import MIB

_MOUNT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class MemoryCap:
    folder: Path
    """The cgroup. The sandbox's own shell makes and removes it, and so outlasts a killed worker."""
    version: int

    def settings(self, megabytes: int) -> dict[str, int]:
        """What to write, in order. The second file exists only where swap is counted."""
        size = megabytes * MIB
        if self.version == 1:
            return {"memory.limit_in_bytes": size, "memory.memsw.limit_in_bytes": size}
        return {"memory.max": size, "memory.swap.max": 0}

    def oom_source(self) -> str | None:
        """Whose shortage of memory has killed a process in the desktop: `desktop` or `host`."""
        try:
            if self.version == 1:
                kills = self._counters("memory.oom_control")["oom_kill"]
                reached = sum(int(path.read_text()) for path in self.folder.glob("mem*.failcnt"))
                peak = int((self.folder / "memory.max_usage_in_bytes").read_text())
                reached += peak >= int((self.folder / "memory.limit_in_bytes").read_text())
            else:
                events = self._counters("memory.events")
                kills, reached = events["oom_kill"], events["oom"]
        except (OSError, KeyError):
            return None
        return None if not kills else "desktop" if reached else "host"

    def _counters(self, name: str) -> dict[str, int]:
        lines = (self.folder / name).read_text().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}


def new_cap() -> MemoryCap | None:
    found = find_parent(Path("/proc/self/cgroup").read_text(), _MOUNT)
    return found and MemoryCap(found[0] / f"deskfarm-{uuid.uuid4().hex[:12]}", found[1])


def find_parent(membership: str, mount: Path) -> tuple[Path, int] | None:
    """Where a capped cgroup can go without escaping a limit that this process is under."""
    rows = [line.split(":", 2) for line in membership.splitlines()]
    own = {name: path.lstrip("/") for _, names, path in rows for name in names.split(",")}
    if "memory" in own:
        folder = mount / "memory" / own["memory"]
        return (folder, 1) if _may_write(folder) else None
    # Under version 2 a cgroup with processes has no capped children, so look above.
    path = PurePosixPath(own.get("", ""))
    for folder in (mount / part for part in (path, *path.parents)):
        if "memory" in _read(folder / "cgroup.subtree_control").split():
            return (folder, 2) if _may_write(folder) else None
        if _read(folder / "memory.max") not in ("", "max"):
            return None
    return None


def _may_write(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and os.access(folder / "cgroup.procs", os.W_OK)


def _read(path: Path) -> str:
    return path.read_text().strip() if os.access(path, os.R_OK) else ""
