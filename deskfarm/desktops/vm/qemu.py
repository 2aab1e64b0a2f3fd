"""One running QEMU. It has no named file and no port on the host, so it leaves nothing behind."""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from deskfarm.desktops import channel, firewall, host
from deskfarm.desktops.vm import confinement, hardware
from deskfarm.desktops.vm.blame import Evidence
from deskfarm.desktops.vm.hardware import Hardware, Media
from deskfarm.desktops.vm.qmp import Monitor
from deskfarm.runtime.egress import PUBLIC, Egress
from deskfarm.runtime.polling import poll

_SECONDS = 120
_MIGRATION_SECONDS = 900
_POLL = 0.01
_FIRST_FORWARD = 20_000


class Qemu:
    """Every method may raise `OSError`. With `restoring`, QEMU waits for a call of `restore`."""

    def __init__(
        self,
        machine: Hardware,
        media: Media,
        *,
        in_pod: bool,
        restoring: bool = False,
        egress: Egress = PUBLIC,
    ) -> None:
        self.emulated = machine.accelerator == "tcg"
        self.closed = False
        self._egress = egress
        self._lock, self._closing = threading.Lock(), threading.Lock()
        self._forwards: dict[int, int] = {}
        self._uplink: subprocess.Popen[bytes] | None = None
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._spawn(machine, media, in_pod, restoring, stack)
            try:
                self.monitor.execute("qmp_capabilities")
                if any(machine.networks) and not in_pod:
                    self._uplink = stack.enter_context(host.uplink(self.process.pid, self._log))
            except OSError as error:
                self.wait(1)
                raise OSError(self.log() or error) from error
            self._stack = stack.pop_all()

    def dial(self, port: int) -> socket.socket:
        """QEMU accepts a connection even if the guest's port is closed, and then hangs up."""
        with self._lock:
            if port not in self._forwards:
                self._forwards[port] = self._forward(port)
            self._parent.send(b".")
            if not (descriptors := socket.recv_fds(self._parent, 1, 1)[1]):
                raise ConnectionError("QEMU has ended")
        os.set_inheritable(descriptors[0], False)
        with socket.socket(fileno=descriptors[0]) as stream:
            stream.settimeout(_SECONDS)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stream.connect(("127.0.0.1", self._forwards[port]))
            stream.settimeout(None)
            return channel.stretched(stream) if self.emulated else stream.dup()

    def save(self, memory: IO[bytes]) -> None:
        """Stop the machine until `resume`, flush its disk, and write the rest of its state."""
        self.monitor.execute("stop")
        self.monitor.execute("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        with self._migration("migrate") as stream:
            while data := stream.recv(1 << 20):
                memory.write(data)
            memory.flush()

    def restore(self, memory: IO[bytes]) -> None:
        with self._migration("migrate-incoming") as stream:
            stream.sendfile(memory)
        self.resume()

    def resume(self) -> None:
        """After a `save` that failed, QEMU refuses until it has noticed the failure."""
        self._await_migration()
        self.monitor.execute("cont")

    def own(self, file: IO[bytes]) -> IO[bytes]:
        """The file, opened again for reading until this QEMU is closed."""
        with self._closing:
            if self.closed:
                raise ConnectionError("QEMU has ended")
            return self._stack.enter_context(reopened(file))

    def evidence(self) -> Evidence:
        answers = False
        with suppress(OSError):
            answers = self.monitor.execute("query-status")["running"]
        return Evidence(
            closed=self.closed,
            runs=answers,
            guest_stopped_it=self.monitor.events.get("SHUTDOWN", {}).get("guest", False),
            disk_error=self.monitor.events.get("BLOCK_IO_ERROR", {}).get("reason"),
            uplink_ended=self._uplink is not None and self._uplink.poll() is not None,
        )

    def wait(self, seconds: float) -> bool:
        """Whether QEMU has ended by then."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None

    def log(self) -> str:
        """The end of what QEMU and the guest's console printed."""
        with self._closing:
            return "" if self._log.closed else host.tail(self._log, 3000).replace("\r", "")

    def close(self) -> None:
        with self._closing:
            self.closed = True
            self._stack.close()

    def _spawn(
        self, machine: Hardware, media: Media, in_pod: bool, restoring: bool, stack: ExitStack
    ) -> None:
        self._parent, parents_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._parent.settimeout(_SECONDS)
        ours, qemus_end = socket.socketpair()
        self.monitor = Monitor(ours)
        stack.callback(self.monitor.close)
        stack.enter_context(self._parent)
        with parents_end, qemus_end, memory_file(host.RESOLV_CONF) as resolver:
            command = hardware.arguments(machine, media, qemus_end.fileno())
            command += ["-incoming", "defer"] if restoring else []
            if in_pod:
                command = confinement.in_pod(command)
            else:
                group = None if self.emulated else confinement.KVM.stat().st_gid
                rules = firewall.for_host(self._egress) if any(machine.networks) else ""
                command = confinement.on_host(
                    command, resolver=resolver, kvm_group=group, firewall=rules
                )
            self.process = subprocess.Popen(
                command,
                stdin=parents_end.fileno(),
                stdout=self._log,
                stderr=self._log,
                cwd="/",
                env={"PATH": host.PATH},
                pass_fds=[*media.descriptors, qemus_end.fileno(), resolver],
                start_new_session=True,
            )
        stack.callback(self._stop)

    def _stop(self) -> None:
        with suppress(OSError):
            self._parent.shutdown(socket.SHUT_RDWR)
        if not self.wait(_SECONDS):
            self.process.kill()

    def _forward(self, port: int) -> int:
        """A port of the namespace's loopback that now leads to the guest's."""
        first = max(self._forwards.values(), default=_FIRST_FORWARD) + 1
        for near in range(first, first + 100):
            rule = f"hostfwd_add {hardware.CONTROL} tcp:127.0.0.1:{near}-:{port}"
            refusal = self.monitor.execute("human-monitor-command", {"command-line": rule})
            if not refusal:
                return near
        raise OSError(refusal)

    @contextmanager
    def _migration(self, command: str) -> Iterator[socket.socket]:
        """Through a socket, which every version of QEMU takes."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                self.monitor.execute("getfd", {"fdname": "state"}, fds=[theirs.fileno()])
            ours.settimeout(_MIGRATION_SECONDS)
            self.monitor.execute(command, {"uri": "fd:state"})
            yield ours
        if (last := self._await_migration()) != "completed":
            raise OSError(f"{command} did not complete: {last}")

    def _await_migration(self) -> str | None:
        def status() -> str | None:
            return cast(str | None, self.monitor.execute("query-migrate").get("status"))

        poll(lambda: status() in ("completed", "failed"), timeout=_SECONDS, interval=_POLL)
        return status()


def reopened(file: IO[bytes]) -> IO[bytes]:
    """For reading, at a position of its own. The file needs no name."""
    return Path(f"/proc/self/fd/{file.fileno()}").open("rb")


@contextmanager
def memory_file(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("deskfarm"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
