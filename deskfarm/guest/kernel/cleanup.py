"""Removing the kernel before grading, so that a grader finds only what the agent left."""

import os
import select
import shutil
import stat
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..processes import pids
from .call_log import LIBRARY, PACKAGE


def end_idle_kernel() -> None:
    """Exit, unless a thread or a pipe to a program shows that the agent's work is still running."""
    if threading.active_count() == 1 and not any(_pipes()):
        os._exit(0)


def clear(runtime: Path) -> None:
    """Delete what was installed. The kernel manager calls this just before it exits."""
    for pipe in _pipes():  # A program would die at its next write, if nobody read its output.
        subprocess.Popen(["cat"], stdin=pipe, stdout=subprocess.DEVNULL, cwd="/")
    if not any(map(_uses_library, pids())):
        for folder in (runtime, LIBRARY):
            shutil.rmtree(folder, ignore_errors=True)


def _pipes() -> Iterator[int]:
    """This process's pipes and terminals that still have another end, besides its own output."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with suppress(OSError):
            is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode) or os.isatty(descriptor)
            poll = select.poll()
            poll.register(descriptor, 0)
            if descriptor > 2 and is_pipe and not poll.poll(0):
                yield descriptor


def _uses_library(pid: int) -> bool:
    with suppress(OSError):
        process = Path(f"/proc/{pid}")
        return PACKAGE in f"{(process / 'cmdline').read_bytes()!r} {(process / 'cwd').readlink()}"
    return False
