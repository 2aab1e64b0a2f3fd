"""Pins the graders, downloads and disk that a run first used, and likewise for a whole job."""

from deskfarm.core.assets import AssetPin, asset_name
from deskfarm.core.records import RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.jobs import job_of


class AssetPins:
    """The pins of one run, whether or not the run exists yet."""

    def __init__(self, store: Store, spec: RunSpec) -> None:
        self._archive = Archive(store)
        self._run = spec.name or ""
        self._job = job_of(store, spec)

    def for_submission(self, asset: str) -> AssetPin | None:
        """A run that belongs to no job gets the newest import, and cannot resume with another."""
        return self.for_addition(asset) if self._job else None

    def for_addition(self, asset: str) -> AssetPin | None:
        """The pin for a group that is added later: the run's own, or else its job's."""
        own = self._archive.has(self._run) and self._used(self._archive.record(self._run), asset)
        if own or not self._job:
            return own or None
        if pin := self._job.find_pin(asset):
            return pin
        # A job that was stored before jobs had pins has them only in its runs.
        earlier = sorted(self._job.records(), key=lambda record: record.created)
        pins = filter(None, (self._used(record, asset) for record in earlier))
        return next((pin for pin in pins if _is_binding(asset, pin)), None)

    def pin_for_job(self, spec: RunSpec) -> bool:
        """Pin the spec's assets for the job. False if another run has just pinned others."""
        if self._job is None:
            return True
        pins = {asset: pin for asset, pin in _pins_in(spec).items() if _is_binding(asset, pin)}
        for asset, pin in pins.items():
            self._job.pin(asset, pin)
        return all(self.for_addition(asset) == pin for asset, pin in pins.items())

    def pin_for_run(self, spec: RunSpec) -> None:
        """Pin the assets that an existing run's submission did not use."""
        submitted = _pins_in(self._archive.record(self._run).spec)
        for asset, pin in _pins_in(spec).items():
            if asset not in submitted and _is_binding(asset, pin):
                self._archive.pin(self._run, asset, self._job.pin(asset, pin) if self._job else pin)

    def _used(self, record: RunRecord, asset: str) -> AssetPin | None:
        return _pins_in(record.spec).get(asset) or self._archive.find_pin(record.name, asset)


def _pins_in(spec: RunSpec) -> dict[str, AssetPin]:
    disk = {spec.desktop.image: spec.desktop.image_digest} if spec.desktop.image_digest else {}
    return {asset: AssetPin(digest=digest) for asset, digest in (spec.assets | disk).items()}


def _is_binding(asset: str, pin: AssetPin) -> bool:
    """Whether the pin must be kept.

    Having no checkout is a choice, since the packaged graders then apply. Missing downloads are not
    pinned, so that a later import can supply them.
    """
    return pin.digest is not None or asset.endswith(asset_name("", "checkout"))
