"""A lossless PNG in a few milliseconds: no row filters, ISA-L's deflate, and only what changed.

The screen is cut into stripes that are compressed apart, so one that has not changed is reused.
Equal pixels always give equal bytes, whatever came before, and so are stored once.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from isal import isal_zlib
from PIL import Image

_ROWS = 40
_BAND_ROWS = 6 * _ROWS
"""Fetched at once. A whole screen would keep 8 MB in the X server's buffer, and 8 in ours."""
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK = b"\x03\x00"
_ADLER = 65521


class _Stripe(NamedTuple):
    bgrx: bytes
    deflated: bytes
    length: int
    checksum: int


class Encoder:
    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._header = _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        self._stripes: dict[int, _Stripe] = {}

    def encode(self, grab: Callable[[int, int], bytes | bytearray]) -> bytes:
        """`grab(top, rows)` gives those rows as BGRX."""
        parts, checksum, row = [_ZLIB_HEADER], 1, self._width * 4
        for top in range(0, self._height, _BAND_ROWS):
            band = grab(top, min(_BAND_ROWS, self._height - top))
            for start in range(0, len(band), row * _ROWS):
                place = top + start // row
                stripe = self._stripes.get(place)
                if stripe is None or not band.startswith(stripe.bgrx, start):
                    pixels = bytes(memoryview(band)[start : start + row * _ROWS])
                    stripe = self._stripes[place] = self._compress(pixels)
                parts.append(stripe.deflated)
                checksum = _join_adler32(checksum, stripe.checksum, stripe.length)
        data = b"".join([*parts, _LAST_BLOCK, struct.pack(">I", checksum)])
        return b"".join((_SIGNATURE, self._header, _chunk(b"IDAT", data), _chunk(b"IEND", b"")))

    def _compress(self, bgrx: bytes) -> _Stripe:
        size = self._width, len(bgrx) // (self._width * 4)
        image = Image.frombuffer("RGBX", size, bgrx, "raw", "RGBX", 0, 1)
        # One pass swaps the channels and pads each row with a zero: the next row's filter type.
        rows = b"\0" + image.tobytes("raw", "BGR", self._width * 3 + 1)[:-1]
        deflate = isal_zlib.compressobj(1, wbits=-15)
        deflated = deflate.compress(rows) + deflate.flush(isal_zlib.Z_FULL_FLUSH)
        return _Stripe(bgrx, deflated, len(rows), isal_zlib.adler32(rows))


def _join_adler32(first: int, second: int, second_length: int) -> int:
    """The checksum of two strings end to end, from the checksum of each."""
    carried = (first & 0xFFFF) - 1
    low = carried + (second & 0xFFFF)
    high = (first >> 16) + (second >> 16) + carried * second_length
    return high % _ADLER << 16 | low % _ADLER


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)
