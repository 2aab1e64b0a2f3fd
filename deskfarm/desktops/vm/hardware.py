"""A virtual machine's parts, and the QEMU arguments that make them. No I/O.

QEMU gets its files as descriptors, never by name, so it needs to see none of the host's folders.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Accelerator = Literal["kvm", "tcg"]

QEMU = "qemu-system-x86_64"
UEFI = "/usr/share/ovmf/OVMF.fd"
CONTROL = "control"
"""The network on which the worker reaches the guest."""

_ACCELERATORS = {
    "kvm": ["-accel", "kvm", "-cpu", "host"],
    # One instruction is one nanosecond: see `channel.stretched`.
    # Emulated vector extensions are slower than none.
    "tcg": [
        *("-accel", "tcg,tb-size=256", "-icount", "shift=0"),
        *("-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"),
    ],
}
# A panic ends QEMU at once, and its trace does not bury the reason that init gave.
_CONSOLE = "console=ttyS0 loglevel=0 panic=-1"
_KERNEL_OPTIONS = {
    "kvm": _CONSOLE,
    # Linux measures its timers by spinning, which is slower to emulate than the rest of its boot.
    "tcg": f"{_CONSOLE} no_timer_check nolapic_timer tsc=reliable mitigations=off",
}


@dataclass(frozen=True)
class Hardware:
    """A snapshot restores only on equal hardware."""

    accelerator: Accelerator
    cpus: int
    memory_mb: int
    networks: tuple[bool, ...] = ()
    """For each card, whether it leads out. The first is `CONTROL`."""
    screen: tuple[int, int] | None = None
    uefi: bool = False
    kernel_line: str | None = None
    """For a kernel that QEMU loads itself. Its console is QEMU's output."""


@dataclass(frozen=True)
class Layer:
    descriptor: int
    format: str


@dataclass(frozen=True)
class Media:
    """Open files."""

    disk: Sequence[Layer] = ()
    """From the bottom up. Only the last is written."""
    image: int | None = None
    """A raw disk that comes first, and cannot be written."""
    kernel: int | None = None
    initrd: int | None = None

    @property
    def descriptors(self) -> list[int]:
        single = (self.image, self.kernel, self.initrd)
        return [layer.descriptor for layer in self.disk] + [fd for fd in single if fd is not None]


def arguments(hardware: Hardware, media: Media, monitor: int) -> list[str]:
    argv = [QEMU, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"]
    argv += ["-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"]
    argv += ["-chardev", f"socket,id=monitor,fd={monitor}", "-mon", "monitor,mode=control"]
    argv += ["-machine", "q35,sata=off,smbus=off", *_ACCELERATORS[hardware.accelerator]]
    argv += ["-smp", str(hardware.cpus), "-m", str(hardware.memory_mb)]
    for index, leads_out in enumerate(hardware.networks):
        name = "outside" if index else CONTROL
        argv += ["-netdev", f"user,id={name},ipv6=off,restrict={'off' if leads_out else 'on'}"]
        argv += ["-device", f"virtio-net-pci,netdev={name},romfile="]
    if hardware.screen:
        argv += ["-device", "VGA,vgamem_mb=256,edid=on,xres={},yres={}".format(*hardware.screen)]
    if hardware.uefi:
        argv += ["-bios", UEFI]
    if hardware.kernel_line is not None:
        line = f"{_KERNEL_OPTIONS[hardware.accelerator]} {hardware.kernel_line}"
        argv += ["-serial", "stdio", "-append", line]
    for option, descriptor in (("-kernel", media.kernel), ("-initrd", media.initrd)):
        if descriptor is not None:
            argv += [option, f"/proc/self/fd/{descriptor}"]
    if media.image is not None:
        argv += _disk("image", [Layer(media.image, "raw")], writable=False)
    if media.disk:
        argv += _disk("disk", media.disk, writable=True)
    return argv


def _disk(name: str, layers: Sequence[Layer], *, writable: bool) -> list[str]:
    argv, below = [], None
    for index, layer in enumerate(layers):
        fd = layer.descriptor
        node = {
            "node-name": f"{name}{index}",
            "driver": layer.format,
            "read-only": not writable or index < len(layers) - 1,
            "cache": {"no-flush": True},
            "file": {"driver": "file", "filename": f"/dev/fdset/{fd}", "locking": "off"},
            **({"backing": below} if layer.format == "qcow2" else {}),
        }
        argv += ["-add-fd", f"fd={fd},set={fd}", "-blockdev", json.dumps(node)]
        below = f"{name}{index}"
    return [*argv, "-device", f"virtio-blk-pci,id={name},drive={below},werror=report"]
