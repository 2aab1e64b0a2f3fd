"""Booted machines, kept in `SNAPSHOTS/IMAGE-DIGEST` so that each is booted only once.

A folder gets its name when it is complete, and never changes. It may be deleted at any time,
because a running VM has its files open.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deskfarm.images.staging import staged
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.files import atomic_remove, locked

_KEEP_UNUSED_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    @property
    def memory(self) -> Path:
        return self.folder / "memory"

    @property
    def disk(self) -> Path:
        return self.folder / "disk.qcow2"

    def ensure(self, make: Callable[["Snapshot"], None], cancel_token: CancelToken) -> bool:
        """Have `make` fill the folder, once among all processes. False if it is not writable."""
        if self.folder.exists():
            with suppress(OSError):  # It may be read-only.
                os.utime(self.folder)
            return True
        with suppress(OSError):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.folder.parent, os.W_OK):
            return False
        with locked(self._beside(".lock"), cancel_token.check):
            if not self.folder.exists():
                self._prune()
                self._make(make)
        return True

    def discard(self) -> None:
        with suppress(OSError):
            atomic_remove(self.folder)

    def _make(self, make: Callable[["Snapshot"], None]) -> None:
        with staged(self.folder, self._beside(".partial")) as draft:
            draft.mkdir()
            make(partial := Snapshot(draft))
            for path in (partial.memory, partial.disk):
                with path.open("rb") as file:
                    os.fsync(file.fileno())

    def _prune(self) -> None:
        for path in self.folder.parent.glob("*-*/"):
            with suppress(OSError):
                is_ours = {file.name for file in path.iterdir()} <= {"memory", "disk.qcow2"}
                if is_ours and time.time() - path.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                    Snapshot(path).discard()

    def _beside(self, suffix: str) -> Path:
        return self.folder.with_name(self.folder.name + suffix)
