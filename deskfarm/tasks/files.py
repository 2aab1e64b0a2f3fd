"""The files that come with a task. They are stored by digest, and must lie inside its folder."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from deskfarm.core import limits
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.names import suggest
from deskfarm.core.task import Task
from deskfarm.tasks.base import LoadedTask, Source, set_up_files
from deskfarm.tasks.reading import read_bytes

_IGNORED = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


def is_remote(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "__cua_gym_"))


def composed(text: str) -> str:
    """macOS spells the accents in file names as separate characters."""
    return unicodedata.normalize("NFC", text)


def file_name(url: str) -> str:
    """The key in `Task.files` of a relative URL."""
    return composed(posixpath.normpath(url.replace("\\", "/")))


def config_and_files(task: Task, urls: Iterable[str]) -> dict[str, object]:
    """`Format.set_up_of`, for a task whose set-up is its `config`, which fetches these `urls`."""
    files = set_up_files(task, map(file_name, urls))
    return {"set-up steps": task.definition.get("config", []), **files}


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order, without hidden files and what tools leave behind."""
    try:
        children = sorted(folder.iterdir(), key=lambda path: composed(path.name))
    except OSError as error:
        raise BadInput(f"{folder} cannot be read: {error.strerror}") from error
    return [
        child
        for child in children
        if child.name not in _IGNORED
        and not child.name.startswith((".", "~$"))
        and not child.name.endswith(("~", ":Zone.Identifier"))
    ]


class TaskFiles:
    """Collects the files that are sent with a task: `require` each one, then `attach` them."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._folder = source.path.parent
        self._bytes = 0
        self.paths: dict[str, Path] = {}
        self.digests: dict[str, Digest] = {}

    def walk(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Every file under one of the task's folders."""
        if (real := folder.resolve()) in above:
            raise BadInput(f"{folder} is a link to a folder that holds it: remove the link")
        is_own = bool(above) or folder == self._folder
        for path in entries(folder):
            if path.is_symlink() or not is_own:  # Resolving every path would slow a large set.
                self._confine(path, f"{path} is a link that")
            if path.is_dir():
                yield from self.walk(path, (*above, real))
            else:
                yield path

    def add(self, name: str, path: Path) -> None:
        if name in self.paths:
            return
        if re.search(r"[\ud800-\udfff]", name):
            raise BadInput(f"{self._folder}: the name {name!a} is not UTF-8: rename the file")
        data = read_bytes(path)
        self._bytes += len(data)
        self.paths[name], self.digests[name] = path, digest_of(data)
        if self._bytes > limits.BUNDLE_BYTES:
            size = limits.BUNDLE_BYTES // limits.MIB
            raise BadInput(f"{self._source.path}: its files are over the limit of {size} MiB")
        if len(self.paths) > limits.BUNDLE_FILES:
            count = limits.BUNDLE_FILES
            raise BadInput(f"{self._source.path}: it has more than the limit of {count} files")

    def require(self, key: str, url: str) -> None:
        """Add the file that `key` names to the task, unless it is on the web."""
        if is_remote(url):
            return None
        subject = f'{self._source.path}: {key} "{url}"'
        name = file_name(url)
        if name.startswith(("/", "~")) or re.match(r"[A-Za-z][A-Za-z0-9+.-]*:/", name):
            raise BadInput(f"{subject} must be an http(s) URL, or a path relative to the task")
        if name in self.paths:
            return None
        self._confine(self._folder / name, subject)
        for spelling in (name, unicodedata.normalize("NFD", name), unquote(name)):
            if os.path.isfile(path := self._folder / spelling):  # noqa: PTH113 (never raises)
                self._confine(path, subject)
                return self.add(name, path)
        raise BadInput(f"{subject} is not a file in {self._folder}{suggest(name, self.paths)}")

    def attach(self, task: Task) -> LoadedTask:
        """The task with the collected files."""
        task = task.model_copy(update={"files": dict(sorted(self.digests.items()))})
        paths = {digest: self.paths[name] for name, digest in task.files.items()}
        return LoadedTask(task, self._source.path, paths)

    def _confine(self, path: Path, subject: str) -> None:
        """A sibling such as `_shared` is allowed, so that one task of a suite also loads alone."""
        real = Path(os.path.realpath(path))
        folder = self._folder.resolve()
        if real.is_relative_to(self._source.root.resolve()) or real.is_relative_to(folder):
            return
        sibling = os.path.relpath(real, folder.parent).split("/")[0]
        if sibling.startswith("_") and (folder.parent / sibling).is_dir():
            return
        raise BadInput(f"{subject} leaves {self._source.root}: copy the file into the task")
