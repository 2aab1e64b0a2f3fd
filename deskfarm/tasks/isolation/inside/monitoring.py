"""Detecting failed requests and missing programs, which benchmarks catch and score as 0."""

import importlib
import json
import os
import re
import shutil
import sys
import traceback
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import urlsplit

from deskfarm.tasks.isolation.inside import channel
from deskfarm.tasks.isolation.inside.importing import UPSTREAM

GUEST_PORT = 5000

_CANNOT_START = re.compile(r"exited 12[67]:|No module named")


def is_failure(route: str, status: int) -> bool:
    """In OSWorld's API, only a missing file excuses a status other than 200."""
    return status != 200 and (status != 404 or route not in ("/file", "/wallpaper"))


class GuestMonitor:
    """Sees each request that `requests` makes to the desktop. Its defaults suit OSWorld."""

    def __init__(
        self,
        is_failure: Callable[[str, int], bool] = is_failure,
        ports: Collection[int] = (GUEST_PORT,),
        optional: tuple[str, ...] = ("/setup/",),
    ) -> None:
        """`is_failure` judges the guest server's replies. On other ports any reply is a success.

        Routes that start with one of `optional` may fail: OSWorld's getters launch Chrome in case
        it is not running.
        """
        self._is_failure, self._ports, self._optional = is_failure, ports, optional
        self._unanswered: dict[tuple[str, Any], str] = {}
        self._failed_command = ""
        """Describes the last command that failed, which is the likely cause if a metric crashes."""
        self._missing_program: str | None = None
        sys.addaudithook(self._audit)
        adapter = importlib.import_module("requests.adapters").HTTPAdapter
        send = adapter.send
        adapter.send = lambda self_, request, **options: self._observe(
            request, lambda: send(self_, request, **options)
        )

    def grade(self, evaluate: Callable[[], Any], full: float = 1) -> float:
        """The score that `evaluate` gives, unless an unanswered request may have lowered it."""
        self._unanswered.clear()
        self._failed_command, self._missing_program = "", None
        try:
            score = float(evaluate())
        except ImportError:
            raise
        except Exception as error:
            self._check_programs()
            self.check()
            if self._failed_command:
                # A command that could not start says nothing of the agent's work.
                cause = None if _CANNOT_START.search(self._failed_command) else error
                raise channel.Failure(channel.describe(error) + self._failed_command) from cause
            raise
        if score < full:
            self._check_programs()
            self.check()
        return score

    def check(self) -> None:
        """Fail if a request went unanswered, and no repeat of it did better."""
        for problem in self._unanswered.values():
            raise channel.Failure(problem) from None

    def _check_programs(self) -> None:
        if self._missing_program:
            channel.abort(f"it runs {self._missing_program:.200}, which the worker lacks")

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        """Note a missing program. If the benchmark then runs another, that one was a fallback."""
        if event != "subprocess.Popen":
            return
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
        caller = next((file for file in files if not file.endswith("/subprocess.py")), "")
        if caller.startswith(f"{UPSTREAM}/"):
            program = os.fsdecode(args[0])
            is_absent = "/" not in program and not shutil.which(program)
            self._missing_program = program if is_absent else None

    def _observe(self, request: Any, send: Callable[[], Any]) -> Any:
        url = urlsplit(request.url)
        is_monitored = url.hostname == channel.HOST and url.port in self._ports
        if not is_monitored or url.path.startswith(self._optional):
            return send()
        route, key = url.path, (request.url, request.body)
        try:
            reply = send()
            body = reply.content
        except Exception as error:
            self._unanswered[key] = f"{route} failed on port {url.port}: {error}"
            raise
        self._unanswered.pop(key, None)
        if url.port != GUEST_PORT:
            return reply
        if self._is_failure(route, status := reply.status_code):
            self._unanswered[key] = f"{route} answered {status}: {body[:300].decode('latin-1')}"
        elif (route, status) == ("/execute", 200) and (done := json.loads(body)).get("returncode"):
            code, stderr = done["returncode"], done["error"][-300:].strip()
            self._failed_command = f", after a command exited {code}: {stderr}"
        return reply


def monitor_playwright() -> None:
    """Abort if Playwright cannot start, which getters would mistake for a browser without tabs."""
    manager = importlib.import_module("playwright.sync_api").PlaywrightContextManager
    enter = manager.__enter__

    def monitored(self: Any) -> Any:
        try:
            return enter(self)
        except Exception as error:
            channel.abort(f"Playwright did not start: {error!s:.500}")

    manager.__enter__ = monitored
