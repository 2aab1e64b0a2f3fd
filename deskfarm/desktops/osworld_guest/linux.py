"""A `Desktop` over OSWorld's guest API, in a Linux machine that has nothing of ours.

It keeps the promises of our own guest but one: a sealed script runs in the agent's own system, on
whatever the agent has made of its Python. `guest.helper.linux` runs in the machine.
"""

import base64
import functools
import json
import shlex
import socket
import time
import uuid
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal

from pydantic import JsonValue

from deskfarm.core import limits
from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import GUEST_PORT, GuestReply, Outcome
from deskfarm.core.model import Model
from deskfarm.desktops import channel
from deskfarm.desktops.client import GRACE_SECONDS, GuestClient, reason
from deskfarm.desktops.osworld_guest.blame import AgentActivity
from deskfarm.desktops.osworld_guest.helper import Helper
from deskfarm.guest.idle import SHORT_TIMEOUT, TIMEOUT

_DEFAULT_SECONDS = 60
_REQUEST_SECONDS = 120
_RECOVERY_SECONDS = 30
"""For a server that the agent killed to be started again."""
_WINDOW_SECONDS = 5
_SCREENSHOT_TRIES = 4
_SETTLING_ROUTES = ("/setup/launch", "/setup/open_file", "/setup/close_window")
_INPUT_MODULES = ("hook", "grid", "keyboard", "keys", "pauses", "pointer", "presses")
_MODULES = (
    *("helper.linux", "helper.screenshot", "commands", "output", "processes", "idle"),
    *(f"input.{name}" for name in _INPUT_MODULES),
)

Job = Mapping[str, object]
"""A command, as the helper takes it."""


class _HelperReply(Model):
    """What the helper printed, which the agent may have had a hand in."""

    state: Literal["running", "ended", "unknown"] = "unknown"
    result: Completed = Completed()
    settled: bool = False
    path: str = ""
    readable: bool = False
    png: str = ""


class OSWorldGuestClient(GuestClient):
    """A backend adds `dial`, `dial_port`, `fault` and `close`."""

    helper = Helper("python3", "/dev/shm", _MODULES, hook="input.hook")

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size)
        self.activity = AgentActivity()
        """A backend's `fault` passes its verdict through this record's `review`."""
        self._settle_cap = TIMEOUT
        self._fetched: set[str] = set()

    @abstractmethod
    def dial_port(self, port: int) -> socket.socket:
        """A connection to another port of the machine. Raises `ConnectionError` if it is closed."""

    def host_seconds(self, seconds: float) -> float:
        """How long that many of the guest's seconds may take on the host."""
        return seconds

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        completed, seconds = Completed(), min(action.time_limit, limits.ACTION_SECONDS)
        if action.name == "bash":
            # Wait for the server first. One that is restarting would lose the action, and the
            # action would be blamed for one that had already failed.
            self._call_helper("fetch", job="none")
            self.agent_has_acted = True
            self.activity.begin(action)
            job = {"script": action.command, "grid": action.grid}
            completed = self._job(job, seconds or _DEFAULT_SECONDS, limits.OUTPUT_BYTES)
        else:
            self._sleep(seconds)
        self._settle()
        outcome = Outcome(completed, self.capture() if screenshot else None)
        self.activity.is_acting = False
        return outcome

    def observe(self) -> bytes:
        self._settle()
        return self.capture()

    def capture(self) -> bytes:
        """The screen as it is. On Linux the server's own route leaks connections to X."""
        if self.platform == "linux":
            return base64.b64decode(self._call_helper("capture").png)
        return self._screenshot()

    def execute(
        self, command: str | Sequence[str], *, shell: bool = False, timeout: float = 120
    ) -> Completed:
        if isinstance(command, str) and not shell:
            try:
                command = shlex.split(command)
            except ValueError as error:
                return Completed(stderr=str(error))
        job = self._in_shell(command) if shell else {"argv": list(command)}
        return self._job(job, timeout, limits.TRANSFER_BYTES // 16)

    def call(
        self, route: str, payload: Mapping[str, JsonValue], *, timeout: float = 120
    ) -> GuestReply:
        if route == "/setup/activate_window":
            return self._activate_window(payload)
        reply = super().call(route, payload, timeout=timeout)
        if route in _SETTLING_ROUTES:
            self._settle()
        return reply

    def upload(self, path: str, data: bytes) -> None:
        super().upload(self._call_helper("locate", path=path, to_write=True).path, data)

    def download(self, path: str) -> bytes | None:
        found = self._call_helper("locate", path=path, to_write=False)
        return super().download(found.path) if found.readable else None

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        """Not sealed: the files arrive only now, but the agent's processes could read them."""
        folder = PurePosixPath(self.helper.scratch, f".{uuid.uuid4().hex}")
        try:
            for name, data in files.items():
                self.upload(str(folder / name), data)
        except OSError as error:
            completed = Completed(stderr=str(error))
        else:
            job = self._script_in(str(folder), script)
            completed = self._job(job, timeout, limits.OUTPUT_BYTES)
        self._remove(str(folder))
        return completed

    def connect(self, port: int) -> socket.socket:
        if port != GUEST_PORT:
            return self.dial_port(port)
        return super().connect(port)

    def _sleep(self, seconds: float) -> None:
        self.execute(["sleep", str(seconds)], timeout=seconds + GRACE_SECONDS)

    def _in_shell(self, command: str | Sequence[str]) -> Job:
        return {"argv": ["/bin/sh", "-c", *([command] if isinstance(command, str) else command)]}

    def _script_in(self, folder: str, script: str) -> Job:
        return {"argv": ["env", "-C", folder, "python3", f"./{script}"]}

    def _remove(self, folder: str) -> None:
        self.execute(["rm", "-rf", folder])

    def _activate_window(self, payload: Mapping[str, JsonValue]) -> GuestReply:
        """OSWorld's route neither waits for the window nor says whether it was there."""
        flags = [flag for key, flag in (("by_class", "-x"), ("strict", "-F")) if payload.get(key)]
        wait = (
            'end=$((SECONDS + ${0%.*})); until "$@"; do ((SECONDS < end)) || exit; sleep 0.2; done'
        )
        seconds = float(str(payload.get("timeout", _WINDOW_SECONDS)))
        wmctrl = ["wmctrl", *flags, "-a", str(payload.get("window_name"))]
        done = self.execute(["bash", "-c", wait, f"{seconds:f}", *wmctrl], timeout=seconds + 30)
        return self._activated(found=done.exit_code == 0)

    def _activated(self, *, found: bool) -> GuestReply:
        if found:
            self._settle()
        return GuestReply(200, json.dumps({"status": "success", "found": found}).encode())

    def _job(self, job: Job, seconds: float, output_bytes: int) -> Completed:
        """The command is sent once. After that, every request only fetches its result."""
        name = uuid.uuid4().hex
        deadline = time.monotonic() + self.host_seconds(seconds + GRACE_SECONDS)
        try:
            reply = self._send("start", job=name, seconds=seconds, output_bytes=output_bytes, **job)
        except OSError:
            reply = _HelperReply(state="running")
        while reply.state == "running" and time.monotonic() < deadline:
            reply = self._call_helper("fetch", job=name)
        if reply.state != "ended":
            raise self.fault("a command's result was lost")
        self._fetched.add(name)
        return reply.result

    def _settle(self) -> None:
        self._settle_cap = (
            TIMEOUT if self._call_helper("settle", cap=self._settle_cap).settled else SHORT_TIMEOUT
        )

    def _screenshot(self) -> bytes:
        fetch = functools.partial(channel.get, self.dial, "/screenshot", GRACE_SECONDS)
        with self.diagnosing("/screenshot"):
            for _ in range(_SCREENSHOT_TRIES):
                reply = self.retry(fetch, _RECOVERY_SECONDS)
                if reply.status == 200 and _is_whole_png(reply.body):
                    return reply.body
        raise self.fault(f"the screen cannot be captured: {reply.body[:200]!r}")

    def _call_helper(self, operation: str, **fields: object) -> _HelperReply:
        """Call the helper, with retries. The operation must do no harm twice."""
        with self.diagnosing(operation):
            return self.retry(lambda: self._send(operation, **fields), _RECOVERY_SECONDS)

    def _send(self, operation: str, **fields: object) -> _HelperReply:
        forget = set(self._fetched)
        command = self.helper.command({"operation": operation, "forget": list(forget), **fields})
        body = json.dumps({"command": command, "shell": False}).encode()
        try:
            reply = channel.post(self.dial, "/execute", body, channel.JSON, _REQUEST_SECONDS)
            printed = json.loads(reply.body)["output"].splitlines()
            answer = _HelperReply.model_validate_json(printed[-1])
        except channel.TooLarge:
            raise OSError("the reply is too large") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise OSError(f"the helper did not run: {reason(reply)[-500:]}") from None
        self._fetched -= forget
        return answer


def _is_whole_png(data: bytes) -> bool:
    """The server sends a file that another request may be writing."""
    return data.startswith(b"\x89PNG") and data.endswith(b"IEND\xaeB`\x82")
