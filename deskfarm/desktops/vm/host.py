"""What a VM needs of the host, and whether its KVM really works."""

import functools
import os
import platform
import shutil
import subprocess
import threading
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.desktops import firewall
from deskfarm.desktops.host import PATH
from deskfarm.desktops.vm import hardware
from deskfarm.desktops.vm.confinement import KVM
from deskfarm.desktops.vm.hardware import Accelerator, Hardware, Media
from deskfarm.desktops.vm.qemu import Qemu, memory_file
from deskfarm.images import userns
from deskfarm.images.disk import Kernel

PACKAGES = {
    hardware.QEMU: "qemu-system-x86",
    "qemu-img": "qemu-utils",
    "mke2fs": "e2fsprogs",
    "bwrap": "bubblewrap",
    "ip": "iproute2",
    "slirp4netns": "slirp4netns",
}
EMULATED = "VMs are emulated, and many times slower"

_PROBE_SECONDS = 20
_PROBE = b"#!/busybox sh\necho it-boots\n/busybox reboot -f\n"
_probing = threading.Lock()


def obstacle(*, network: bool = False) -> str | None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"VMs need Linux on x86-64, and this is {platform.platform(terse=True)}"
    if missing := [name for tool, name in PACKAGES.items() if not shutil.which(tool, path=PATH)]:
        return f"this host lacks {' and '.join(missing)}: run `deskfarm setup --vm`"
    if network and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return (
            "desktop.network needs /dev/net/tun: `sudo modprobe tun; sudo chmod 666 /dev/net/tun`"
        )
    return userns.obstacle() or (firewall.obstacle() if network else None)


def choose(
    kernel: Kernel | None, settings: Settings, *, needs_kvm: bool = False, in_pod: bool = False
) -> tuple[Accelerator, str | None]:
    """The accelerator, and a warning if it is a second best. `kernel` is booted as a trial."""
    is_emulated = settings.vm_accelerator == "tcg"
    why = "DESKFARM_VM_ACCELERATOR is tcg" if is_emulated else kvm_obstacle(kernel, in_pod=in_pod)
    if not why:
        return "kvm", None
    if needs_kvm:
        raise BadInput(f"desktop.kvm is true, but {why}")
    if is_emulated:
        return "tcg", None
    if settings.vm_accelerator == "kvm":
        raise BadInput(f"DESKFARM_VM_ACCELERATOR is kvm, but {why}")
    return "tcg", f"{EMULATED}, because {why}"


def kvm_obstacle(kernel: Kernel | None, *, in_pod: bool = False) -> str | None:
    with _probing:
        return _kvm_obstacle(kernel, in_pod)


def why_no_boot(
    kernel: Kernel, accelerator: Accelerator, seconds: float, *, in_pod: bool = False
) -> str | None:
    """Tries a boot, because under some hypervisors /dev/kvm opens and yet no kernel boots."""
    machine = Hardware(accelerator, 1, 256, kernel_line="")
    try:
        with kernel.file.open("rb") as file, memory_file(kernel.initrd({"init": _PROBE})) as initrd:
            qemu = Qemu(machine, Media(kernel=file.fileno(), initrd=initrd), in_pod=in_pod)
    except OSError as error:
        return str(error).strip().rpartition("\n")[2]
    try:
        qemu.wait(seconds)
        return None if "it-boots" in qemu.log() else f"no kernel booted in {seconds:g} s"
    finally:
        qemu.close()


@functools.cache
def identity(accelerator: Accelerator) -> tuple[str, ...]:
    """What a snapshot depends on here: QEMU's version and, under KVM, the processor's features."""
    command = [hardware.QEMU, "--version"]
    version = subprocess.run(command, capture_output=True, env={"PATH": PATH}, timeout=120).stdout
    lines = Path("/proc/cpuinfo").read_text().splitlines() if accelerator == "kvm" else []
    processor = {line for line in lines if line.startswith(("model name", "flags"))}
    return version.decode().partition(" (")[0], *sorted(processor)


@functools.cache
def _kvm_obstacle(kernel: Kernel | None, in_pod: bool) -> str | None:
    if not KVM.exists():
        return f"there is no {KVM}"
    if not os.access(KVM, os.R_OK | os.W_OK):
        return f"this user cannot open {KVM}: add it to that file's group"
    why = why_no_boot(kernel, "kvm", _PROBE_SECONDS, in_pod=in_pod) if kernel else None
    return why and f"KVM does not work here ({why})"
