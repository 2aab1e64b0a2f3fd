"""Built disks and kernels, in `CACHE/disks/NAME-DIGEST`.

As with images, a folder gets its name when it is complete, and never changes. Anyone may read it,
because a pod's user is not the one who built it.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from filelock import FileLock

from deskfarm import images
from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.images.cache import versions_of
from deskfarm.images.disk import build, cpio
from deskfarm.images.recipe import SUITE, Recipe
from deskfarm.images.staging import staged
from deskfarm.runtime.packages import Say, install_packages

_BUILDER_VERSION = 1
"""Raise it when `build` makes something different from the same input."""
_KEEP_UNUSED_SECONDS = 24 * 3600
_UUID_OFFSET = 1128


@dataclass(frozen=True)
class Kernel:
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "vmlinuz"

    def initrd(self, files: dict[str, bytes]) -> bytes:
        """What the kernel starts from, with `files` added."""
        return (self.folder / "initrd").read_bytes() + cpio.archive(files)


@dataclass(frozen=True)
class Disk:
    image: images.Image
    """Its `root` is an ext4 file."""
    kernel: Kernel

    @property
    def folders(self) -> tuple[Path, Path]:
        """All that a machine needs of the cache to boot it."""
        return self.image.folder, self.kernel.folder

    @property
    def uuid(self) -> str:
        """Differs between two builds of one recipe."""
        with self.image.root.open("rb") as file:
            return os.pread(file.fileno(), 16, _UUID_OFFSET).hex()

    def initrd(self, layer: bytes) -> bytes:
        """`layer` is a tar to lay over the disk."""
        scripts = resources.files(__package__).joinpath("boot").iterdir()
        files = {script.name: script.read_bytes() for script in scripts}
        return self.kernel.initrd(dict(sorted(files.items())) | {"layer.tar": layer})


def require(name: str, settings: Settings) -> Disk:
    image = _image(name, settings)
    _require(image.folder, f"the VM disk of {name}", name)
    return Disk(image, require_kernel(name, settings))


def require_kernel(image: str, settings: Settings) -> Kernel:
    kernel = _kernel(settings)
    _require(kernel.folder, "the VMs' kernel", image)
    return kernel


def ensure(name: str, settings: Settings, say: Say) -> None:
    def make(folder: Path, log: Path) -> None:
        install_packages(["e2fsprogs"], say)
        source = images.require(name, settings)
        with source.in_use():
            build.make_disk(source.root, folder / "root", log)

    if not (folder := _image(name, settings).folder).exists():
        images.ensure(name, settings, say)
        _make_once(folder, f"the VM disk of {name}", make, say)
    ensure_kernel(settings, say)


def ensure_kernel(settings: Settings, say: Say) -> None:
    def make(folder: Path, log: Path) -> None:
        install_packages(["mmdebstrap", "debian-archive-keyring", "uidmap"], say)
        build.fetch_kernel(folder, settings.debian_mirror, log)

    if not (folder := _kernel(settings).folder).exists():
        _make_once(folder, "the VMs' kernel", make, say)


def _image(name: str, settings: Settings) -> images.Image:
    recipe = Recipe.named(name, settings)
    return images.Image(recipe, _folder(name, recipe.digest, settings))


def _kernel(settings: Settings) -> Kernel:
    return Kernel(_folder("kernel", (SUITE, build.PACKAGES, build.MODULES), settings))


def _folder(name: str, built_from: object, settings: Settings) -> Path:
    digest = digest_of(repr((_BUILDER_VERSION, built_from)).encode())[:12]
    return settings.cache / "disks" / f"{name}-{digest}"


def _require(folder: Path, what: str, image: str) -> None:
    if not os.access(folder, os.F_OK):
        raise BadInput(
            f"desktop=vm: {what} is missing or out of date in {folder.parent}: "
            f"run `deskfarm setup --vm {image}`"
        )
    if os.access(folder, os.W_OK):
        os.utime(folder)  # Keeps it from being pruned.


def _make_once(folder: Path, what: str, make: Callable[[Path, Path], None], say: Say) -> None:
    name = folder.name.rpartition("-")[0]
    partial, log = folder.with_name(f"{name}.partial"), folder.with_name(f"{name}.log")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{name}.lock"), timeout=3600):
            if folder.exists():
                return
            say(f"Building {what} in {folder.parent} (once)")
            for old in versions_of(name, folder.parent):
                if time.time() - old.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                    shutil.rmtree(old, ignore_errors=True)  # A running VM has its files open.
            log.write_text("")
            with staged(folder, partial):
                partial.mkdir(mode=0o700)
                make(partial, log)
                for path in partial.iterdir():
                    path.chmod(0o444)
                partial.chmod(0o755)
    except (OSError, subprocess.SubprocessError) as error:
        raise BadInput(f"DESKFARM_CACHE: cannot build {what} there: {error}") from error
