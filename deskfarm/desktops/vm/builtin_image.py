"""Our own image in a VM. It has the guest and the sealed grader of a sandbox, and real root."""

import json
import os
import socket
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from typing import IO

from deskfarm.core import limits
from deskfarm.core.actions import Completed
from deskfarm.core.model import digest_of
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import channel, layer
from deskfarm.desktops.client import GRACE_SECONDS, reason
from deskfarm.desktops.vm import qcow
from deskfarm.desktops.vm.desktop import BOOT_SECONDS, Vm
from deskfarm.desktops.vm.hardware import Accelerator, Hardware, Media
from deskfarm.desktops.vm.qemu import Qemu, memory_file
from deskfarm.guest.init import vm
from deskfarm.images.disk import Disk


class BuiltinVm(Vm):
    _key = vm.FIRST_KEY

    def dial(self) -> socket.socket:
        return self._dial(vm.GUEST)

    def await_boot(self) -> None:
        dial_machine = partial(self._dial, vm.MACHINE)
        self.retry(lambda: channel.post(dial_machine, "/health", b"", {}, 0.2), BOOT_SECONDS)
        channel.post(self.dial, "/health", b"", {}, BOOT_SECONDS)
        # The first action would otherwise wait for pyautogui to load, after every restore.
        self.warm_up()

    def wake(self) -> None:
        key = os.urandom(len(vm.FIRST_KEY))
        body = json.dumps({"time": time.time(), "seed": os.urandom(32).hex(), "key": key.hex()})
        reply = channel.post(
            lambda: self._dial(vm.MACHINE), "/wake", body.encode(), channel.JSON, GRACE_SECONDS
        )
        if reply.status != 200:
            raise OSError(reason(reply))
        self._key = key

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        completed = self.run_sealed_by_init(lambda: self._dial(vm.GRADERS), script, files, timeout)
        self.check_host()
        return completed

    def _dial(self, target: bytes) -> socket.socket:
        """A connection opens with the VM's key, and a letter for the server to reach."""
        stream = self.qemu.dial(vm.PORT)
        try:
            stream.sendall(self._key + target)
        except OSError:
            stream.close()
            raise
        return stream


class BuiltinImage:
    def __init__(self, disk: Disk, spec: DesktopSpec) -> None:
        self._disk, self._spec = disk, spec

    @cached_property
    def _initrd(self) -> bytes:
        return self._disk.initrd(layer.archive(self._disk.image, network=self._spec.network))

    def identity(self) -> object:
        return self._disk.uuid, digest_of(self._initrd), self._spec.disk_mb

    def hardware(self, accelerator: Accelerator, cpus: int) -> Hardware:
        spec = self._spec
        options = f"--width={spec.width} --height={spec.height} --processes={spec.processes}"
        return Hardware(
            accelerator,
            cpus,
            spec.memory_mb,
            networks=(False, True) if spec.network else (False,),
            kernel_line=f"-- init {options}",
        )

    def open(self, stack: ExitStack) -> Media:
        return Media(
            image=stack.enter_context(self._disk.image.root.open("rb")).fileno(),
            kernel=stack.enter_context(self._disk.kernel.file.open("rb")).fileno(),
            initrd=stack.enter_context(memory_file(self._initrd)),
        )

    @property
    def disk_bytes(self) -> int:
        return self._spec.disk_mb * limits.MIB

    def make_disk(self, file: IO[bytes]) -> None:
        qcow.make_ext4(file, self._spec.disk_mb)

    def desktop(self, qemu: Qemu) -> Vm:
        return BuiltinVm(qemu, (self._spec.width, self._spec.height))
