"""The agent's processes, for a grader in a pod, whose container cannot see them.

Sharing them would let the agent kill the keeper. So each gets an idle stand-in in the keeper's
container, with its name, command line, folder and id.
"""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import processes

_MOST = 512
_MOST_SKIPPED_IDS = 200_000


class Description(NamedTuple):
    pid: int
    name: str
    command: str
    folder: str


def describe() -> list[Description]:
    """In the agent's container."""
    found = []
    for pid in processes.pids():
        with suppress(OSError):
            entry = Path(f"/proc/{pid}")
            name, command = (os.fsdecode((entry / f).read_bytes()) for f in ("comm", "cmdline"))
            folder = "/"
            with suppress(OSError):
                folder = str((entry / "cwd").readlink())
            if command:
                words = command.rstrip("\0").replace("\0", " ")
                found.append(Description(pid, name.removesuffix("\n"), words, folder))
    return found


class StandIns:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._running: dict[Description, subprocess.Popen[bytes]] = {}
        self._silence, self._held = os.pipe()

    def match(self, described: Iterable[Description]) -> None:
        wanted = sorted(described)[:_MOST]
        for gone in self._running.keys() - set(wanted):
            with self._running.pop(gone) as stand_in:
                stand_in.kill()
        for process in wanted:
            if process not in self._running:
                with suppress(OSError, ValueError):
                    self._running[process] = self._start(process)

    def _start(self, process: Description) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            # The kernel names a process after the path that it was started by.
            program = Path(folder, process.name.replace("/", "_"))
            program.symlink_to("/usr/bin/cat")
            _skip_to(process.pid)
            return subprocess.Popen(
                [process.command],
                executable=program,
                stdin=self._silence,
                stdout=subprocess.DEVNULL,
                cwd=process.folder if os.access(process.folder, os.X_OK) else "/",
            )


def _skip_to(pid: int) -> None:
    """Ids are given in order, and choosing one takes a privilege. A thread uses one up."""
    last = int(Path("/proc/loadavg").read_text().split()[-1])
    for _ in range(pid - 1 - last if pid - last < _MOST_SKIPPED_IDS else 0):
        thread = threading.Thread()
        thread.start()
        thread.join()
