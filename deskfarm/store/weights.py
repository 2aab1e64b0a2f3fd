"""The layout of published weights in a store. A version's record is written once."""

from pathlib import Path

from deskfarm.core.errors import NotFound
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.core.names import suggest
from deskfarm.core.weights import Ref, Weights, WeightsLine
from deskfarm.store import chunking
from deskfarm.store.base import Store
from deskfarm.store.folders import HashedFolder, StoredFolder


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def claim(self, line: WeightsLine) -> WeightsLine:
        """Store a line, unless its name is taken. Returns the line that has the name."""
        self._store.create(f"weights/{line.name}/line.json", line.to_bytes())
        return self.line(line.name) or line

    def line(self, name: str) -> WeightsLine | None:
        data = self._store.get(key := f"weights/{name}/line.json")
        return None if data is None else WeightsLine.from_bytes(data, key)

    def names(self) -> list[str]:
        return list(self._store.children("weights"))

    def numbers(self, name: str) -> list[int]:
        """The number of every version there has been, withdrawn or not, in order."""
        files = self._store.children(f"weights/{name}/versions")
        return sorted(int(file.removesuffix(".json")) for file in files)

    def record(self, name: str, version: int) -> Weights | None:
        """A version's record, whether or not the version was withdrawn."""
        data = self._store.get(key := f"weights/{name}/versions/{version}.json")
        return None if data is None else Weights.from_bytes(data, key)

    def versions(self, name: str) -> list[Weights]:
        return [weights for n in self._available(name) if (weights := self.record(name, n))]

    def newest(self, name: str) -> Weights | None:
        available = self._available(name)
        return self.record(name, available[-1]) if available else None

    def require(self, ref: Ref) -> Weights:
        available = self._available(ref.name)
        version = max(available, default=0) if ref.version is None else ref.version
        weights = self.record(ref.name, version)
        if weights and version in available:
            return weights
        if weights:
            raise NotFound(f"the weights {ref} were withdrawn")
        if available:
            raise NotFound(f"there are no weights {ref}: the newest are {ref.name}@{available[-1]}")
        others = [name for name in self.names() if name != ref.name]
        raise NotFound(f"nothing is published as {ref.name}{suggest(ref.name, others)}")

    def files(self, name: str, digest: Digest) -> StoredFolder:
        return HashedFolder.at(self._store, f"weights/{name}/files/{digest}", digest)

    def open(self, ref: Ref) -> tuple[Manifest, StoredFolder]:
        files = self.files(ref.name, self.require(ref).digest)
        if (manifest := files.manifest()) is None:
            raise NotFound(f"the store has lost the files of {ref}")
        return manifest, files

    def unpack(self, ref: Ref, target: Path) -> None:
        manifest, files = self.open(ref)
        chunking.unpack(manifest, files.chunk, target)

    def add(self, weights: Weights) -> Weights:
        """Store a version, unless its number is taken. Returns the weights that have the number."""
        name, version = weights.name, weights.version
        self._store.create(f"weights/{name}/versions/{version}.json", weights.to_bytes())
        first = self.record(name, version) or weights
        if first.digest == weights.digest:
            self._store.delete(f"weights/{name}/withdrawn/{version}")
        return first

    def withdraw(self, weights: Weights) -> None:
        """Free a version's files. Its record stays, so that no other weights get its number."""
        self._store.put(f"weights/{weights.name}/withdrawn/{weights.version}", b"")
        self.free(weights.name, weights.digest)

    def free(self, name: str, digest: Digest) -> None:
        """Delete these files, unless a version that is not withdrawn has them."""
        if all(weights.digest != digest for weights in self.versions(name)):
            self.files(name, digest).delete()

    def _available(self, name: str) -> list[int]:
        withdrawn = set(self._store.children(f"weights/{name}/withdrawn"))
        return [number for number in self.numbers(name) if str(number) not in withdrawn]
