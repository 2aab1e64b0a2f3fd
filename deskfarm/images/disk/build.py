"""Making a VM's disk and fetching its kernel, as root or as an ordinary user, with no mount."""

import io
import shlex
import subprocess
import tarfile
from pathlib import Path, PurePosixPath

from deskfarm.core.errors import BadInput
from deskfarm.core.limits import MIB
from deskfarm.images import build, userns
from deskfarm.images.disk import cpio
from deskfarm.images.keyring import debian_keyring

PACKAGES = ("linux-image-cloud-amd64", "busybox-static", "sudo")
MODULES = (
    *("virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci"),
    *("virtio_blk", "failover", "net_failover", "virtio_net", "overlay"),
)
"""Each kernel module comes after the modules that it needs."""

_SUDO = ("etc/pam.d/sudo", "usr/bin/sudo", "usr/libexec/sudo/")
_BLOCK = 4096


def make_disk(root: Path, target: Path, log: Path) -> None:
    """Copy the tree `root` into an ext4 file. Inside, root owns all of it."""
    find: list[str | Path] = ["find", root, "-printf", "%i %s\n"]
    listed = subprocess.run(find, capture_output=True, text=True, check=True, timeout=600).stdout
    sizes = dict(map(str.split, listed.splitlines())).values()
    blocks = sum(int(size) // _BLOCK + 1 for size in sizes) * 21 // 20 + 64 * MIB // _BLOCK
    # In this namespace the tree's one owner is root. It may be unable to reach the cache by name.
    mke2fs = [*userns.unprivileged(), "unshare", "--map-root-user", "/sbin/mke2fs", "-qF"]
    mke2fs += ["-t", "ext4", "-O", "^has_journal,^metadata_csum", "-b", str(_BLOCK), "-m", "0"]
    mke2fs += ["-N", str(len(sizes) + 1024), "-d", ".", "/proc/self/fd/3", str(blocks)]
    target.touch()
    target.chmod(0o666)
    script = f"cd {shlex.quote(str(root))} && {shlex.join(mke2fs)} 3<> {shlex.quote(str(target))}"
    build.run("mke2fs", ["sh", "-c", script], log)


def fetch_kernel(folder: Path, mirror: str | None, log: Path) -> None:
    """Make `vmlinuz`, and `initrd`: busybox, the modules, and a tar of the real sudo."""
    unpacked = folder / "packages.tar"
    with debian_keyring() as keyring:
        command = build.mmdebstrap("extract", PACKAGES, mirror, keyring)
        script = f"{shlex.join(command)} > {shlex.quote(str(unpacked))}"
        build.run("mmdebstrap", ["sh", "-c", script], log)
    with tarfile.open(unpacked) as tar:
        (folder / "vmlinuz").write_bytes(_read(tar, "boot/vmlinuz-*"))
        files = {f"{n:02}-{name}.ko": _read(tar, f"{name}.ko") for n, name in enumerate(MODULES)}
        files |= {"busybox": _read(tar, "bin/busybox"), "sudo.tar": _sudo(tar)}
    (folder / "initrd").write_bytes(cpio.archive(files))
    unpacked.unlink()


def _read(tar: tarfile.TarFile, pattern: str) -> bytes:
    for member in tar:
        if member.isfile() and PurePosixPath(member.name).match(pattern):
            return (tar.extractfile(member) or io.BytesIO()).read()
    raise BadInput(f"the VM's kernel was not built: {', '.join(PACKAGES)} hold no {pattern}")


def _sudo(tar: tarfile.TarFile) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as part:
        for member in tar:
            if member.name.removeprefix("./").startswith(_SUDO):
                part.addfile(member, tar.extractfile(member) if member.isfile() else None)
    return buffer.getvalue()
