"""A user's own qcow2 in a VM. It boots by itself, and serves OSWorld's guest API."""

import io
import logging
import os
import shlex
import socket
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from PIL import Image

from deskfarm.core.actions import Completed
from deskfarm.core.desktop import GUEST_PORT, PASSWORD
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import channel
from deskfarm.desktops.osworld_guest.linux import OSWorldGuestClient
from deskfarm.desktops.vm import qcow
from deskfarm.desktops.vm.desktop import BOOT_SECONDS, Vm
from deskfarm.desktops.vm.hardware import UEFI, Accelerator, Hardware, Layer, Media
from deskfarm.desktops.vm.qemu import Qemu

log = logging.getLogger(__name__)

_ADDRESS = "10.0.2.15"
"""What QEMU's DHCP gives the guest."""

_WAKE = """
import fcntl, sys, time
time.clock_settime(time.CLOCK_REALTIME, float(sys.argv[1]))
with open("/dev/urandom", "wb", buffering=0) as pool:
    pool.write(bytes.fromhex(sys.argv[2]))
    fcntl.ioctl(pool, 0x5207)  # RNDRESEEDCRNG
"""


class CustomVm(Vm, OSWorldGuestClient):
    def dial(self) -> socket.socket:
        return self.qemu.dial(GUEST_PORT)

    def dial_port(self, port: int) -> socket.socket:
        # Only the guest can tell, because QEMU accepts either way. A trial would use up a listener.
        listeners = self.execute(["ss", "-Hltn", f"sport = :{port}"]).output
        addresses = {line.split()[3].rpartition(":")[0] for line in listeners.splitlines()}
        if not addresses & {"*", "0.0.0.0", _ADDRESS}:
            raise ConnectionRefusedError(f"nothing listens on port {port} of the VM's network card")
        with self.diagnosing(f"port {port}"):
            return self.qemu.dial(port)

    def fault(self, symptom: str) -> DeskfarmError:
        fault = super().fault(symptom)
        # A shutdown that the agent clicked for comes a minute later.
        return fault if self.qemu.evidence().guest_stopped_it else self.activity.review(fault)

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        completed = super().run_sealed(script, files, timeout=timeout)
        self.check_host()
        return completed

    def await_boot(self) -> None:
        try:
            self.retry(lambda: channel.get(self.dial, "/platform", 0.5), BOOT_SECONDS)
        except OSError as error:
            how = "stopped" if self.qemu.wait(0) else "ran out of time"
            raise OSError(f"it {how} before anything served port {GUEST_PORT}") from error
        self.warm_up()
        try:
            size = Image.open(io.BytesIO(self.observe())).size
        except DeskfarmError as error:
            raise OSError(error) from error
        if size != self.size:
            raise OSError(
                "its screen is fixed: set desktop.width={} desktop.height={}".format(*size)
            )

    def wake(self) -> None:
        words = "python3", "-c", _WAKE, f"{time.time():.3f}", os.urandom(32).hex()
        script = f"echo {PASSWORD} | sudo -S {shlex.join(words)}"
        try:
            done = self.execute(script, shell=True)
        except DeskfarmError as error:
            raise OSError(error) from error
        if done.exit_code != 0:
            log.warning("A VM keeps its snapshot's clock or random seed: %s", done.stderr.strip())


class CustomImage:
    def __init__(self, path: Path, spec: DesktopSpec) -> None:
        self._spec = spec
        source = "desktop.image" if spec.image_digest else "DESKFARM_VM_IMAGES"
        try:
            self._chain = qcow.chain(path)
            self._uefi = not qcow.has_boot_code(path)
        except OSError as error:
            raise BadInput(f"{source}: {spec.image}: {error}") from error
        if other := [file for file in self._chain if file.format not in ("qcow2", "raw")]:
            raise BadInput(
                f"{source}: {spec.image}: {other[0].path} is {other[0].format}: "
                "join the files with `qemu-img convert -O qcow2`"
            )
        if self._uefi and not Path(UEFI).exists():
            raise BadInput(f"{source}: {path} needs UEFI: run `deskfarm setup --vm {spec.image}`")

    def identity(self) -> object:
        stats = (file.path.stat() for file in self._chain)
        return self._spec.image_digest or [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    def hardware(self, accelerator: Accelerator, cpus: int) -> Hardware:
        spec = self._spec
        screen = spec.width, spec.height
        return Hardware(accelerator, cpus, spec.memory_mb, (spec.network,), screen, self._uefi)

    def open(self, stack: ExitStack) -> Media:
        files = [(stack.enter_context(file.path.open("rb")), file.format) for file in self._chain]
        return Media(disk=[Layer(file.fileno(), format_) for file, format_ in files])

    @property
    def disk_bytes(self) -> int:
        return self._chain[-1].size

    def make_disk(self, file: IO[bytes]) -> None:
        qcow.make_empty(file, self.disk_bytes)

    def desktop(self, qemu: Qemu) -> Vm:
        return CustomVm(qemu, (self._spec.width, self._spec.height))
