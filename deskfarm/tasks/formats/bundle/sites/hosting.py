"""Keeping a task's sites within a desktop's reach, for one attempt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from deskfarm.core.errors import BadInput, Outage, SetupFailed
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.core.task import Task
from deskfarm.tasks.base import Bench
from deskfarm.tasks.formats.bundle.sites.placeholders import WORKER_PORT, address_of, sites_of
from deskfarm.tasks.formats.bundle.sites.proxy import Site, moved, pass_on
from deskfarm.tasks.needs import name_some
from deskfarm.tasks.setup.relay import Relay

_LINES = 12
"""Requests at once. A browser makes six to a site."""


def check(tasks: Sequence[Task], settings: Settings) -> None:
    if stranded := [task for task in tasks if set(sites_of(task.needs)) - settings.sites.keys()]:
        wanted = {site for task in stranded for site in sites_of(task.needs)}
        unset = sorted(wanted - settings.sites.keys())
        raise BadInput(
            f"{name_some(stranded)}: give the address of {', '.join(unset)} in DESKFARM_SITES, or "
            f"in the chart's sites{suggest(unset[0], settings.sites)}"
        )


class Hosting:
    """For a task with no site, it does nothing."""

    def __init__(self, bench: Bench) -> None:
        try:
            check([bench.task], bench.settings)
        except BadInput as error:  # This worker's settings differ from the scheduler's.
            raise SetupFailed(str(error)) from error
        names, urls = sites_of(bench.task.needs), bench.settings.sites
        self._sites = [Site(n, urls[n], f"http://{address_of(n, names)}") for n in names]
        self._relay = Relay(bench, WORKER_PORT, [partial(pass_on, site) for site in self._sites])

    def open(self) -> None:
        if self._sites:
            self._check_sites()
            self._relay.open(_LINES)

    def mend(self) -> None:
        """Start the relay again if the agent has killed it."""
        if self._sites:
            self._relay.mend()

    def for_worker(self, url: str) -> str:
        """A file that the worker fetches is at its site's own address, not at the desktop's."""
        own = (moved(url, site.local_url, site.url) for site in self._sites)
        return next((found for found in own if found != url), url)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Whatever came of the block means nothing if a site has been away during the attempt."""
        try:
            yield
        finally:
            self._check_sites()

    def _check_sites(self) -> None:
        """A script may have given up on a silent site before its request has failed here."""
        for site in self._sites:
            if not site.outage:
                site.probe()
            if site.outage:
                raise Outage(f"the site {site.name} at {site.url} is away: {site.outage}")
