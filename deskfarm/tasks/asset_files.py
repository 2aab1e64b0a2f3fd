"""Which files make up each asset of a benchmark.

Hidden files, which may hold keys, are left out.
"""

import functools
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from deskfarm.core.assets import DISK_FILE, Part
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest
from deskfarm.store import chunking
from deskfarm.tasks.files import entries

Files = Mapping[str, Path]
"""Local files, by their paths within the asset."""

_ACCOUNTS = "settings"
"""Beside its tasks, OSWorld keeps passwords in this folder."""
_QCOW2_HEADER = struct.Struct(">4sIQ56xQ")
_HAS_DATA_FILE = 1 << 2


def files_of(part: Part, path: Path, code: Sequence[str] = ()) -> Files:
    """`code` is the `Format.code` of a checkout."""
    if part == "disk":
        _check_disk(path)
        return {DISK_FILE: path}
    if not path.is_dir():
        raise BadInput(f"{path} is not a folder")
    if part == "checkout":
        if not (tops := [path / name for name in code if (path / name).exists()]):
            raise BadInput(f"{path} has no {' and no '.join(code)}: give the whole checkout")
    else:
        tops = [top for top in entries(path) if part != "tasks" or top.name != _ACCOUNTS]
    files = {file.relative_to(path).as_posix(): file for top in tops for file in _walk(top, ())}
    if not files:
        raise BadInput(f"{path} holds no file")
    return files


@contextmanager
def gathered(files: Files) -> Iterator[Path]:
    """A temporary folder with symlinks to just these files."""
    with tempfile.TemporaryDirectory() as name:
        for inside, file in files.items():
            link = Path(name, inside)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file.absolute())
        yield Path(name)


def digest_of_files(files: Files) -> Digest:
    """The digest that the files would be stored under. It is cached until one changes."""
    versions = tuple((stat.st_size, stat.st_ctime_ns) for stat in map(Path.stat, files.values()))
    return _digest(tuple(files.items()), versions)


@functools.lru_cache(maxsize=16)
def _digest(files: tuple[tuple[str, Path], ...], versions: object) -> Digest:
    with gathered(dict(files)) as folder:
        return chunking.describe(folder).digest


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise BadInput(f"{path} is not a file or a folder, nor a link to one")
    elif path.resolve() in above:
        raise BadInput(f"{path} is a link to a folder that it lies in")
    else:
        for child in entries(path):
            yield from _walk(child, (*above, path.resolve()))


def _check_disk(path: Path) -> None:
    """Refuse a disk with a backing or data file, which each node would look up locally."""
    try:
        with path.open("rb") as file:
            header = file.read(_QCOW2_HEADER.size).ljust(_QCOW2_HEADER.size, b"\0")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from error
    magic, version, backing_name_at, features = _QCOW2_HEADER.unpack(header)
    convert = "`qemu-img convert -O qcow2 OLD NEW`"
    if magic != b"QFI\xfb":
        remedy = "unzip it" if magic.startswith(b"PK") else f"make one with {convert}"
        raise BadInput(f"{path} is not a qcow2 file: {remedy}")
    if backing_name_at or (version > 2 and features & _HAS_DATA_FILE):
        raise BadInput(f"{path} rests on another file: join them with {convert}")
