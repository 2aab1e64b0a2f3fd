"""The part of a `Desktop` that only talks to the guest, and so is the same for every backend."""

import base64
import json
import socket
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import urlencode

import httpx
from pydantic import JsonValue
from tenacity import (
    RetryCallState,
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

_T = TypeVar("_T")

GRACE_SECONDS = 60.0
"""What the guest gets beyond a command's own limit: to start it, settle, and reply."""
_DEFAULT_SECONDS = 60
_TRANSFER_SECONDS = 120
_TRIES = 4
_RETRY_SECONDS = 0.25


class GuestClient(ABC):
    """A `Desktop` that talks to our guest server. A backend writes the four abstract methods."""

    platform: Platform = "linux"

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.agent_has_acted = False
        """Until the agent has run a command, no failure can be the agent's doing."""

    @abstractmethod
    def dial(self) -> socket.socket:
        """A new connection to the guest. Raises `OSError`."""

    @abstractmethod
    def fault(self, symptom: str) -> DeskfarmError:
        """Whose doing it is that a call failed: `DesktopLost` or `DesktopBroken`."""

    @abstractmethod
    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        """Run a grader, as in `Desktop`. With our init in the desktop, use `run_sealed_by_init`."""

    @abstractmethod
    def close(self) -> None:
        """Destroy the desktop, as in `Desktop`."""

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
        reply = self._post_idempotent("/setup/upload", form.read(), headers, _TRANSFER_SECONDS)
        if reply.status != 200:
            raise OSError(f"cannot write {path}: {reason(reply)}")

    def download(self, path: str) -> bytes | None:
        body = urlencode({"file_path": path}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = self._post_idempotent("/file", body, headers, _TRANSFER_SECONDS)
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

    def run_sealed_by_init(
        self, dial: channel.Dial, script: str, files: Mapping[str, bytes], timeout: float
    ) -> Completed:
        """Have the desktop's init, at the other end of `dial`, run a grader."""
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

    def retry(self, call: Callable[[], _T], seconds: float) -> _T:
        """Repeat `call` while it raises `OSError`, until `seconds` pass or the machine is gone."""

        def should_stop(state: RetryCallState) -> bool:
            is_late = (state.seconds_since_start or 0) > seconds
            return is_late or self.is_gone_within(_RETRY_SECONDS)

        retrying = Retrying(retry=retry_if_exception_type(OSError), stop=should_stop, reraise=True)
        return retrying(call)

    def is_gone_within(self, seconds: float) -> bool:
        """Pause between two tries. An override returns True as soon as the machine is gone."""
        time.sleep(seconds)
        return False

    @contextmanager
    def diagnosing(self, what: str) -> Iterator[None]:
        """Turn a failed request in the block into the farm's fault or the agent's."""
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
        reply = self._post_idempotent("/step", body, channel.JSON, seconds + GRACE_SECONDS)
        if reply.status != 200:
            raise self.fault(f"the step failed: {reason(reply)}")
        result, _, picture = reply.body.partition(b"\n")
        with self.diagnosing("/step"):
            return Completed.model_validate_json(result), picture

    def _post_idempotent(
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
