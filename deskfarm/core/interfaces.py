"""Interface repositories: libraries of tools that a run mounts in its desktops.

On the host a repository is only ever bytes. Nothing here imports, parses or runs its code.
"""

import io
import json
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pydantic import ConfigDict, Field, ValidationError

from deskfarm.core import limits
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model, explain

Repository = dict[str, bytes]
"""Files by their path in the package, such as `helpers/gui.py`."""

PACKAGE = "shadow_interface"
SETUP = "setup.sh"
COMPACTION = "context_compaction.json"

_SHIPPED = Path(__file__).parent.parent / "interfaces"
_IGNORED = {".git", "__pycache__", ".pytest_cache", "__MACOSX", ".DS_Store", "Thumbs.db"}
_NAME_BYTES = 255
_PATH_BYTES = 1024
_UNNAMED = "the interface repository"


class Compaction(Model):
    """`context_compaction.json`: when the code agent's old turns become a summary."""

    model_config = ConfigDict(extra="ignore", strict=True)

    enabled: bool = True
    context_window_tokens: int | None = Field(None, gt=0)
    reserve_tokens: int = Field(16_384, gt=0)
    """Left free for the reply."""
    keep_recent_tokens: int = Field(20_000, gt=0)
    """The latest turns, which stay as they are."""
    summary_max_tokens: int = Field(4000, gt=0)
    summary_instructions: str = ""


def shipped() -> dict[str, Path]:
    """The repositories that come with deskfarm, by name."""
    return {helpers.parent.name: helpers.parent for helpers in sorted(_SHIPPED.glob("*/helpers"))}


def seed() -> Repository:
    return read_folder(shipped()["seed"])


def read_folder(path: Path) -> Repository:
    """The repository in a folder, or in its `shadow_interface`. Links within it become copies."""
    try:
        if not path.is_dir():
            raise BadInput(f"{path} is not a folder")
        root = path if (path / "helpers").is_dir() else path / PACKAGE
        if not (root / "helpers").is_dir():
            raise BadInput(f"{path} is no interface repository: it has no folder named helpers")
        _confine(root, path)
        files: Repository = {}
        size = 0
        for file in _walk(root, root, ()):
            size += file.stat().st_size
            _check_size(len(files) + 1, size, str(root))
            files[file.relative_to(root).as_posix()] = file.read_bytes()
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}") from error
    check(files, str(root))
    return files


def check(files: Repository, where: str = _UNNAMED) -> None:
    """Raise `BadInput` with the cause, unless these files can be mounted."""
    if not files:
        raise BadInput(f"{where} has no files")
    _check_size(len(files), sum(map(len, files.values())), where)
    for name in files:
        if problem := _problem_with(name, files):
            raise BadInput(f"{where}: the path {name!a:.200} {problem}")
    compaction(files, where)


def compaction(files: Repository, where: str = _UNNAMED) -> Compaction:
    try:
        return Compaction.model_validate(json.loads(files.get(COMPACTION, b"{}")))
    except ValidationError as error:
        raise BadInput(f"{where}: {COMPACTION}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{where}: {COMPACTION} is not valid JSON: {error}") from error


def pack(files: Repository) -> bytes:
    """A tar whose bytes depend on nothing but the files."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", encoding="utf-8") as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            entry.mode = 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def unpack(data: bytes, where: str = _UNNAMED) -> Repository:
    """The checked files of an uncompressed tar, from whoever made it."""
    files: Repository = {}
    size = 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", encoding="utf-8") as archive:
            for entry in archive:
                if entry.isdir():
                    continue
                content = archive.extractfile(entry) if entry.isfile() else None
                if content is None:
                    raise BadInput(f"{where}: {entry.name!a:.200} is a link or a special file")
                size += entry.size
                _check_size(len(files) + 1, size, where)
                files[entry.name.removeprefix("./")] = content.read()
    except (tarfile.TarError, ValueError) as error:
        raise BadInput(f"{where} is not a tar archive: {error}") from error
    check(files, where)
    return files


def _walk(folder: Path, root: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:
        raise BadInput(f"{folder} is a link to a folder that holds it: remove the link")
    for path in sorted(folder.iterdir()):
        if path.name in _IGNORED or path.name.endswith((".pyc", ":Zone.Identifier")):
            continue
        _confine(path, root)
        if path.is_dir():
            yield from _walk(path, root, (*above, folder.resolve()))
        elif path.is_file():
            yield path
        else:
            raise BadInput(f"{path} is a broken link or a special file: remove it")


def _confine(path: Path, root: Path) -> None:
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root.resolve()):
        raise BadInput(f"{path} is a link that leads outside {root}, to {target}: copy it in")


def _check_size(count: int, size: int, where: str) -> None:
    if size > limits.INTERFACE_BYTES:
        raise BadInput(f"{where} is over the limit of {limits.INTERFACE_BYTES // limits.MIB} MiB")
    if count > limits.INTERFACE_FILES:
        raise BadInput(f"{where} has more than the limit of {limits.INTERFACE_FILES:,} files")


def _problem_with(name: str, files: Repository) -> str | None:
    parts = name.split("/")
    if name.startswith("/") or ".." in parts:
        return "leads outside the repository"
    if "" in parts or "." in parts or ".git" in parts or not name.isprintable():
        return "is not a plain relative path"
    if len(name.encode()) > _PATH_BYTES or any(len(p.encode()) > _NAME_BYTES for p in parts):
        return "is too long"
    if any(str(folder) in files for folder in PurePosixPath(name).parents):
        return "lies under a file"
    return None
