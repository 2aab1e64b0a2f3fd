"""The `vm` backend: a desktop under QEMU, restored from a snapshot onto a disk of its own."""

from deskfarm import images
from deskfarm.core.assets import is_disk
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.desktops.backend import Backend, SavedState
from deskfarm.desktops.pod import PodBackend
from deskfarm.desktops.vm import host
from deskfarm.desktops.vm.desktop import Vm
from deskfarm.desktops.vm.disk_transfer import StoredDisk
from deskfarm.desktops.vm.saved_state import save
from deskfarm.desktops.vm.template import Template, image_for
from deskfarm.images import disk
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say, install_packages
from deskfarm.store.asset_cache import AssetCache


class VmBackend(Backend):
    can_save_state = True
    deviations = ("VMs are restored from a snapshot of one boot, on deskfarm's own QEMU hardware.",)

    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        _check_name(spec.image, settings)
        if obstacle := host.obstacle(network=spec.network):
            raise BadInput(f"desktop=vm: {obstacle}")
        # An imported disk is the scheduler's to find, and is fetched when an attempt needs it.
        if spec.image in settings.vm_images or not is_custom_disk(spec.image, settings):
            image_for(spec.model_copy(update={"image_digest": None}), settings)
        kernel = disk.require_kernel(spec.image, settings)
        warning = host.choose(kernel, settings, needs_kvm=spec.kvm)[1]
        warnings = [warning] if warning else []
        if is_custom_disk(spec.image, settings):
            warnings.append(
                f"{spec.image} is not our image, so its graders are within the agent's reach"
            )
        return warnings

    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        if self.runs_in_pod(settings):
            return PodBackend().start(spec, settings, cancel_token)
        return start(spec, settings, cancel_token)

    def save_state(
        self, desktop: Desktop, spec: DesktopSpec, settings: Settings
    ) -> SavedState | None:
        """A VM in a pod is beyond the worker's reach."""
        return save(desktop, spec, settings) if isinstance(desktop, Vm) else None

    def admit(self, spec: RunSpec, settings: Settings) -> None:
        if not is_disk(spec.desktop.image):  # An imported disk needs no container image.
            PodBackend().admit(spec, settings)
        if spec.desktop.kvm and settings.vm_accelerator == "tcg":
            raise BadInput(
                "desktop.kvm: this farm emulates its VMs. Give it KVM (the chart's "
                "desktops.vm.kvmResource), or set desktop.kvm=false"
            )

    def has_custom_image(self, spec: DesktopSpec, settings: Settings) -> bool:
        return spec.image_digest is not None or spec.image in settings.vm_images

    def imported_disk(self, spec: DesktopSpec, settings: Settings) -> str | None:
        listed = {*settings.vm_images, *settings.desktop_images.get("vm", {})}
        return spec.image if is_disk(spec.image) and spec.image not in listed else None

    def runs_in_pod(self, settings: Settings) -> bool:
        return PodBackend().runs_in_pod(settings)

    def findings(self, settings: Settings) -> list[Finding]:
        if obstacle := host.obstacle():
            return [Finding("VMs", False, obstacle, required=False)]
        found = []
        for name in dict.fromkeys((*images.names(settings), *settings.vm_images)):
            try:
                image_for(DesktopSpec(image=name), settings)
                ok, detail = True, "ready"
            except BadInput as error:
                ok, detail = False, str(error).removeprefix("desktop=vm: ")
            found.append(
                Finding(f"VM image {name}", ok, detail, required=name in settings.vm_images)
            )
        try:
            why = host.kvm_obstacle(disk.require_kernel(DesktopSpec().image, settings))
        except BadInput:
            return found
        detail = f"{host.EMULATED}, because {why}" if why else "a kernel boots under it"
        return [*found, Finding("KVM", not why, detail, required=settings.vm_accelerator == "kvm")]


def start(
    spec: DesktopSpec, settings: Settings, cancel_token: CancelToken | None = None
) -> Desktop:
    """A VM on this machine. The first start boots the image, and later ones restore a snapshot."""
    cancel_token = cancel_token or CancelToken()
    if digest := spec.image_digest:
        AssetCache(settings).fetch(digest, StoredDisk(digest, settings, cancel_token), cancel_token)
    return Template(spec, settings).start(cancel_token)


def is_custom_disk(image: str, settings: Settings) -> bool:
    """Whether the name is that of a disk which boots by itself: a local file, or an import."""
    return image in settings.vm_images or (is_disk(image) and image not in images.names(settings))


def ensure(image: str, settings: Settings, say: Say) -> None:
    """Install QEMU and build what it boots. A custom disk needs only the kernel that tries KVM."""
    _check_name(image, settings)
    if is_custom_disk(image, settings):
        install_packages([*host.PACKAGES.values(), "ovmf"], say)
        disk.ensure_kernel(settings, say)
    else:
        install_packages(list(host.PACKAGES.values()), say)
        disk.ensure(image, settings, say)


def _check_name(image: str, settings: Settings) -> None:
    known = [*images.names(settings), *settings.vm_images]
    if image not in known and not is_disk(image):
        raise BadInput(
            f"desktop.image: there is no image {image!r}{suggest(image, known)}: use "
            f"{' or '.join(known)}, import a disk of your own, or name one in DESKFARM_VM_IMAGES"
        )
