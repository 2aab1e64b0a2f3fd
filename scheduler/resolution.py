"""Pins what a run will use, and finds what its tasks lack, before any episode starts."""

from collections.abc import Sequence

from deskfarm import desktops, tasks
from deskfarm.core.assets import how_to_import
from deskfarm.core.errors import BadInput
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.protocol.runs import Submission
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.scheduler import admission, branches
from deskfarm.scheduler.provenance import provenance_of
from deskfarm.store.assets import Assets
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import assets
from deskfarm.tasks.assets import PinLookup
from deskfarm.tasks.image_check import check_image


class ResolvedSubmission(Submission):
    warnings: Sequence[str]
    """Warnings about the tasks that need something which the run lacks."""
    provenance: Provenance


def resolve(
    submission: Submission,
    store: Store,
    settings: Settings,
    kept: PinLookup,
    *,
    joining: bool = False,
) -> ResolvedSubmission:
    """Raises `BadInput`. Assets are the farm's: a client may choose only a stored checkout."""
    spec = submission.spec
    chosen = admission.check_groups(submission.groups, spec, Blobs(store))
    spec = spec.model_copy(update={"desktop": _with_disk(spec.desktop, store, settings, kept)})
    spec = assets.pinned(spec, chosen, store, settings, kept)
    branches.check(submission.groups, spec, store, joining=joining)
    settings = assets.with_checkouts(settings, spec, chosen, store, CancelToken())
    warnings = tasks.check(chosen, spec, settings)
    warnings += check_image(chosen, spec, settings, Blobs(store), joining=joining)
    submission = submission.model_copy(update={"spec": spec})
    provenance = provenance_of(submission, chosen, store, settings)
    return ResolvedSubmission(**dict(submission), warnings=warnings, provenance=provenance)


def _with_disk(
    desktop: DesktopSpec, store: Store, settings: Settings, kept: PinLookup
) -> DesktopSpec:
    """The spec with the digest of the imported disk that it boots, if it boots one."""
    name, asset = desktops.backend_for(desktop, settings).imported_disk(desktop, settings), None
    if name and not (asset := kept(name) or Assets(store).find(name)):
        raise BadInput(f"desktop.image={name}: it was not imported: run {how_to_import(name)}")
    return desktop.model_copy(update={"image_digest": asset.digest if asset else None})
