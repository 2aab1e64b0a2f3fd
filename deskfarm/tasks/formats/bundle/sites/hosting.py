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
from deskfarm.tasks.formats.bundle.sites.proxy import Site, forward_request, with_origin
from deskfarm.tasks.needs import name_some
from deskfarm.tasks.setup.reverse_tunnel import ReverseTunnel

_POOL_SIZE = 12
"""How many requests can be served at once. A browser makes six to a site."""


def check(tasks: Sequence[Task], settings: Settings) -> None:
    if unserved := [task for task in tasks if set(sites_of(task.needs)) - settings.sites.keys()]:
        wanted = {site for task in unserved for site in sites_of(task.needs)}
        unset = sorted(wanted - settings.sites.keys())
        raise BadInput(
            f"{name_some(unserved)}: give the address of {', '.join(unset)} in DESKFARM_SITES, or "
            f"in the chart's sites{suggest(unset[0], settings.sites)}"
        )


class HostedSites:
    """Serves a task's sites in the desktop. It does nothing for a task with no site."""

    def __init__(self, bench: Bench) -> None:
        try:
            check([bench.task], bench.settings)
        except BadInput as error:  # This worker's settings differ from the scheduler's.
            raise SetupFailed(str(error)) from error
        names, urls = sites_of(bench.task.needs), bench.settings.sites
        self._sites = [Site(n, urls[n], f"http://{address_of(n, names)}") for n in names]
        self._tunnel = ReverseTunnel(
            bench, WORKER_PORT, [partial(forward_request, site) for site in self._sites]
        )

    def open(self) -> None:
        if self._sites:
            self._check_sites()
            self._tunnel.open(_POOL_SIZE)

    def ensure_running(self) -> None:
        """Restart the reverse tunnel if the agent has killed it."""
        if self._sites:
            self._tunnel.ensure_running()

    def for_worker(self, url: str) -> str:
        """A file that the worker fetches is at its site's own address, not at the desktop's."""
        own = (with_origin(url, site.local_url, site.url) for site in self._sites)
        return next((found for found in own if found != url), url)

    @contextmanager
    def checking_outages(self) -> Iterator[None]:
        """Raise `Outage` after the block if a site has been down, since the result is then void."""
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
