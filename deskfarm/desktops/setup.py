"""Building an image for the backends that run it on this machine, for `deskfarm setup`."""

from deskfarm import images
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import vm
from deskfarm.desktops.sandbox import SandboxBackend
from deskfarm.desktops.vm import is_custom_disk
from deskfarm.runtime.packages import Say

__all__ = ["build_image", "is_custom_disk"]


def build_image(name: str, settings: Settings, say: Say, *, with_vm: bool) -> None:
    """A name that is neither an image's nor a custom disk's has nothing to build."""
    if is_custom_disk(name, settings):
        vm.ensure(name, settings, say)
    elif name in images.names(settings):
        images.ensure(name, settings, say)
        SandboxBackend().check(DesktopSpec(image=name), settings)
        if with_vm:
            vm.ensure(name, settings, say)
