"""Grading in a pod, where graders run in the sandbox init's container and not in the agent's.

The guest reports the agent's changed files and running processes, and the init reproduces both. The
report is untrusted, since the agent may have written it.
"""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from .. import processes, web
from . import changes, graders
from .grader_root import GraderRoot

_MAX_STUBS = 512
_MAX_SKIPPED_IDS = 200_000

_ROUTE = "/state"
_SECONDS = 40


class ProcessInfo(NamedTuple):
    pid: int
    name: str
    command: str
    folder: str


def _describe_processes() -> list[ProcessInfo]:
    """The processes of the agent's container, where this is called."""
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
                found.append(ProcessInfo(pid, name.removesuffix("\n"), words, folder))
    return found


class ProcessStubs:
    """Shows the agent's processes to a grader, whose container cannot see them.

    Sharing a pid namespace would let the agent kill the sandbox init. So each process gets an idle
    stub in the init's container, with the same name, command line, folder and id.
    """

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._running: dict[ProcessInfo, subprocess.Popen[bytes]] = {}
        self._empty_pipe, self._pipe_writer = os.pipe()

    def match(self, described: Iterable[ProcessInfo]) -> None:
        wanted = sorted(described)[:_MAX_STUBS]
        for gone in self._running.keys() - set(wanted):
            with self._running.pop(gone) as stub:
                stub.kill()
        for process in wanted:
            if process not in self._running:
                with suppress(OSError, ValueError):
                    self._running[process] = self._start(process)

    def _start(self, process: ProcessInfo) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            # The kernel names a process after the path that it was started by.
            program = Path(folder, process.name.replace("/", "_"))
            program.symlink_to("/usr/bin/cat")
            _skip_to(process.pid)
            return subprocess.Popen(
                [process.command],
                executable=program,
                stdin=self._empty_pipe,
                stdout=subprocess.DEVNULL,
                cwd=process.folder if os.access(process.folder, os.X_OK) else "/",
            )


def _skip_to(pid: int) -> None:
    """Ids are given in order, and choosing one takes a privilege. A thread uses one up."""
    last = int(Path("/proc/loadavg").read_text().split()[-1])
    for _ in range(pid - 1 - last if pid - last < _MAX_SKIPPED_IDS else 0):
        thread = threading.Thread()
        thread.start()
        thread.join()


def guest_routes() -> web.Routes:
    """Call it in the agent's container, before any task or agent runs there."""
    started = time.time_ns()

    def state(request: web.Request) -> web.Reply:
        changed = [asdict(change) for change in changes.since(Path("/"), started)]
        return web.as_json({"changes": changed, "processes": _describe_processes()})

    return {_ROUTE: state}


class PodGraders:
    def __init__(self, to_guest: Callable[[socket.socket], None], scratch: str) -> None:
        self._to_guest, self._scratch = to_guest, scratch
        self._grader_root = GraderRoot(Path("/"))
        self._stubs = ProcessStubs(scratch)

    def run(self, request: web.Request) -> web.Reply:
        # If the agent has broken the guest, its shared folders are still there to grade.
        with suppress(OSError, ValueError, LookupError, TypeError, http.client.HTTPException):
            self._sync_with_guest()
        with graders.grader_folder(request, self._scratch) as folder:
            return web.as_json(asdict(graders.run(request, str(folder), self._grader_root)))

    def _sync_with_guest(self) -> None:
        with closing(http.client.HTTPConnection("guest")) as connection:
            connection.sock, theirs = socket.socketpair()
            connection.sock.settimeout(_SECONDS)
            self._to_guest(theirs)
            connection.request("GET", _ROUTE)
            state = json.load(connection.getresponse())
        self._grader_root.apply(changes.Change(**fields) for fields in state["changes"])
        self._stubs.match(ProcessInfo._make(row) for row in state["processes"])
