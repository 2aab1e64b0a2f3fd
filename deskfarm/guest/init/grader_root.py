"""The graders' root: the image, with every change of the agent's that cannot forge a reward.

Python, its libraries, the linker and the image's programs stay as they were, because a grader, or a
library that it imports, runs them implicitly.
"""

import base64
import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .changes import SHARED, Change

PACKAGES = "usr/local/lib/agent-packages"
"""Where the Python packages that the agent installed lie, off every interpreter's path."""

_PROGRAMS = ("usr/local/sbin", "usr/local/bin", "usr/sbin", "usr/bin")
_LIBRARIES = r"usr/lib/[^/]+-linux-gnu"
_ALWAYS_PROTECTED = re.compile(
    r"(bin|sbin|lib|lib64|proc|sys|dev|\.grader|\.desk|run/grader|usr/lib64|etc/python3[^/]*"
    r"|etc/ld\.so\.[^/]*|etc/alternatives/(which|n?awk|lib[^/]*)|etc/X11/Xauthority"
    r"|usr/(local/)?lib/python3[^/]*|usr/lib/libreoffice/program|usr/(.*/)?pyvenv\.cfg"
    r"|usr/bin/(python[^/]*|pybuilddir\.txt|lib|Modules|sh|dash|bash|env|cat|setpriv)"
    rf"|({_LIBRARIES}|usr/lib)/(glibc-hwcaps|libnss_[^/]*))(/.*)?",
    re.DOTALL,
)
_SHARED = tuple(f"{name}/" for name in SHARED)
_PLUGINS = re.compile(rf"({_LIBRARIES}/[^/]+)/")
_INSTALLED = re.compile(r"usr/(local/)?lib/python3[^/]*/dist-packages(?=/.)")

InImage = Callable[[str], int | None]
"""The mode that a path has in the image, if it is there."""


def is_protected(path: str, in_image: InImage) -> bool:
    """Whether a grader gets the image's version of `path`, or none, whatever the agent wrote."""
    folder, _, name = path.rpartition("/")
    if _ALWAYS_PROTECTED.fullmatch(path) or f"{path}/".startswith(_SHARED):
        return True
    if folder in _PROGRAMS:  # A new one must not hide one of the image's either.
        return any(in_image(f"{each}/{name}") for each in _PROGRAMS)
    if (plugins := _PLUGINS.match(path)) and in_image(plugins[1]):
        return True
    mode = in_image(path)
    if mode is None or stat.S_ISDIR(mode) or not path.startswith("usr/"):
        return False
    return path.startswith("usr/lib") or bool(mode & stat.S_IXUSR)


def may_remove(path: str, in_image: InImage) -> bool:
    """A program may be uninstalled, since one that is gone runs nothing."""
    if _ALWAYS_PROTECTED.fullmatch(path) or path in ("run", *SHARED):
        return False
    return path.rpartition("/")[0] in _PROGRAMS or not is_protected(path, in_image)


class GraderRoot:
    def __init__(self, root: Path, originals: str | None = None) -> None:
        """`root` is a writable copy of the image. A grader has the agent's at `originals`."""
        self._root, self._originals = root, originals
        self._modes: dict[str, int | None] = {}
        self.removed_programs: set[str] = set()
        self.oversized_files: set[str] = set()
        """The files that were too large to copy, and hold zeros here."""

    def apply(self, changes: Iterable[Change]) -> None:
        folders = []
        for change in changes:
            path = _INSTALLED.sub(PACKAGES, change.path, count=1)
            with suppress(OSError, ValueError, RecursionError):
                if path != change.path:
                    (self._root / PACKAGES).mkdir(exist_ok=True)
                if self._is_plain(path) and not is_protected(path, self._in_image):
                    self._write(path, change)
                    if stat.S_ISDIR(change.mode):
                        folders.append((path, change))
        for path, change in reversed(folders):
            with suppress(OSError):
                self._stamp(path, change)

    def _is_plain(self, path: str) -> bool:
        """Whether no symlink leads `path` to a protected file. In a pod, the agent may send it."""
        parent = (self._root / path).parent
        if not path:
            return True
        is_normal = os.path.normpath(path) == path and not path.startswith(("/", ".."))
        return is_normal and path != "." and os.path.realpath(parent) == str(parent)

    def _in_image(self, path: str) -> int | None:
        """The path's mode in the image. It is cached before each write, so later ones keep it."""
        if path not in self._modes:
            self._modes[path] = self._mode(path)
        return self._modes[path]

    def _mode(self, path: str) -> int | None:
        with suppress(OSError):
            return (self._root / path).lstat().st_mode
        return None

    def _write(self, path: str, change: Change) -> None:
        target, mode = self._root / path, self._mode(path)
        is_searched = path.startswith("usr") and stat.S_ISDIR(self._in_image(path) or 0)
        if is_searched and not stat.S_ISDIR(change.mode):
            raise IsADirectoryError(path)  # A link there would put its programs on the path.
        if mode and not (stat.S_ISDIR(mode) and stat.S_ISDIR(change.mode)):
            self._remove(path)
            if self._mode(path):
                raise FileExistsError(path)
        if stat.S_ISDIR(change.mode):
            target.mkdir(exist_ok=True)
            for child in () if change.names is None else list(target.iterdir()):
                name = str(child.relative_to(self._root))
                if child.name not in (change.names or ()) and name != PACKAGES:
                    self._remove(name)
            return None
        if stat.S_ISLNK(change.mode):
            target.symlink_to(change.content or "")
        elif stat.S_ISFIFO(change.mode):
            os.mkfifo(target)
        elif change.content is None and self._originals:
            return target.symlink_to(f"{self._originals}/{change.path}")
        else:
            with target.open("xb") as file:
                file.write(base64.b64decode(change.content or ""))
                file.truncate(change.size)
            (self.oversized_files.add if change.is_too_large else self.oversized_files.discard)(
                path
            )
        return self._stamp(path, change)

    def _remove(self, path: str) -> None:
        """Remove a file or a folder, except for what is protected."""
        target, was_in_image = self._root / path, self._in_image(path)
        if not may_remove(path, self._in_image):
            return
        with suppress(OSError):
            if not stat.S_ISDIR(target.lstat().st_mode):
                target.unlink()
                if was_in_image and path.rpartition("/")[0] in _PROGRAMS:
                    self.removed_programs.add(target.name)
                return
            for child in list(target.iterdir()):
                self._remove(f"{path}/{child.name}")
            target.rmdir()

    def _stamp(self, path: str, change: Change) -> None:
        target, mode = self._root / path, stat.S_IMODE(change.mode)
        if os.geteuid() == 0:
            os.chown(target, *change.owner, follow_symlinks=False)
        os.utime(target, ns=(change.mtime_ns, change.mtime_ns), follow_symlinks=False)
        if stat.S_ISDIR(change.mode) and path.partition("/")[0] in ("", "usr"):
            # Closing a folder of the image's would hide a library, and pass for a broken grader.
            mode |= 0o755 if self._in_image(path) else 0
        if not target.is_symlink():
            target.chmod(mode)
