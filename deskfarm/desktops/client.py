"""The part of a `Desktop` that only talks to the guest, and so is the same for every backend."""

import base64
import json
import socket
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx
from pydantic import JsonValue
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from deskfarm.core import limits
from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import GUEST_PORT, GuestReply, Outcome, Platform
from deskfarm.core.errors import DeskfarmError, DesktopBroken, DesktopLost
from deskfarm.desktops import channel

GRACE_SECONDS = 60.0
"""What the guest gets beyond a command's own limit: to start it, settle, and reply."""
_DEFAULT_SECONDS = 60
_TRANSFER_SECONDS = 120
_TRIES = 4


class GuestClient(ABC):
    """A backend adds a way to reach the guest, and what it knows of why the guest is gone."""

    platform: Platform = "linux"

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.agent_has_acted = False

    @abstractmethod
    def dial(self) -> socket.socket:
        """A new connection to the guest. Raises `OSError`."""

    @abstractmethod
    def fault(self, symptom: str) -> DeskfarmError:
        """Whose doing it is that a call failed: `DesktopLost` or `DesktopBroken`."""

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        step: dict[str, JsonValue] = {"screenshot": screenshot}
        seconds = action.time_limit
        if action.name == "bash":
            self.agent_has_acted = True
            seconds = seconds or _DEFAULT_SECONDS
            step |= action.model_dump(mode="json", include={"command", "grid"})
        completed, picture = self._step(step, min(seconds, limits.ACTION_SECONDS))
        return Outcome(completed, (picture or self.observe()) if screenshot else None)

    def observe(self) -> bytes:
        for _ in range(_TRIES):
            if picture := self._step({"screenshot": True}, 0)[1]:
                return picture
        raise self.fault("the screen cannot be captured")

    def execute(
        self, command: str | Sequence[str], *, shell: bool = False, timeout: float = 120
    ) -> Completed:
        payload: dict[str, JsonValue] = {"shell": shell, "timeout": timeout}
        payload["command"] = command if isinstance(command, str) else list(command)
        reply = self.call("/execute", payload, timeout=timeout + GRACE_SECONDS)
        with self.diagnosing("/execute"):
            fields = json.loads(reply.body)
            return Completed(
                output=fields.get("output", ""),
                stderr=fields.get("error", ""),
                exit_code=fields.get("returncode"),
                timed_out=fields.get("timed_out", False),
            )

    def call(
        self, route: str, payload: Mapping[str, JsonValue], *, timeout: float = 120
    ) -> GuestReply:
        with self.diagnosing(route):
            return channel.post(
                self.dial, route, json.dumps(payload).encode(), channel.JSON, timeout
            )

    def upload(self, path: str, data: bytes) -> None:
        form = httpx.Request("POST", "/", data={"file_path": path}, files={"file_data": data})
        headers = {"Content-Type": form.headers["Content-Type"]}
        reply = self._repeatable("/setup/upload", form.read(), headers, _TRANSFER_SECONDS)
        if reply.status != 200:
            raise OSError(f"cannot write {path}: {reason(reply)}")

    def download(self, path: str) -> bytes | None:
        body = urlencode({"file_path": path}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = self._repeatable("/file", body, headers, _TRANSFER_SECONDS)
        if reply.status not in (200, 404):
            raise self.fault(f"cannot read {path}: {reason(reply)}")
        return reply.body if reply.status == 200 else None

    def connect(self, port: int) -> socket.socket:
        with self.diagnosing(f"port {port}"):
            stream = (
                self.dial()
                if port == GUEST_PORT
                else channel.tunnel(self.dial, port, GRACE_SECONDS)
            )
        if stream is None:
            raise ConnectionRefusedError(f"nothing listens on port {port} in the desktop")
        return stream

    def ask_keeper(
        self, dial: channel.Dial, script: str, files: Mapping[str, bytes], timeout: float
    ) -> Completed:
        """`run_sealed`, for a backend with a keeper at the other end of `dial`."""
        request = {
            "script": script,
            "files": {name: base64.b64encode(data).decode() for name, data in files.items()},
            "seconds": timeout,
            "output_bytes": limits.OUTPUT_BYTES,
        }
        body = json.dumps(request).encode()
        with self.diagnosing(script):
            reply = channel.post(dial, "/sealed", body, channel.JSON, timeout + GRACE_SECONDS)
            if reply.status != 200:
                return Completed(stderr=reason(reply))
            return Completed.model_validate_json(reply.body)

    @contextmanager
    def diagnosing(self, what: str) -> Iterator[None]:
        try:
            yield
        except channel.TooLarge:
            kind = DesktopBroken if self.agent_has_acted else DesktopLost
            raise kind(f"{what} gave over {limits.TRANSFER_BYTES // limits.MIB} MiB") from None
        except (OSError, ValueError) as error:
            raise self.fault(f"{what} failed: {error}") from error

    def _step(self, step: dict[str, JsonValue], seconds: float) -> tuple[Completed, bytes]:
        step |= {"id": uuid.uuid4().hex, "seconds": seconds, "output_bytes": limits.OUTPUT_BYTES}
        body = json.dumps(step).encode()
        reply = self._repeatable("/step", body, channel.JSON, seconds + GRACE_SECONDS)
        if reply.status != 200:
            raise self.fault(f"the step failed: {reason(reply)}")
        result, _, picture = reply.body.partition(b"\n")
        with self.diagnosing("/step"):
            return Completed.model_validate_json(result), picture

    def _repeatable(
        self, route: str, body: bytes, headers: Mapping[str, str], timeout: float
    ) -> GuestReply:
        """Send a request that does no harm twice, and again if its reply is lost."""
        retrying = Retrying(
            retry=retry_if_exception_type(ConnectionError),
            stop=stop_after_attempt(_TRIES),
            wait=wait_exponential(0.02),
            reraise=True,
        )
        with self.diagnosing(route):
            return retrying(channel.post, self.dial, route, body, headers, timeout)


def reason(reply: GuestReply) -> str:
    try:
        return str(json.loads(reply.body)["error"])
    except (ValueError, KeyError, TypeError):
        return f"status {reply.status}"
