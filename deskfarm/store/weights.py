"""The layout of published weights in a store. A version's record is written once."""

from pathlib import Path

from deskfarm.core.errors import NotFound
from deskfarm.core.model import Digest
from deskfarm.core.names import suggest
from deskfarm.core.weights import Line, Ref, Weights
from deskfarm.store.base import Store
from deskfarm.store.folders import HashedFolder, StoredFolder


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def claim(self, line: Line) -> Line:
        """Returns the line that holds the name: this one, or an earlier one."""
        self._store.create(f"weights/{line.name}/line.json", line.to_bytes())
        return self.line(line.name) or line

    def line(self, name: str) -> Line | None:
        data = self._store.get(key := f"weights/{name}/line.json")
        return None if data is None else Line.from_bytes(data, key)

    def names(self) -> list[str]:
        return list(self._store.children("weights"))

    def numbers(self, name: str) -> list[int]:
        """Every version there has been, in order."""
        files = self._store.children(f"weights/{name}/versions")
        return sorted(int(file.removesuffix(".json")) for file in files)

    def record(self, name: str, version: int) -> Weights | None:
        """Whether or not it was withdrawn."""
        data = self._store.get(key := f"weights/{name}/versions/{version}.json")
        return None if data is None else Weights.from_bytes(data, key)

    def versions(self, name: str) -> list[Weights]:
        return [weights for n in self._standing(name) if (weights := self.record(name, n))]

    def newest(self, name: str) -> Weights | None:
        standing = self._standing(name)
        return self.record(name, standing[-1]) if standing else None

    def require(self, ref: Ref) -> Weights:
        standing = self._standing(ref.name)
        version = max(standing, default=0) if ref.version is None else ref.version
        weights = self.record(ref.name, version)
        if weights and version in standing:
            return weights
        if weights:
            raise NotFound(f"the weights {ref} were withdrawn")
        if standing:
            raise NotFound(f"there are no weights {ref}: the newest are {ref.name}@{standing[-1]}")
        others = [name for name in self.names() if name != ref.name]
        raise NotFound(f"nothing is published as {ref.name}{suggest(ref.name, others)}")

    def files(self, name: str, digest: Digest) -> StoredFolder:
        return HashedFolder.at(self._store, f"weights/{name}/files/{digest}", digest)

    def unpack(self, ref: Ref, target: Path) -> None:
        if not self.files(ref.name, self.require(ref).digest).unpack(target):
            raise NotFound(f"the store has lost the files of {ref}")

    def add(self, weights: Weights) -> Weights:
        """Returns what holds the number: these weights, or earlier ones."""
        name, version = weights.name, weights.version
        self._store.create(f"weights/{name}/versions/{version}.json", weights.to_bytes())
        first = self.record(name, version) or weights
        if first.digest == weights.digest:
            self._store.delete(f"weights/{name}/withdrawn/{version}")
        return first

    def withdraw(self, weights: Weights) -> None:
        """Its record stays, and so keeps its number from other weights."""
        self._store.put(f"weights/{weights.name}/withdrawn/{weights.version}", b"")
        if all(other.digest != weights.digest for other in self.versions(weights.name)):
            self.files(weights.name, weights.digest).delete()

    def _standing(self, name: str) -> list[int]:
        withdrawn = set(self._store.children(f"weights/{name}/withdrawn"))
        return [number for number in self.numbers(name) if str(number) not in withdrawn]
