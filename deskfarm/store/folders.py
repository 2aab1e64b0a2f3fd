"""One folder in a store. Its manifest is written last, so it is seen whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.store import chunking
from deskfarm.store.base import SignedPut, Store


@dataclass(frozen=True)
class StoredFolder:
    store: Store
    manifest_key: str
    chunks_folder: str
    """No other folder shares these keys, so freeing one needs no look at other folders."""

    def manifest(self) -> Manifest | None:
        data = self.store.get(self.manifest_key)
        return None if data is None else Manifest.from_bytes(data, self.manifest_key)

    def chunks(self) -> set[Digest]:
        """The stored chunks, including those of an upload that was cut short."""
        return set(self.store.children(self.chunks_folder))

    def chunk(self, digest: Digest) -> bytes:
        return self._found(self.store.get(self._key(digest)))

    def chunk_part(self, digest: Digest, start: int, size: int) -> bytes:
        return self._found(self.store.get_part(self._key(digest), start, size))

    def add_chunk(self, digest: Digest, data: bytes) -> None:
        if not self.store.put_hashed(self._key(digest), data, digest):
            raise BadInput(f"the chunk's SHA-256 is not {digest}: did its folder change meanwhile?")

    def sign_chunk(self, digest: Digest, size: int) -> SignedPut | None:
        return self.store.sign_put(self._key(digest), digest, size)

    def copy_chunks(self, source: "StoredFolder") -> Manifest:
        """Add the chunks of another folder in the store, and return its manifest, to commit."""
        gone = NotFound(f"{source.manifest_key} is not there to be copied")
        if (manifest := source.manifest()) is None:
            raise gone

        def copy(digest: Digest) -> bool:
            return self.store.copy(source._key(digest), self._key(digest))

        if not all(chunking.in_parallel(copy, set(manifest.chunks) - self.chunks())):
            raise gone
        return manifest

    def commit(self, manifest: Manifest) -> None:
        """Make this the folder's content, and free the chunks of what it replaces."""
        stored = self.chunks()
        if missing := set(manifest.chunks) - stored:
            raise BadInput(f"the chunk {min(missing)} was not uploaded")
        self.store.put(self.manifest_key, manifest.to_bytes())
        for digest in stored.difference(manifest.chunks):
            self.store.delete(self._key(digest))

    def unpack(self, target: Path) -> bool:
        """Write the folder into `target`. Returns False if there is no such folder."""
        if manifest := self.manifest():
            chunking.unpack(manifest, self.chunk, target)
        return manifest is not None

    def delete(self) -> None:
        self.store.delete(self.manifest_key)
        self.store.delete_all(self.chunks_folder)

    def _key(self, digest: Digest) -> str:
        return f"{self.chunks_folder}/{digest}"

    def _found(self, data: bytes | None) -> bytes:
        if data is None:
            raise NotFound(f"{self.manifest_key} was replaced or removed while it was being read")
        return data


@dataclass(frozen=True)
class HashedFolder(StoredFolder):
    """A folder that is kept under the hash of its content, so that no upload can change it."""

    digest: Digest

    @classmethod
    def at(cls, store: Store, folder: str, digest: Digest) -> Self:
        return cls(store, f"{folder}/manifest.json", f"{folder}/chunks", digest)

    def commit(self, manifest: Manifest) -> None:
        if manifest.digest != self.digest:
            raise BadInput("the folder changed while it was being sent")
        super().commit(manifest)
