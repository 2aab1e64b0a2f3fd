"""The pod that each of a cluster's desktop images would get, for checks that start no desktop."""

from dataclasses import dataclass

from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.kubernetes import Json
from deskfarm.desktops.pod.config import PodConfig
from deskfarm.desktops.pod.keys import Keys
from deskfarm.desktops.pod.manifest import manifest


@dataclass(frozen=True)
class SamplePod:
    backend: str
    image: str
    number: int
    """Its place among its backend's images."""
    namespace: str
    pod: Json
    kvm_resource: str | None
    """Empty for a VM that is emulated, and None for a desktop that is no VM."""


def sample_pods(name: str, settings: Settings) -> list[SamplePod]:
    config = PodConfig.of(settings)
    return [
        SamplePod(
            backend=backend,
            image=image,
            number=number,
            namespace=config.namespace,
            pod=manifest(name, DesktopSpec(backend=backend, image=image), config, Keys()),
            kvm_resource=config.vm.kvm_resource if backend == "vm" else None,
        )
        for backend, images in config.images.items()
        for number, image in enumerate(sorted(images))
    ]
