"""Reading the desktop's processes from `/proc`, and killing a command with its descendants."""

import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

_WNOTHREAD = 0x20000000


class Process(NamedTuple):
    pid: int
    state: str
    parent: int
    session: int


def pids() -> list[int]:
    """The ids of all processes but this one."""
    own = os.getpid()
    return [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if pid != own]  # noqa: PTH208


def cpu_times() -> dict[int, int]:
    """Nanoseconds that each process has run, over all of its threads."""
    times = {}
    for pid in pids():
        try:  # noqa: SIM105  # This runs at every poll, and `suppress` would cost as much as the call.
            # The id that clock_getcpuclockid(3) would give: one call, however many threads.
            times[pid] = time.clock_gettime_ns(~pid << 3 | 2)
        except OSError:
            pass
    return times


def queued_times() -> dict[int, int]:
    """Nanoseconds that each process's main thread has waited for a core."""
    times = {}
    for pid in pids():
        with suppress(OSError), open(f"/proc/{pid}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123
            times[pid] = int(file.read(64).split()[1])
    return times


def any_has_work() -> bool:
    """Whether a thread waits for a core or a disk. On a crowded host it uses no time meanwhile."""
    for pid in pids():
        with suppress(OSError):
            threads = os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
            if any(t.state in "RD" for t in _read(f"{pid}/task/{tid}" for tid in threads)):
                return True
    return False


def process_tree(leader: int, processes: Iterable[Process]) -> set[int]:
    """The session that `leader` began, and every descendant that has since left it."""
    table = list(processes)
    members = {leader} | {p.pid for p in table if p.session == leader}
    while children := {p.pid for p in table if p.parent in members} - members:
        members |= children
    return members


def kill_tree(leader: int) -> None:
    # Stopped first: a parent that is killed loses its children, and one that runs makes more.
    stopped: set[int] = set()
    while running := process_tree(leader, _read(map(str, pids()))) - stopped:
        _signal(running, signal.SIGSTOP)
        stopped |= running
    _signal(stopped, signal.SIGKILL)


def reap_orphans(*_: object) -> None:
    """Pid 1's handler for SIGCHLD. Orphans go to the main thread; other threads keep their own."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG | _WNOTHREAD)[0]:
            pass


def _signal(targets: Iterable[int], number: int) -> None:
    for pid in targets:
        with suppress(OSError):
            os.kill(pid, number)


def _read(folders: Iterable[str]) -> Iterator[Process]:
    for folder in folders:
        try:
            with open(f"/proc/{folder}/stat", "rb", buffering=0) as file:  # noqa: PTH123
                pid, _, rest = file.read(512).partition(b" ")
            state, parent, _, session = rest.rpartition(b") ")[2].split(maxsplit=4)[:4]
        except (OSError, ValueError):
            continue
        yield Process(int(pid), state.decode(), int(parent), int(session))
