"""A cap on one desktop's memory, where this process may make a cgroup."""

import os
import select
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from deskfarm.core.limits import MIB

_MOUNT = Path("/sys/fs/cgroup")


@dataclass
class MemoryCap:
    folder: Path
    """The cgroup. The sandbox's own shell makes and removes it, and so outlasts a killed worker."""
    version: int
    _alarm: BinaryIO | None = None
    """Under version 1, readable once a cgroup's limit has left the kernel no choice but to kill."""

    def settings(self, megabytes: int) -> dict[str, int]:
        """What to write, in order. The second file exists only where swap is counted."""
        size = megabytes * MIB
        if self.version == 1:
            return {"memory.limit_in_bytes": size, "memory.memsw.limit_in_bytes": size}
        return {"memory.max": size, "memory.swap.max": 0}

    def watch(self) -> None:
        """Call it once the cgroup exists. Version 1 counts how often the cap was reached, but the
        page cache reaches it harmlessly, and only an event tells the two apart.
        """
        if self.version != 1:
            return
        # A real-time kernel has no such events.
        with suppress(OSError), (self.folder / "memory.oom_control").open() as control:
            alarm = os.fdopen(os.eventfd(0, os.EFD_CLOEXEC), "rb")
            (self.folder / "cgroup.event_control").write_text(
                f"{alarm.fileno()} {control.fileno()}"
            )
            self._alarm = alarm

    def close(self) -> None:
        if alarm := self._alarm:
            self._alarm = None
            alarm.close()

    def oom_source(self) -> str | None:
        """Whose shortage of memory has killed a process in the desktop: `desktop` or `host`."""
        try:
            if self.version == 1:
                kills = self._counters("memory.oom_control")["oom_kill"]
                reached = self._was_reached() and self._has_alarmed()
            else:
                events = self._counters("memory.events")
                kills, reached = events["oom_kill"], events["oom"] > 0
        except (OSError, KeyError, ValueError):
            return None
        return None if not kills else "desktop" if reached else "host"

    def _was_reached(self) -> bool:
        failures = sum(int(path.read_text()) for path in self.folder.glob("mem*.failcnt"))
        peak = int((self.folder / "memory.max_usage_in_bytes").read_text())
        return failures > 0 or peak >= int((self.folder / "memory.limit_in_bytes").read_text())

    def _has_alarmed(self) -> bool:
        """Without an alarm, reaching the cap must pass for one."""
        if (alarm := self._alarm) is None:
            return True
        events = select.poll()
        events.register(alarm, select.POLLIN)
        return bool(events.poll(0))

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
