"""A `Desktop` in a sandbox, reached over the channels that its launcher holds."""

import json
import socket
import threading
from collections.abc import Mapping

from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import Outcome
from deskfarm.core.errors import DeskfarmError, DesktopLost
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import channel
from deskfarm.desktops.blame import Evidence, blame
from deskfarm.desktops.client import GuestClient
from deskfarm.desktops.sandbox.launcher import START_SECONDS, Launcher
from deskfarm.images import Image
from deskfarm.runtime.egress import PUBLIC, Egress


class Sandbox(GuestClient):
    def __init__(self, spec: DesktopSpec, image: Image, egress: Egress = PUBLIC) -> None:
        super().__init__((spec.width, spec.height))
        self._closing = threading.Lock()
        self._closed = False
        try:
            self.launcher = Launcher(spec, image, egress)
        except OSError as error:
            raise DesktopLost(f"the desktop did not start: {error}") from error
        try:
            channel.post(self.dial, "/health", b"", {}, START_SECONDS)
        except BaseException as error:
            why = (
                "it needs more than desktop.memory_mb"
                if self._oom_source()
                else self.launcher.log()
            )
            self.close()
            if isinstance(error, OSError):
                raise DesktopLost(f"the desktop did not start: {why or error}") from error
            raise
        if self.launcher.cap:
            self.launcher.cap.watch()

    def dial(self) -> socket.socket:
        return self.launcher.guest.dial()

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        outcome = super().run(action, screenshot=screenshot)
        self._check_host()
        return outcome

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        completed = self.run_sealed_by_init(self.launcher.init.dial, script, files, timeout)
        self._check_host()
        return completed

    def fault(self, symptom: str) -> DeskfarmError:
        if self._closed:
            return DesktopLost("the desktop was closed")
        guest_answers = channel.probe(self.dial, "/health") is not None
        exits = channel.probe(self.launcher.init.dial, "/exits")
        evidence = Evidence(
            agent_has_acted=self.agent_has_acted,
            exits=None if exits is None else json.loads(exits),
            guest_answers=guest_answers,
            out_of_memory=self._oom_source() == "desktop",
        )
        return blame(symptom, evidence)

    def close(self) -> None:
        with self._closing:
            self._closed = True
            self.launcher.close()

    def _check_host(self) -> None:
        """The guest still answers after these faults, but a score would be unfair to the agent."""
        if self._oom_source() == "host":
            raise DesktopLost("the host ran out of memory, and killed a process in the desktop")
        if self.launcher.network and self.launcher.network.poll() is not None:
            raise DesktopLost("the desktop's network has stopped")

    def _oom_source(self) -> str | None:
        return self.launcher.cap.oom_source() if self.launcher.cap else None
