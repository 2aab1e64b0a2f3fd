"""Cuts a folder on disk into the chunks of a `Manifest`, and writes one back from its chunks."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

from deskfarm.core import limits
from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.core.folders import File, Manifest
from deskfarm.core.model import Digest, digest_of

CHUNK_BYTES = 16 * limits.MIB


ReadChunk = Callable[[Digest], bytes]


def describe(folder: Path, each_chunk: Callable[[Digest, bytes], object] | None = None) -> Manifest:
    """Read a folder once. A link counts as what it leads to, as in a model's cached snapshot."""
    chunks = []
    try:
        found = list(_walk(folder, ()))
        files = [
            File(path=_within(folder, p), size=p.stat().st_size, executable=os.access(p, os.X_OK))
            for p in found
            if not p.is_dir()
        ]
        for chunk in _cut(folder, files):
            chunks.append(digest_of(chunk))
            if each_chunk:
                each_chunk(chunks[-1], chunk)
    except OSError as error:
        raise BadInput(f"{error.filename or folder} cannot be read: {error.strerror}") from error
    empty = [_within(folder, path) for path in found if path.is_dir() and path != folder]
    return Manifest(files=files, empty_folders=empty, chunk_bytes=CHUNK_BYTES, chunks=chunks)


def unpack(
    manifest: Manifest, read_chunk: ReadChunk, target: Path, part: PurePosixPath | None = None
) -> bool:
    """Write the folder into `target`, or only one file or subfolder. False if it has no such part.

    Nothing shows there until all has arrived. Files of other names that it holds stay.
    """
    files = _placed([file.path for file in manifest.files], part)
    empty = _placed(manifest.empty_folders, part)
    if part and not files and not empty:
        return False
    target = target.resolve()
    is_new = not os.path.lexists(target)
    draft = (target.parent if is_new else target) / f".{secrets.token_hex(8)}"
    try:
        draft.mkdir(parents=True)
        for folder in empty.values():
            (draft / folder).mkdir(parents=True, exist_ok=True)
        for file, pieces in contents(manifest, read_chunk):
            if file.path in files:
                _write(draft / files[file.path], pieces, file.executable)
        if is_new:
            draft.replace(target)
        else:
            _merge(draft, target)
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return True


def contents(manifest: Manifest, read_chunk: ReadChunk) -> Iterator[tuple[File, Iterator[bytes]]]:
    """Each file with its bytes. A chunk is fetched only when some are asked for."""

    @lru_cache(maxsize=1)
    def chunk(index: int) -> bytes:
        data = read_chunk(manifest.chunks[index])
        if digest_of(data) != manifest.chunks[index]:
            raise FarmFault(f"the stored chunk {manifest.chunks[index]} is damaged")
        return data

    def pieces(start: int, end: int) -> Iterator[bytes]:
        while start < end:
            index, offset = divmod(start, manifest.chunk_bytes)
            yield chunk(index)[offset : offset + end - start]
            start += manifest.chunk_bytes - offset

    start = 0
    for file in manifest.files:
        yield file, pieces(start, start + file.size)
        start += file.size


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Its files and its empty folders, in an order that depends only on their names."""
    if folder.resolve() in above:
        raise BadInput(f"{folder} is a link to a folder that it lies in")
    children = sorted(folder.iterdir())
    if not children:
        yield folder
    for child in children:
        if child.is_dir():
            yield from _walk(child, (*above, folder.resolve()))
        elif child.is_file():
            yield child
        else:
            raise BadInput(f"{child} is not a file or a folder, nor a link to one")


def _within(folder: Path, path: Path) -> str:
    text = path.relative_to(folder).as_posix()
    if text.encode(errors="replace").decode() != text:
        raise BadInput(f"{path}: the name is not valid UTF-8")
    return text


def _cut(folder: Path, files: Sequence[File]) -> Iterator[bytes]:
    held = bytearray()
    for file in files:
        with (folder / file.path).open("rb") as source:
            while data := source.read(CHUNK_BYTES - len(held)):
                held += data
                if len(held) == CHUNK_BYTES:
                    yield bytes(held)
                    held.clear()
            if source.tell() != file.size:
                raise BadInput(f"{folder / file.path} changed while it was being read")
    if held:
        yield bytes(held)


def _placed(paths: Sequence[str], part: PurePosixPath | None) -> dict[str, str]:
    """Those that are `part` or lie in it, with where each goes in the target."""
    prefix = f"{part}/" if part else ""
    if part and str(part) in paths:
        return {str(part): part.name}
    return {path: path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


def _write(path: Path, pieces: Iterator[bytes], executable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o777 if executable else 0o666)
    with path.open("wb") as file:
        file.writelines(pieces)


def _merge(source: Path, target: Path) -> None:
    for child in source.iterdir():
        if child.is_dir() and (target / child.name).is_dir():
            _merge(child, target / child.name)
        else:
            child.replace(target / child.name)
