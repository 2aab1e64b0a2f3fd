"""What a worker does about isolation before an episode, besides checking each pod."""

from contextlib import suppress

from deskfarm.core.errors import NotFound, Outage
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.isolation import survey
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.archive import Archive
from deskfarm.store.retrying import retry_outages


class IsolationGuard:
    def __init__(self, settings: Settings, archive: Archive) -> None:
        self._settings, self._archive = settings, archive
        self._recorded: set[str] = set()

    def admit(self, spec: DesktopSpec, cancel_token: CancelToken) -> None:
        """Wait while a canary gets through, or no listener answers. Raises `Outage` in the end."""
        if survey.is_required(spec, self._settings):
            retry_outages(self._check, cancel_token)

    def record_waiver(self, run: str, spec: DesktopSpec) -> None:
        """For a run that was submitted before an upgrade of the chart turned isolation off."""
        if run in self._recorded or not survey.is_waived(spec, self._settings):
            return
        with suppress(NotFound):
            record = self._archive.record(run)
            if survey.WAIVED not in record.provenance.deviations:
                provenance = record.provenance | Provenance(deviations=[survey.WAIVED])
                self._archive.update(record.model_copy(update={"provenance": provenance}))
        self._recorded.add(run)

    def _check(self) -> None:
        _, found = survey.find_listener(self._settings)
        if found.breach:
            raise Outage(found.breach)
