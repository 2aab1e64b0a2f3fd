"""A process that the supervisor keeps alive, and that cannot outlive it."""

import logging
import subprocess
import time
from collections.abc import Mapping, Sequence

from deskfarm.core.errors import Outage

log = logging.getLogger(__name__)

MAX_DEATHS_A_MINUTE = 5


class Child:
    """Start it from the main thread: the kernel kills it when the starting thread ends."""

    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        self._command = ["setpriv", "--pdeathsig", "KILL", *command]
        self._env = env
        self._process: subprocess.Popen[bytes] | None = None
        self._deaths: list[float] = []

    def start(self) -> None:
        if self._process is None:
            self._process = subprocess.Popen(self._command, env=self._env)

    def restart_if_dead(self) -> None:
        if self._process is None or self._process.poll() is None:
            return
        log.warning("The %s ended with status %d", self._name, self._process.returncode)
        now = time.monotonic()
        self._deaths = [*(death for death in self._deaths if now - death < 60), now]
        if len(self._deaths) > MAX_DEATHS_A_MINUTE:
            raise Outage(f"the {self._name} keeps ending")
        self._process = None
        self.start()

    def stop(self) -> None:
        if self._process is None:
            return
        self._process.terminate()
        try:
            self._process.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
