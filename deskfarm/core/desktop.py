"""What tasks and the episode loop may do with a desktop, whatever its backend.

Every method has a time-out. Any of them raises `DesktopLost` when the desktop is gone through no
act of the agent, and `DesktopBroken` when it was wrecked from inside or hit its own limit.
"""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import JsonValue

from deskfarm.core.actions import Action, Completed

GUEST_PORT = 5000
HOME = "/home/user"
PASSWORD = "password"
"""The desktop user's password, as in OSWorld."""

Platform = Literal["linux", "windows"]


@dataclass(frozen=True)
class Outcome:
    completed: Completed
    screenshot: bytes | None
    """A lossless PNG with the pointer, taken once the screen had settled."""
    waited: float = 0
    """Seconds in which the action stood still, while the model answered one of its tools."""


@dataclass(frozen=True)
class GuestReply:
    status: int
    body: bytes


class Desktop(Protocol):
    @property
    def platform(self) -> Platform:
        """The system that the desktop runs. Of our backends, only `attach` can give Windows."""

    @property
    def size(self) -> tuple[int, int]:
        """The screen's width and height in pixels."""

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        """Run an agent's `bash` or `wait` at most once, and let the screen settle."""

    def observe(self) -> bytes:
        """Let the screen settle, and take a screenshot."""

    def execute(
        self, command: str | Sequence[str], *, shell: bool = False, timeout: float = 120
    ) -> Completed:
        """Run a task's own command, as OSWorld's `/execute` does, in real pixels."""

    def call(
        self, route: str, payload: Mapping[str, JsonValue], *, timeout: float = 120
    ) -> GuestReply:
        """POST JSON to any other route of OSWorld's guest API."""

    def upload(self, path: str, data: bytes) -> None:
        """Write a file as the user, with its folders. Raises `OSError` if the guest cannot."""

    def download(self, path: str) -> bytes | None:
        """Read a file, or None if there is none."""

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        """Run the Python file `script`, one of `files`, where the agent cannot have interfered.

        It sees the desktop's home, temporary files and display, but the image's untouched
        interpreter and libraries. No process of the agent's can read `files` or write its output.
        """

    def connect(self, port: int) -> socket.socket:
        """A byte stream to a TCP port in the desktop. Raises `ConnectionError` if it is closed."""

    def close(self) -> None:
        """Destroy the desktop. Safe to repeat, and from another thread: calls under way end."""
