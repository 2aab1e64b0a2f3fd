"""Screenshots as lossless differences from the one before. It does no I/O.

A PNG's scanlines are inflated but never decoded, so any depth, palette or filter is kept exactly.
A segment is a key frame, and then for each later frame the XOR of the scanlines that have changed.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Self

import numpy as np
from isal import igzip_lib, isal_zlib
from numpy.typing import NDArray

from deskfarm.core.model import Digest

_SIGNATURE_AND_HEADER = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_IHDR = struct.Struct(">IIBBxxB")
_CHUNK = struct.Struct(">I4s")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_MOST_BYTES = 4320 * (1 + 4 * 7680)
"""The largest screen. A desktop's PNG is not trusted, and a small one can inflate to gigabytes."""

_SIZES = struct.Struct("<IIII")
"""Each frame of a segment opens with the sizes of its head and tail, and its scanlines' shape."""

_CHANGES_PER_SEGMENT = 1.5
"""In whole screens. A frame costs its key frame and the changes since, so this bounds its cost."""


@dataclass(frozen=True)
class Frame:
    head: bytes
    """All that comes before the PNG's image data."""
    scanlines: NDArray[np.uint8]
    tail: bytes

    @classmethod
    def of(cls, png: bytes) -> Self | None:
        """None if it is interlaced, too large or no valid PNG, and so has to be kept as it is."""
        if not png.startswith(_SIGNATURE_AND_HEADER):
            return None
        try:
            width, height, depth, colour, is_interlaced = _IHDR.unpack_from(png, 16)
            size = height * (1 + -(-width * depth * _CHANNELS[colour] // 8))
            if is_interlaced or not 0 < size <= _MOST_BYTES:
                return None
            head, deflated, tail = _split(png)
            inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
            inflated = inflater.decompress(deflated, size + 1)
        except (struct.error, KeyError, isal_zlib.error):  # type: ignore[misc]
            return None
        if not inflater.eof or len(inflated) != size:
            return None
        return cls(head, np.frombuffer(inflated, np.uint8).reshape(height, -1), tail)

    def png(self) -> bytes:
        deflated = isal_zlib.compress(self.scanlines.data, 1)
        checksum = isal_zlib.crc32(deflated, isal_zlib.crc32(b"IDAT"))
        opening = _CHUNK.pack(len(deflated), b"IDAT")
        return b"".join((self.head, opening, deflated, checksum.to_bytes(4), self.tail))


def as_stored(png: bytes) -> bytes:
    """The same picture in the bytes that a store gives back for it, which it then keeps."""
    frame = Frame.of(png)
    return frame.png() if frame else png


def segments_of(pngs: Mapping[Digest, bytes]) -> Iterator[tuple[list[Digest], bytes]]:
    """Each segment, with the digests of its frames. A PNG that is no `Frame` is passed over."""
    by_header = defaultdict[bytes, list[Digest]](list)
    for digest, png in pngs.items():
        by_header[png[: len(_SIGNATURE_AND_HEADER) + _IHDR.size]].append(digest)
    for alike in by_header.values():
        segment = None
        for digest in alike:
            frame = Frame.of(pngs[digest])
            if frame and not (segment and segment.add(digest, frame)):
                if segment:
                    yield segment.digests, bytes(segment)
                segment = _Segment(digest, frame)
        if segment:
            yield segment.digests, bytes(segment)


class _Segment:
    def __init__(self, digest: Digest, key_frame: Frame) -> None:
        self.digests = [digest]
        self._latest = key_frame.scanlines
        self._room = _CHANGES_PER_SEGMENT * len(self._latest)
        self._parts: list[bytes | memoryview] = [_opening(key_frame), self._latest.data]

    def add(self, digest: Digest, frame: Frame) -> bool:
        """False if there is no room for the frame, which should then open the next segment."""
        changed = (frame.scanlines != self._latest).any(axis=1)
        self._room -= changed.sum()
        if self._room < 0:
            return False
        difference = frame.scanlines[changed] ^ self._latest[changed]
        self._parts += [_opening(frame), changed.data, difference.tobytes()]
        self._latest = frame.scanlines
        self.digests.append(digest)
        return True

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)


def frame_at(segment: IO[bytes], position: int) -> Frame:
    """Reads the segment only as far as that frame."""
    for number in range(position + 1):
        head_size, tail_size, height, width = _SIZES.unpack(segment.read(_SIZES.size))
        head, tail = segment.read(head_size), segment.read(tail_size)
        if number == 0:
            scanlines = np.frombuffer(bytearray(segment.read(height * width)), np.uint8)
            scanlines = scanlines.reshape(height, width)
            continue
        for rows in _runs(np.frombuffer(segment.read(height), np.bool_)):
            difference = np.frombuffer(segment.read(scanlines[rows].size), np.uint8)
            scanlines[rows] ^= difference.reshape(-1, width)
    return Frame(head, scanlines, tail)


def _runs(changed: NDArray[np.bool_]) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(changed, prepend=False, append=False))
    return map(slice, edges[::2], edges[1::2])


def _opening(frame: Frame) -> bytes:
    sizes = _SIZES.pack(len(frame.head), len(frame.tail), *frame.scanlines.shape)
    return sizes + frame.head + frame.tail


def _split(png: bytes) -> tuple[bytes, bytes, bytes]:
    """What precedes the image data, the data, and what follows. Raises `struct.error`."""
    start = at = 8
    data: list[bytes] = []
    while True:
        length, kind = _CHUNK.unpack_from(png, at)
        body, end = at + _CHUNK.size, at + _CHUNK.size + length + 4
        if kind == b"IDAT":
            data.append(png[body : body + length])
        elif data:
            return png[:start], b"".join(data), png[at:]
        else:
            start = end
        at = end
