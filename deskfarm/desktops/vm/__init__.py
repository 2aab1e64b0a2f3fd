"""The `vm` backend: a desktop under QEMU, restored from a snapshot onto a disk of its own."""

from deskfarm import images
from deskfarm.core.assets import is_disk
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.vm import host
from deskfarm.desktops.vm.disk_transfer import StoredDisk
from deskfarm.desktops.vm.template import Template, image_for
from deskfarm.images import disk
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say, install_packages
from deskfarm.store.asset_cache import AssetCache

__all__ = ["check", "ensure", "findings", "is_users", "start"]


def start(
    spec: DesktopSpec, settings: Settings, cancel_token: CancelToken | None = None
) -> Desktop:
    """The first start of an image in a shape boots it. Later ones restore it."""
    cancel_token = cancel_token or CancelToken()
    if digest := spec.image_digest:
        AssetCache(settings).fetch(digest, StoredDisk(digest, settings, cancel_token), cancel_token)
    return Template(spec, settings).start(cancel_token)


def is_users(image: str, settings: Settings) -> bool:
    """Whether it is a disk that boots by itself: a file of this machine's, or an imported one."""
    return image in settings.vm_images or (is_disk(image) and image not in images.names(settings))


def ensure(image: str, settings: Settings, say: Say) -> None:
    """Install QEMU and build what it boots. A user's image needs only the kernel that tries KVM."""
    _check_name(image, settings)
    if is_users(image, settings):
        install_packages([*host.PACKAGES.values(), "ovmf"], say)
        disk.ensure_kernel(settings, say)
    else:
        install_packages(list(host.PACKAGES.values()), say)
        disk.ensure(image, settings, say)


def check(spec: DesktopSpec, settings: Settings) -> list[str]:
    """Raise `BadInput` if this machine cannot start such a VM. Otherwise, give any warnings."""
    _check_name(spec.image, settings)
    if obstacle := host.obstacle(network=spec.network):
        raise BadInput(f"desktop=vm: {obstacle}")
    # An imported disk is the scheduler's to find, and is fetched when an attempt needs it.
    if spec.image in settings.vm_images or not is_users(spec.image, settings):
        image_for(spec.model_copy(update={"image_digest": None}), settings)
    kernel = disk.require_kernel(spec.image, settings)
    warning = host.choose(kernel, settings, needs_kvm=spec.kvm)[1]
    warnings = [warning] if warning else []
    if is_users(spec.image, settings):
        warnings.append(
            f"{spec.image} is not our image, so its graders are within the agent's reach"
        )
    return warnings


def findings(settings: Settings) -> list[Finding]:
    if obstacle := host.obstacle():
        return [Finding("VMs", False, obstacle, required=False)]
    found = []
    for name in dict.fromkeys((*images.names(settings), *settings.vm_images)):
        try:
            image_for(DesktopSpec(image=name), settings)
            ok, detail = True, "ready"
        except BadInput as error:
            ok, detail = False, str(error).removeprefix("desktop=vm: ")
        found.append(Finding(f"VM image {name}", ok, detail, required=name in settings.vm_images))
    try:
        why = host.kvm_obstacle(disk.require_kernel(DesktopSpec().image, settings))
    except BadInput:
        return found
    detail = f"{host.EMULATED}, because {why}" if why else "a kernel boots under it"
    return [*found, Finding("KVM", not why, detail, required=settings.vm_accelerator == "kvm")]


def _check_name(image: str, settings: Settings) -> None:
    known = [*images.names(settings), *settings.vm_images]
    if image not in known and not is_disk(image):
        raise BadInput(
            f"desktop.image: there is no image {image!r}{suggest(image, known)}: use "
            f"{' or '.join(known)}, import a disk of your own, or name one in DESKFARM_VM_IMAGES"
        )
