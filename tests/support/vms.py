"""Real VMs for tests, and a bootable qcow2 such as a user might bring."""

import struct
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from deskfarm import desktops
from deskfarm.core.limits import MIB
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import layer, vm
from deskfarm.images import disk

OSWORLD_GUEST = Path(__file__).parent / "plain_guest"

_BOOT_BYTES = 32 * MIB
_KERNEL_LINE = "loglevel=0 panic=-1 no_timer_check nolapic_timer tsc=reliable mitigations=off"
# Without a loader at this path, the firmware spends minutes trying to boot from the network.
_INSTALL_SYSTEMD_BOOT = """
    mmd -i boot EFI EFI/BOOT loader loader/entries
    mcopy -i boot /usr/lib/systemd/boot/efi/systemd-bootx64.efi ::EFI/BOOT/BOOTX64.EFI
    mcopy -i boot linux.conf ::loader/entries
"""


@contextmanager
def starter(settings, **defaults):
    """Gives a function that starts VMs from `DesktopSpec`'s fields. They end with the block."""
    with ExitStack() as stack:

        def start(**fields):
            spec = DesktopSpec(**{"backend": "vm", **defaults, **fields})
            return stack.enter_context(closing(desktops.start(spec, settings)))

        yield start


def custom_settings(folder, *, uefi=False):
    """Settings in which the image `custom` is a `custom_disk`."""
    vm.ensure("base", Settings(), print)
    file = custom_disk(folder, uefi=uefi)
    settings = Settings(vm_images={"custom": file}, vm_snapshots=folder / "kept")
    vm.ensure("custom", settings, print)
    return settings


def custom_disk(folder, *, uefi=False):
    """A qcow2 that boots by itself into `OSWORLD_GUEST`.

    To be quick, it rests on the file of `base`, and adds a boot sector and a boot partition.
    `uefi` needs Debian's systemd-boot-efi, and under emulation adds half a minute to a boot.
    """
    base = disk.require("base", Settings())
    files = {name: (OSWORLD_GUEST / name).read_bytes() for name in ("init", "server.py")}
    (folder / "initrd").write_bytes(base.kernel.initrd(files | {"Xauthority": layer._xauthority()}))
    line = f"{_KERNEL_LINE} initrd=initrd"
    (folder / "syslinux.cfg").write_text(f"DEFAULT vmlinuz {line}\n")
    (folder / "linux.conf").write_text(f"linux /vmlinuz\noptions {line}\n")

    start = -(-base.image.root.stat().st_size // MIB) * MIB
    code = b"" if uefi else Path("/usr/lib/syslinux/mbr/mbr.bin").read_bytes()
    partition = struct.pack("<B3xB3xII", 0x80, 0x0E, start // 512, _BOOT_BYTES // 512)
    (folder / "mbr").write_bytes(code.ljust(446, b"\0") + partition.ljust(64, b"\0") + b"\x55\xaa")
    loader = _INSTALL_SYSTEMD_BOOT if uefi else "syslinux --install boot"
    script = f"""
        mformat -C -i boot -T {_BOOT_BYTES // 512} -h 64 -s 32 -H {start // 512}
        mcopy -i boot "$0" initrd syslinux.cfg ::
        {loader}
        qemu-img create -q -f qcow2 -F raw -b "$1" custom.qcow2 {start + _BOOT_BYTES}
        qemu-io -c 'write -s mbr 0 512' -c 'write -s boot {start} {_BOOT_BYTES}' custom.qcow2
    """
    command = ["sh", "-ec", script, base.kernel.file, base.image.root]
    subprocess.run(command, cwd=folder, check=True, timeout=300)
    return folder / "custom.qcow2"
