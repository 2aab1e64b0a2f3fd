"""What the operator decides about desktop pods. The chart writes it from its `desktops` values."""

from typing import Self

from pydantic import Field, JsonValue, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model, explain
from deskfarm.core.settings import Settings


class Template(Model):
    placement: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields of the pod's spec, such as `nodeSelector` and `imagePullSecrets`."""
    cpu: str = "250m"
    memory: str = "512Mi"
    """What the cluster's scheduler sets aside."""


class VmTemplate(Template):
    qemu_image: str = ""
    """The container image that holds no disk, for disks that were imported."""
    kvm_resource: str = ""
    kvm_group: int = 0
    disks_claim: str = ""
    snapshots_claim: str = ""
    own_disks: dict[str, str] = Field(default_factory=dict)
    """Files on `disks_claim`, by the name that `desktop.image` gives them."""


class PodConfig(Model):
    namespace: str
    images: dict[str, dict[str, str]]
    """For each backend, the container image behind each `desktop.image`."""
    pull_policy: str = "IfNotPresent"
    nameservers: list[str] = Field(default_factory=list)
    """For desktops that are granted the internet. The cluster's own DNS is closed to them."""
    creates_per_second: float = Field(5, gt=0)
    orphan_seconds: float = Field(60, gt=0)
    """How long a worker is silent before the others delete its pods."""
    pod: Template = Template()
    vm: VmTemplate = VmTemplate()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not settings.desktop_namespace:
            raise BadInput("desktop=pod needs a cluster's farm: install deploy/helm/deskfarm")
        known = {"namespace": settings.desktop_namespace, "images": settings.desktop_images}
        try:
            return cls.model_validate({**settings.desktop_pods, **known})
        except ValidationError as error:
            raise BadInput(f"DESKFARM_DESKTOP_PODS: {explain(error)}") from error
