"""What is the same for every desktop in a VM, whichever guest it runs."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from typing import IO, Self, TypeVar

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.core.actions import Action
from deskfarm.core.desktop import Outcome
from deskfarm.core.errors import DeskfarmError, DesktopLost
from deskfarm.desktops.channel import EMULATION_SLOWDOWN
from deskfarm.desktops.client import GuestClient
from deskfarm.desktops.vm.blame import blame
from deskfarm.desktops.vm.qemu import Qemu

_T = TypeVar("_T")

BOOT_SECONDS = 180
_LONGEST_RETRY_SECONDS = 1800


class Vm(GuestClient):
    def __init__(self, qemu: Qemu, size: tuple[int, int]) -> None:
        super().__init__(size)
        self.qemu = qemu
        self.template_identity = ""
        """The image and the hardware that it was started with."""
        self.overlays: list[IO[bytes]] = []
        """All that has been written over the image, from the bottom up."""

    def client_for(self, qemu: Qemu) -> Self:
        """A client for a copy of this machine, which knows its key and what the agent has done."""
        return copy.deepcopy(self, {id(self.qemu): qemu, id(self.overlays): []})

    @abstractmethod
    def await_boot(self) -> None:
        """Return when the desktop is drawn and idle. Raises `OSError`."""

    @abstractmethod
    def wake(self) -> None:
        """Set the clock, and whatever else must differ from the snapshot. Raises `OSError`."""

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

    def host_seconds(self, seconds: float) -> float:
        return seconds * EMULATION_SLOWDOWN if self.qemu.emulated else seconds

    def retry(self, call: Callable[[], _T], seconds: float) -> _T:
        """Here `seconds` are the guest's, which are longer under emulation."""
        return super().retry(call, min(self.host_seconds(seconds), _LONGEST_RETRY_SECONDS))

    def is_gone_within(self, seconds: float) -> bool:
        return self.qemu.wait(seconds)
