"""Grading in a pod. The keeper's own root is the graders', and the guest says what to change in it.

Whatever the guest says is treated as the agent's word.
"""

import http.client
import json
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from .. import web
from . import changes, graders, stand_ins
from .mirror import Mirror

_ROUTE = "/state"
_SECONDS = 40


def guest_routes() -> web.Routes:
    """Call it in the agent's container, before any task or agent runs there."""
    started = time.time_ns()

    def state(request: web.Request) -> web.Reply:
        changed = [asdict(change) for change in changes.since(Path("/"), started)]
        return web.as_json({"changes": changed, "processes": stand_ins.describe()})

    return {_ROUTE: state}


class PodGraders:
    def __init__(self, to_guest: Callable[[socket.socket], None], scratch: str) -> None:
        self._to_guest, self._scratch = to_guest, scratch
        self._mirror = Mirror(Path("/"))
        self._stand_ins = stand_ins.StandIns(scratch)

    def run(self, request: web.Request) -> web.Reply:
        # If the agent has broken the guest, its shared folders are still there to grade.
        with suppress(OSError, ValueError, LookupError, TypeError, http.client.HTTPException):
            self._follow_guest()
        with graders.grader_folder(request, self._scratch) as folder:
            return web.as_json(asdict(graders.run(request, str(folder), self._mirror)))

    def _follow_guest(self) -> None:
        with closing(http.client.HTTPConnection("guest")) as connection:
            connection.sock, theirs = socket.socketpair()
            connection.sock.settimeout(_SECONDS)
            self._to_guest(theirs)
            connection.request("GET", _ROUTE)
            state = json.load(connection.getresponse())
        self._mirror.apply(changes.Change(**fields) for fields in state["changes"])
        self._stand_ins.match(stand_ins.Description._make(row) for row in state["processes"])
