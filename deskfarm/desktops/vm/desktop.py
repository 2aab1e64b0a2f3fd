"""What is the same for every desktop in a VM, whichever guest it runs."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeVar

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import Outcome
from deskfarm.core.errors import DeskfarmError, DesktopLost
from deskfarm.desktops.client import GuestClient
from deskfarm.desktops.vm import timeouts
from deskfarm.desktops.vm.blame import blame
from deskfarm.desktops.vm.qemu import Qemu

_T = TypeVar("_T")

BOOT_SECONDS = 180
_POLL = 0.25
_LONGEST_POLL = 1800


class Vm(GuestClient):
    def __init__(self, qemu: Qemu, size: tuple[int, int]) -> None:
        super().__init__(size)
        self.qemu = qemu

    @abstractmethod
    def await_boot(self) -> None:
        """Return when the desktop is drawn and idle. Raises `OSError`."""

    @abstractmethod
    def wake(self) -> None:
        """Set the clock, and whatever else must differ from the snapshot. Raises `OSError`."""

    @abstractmethod
    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        """As in `Desktop`."""

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        outcome = super().run(action, screenshot=screenshot)
        self.check_host()
        return outcome

    def fault(self, symptom: str) -> DeskfarmError:
        return blame(symptom, self.qemu.evidence(), agent_has_acted=self.agent_has_acted)

    def close(self) -> None:
        self.qemu.close()

    def check_host(self) -> None:
        if why := self.qemu.evidence().hosts_fault:
            raise DesktopLost(why)

    def warm_up(self) -> None:
        """Take a step that does nothing, so that the snapshot has loaded what steps need."""
        try:
            self.run(Action(name="bash", kind="gui", command=gui_command("pass")))
        except DeskfarmError as error:
            raise OSError(error) from error
        self.agent_has_acted = False

    def patience(self, seconds: float) -> float:
        return seconds * timeouts.SLOWNESS if self.qemu.emulated else seconds

    def poll(self, call: Callable[[], _T], seconds: float = BOOT_SECONDS) -> _T:
        """Repeat `call` while it raises `OSError` and the VM runs, for the guest's `seconds`."""
        deadline = time.monotonic() + min(self.patience(seconds), _LONGEST_POLL)
        while True:
            try:
                return call()
            except OSError:
                if time.monotonic() > deadline or self.qemu.wait(_POLL):
                    raise
