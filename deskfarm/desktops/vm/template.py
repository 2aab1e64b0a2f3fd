"""An image on some hardware: booted once, and restored for each attempt on a disk of its own."""

import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import IO, Protocol

from deskfarm.core.assets import DISK_FILE
from deskfarm.core.errors import DesktopLost
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.vm import host, qcow
from deskfarm.desktops.vm.builtin_image import BuiltinImage
from deskfarm.desktops.vm.custom_image import CustomImage
from deskfarm.desktops.vm.desktop import Vm
from deskfarm.desktops.vm.hardware import Accelerator, Hardware, Layer, Media, arguments
from deskfarm.desktops.vm.qemu import Qemu
from deskfarm.desktops.vm.snapshots import Snapshot
from deskfarm.images import disk
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.store.asset_cache import AssetCache

_warn_once = functools.cache(logging.getLogger(__name__).warning)


class Image(Protocol):
    def identity(self) -> object:
        """Its `repr` changes whenever the image would boot into something else."""

    def hardware(self, accelerator: Accelerator, cpus: int) -> Hardware: ...

    def open(self, stack: ExitStack) -> Media:
        """Its files, none of which is ever written."""

    @property
    def disk_bytes(self) -> int: ...

    def make_disk(self, file: IO[bytes]) -> None:
        """Make the qcow2 that takes a boot's writes."""

    def desktop(self, qemu: Qemu) -> Vm: ...


def image_for(spec: DesktopSpec, settings: Settings) -> Image:
    if spec.image_digest:
        if (folder := AssetCache(settings).find(spec.image_digest)) is None:
            raise DesktopLost(f"the disk {spec.image} was removed from this node's cache")
        return CustomImage(folder / DISK_FILE, spec)
    if spec.image in settings.vm_images:
        return CustomImage(settings.vm_images[spec.image], spec)
    return BuiltinImage(disk.require(spec.image, settings), spec)


class Template:
    def __init__(self, spec: DesktopSpec, settings: Settings, *, in_pod: bool = False) -> None:
        self._name, self._in_pod = spec.image, in_pod
        self._egress = Egress.for_desktops(settings)
        self._image = image_for(spec, settings)
        # An imported disk's pod holds QEMU alone, and its operator has said whether KVM works.
        kernel = None if in_pod and spec.image_digest else disk.require_kernel(spec.image, settings)
        accelerator, warning = host.choose(kernel, settings, needs_kvm=spec.kvm, in_pod=in_pod)
        if warning:
            _warn_once(warning)
        cpus = (spec.cpus or settings.vm_cpus) if accelerator == "kvm" else 1
        self.hardware = self._image.hardware(accelerator, cpus)
        shape = arguments(self.hardware, Media(), 0)
        made_from = repr((self._image.identity(), shape, host.identity(accelerator)))
        folder = settings.vm_snapshots or settings.cache / "snapshots"
        self.identity = f"{spec.image}-{digest_of(made_from.encode())[:16]}"
        self.snapshot = Snapshot(folder / self.identity)

    def start(self, cancel_token: CancelToken) -> Vm:
        cancel_token.waiting = f"the VM image {self._name} is booting"
        try:
            if not self.snapshot.ensure(
                lambda partial: self._save(partial, cancel_token), cancel_token
            ):
                return self.boot(cancel_token)
            cancel_token.waiting = None
            return self.restore(cancel_token)
        except OSError as error:
            cancel_token.check()
            raise DesktopLost(f"the VM did not start: {error}") from error
        finally:
            cancel_token.waiting = None

    def boot(self, cancel_token: CancelToken) -> Vm:
        """Raises `OSError`."""
        with tempfile.TemporaryFile() as top:
            self._image.make_disk(top)
            with self._starting([top], cancel_token) as vm:
                vm.await_boot()
                vm.wake()
        return vm

    def restore(self, cancel_token: CancelToken) -> Vm:
        """Raises `OSError`. A snapshot that QEMU rejects is deleted, to be made again."""
        with (
            self.snapshot.memory.open("rb") as memory,
            self.snapshot.disk.open("rb") as booted,
            tempfile.TemporaryFile() as top,
        ):
            qcow.make_empty(top, self._image.disk_bytes)
            with self._starting([booted, top], cancel_token, restoring=True) as vm:
                try:
                    vm.qemu.restore(memory)
                except OSError:
                    if vm.qemu.wait(10) and vm.qemu.process.returncode == 1:
                        self.snapshot.discard()
                    raise
                vm.wake()
        return vm

    def restore_saved(
        self,
        client: Vm,
        memory: IO[bytes],
        overlays: Sequence[IO[bytes]],
        cancel_token: CancelToken,
    ) -> Vm:
        """A copy of the VM that `client` talked to when it was saved. Raises `OSError`."""
        with tempfile.TemporaryFile() as top:
            qcow.make_empty(top, self._image.disk_bytes)
            with self._starting([*overlays, top], cancel_token, restoring=True, like=client) as vm:
                vm.qemu.restore(memory)
                vm.wake()
        return vm

    def _save(self, snapshot: Snapshot, cancel_token: CancelToken) -> None:
        with snapshot.disk.open("w+b") as top, snapshot.memory.open("wb") as memory:
            self._image.make_disk(top)
            with self._starting([top], cancel_token) as vm:
                vm.await_boot()
                vm.qemu.save(memory)
            vm.close()

    @contextmanager
    def _starting(
        self,
        overlays: Sequence[IO[bytes]],
        cancel_token: CancelToken,
        *,
        restoring: bool = False,
        like: Vm | None = None,
    ) -> Iterator[Vm]:
        """The VM outlives the block, unless that fails."""
        with ExitStack() as files:
            media = self._image.open(files)
            layers = [*media.disk, *(Layer(file.fileno(), "qcow2") for file in overlays)]
            media = replace(media, disk=layers)
            qemu = Qemu(
                self.hardware, media, in_pod=self._in_pod, restoring=restoring, egress=self._egress
            )
        with ExitStack() as unless_started:
            unless_started.enter_context(closing(qemu))
            try:
                with cancel_token.interrupting(qemu.close):
                    vm = like.client_for(qemu) if like else self._image.desktop(qemu)
                    vm.template_identity = self.identity
                    vm.overlays = [qemu.own(file) for file in overlays]
                    yield vm
            except OSError as error:
                raise OSError(f"{error}\n{qemu.log()}".strip()) from error
            unless_started.pop_all()
