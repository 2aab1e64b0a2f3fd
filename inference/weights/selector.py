"""Which version of `policy.weights` each call of one episode names."""

from deskfarm.core.weights import BASE, Ref
from deskfarm.store.weights import Catalog


class VersionSelector:
    """Unless its run is pinned, an episode takes the newest version at its first call.

    It keeps an adapter to its end. Full weights it follows from call to call: a replica holds only
    one set of them, and would otherwise reload for each episode in turn.
    """

    def __init__(self, weights: str, catalog: Catalog) -> None:
        self._ref = Ref.parse(weights)
        self._catalog = catalog
        self._is_final = self._ref.version is not None

    def next(self) -> Ref:
        if not self._is_final:
            newest = self._catalog.newest(self._ref.name)
            self._is_final = newest is not None and newest.kind == "lora"
            if self._ref.version is None or not self._is_final:
                self._ref = self._ref._replace(version=newest.version if newest else BASE)
        return self._ref
