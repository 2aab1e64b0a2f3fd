"""Whose doing it is that a VM stopped answering. The farm's is retried; the agent's is scored.

Nothing on the host reaches into a VM, and nothing in a VM reaches QEMU. So what goes wrong while
QEMU runs, or by the guest's own shutdown, came from inside.
"""

from dataclasses import dataclass

from deskfarm.core.errors import DeskfarmError, DesktopBroken, DesktopLost


@dataclass(frozen=True)
class Evidence:
    closed: bool = False
    runs: bool = True
    """QEMU answers, and says that the guest's processor is running."""
    guest_stopped_it: bool = False
    """By powering off, rebooting or panicking."""
    disk_error: str | None = None
    """What the host said when QEMU could not read or write a disk's file."""
    uplink_ended: bool = False

    @property
    def hosts_fault(self) -> str | None:
        """After some of these the guest still answers, but its score would be unfair."""
        if self.closed:
            return "the desktop was closed"
        if self.disk_error:
            return f"the host failed the VM's disk: {self.disk_error}"
        if self.guest_stopped_it:
            return None
        if not self.runs:
            return "QEMU was killed, crashed or is stuck"
        return "the desktop's network has stopped" if self.uplink_ended else None


def blame(symptom: str, evidence: Evidence, *, agent_has_acted: bool) -> DeskfarmError:
    if why := evidence.hosts_fault:
        return DesktopLost(f"{why} ({symptom})")
    why = "the VM shut down" if evidence.guest_stopped_it else "the VM runs, but no longer works"
    return (DesktopBroken if agent_has_acted else DesktopLost)(f"{why} ({symptom})")
