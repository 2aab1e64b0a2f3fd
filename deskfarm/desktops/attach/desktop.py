"""A `Desktop` on a reserved machine. No request reaches the machine once the reservation ends."""

import socket
import threading
from contextlib import suppress

from deskfarm.core.desktop import GUEST_PORT
from deskfarm.core.errors import DeskfarmError, DesktopBroken, DesktopLost, Evicted, Outage
from deskfarm.core.machines import MachinePool
from deskfarm.desktops import channel
from deskfarm.desktops.blame import Evidence, blame
from deskfarm.desktops.channel import Streams
from deskfarm.desktops.osworld_guest.linux import OSWorldGuestClient
from deskfarm.desktops.osworld_guest.windows import WindowsClient
from deskfarm.ledger.machines import Machines, Reservation

_CONNECT_SECONDS = 10


class Attached(OSWorldGuestClient):
    def __init__(self, pool: MachinePool, machines: Machines, reservation: Reservation) -> None:
        super().__init__((pool.width, pool.height))
        self.pool, self.reservation, self.streams = pool, reservation, Streams()
        self._machines = machines
        self._closing = threading.Lock()
        self._closed = False
        threading.Thread(target=self._keep_reserved, name="machine", daemon=True).start()

    def dial(self) -> socket.socket:
        return self._dial(GUEST_PORT)

    def dial_port(self, port: int) -> socket.socket:
        try:
            return self._dial(port)
        except OSError as error:
            if not self._is_ours:
                raise self.fault(f"port {port} failed") from error
            raise ConnectionRefusedError(
                f"cannot reach port {port} of the machine {self.reservation.name}: {error}"
            ) from error

    def is_gone_within(self, seconds: float) -> bool:
        return self.streams.ended.wait(seconds)

    def system(self) -> str:
        """The platform that the machine's guest server reports. Raises `OSError`."""
        try:
            reply = channel.get(self.dial, "/platform", channel.PROBE_SECONDS)
        except channel.TooLarge:
            raise OSError("/platform gave too much") from None
        if reply.status != 200:
            raise OSError(f"/platform gave status {reply.status}")
        return reply.body[:40].decode(errors="replace").strip().lower()

    def fault(self, symptom: str) -> DeskfarmError:
        """Only the agent's commands can tell a shutdown of the machine from a failed network."""
        name, answers = self.reservation.name, False
        with suppress(OSError):
            answers = bool(self.system())
        if self._closed:
            return DesktopLost("the desktop was closed")
        if not self.reservation.is_held:
            return Evicted(f"the lease on the machine {name} ran out")
        if not answers and self.activity.explains_silence:
            return DesktopBroken(f"the agent stopped the machine {name} ({symptom})")
        evidence = Evidence(self.agent_has_acted, {}, guest_answers=answers, out_of_memory=False)
        return self.activity.review(blame(f"on {name}, {symptom}", evidence))

    def close(self) -> None:
        with self._closing:
            if not self._closed:
                self._closed = True
                self.streams.end()
                self._machines.release(self.reservation)

    @property
    def _is_ours(self) -> bool:
        return self.reservation.is_held and not self.streams.ended.is_set()

    def _dial(self, port: int) -> socket.socket:
        if self._is_ours:
            address = self.pool.hosts[self.reservation.name].address(port)
            stream = socket.create_connection(address, _CONNECT_SECONDS)
            stream.settimeout(None)
            if self._is_ours:  # Connecting takes time.
                return self.streams.add(stream)
            stream.close()
        raise OSError("the machine is no longer this attempt's")

    def _keep_reserved(self) -> None:
        while not self.streams.ended.wait(min(1, self.reservation.seconds / 4)):
            with suppress(Outage):
                self.reservation.renew()
            if not self.reservation.is_held:
                self.streams.end()


class AttachedWindows(Attached, WindowsClient):
    """An attached machine whose pool's platform is Windows."""
