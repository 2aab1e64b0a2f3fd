"""Cuts a folder on disk into the chunks of a `Manifest`, and writes one back from its chunks.

Chunks are independent of each other, so several are read, hashed and moved at once.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from deskfarm.core import limits
from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.core.folders import File, Manifest
from deskfarm.core.model import Digest, digest_of

T = TypeVar("T")
R = TypeVar("R")

CHUNK_BYTES = 16 * limits.MIB
STREAMS = 8
"""How many chunks of a folder are in memory at once."""
_PIECE_BYTES = 256 * 1024
"""A larger write holds a file's lock for longer, and takes huge pages, which may be cold."""

ReadChunk = Callable[[Digest], bytes]
ReadPart = Callable[[Digest, int, int], bytes]
"""Reads part of a chunk, given its start and its size."""


class _Span(NamedTuple):
    """The bytes of one file that lie in one chunk."""

    file: File
    in_file: int
    in_chunk: int
    size: int

    def of(self, chunk: bytes) -> memoryview:
        return memoryview(chunk)[self.in_chunk : self.in_chunk + self.size]


def in_parallel(work: Callable[[T], R], items: Iterable[T], streams: int = STREAMS) -> list[R]:
    """After a failure, the items that have not begun are dropped."""
    if streams == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(streams) as pool:
        return list(pool.map(work, items))


def pieces(data: bytes | memoryview) -> list[memoryview]:
    view = memoryview(data)
    return [view[start : start + _PIECE_BYTES] for start in range(0, len(view), _PIECE_BYTES)]


def describe(folder: Path, each_chunk: Callable[[Digest, bytes], object] | None = None) -> Manifest:
    """Read a folder once. A link counts as what it leads to, as in a model's cached snapshot.

    `each_chunk` is called from several threads.
    """
    with _reading(folder):
        found = list(_walk(folder, ()))
        stats = {path: path.stat() for path in found if not path.is_dir()}
    files = [
        File(path=_within(folder, path), size=stat.st_size, executable=os.access(path, os.X_OK))
        for path, stat in stats.items()
    ]

    def cut(spans: Sequence[_Span]) -> Digest:
        digest = digest_of(chunk := _read(folder, spans))
        if each_chunk:
            each_chunk(digest, chunk)
        return digest

    chunks = in_parallel(cut, _layout(files, CHUNK_BYTES))
    with _reading(folder):
        for path, before in stats.items():
            after = path.stat()
            if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
                raise BadInput(f"{path} changed while it was being read")
    empty = [_within(folder, path) for path in found if path not in stats and path != folder]
    return Manifest(files=files, empty_folders=empty, chunk_bytes=CHUNK_BYTES, chunks=chunks)


def chunk_reader(folder: Path, manifest: Manifest) -> ReadChunk:
    """Reads the chunks of a folder that `describe` has seen. It is for their receiver to check
    that they are unchanged.
    """
    spans = dict(zip(manifest.chunks, _layout(manifest.files, manifest.chunk_bytes), strict=True))
    return lambda digest: _read(folder, spans[digest])


def head(manifest: Manifest, read_part: ReadPart, path: str, size: int) -> bytes:
    """The first `size` bytes of one file, unverified, since no whole chunk is fetched."""
    layout = _layout(manifest.files, manifest.chunk_bytes)
    return b"".join(
        read_part(digest, span.in_chunk, min(span.size, size - span.in_file))
        for digest, spans in zip(manifest.chunks, layout, strict=True)
        for span in spans
        if span.file.path == path and span.in_file < size
    )


def unpack(
    manifest: Manifest,
    read_chunk: ReadChunk,
    target: Path,
    part: PurePosixPath | None = None,
    *,
    streams: int = STREAMS,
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
        paths = {path: draft / placed for path, placed in files.items()}
        _write(manifest, read_chunk, paths, streams)
        if is_new:
            draft.replace(target)
        else:
            _merge(draft, target)
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return True


def _layout(files: Sequence[File], chunk_bytes: int) -> list[list[_Span]]:
    """What each chunk holds."""
    chunks: list[list[_Span]] = []
    start = 0
    for file in files:
        done = 0
        while done < file.size:
            if (in_chunk := (start + done) % chunk_bytes) == 0:
                chunks.append([])
            size = min(file.size - done, chunk_bytes - in_chunk)
            chunks[-1].append(_Span(file, in_file=done, in_chunk=in_chunk, size=size))
            done += size
        start += file.size
    return chunks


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


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{error.filename or folder} cannot be read: {error.strerror}") from error


def _read(folder: Path, spans: Sequence[_Span]) -> bytes:
    parts = []
    for span in spans:
        with _reading(folder), (folder / span.file.path).open("rb") as file:
            file.seek(span.in_file)
            parts.append(file.read(span.size))
    return b"".join(parts)


def _placed(paths: Sequence[str], part: PurePosixPath | None) -> dict[str, str]:
    """Those that are `part` or lie in it, with where each goes in the target."""
    prefix = f"{part}/" if part else ""
    if part and str(part) in paths:
        return {str(part): part.name}
    return {path: path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


def _write(
    manifest: Manifest, read_chunk: ReadChunk, paths: Mapping[str, Path], streams: int
) -> None:
    """Write the files that `paths` has a place for, and fetch no chunk that holds none of them."""
    for file in manifest.files:
        if path := paths.get(file.path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o777 if file.executable else 0o666)
    layout = _layout(manifest.files, manifest.chunk_bytes)

    def place(index: int) -> None:
        if wanted := [span for span in layout[index] if span.file.path in paths]:
            digest = manifest.chunks[index]
            if digest_of(chunk := read_chunk(digest)) != digest:
                raise FarmFault(f"the stored chunk {digest} is damaged")
            for span in wanted:
                with paths[span.file.path].open("r+b") as file:
                    file.seek(span.in_file)
                    file.writelines(pieces(span.of(chunk)))

    in_parallel(place, range(len(layout)), streams)


def _merge(source: Path, target: Path) -> None:
    for child in source.iterdir():
        if child.is_dir() and (target / child.name).is_dir():
            _merge(child, target / child.name)
        else:
            child.replace(target / child.name)
