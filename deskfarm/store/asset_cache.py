"""A node's copies of imported assets, in `CACHE/DIGEST`.

Each is fetched once, a chunk at a time, however many processes want it. A folder gets its name
when it is whole and verified, and never changes.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from deskfarm.core import folders
from deskfarm.core.errors import FarmFault
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.locks import locked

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
                return self.find(digest) or self._fill(digest, origin, cancel_token)
        except OSError as error:
            raise FarmFault(f"DESKFARM_ASSET_CACHE: cannot use {self._root}: {error}") from error
        finally:
            cancel_token.waiting = before

    def _fill(self, digest: Digest, origin: Origin, cancel_token: CancelToken) -> Path:
        manifest = origin.manifest()
        if manifest is None or manifest.digest != digest:
            raise FarmFault(f"the store has lost the asset {digest}: import it again")

        def read(chunk: Digest) -> bytes:
            cancel_token.check()
            return origin.chunk(chunk)

        self._prune()
        partial = self._root / f"{digest}.partial"
        shutil.rmtree(partial, ignore_errors=True)  # What a process left when it was killed.
        try:
            folders.unpack(manifest, read, partial / "files")
            _finish(partial / "files")
            return (partial / "files").rename(self._root / digest)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _prune(self) -> None:
        for folder in self._root.glob(f"{'[0-9a-f]' * 64}*/"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                    # Renamed first, so that half of one is never taken for the whole.
                    shutil.rmtree(folder.rename(folder.with_suffix(".old")))


def _finish(folder: Path) -> None:
    """Put it on the disk for good, where the unprivileged user of a grader may read it."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if os.access(path, os.X_OK) else 0o644)
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
