"""A store in a folder, which is the default on one machine.

Each system call makes a thread wait for the GIL again, so the common paths make few. That, and the
`fsync`, is why writes do not use `atomic_write`.
"""

import errno
import io
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from deskfarm.core.errors import Outage
from deskfarm.core.model import Digest, digest_of

T = TypeVar("T")

_NO_FILE = (FileNotFoundError, IsADirectoryError, NotADirectoryError)
_NOT_A_KEY = re.compile(r"(?:\A|/)(?:[./]|\Z)")
"""Matches a key with an empty or hidden part."""
_STALE_SECONDS = 3600


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, key: str) -> bytes | None:
        with self._reachable():
            try:
                with io.FileIO(self._path(key)) as file:
                    return file.readall()
            except _NO_FILE:
                return None

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        with self._reachable(), suppress(*_NO_FILE), self._path(key).open("rb") as file:
            file.seek(start)
            return file.read(size)
        return None

    def exists(self, key: str) -> bool:
        with self._reachable():
            return self._path(key).is_file()

    def put(self, key: str, data: bytes) -> None:
        with self._staged(key, data) as (draft, path):
            try:
                _with_parents(path, partial(draft.replace, path))
            except IsADirectoryError:  # Deleting its keys leaves a folder behind.
                path.rmdir()
                draft.replace(path)

    def put_hashed(self, key: str, data: bytes, digest: Digest) -> bool:
        if is_right := digest_of(data) == digest:
            self.put(key, data)
        return is_right

    def sign_put(self, key: str, digest: Digest, size: int) -> None:
        """Only the farm's own processes may write in the folder."""

    def copy(self, source: str, key: str) -> bool:
        """A stored file is replaced and never changed, so two keys can share one by a hard link."""
        path = self._path(key)
        with self._reachable():
            try:
                with suppress(FileExistsError):
                    _with_parents(path, partial(os.link, self._path(source), path))
            except FileNotFoundError:
                return False
            return True

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, data) as (draft, path):
            try:
                _with_parents(path, partial(os.link, draft, path))
            except FileExistsError:
                return False
            finally:
                draft.unlink()
            return True

    def delete(self, key: str) -> None:
        with self._reachable(), suppress(*_NO_FILE):
            self._path(key).unlink()

    def delete_all(self, folder: str) -> None:
        """Others may write or delete in it meanwhile."""
        path = self._path(folder)
        with self._reachable():
            while path.is_dir():
                try:
                    shutil.rmtree(path)
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                        raise

    def children(self, folder: str) -> Iterator[str]:
        with self._reachable():
            path = self._path(folder)
            names = [child.name for child in path.iterdir()] if path.is_dir() else []
        return iter(sorted(name for name in names if not name.startswith(".")))

    def _path(self, key: str) -> Path:
        if _NOT_A_KEY.search(key):
            raise ValueError(f"not a key: {key!r}")
        return self._root / key

    @cached_property
    def _drafts(self) -> Path:
        """Before this process first writes, it removes what others were writing when they died."""
        folder = self._root / ".drafts"
        for draft in folder.glob("*"):
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _STALE_SECONDS:
                    draft.unlink()
        return folder

    @contextmanager
    def _staged(self, key: str, data: bytes) -> Iterator[tuple[Path, Path]]:
        """Write `data` under a hidden name, so that no crash leaves half of it under `key`."""
        path = self._path(key)
        with self._reachable():
            draft = self._drafts / secrets.token_hex(8)
            try:
                _write_durably(draft, data)
                yield draft, path
            except BaseException:
                draft.unlink(missing_ok=True)
                raise

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Outage(f"the store {self._root} cannot be used: {error}") from error


def _write_durably(path: Path, data: bytes) -> None:
    file = _with_parents(path, partial(os.open, path, os.O_WRONLY | os.O_CREAT, 0o666))
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(file, rest) :]
        os.fsync(file)
    finally:
        os.close(file)


def _with_parents(path: Path, make: Callable[[], T]) -> T:
    """Call `make`, and create the folders above `path` only if it fails without them."""
    try:
        return make()
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return make()
