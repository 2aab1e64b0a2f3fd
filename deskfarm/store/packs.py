"""The one object in which format 2 keeps an attempt: its record, and all that the record names.

    header   `deskfarm`, then the sizes of the index and the record, in 4 little-endian bytes each
    index    an `Index`, as JSON under zstd
    record   an `Attempt`, likewise
    blocks   each under zstd: a segment of frames, or other blobs, each behind its size in 8 bytes

The index comes first, so that a blob takes two small reads however long the episode was. Blocks
that outgrow a worker's memory go ahead, in numbered parts. It does no I/O.
"""

import io
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeVar

import zstandard
from isal import isal_zlib

from deskfarm.core.errors import Damaged
from deskfarm.core.model import Digest, FormatVersion, Model, Record

R = TypeVar("R", bound=Record)

Kind = Literal["frames", "bytes"]

_MAGIC = b"deskfarm"
_HEADER = struct.Struct("<8sII")
_SIZE = struct.Struct("<Q")
_WINDOW_LOG = 24
"""16 MiB, so that a dialog that closes, or a scroll that is undone, matches the earlier change."""
_SMALLEST_FRAME = 2048
"""A PNG of fewer bytes gains nothing as a difference."""


class Block(NamedTuple):
    kind: Kind
    digests: list[Digest]
    data: bytes


class Entry(Model):
    """Where a block lies."""

    kind: Kind
    digests: list[Digest]
    part: int | None
    """None for the pack itself, where `start` counts from the end of the record."""
    start: int
    size: int
    crc32: int

    def check(self, data: bytes, where: str) -> None:
        """zstd's own checksum would come too late for a block that is read only in part."""
        if len(data) != self.size or isal_zlib.crc32(data) != self.crc32:
            raise Damaged(f"{where} is damaged: some of its {self.kind} fail their checksum")

    def blob(self, digest: Digest, data: bytes) -> bytes:
        position = self.digests.index(digest)
        stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(data))
        if self.kind == "frames":
            from deskfarm.store.frames import frame_at  # No client should wait for numpy.

            return frame_at(stream, position).png()
        for _ in range(position + 1):
            blob = stream.read(*_SIZE.unpack(stream.read(_SIZE.size)))
        return blob


class Index(Record):
    format_version: FormatVersion = 2
    blocks: list[Entry]

    def find(self, digest: Digest) -> Entry | None:
        """If a file has a screenshot's bytes, both are kept, and the exact one serves for both."""
        holders = [entry for entry in self.blocks if digest in entry.digests]
        return min(holders, key=lambda entry: entry.kind != "bytes", default=None)


@dataclass(frozen=True)
class Head:
    """A pack, as far as its first bytes go. `index` and `record` need those up to their ends."""

    data: bytes
    where: str
    index_end: int
    record_end: int

    @classmethod
    def of(cls, data: bytes, where: str) -> Self:
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise Damaged(f"{where} is damaged: it does not begin as a trajectory does")
        _, index, record = _HEADER.unpack_from(data)
        return cls(data, where, _HEADER.size + index, _HEADER.size + index + record)

    @cached_property
    def index(self) -> Index:
        return self._read(Index, _HEADER.size, self.index_end)

    def record(self, kind: type[R]) -> R:
        return self._read(kind, self.index_end, self.record_end)

    def _read(self, kind: type[R], start: int, end: int) -> R:
        stream = zstandard.ZstdDecompressor().decompressobj()
        try:
            text = stream.decompress(self.data[start:end])
        except zstandard.ZstdError as error:
            raise Damaged(f"{self.where} is damaged: {error}") from error
        if not stream.eof:
            raise Damaged(f"{self.where} is damaged: it is cut short")
        return kind.from_bytes(text, self.where)


def blocks_of(images: Mapping[Digest, bytes], others: Mapping[Digest, bytes]) -> Iterator[Block]:
    """`images` keep their pixels, and `others` their bytes."""
    exact = {**images, **others}
    if large := {digest: png for digest, png in images.items() if len(png) >= _SMALLEST_FRAME}:
        from deskfarm.store.frames import segments_of

        for digests, segment in segments_of(large):
            yield Block("frames", digests, _compressed(segment))
            for digest in set(digests) - others.keys():
                del exact[digest]
    if exact:
        sized = b"".join(_SIZE.pack(len(blob)) + blob for blob in exact.values())
        yield Block("bytes", list(exact), _compressed(sized))


def entries_of(blocks: Iterable[Block], part: int | None) -> Iterator[Entry]:
    start = 0
    for kind, digests, data in blocks:
        crc32 = isal_zlib.crc32(data)
        yield Entry(kind=kind, digests=digests, part=part, start=start, size=len(data), crc32=crc32)
        start += len(data)


def pack(record: bytes, in_parts: list[Entry], blocks: list[Block]) -> bytes:
    index = _compressed(Index(blocks=[*in_parts, *entries_of(blocks, None)]).to_bytes())
    record = _compressed(record)
    header = _HEADER.pack(_MAGIC, len(index), len(record))
    return b"".join((header, index, record, *(block.data for block in blocks)))


def _compressed(data: bytes) -> bytes:
    parameters = zstandard.ZstdCompressionParameters.from_level(
        3, source_size=len(data), window_log=_WINDOW_LOG, write_checksum=True
    )
    return zstandard.ZstdCompressor(compression_params=parameters).compress(data)
