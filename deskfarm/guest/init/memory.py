"""A pod's memory cap, which its init enforces so that the kernel need not.

The kernel's way depends on the node. Under cgroup v1 it kills one process, and under v2 Kubernetes
has it kill the whole container. Either way the status says `OOMKilled`, as it does when the node
runs short. So a container's limit lies `HEADROOM` above its cap, and at the cap one process is
killed from here. If the kernel kills in a container that was within its cap, the node ran short.
"""

import os
import re
import select
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import processes
from ..commands import closing_descriptor

HEADROOM = 512 << 20
OVER_THE_CAP = 4
"""The exit code of a container that is over its cap with no other process to kill."""
NODE_RAN_SHORT = 5
"""The exit code with which the init ends a pod in which the node's shortage has killed."""

_FILL_RATE = 4 << 30
"""Bytes a second. A process that fills memory this fast is seen with half the headroom left."""
_SHORTEST_WAIT, _LONGEST_WAIT = 0.005, 0.2
_DEATH_SECONDS = 10
_FILES = (
    ("memory.current", "memory.stat", "memory.events"),
    ("memory/memory.usage_in_bytes", "memory/memory.stat", "memory/memory.oom_control"),
)
_UNRECLAIMABLE = (b"anon", b"rss", b"shmem")
"""Version 2 says `anon` for what version 1 calls `rss`."""


class Reading(NamedTuple):
    held: int = 0
    """Bytes. It may include the page cache, but only while the sum is within the cap."""
    kills: int = 0
    """By the kernel, for whoever's shortage."""
    limit_hits: int = 0
    """How often the container's own limit left the kernel no choice. Only version 2 counts it."""


def open_cgroup(mount: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """Descriptors of this container's counters. There are none under a runtime that hides them."""
    for names in _FILES:
        if all((mount / name).exists() for name in names):
            return [os.open(mount / name, os.O_RDONLY) for name in names]
    return []


class MemoryWatch:
    """Keeps one container within its cap, from a process that may be outside that container."""

    def __init__(
        self,
        cgroup: Sequence[int],
        cap: int,
        *,
        kill_one: Callable[[], object],
        end_pod: Callable[[], object],
    ) -> None:
        """`end_pod` is called once the node's shortage has killed a process of the container."""
        self._usage, self._stat, self._events = cgroup
        self._cap, self._kill_one, self._end_pod = cap, kill_one, end_pod
        self._lock = threading.Lock()
        self._last: Reading | None = Reading()
        self._node_kills = _node_kills()
        self.ran_out = False
        """The container has been over its cap."""

    def enforce(self) -> None:
        """Returns when the container is gone."""
        kernel = select.poll()
        kernel.register(self._events, select.POLLPRI)
        while reading := self.look():
            if reading.held > self._cap:
                self._kill_one()
                seconds = _SHORTEST_WAIT
            else:
                seconds = min((self._cap + HEADROOM / 2 - reading.held) / _FILL_RATE, _LONGEST_WAIT)
            kernel.poll(1000 * seconds)

    def look(self) -> Reading | None:
        """None once the container is gone."""
        with self._lock:
            if (last := self._last) is None:
                return None
            node_kills = _node_kills()
            try:
                now = self._last = self._read()
            except OSError:
                # A container's counters go with it, and then only the node's can tell of a kill.
                now = last._replace(kills=last.kills + node_kills - self._node_kills)
                self._last = None
            self._node_kills = node_kills
            if max(last.held, now.held) > self._cap or now.limit_hits > last.limit_hits:
                self.ran_out = True
            elif now.kills > last.kills:
                self._end_pod()
            return self._last

    def _read(self) -> Reading:
        held = int(os.pread(self._usage, 32, 0))
        if held > self._cap:  # The breakdown costs the kernel far more than the sum.
            kinds = os.pread(self._stat, 1 << 14, 0)
            held = sum(_counter(kinds, kind) for kind in _UNRECLAIMABLE)
        events = os.pread(self._events, 512, 0)
        return Reading(held, _counter(events, b"oom_kill"), _counter(events, b"oom"))


def kill_largest() -> None:
    """Kill a process of this container, and wait for its end. The caller is the last to go."""
    pages, victim = max(((_resident_pages(pid), pid) for pid in processes.pids()), default=(0, 0))
    if not pages:
        os._exit(OVER_THE_CAP)
    with suppress(OSError), closing_descriptor(os.pidfd_open(victim)) as process:
        signal.pidfd_send_signal(process, signal.SIGKILL)
        select.select([process], [], [], _DEATH_SECONDS)


def _resident_pages(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1])
    return 0


def _node_kills() -> int:
    with suppress(OSError):
        return _counter(Path("/proc/vmstat").read_bytes(), b"oom_kill")
    return 0


def _counter(lines: bytes, name: bytes) -> int:
    found = re.search(rb"^%b (\d+)$" % name, lines, re.MULTILINE)
    return int(found[1]) if found else 0
