"""A node's copies of imported assets, in `CACHE/DIGEST`.

Each asset is fetched once, a chunk at a time, however many processes want it. A folder gets its
name only when it is complete and verified, and never changes.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from deskfarm.core.errors import FarmFault
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.files import atomic_remove, locked
from deskfarm.store import chunking

_KEEP_UNUSED_SECONDS = 7 * 24 * 3600


class Origin(Protocol):
    """A folder in the store, however it is reached."""

    def manifest(self) -> Manifest | None: ...

    def chunk(self, digest: Digest) -> bytes: ...


class AssetCache:
    def __init__(self, settings: Settings) -> None:
        self._root = settings.asset_cache or settings.cache / "assets"

    def holds(self, folder: Path) -> bool:
        return folder.parent == self._root

    def find(self, digest: Digest) -> Path | None:
        folder = self._root / digest
        with suppress(OSError):  # It may be absent, or another user's.
            os.utime(folder)
        return folder if folder.is_dir() else None

    def fetch(self, digest: Digest, origin: Origin, cancel_token: CancelToken) -> Path:
        if folder := self.find(digest):
            return folder
        before, cancel_token.waiting = cancel_token.waiting, "an imported asset is being fetched"
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            with locked(self._root / f"{digest}.lock", cancel_token.check):
                return self.find(digest) or self._download(digest, origin, cancel_token)
        except OSError as error:
            raise FarmFault(f"DESKFARM_ASSET_CACHE: cannot use {self._root}: {error}") from error
        finally:
            cancel_token.waiting = before

    def _download(self, digest: Digest, origin: Origin, cancel_token: CancelToken) -> Path:
        manifest = origin.manifest()
        if manifest is None or manifest.digest != digest:
            raise FarmFault(f"the store has lost the asset {digest}: import it again")

        def read(chunk: Digest) -> bytes:
            cancel_token.check()
            return origin.chunk(chunk)

        self._prune()
        partial = self._root / f"{digest}.partial"
        # Its name is fixed, so that the gigabytes that a killed process left are freed here.
        shutil.rmtree(partial, ignore_errors=True)
        try:
            # A pod's origin is one channel, and its gateway has little memory.
            chunking.unpack(manifest, read, partial / "files", streams=1)
            _sync_and_share(partial / "files")
            return (partial / "files").rename(self._root / digest)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _prune(self) -> None:
        """Remove the assets that nothing has used lately, and what killed processes left."""
        for folder in [*self._root.glob(f"{'[0-9a-f]' * 64}*/"), *self._root.glob(".partial-*/")]:
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                    atomic_remove(folder)


def _sync_and_share(folder: Path) -> None:
    """Flush the folder to disk, and let the unprivileged user of a grader read it."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if os.access(path, os.X_OK) else 0o644)
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
