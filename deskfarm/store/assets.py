"""The layout of imported assets in a store. A name may move, and what a digest holds never does."""

from deskfarm.core.assets import Asset
from deskfarm.core.model import Digest
from deskfarm.core.names import is_name
from deskfarm.store.base import Store
from deskfarm.store.folders import HashedFolder


class Assets:
    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, name: str) -> Asset | None:
        key = f"assets/names/{name}"
        data = self._store.get(key) if is_name(name) else None
        return None if data is None else Asset.from_bytes(data, key)

    def all(self) -> list[Asset]:
        found = map(self.find, self._store.children("assets/names"))
        return [asset for asset in found if asset]

    def add(self, asset: Asset) -> None:
        """The files that had the name before stay, for the runs that began with them."""
        self._store.put(f"assets/names/{asset.name}", asset.to_bytes())

    def files(self, digest: Digest) -> HashedFolder:
        return HashedFolder.at(self._store, f"assets/files/{digest}", digest)
