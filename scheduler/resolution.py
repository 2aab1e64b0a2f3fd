"""Fixes what a run will use, and finds what its tasks lack, before any of it starts."""

from collections.abc import Sequence

from deskfarm import tasks
from deskfarm.core.assets import how_to_import, is_disk
from deskfarm.core.errors import BadInput
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.protocol.runs import Submission
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.scheduler import admission
from deskfarm.scheduler.provenance import provenance_of
from deskfarm.store.assets import Assets
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import assets
from deskfarm.tasks.assets import Kept


class Settled(Submission):
    warnings: Sequence[str]
    """Of the tasks that need what the run lacks."""
    provenance: Provenance


def settle(submission: Submission, store: Store, settings: Settings, kept: Kept) -> Settled:
    """Raises `BadInput`. Digests that the client sent are replaced: assets are the farm's."""
    spec = submission.spec
    chosen = admission.check_groups(submission.groups, spec, Blobs(store))
    spec = spec.model_copy(update={"desktop": _with_disk(spec.desktop, store, settings, kept)})
    spec = assets.pinned(spec, chosen, store, settings, kept)
    settings = assets.with_checkouts(settings, spec, chosen, store, CancelToken())
    warnings = tasks.check(chosen, spec, settings)
    submission = submission.model_copy(update={"spec": spec})
    provenance = provenance_of(submission, chosen, store, settings)
    return Settled(**dict(submission), warnings=warnings, provenance=provenance)


def _with_disk(desktop: DesktopSpec, store: Store, settings: Settings, kept: Kept) -> DesktopSpec:
    name, asset = desktop.image, None
    if desktop.backend == "vm":
        if desktop.kvm and settings.vm_accelerator == "tcg":
            raise BadInput(
                "desktop.kvm: this farm emulates its VMs. Give it KVM (the chart's "
                "desktops.vm.kvmResource), or set desktop.kvm=false"
            )
        is_given = name in settings.vm_images or name in settings.desktop_images.get("vm", {})
        if is_disk(name) and not is_given and not (asset := kept(name) or Assets(store).find(name)):
            raise BadInput(f"desktop.image={name}: it was not imported: run {how_to_import(name)}")
    return desktop.model_copy(update={"image_digest": asset.digest if asset else None})
