"""A screenshot with the pointer, for the Linux helper. It needs Pillow and libXfixes.

OSWorld's server opens a connection to X for each screenshot, and never closes it. X takes 256
clients, so after about 240 screenshots neither the server nor any other program can connect.
"""

import ctypes
import io

from PIL import Image, ImageGrab


class _Cursor(ctypes.Structure):
    """The start of an XFixesCursorImage."""

    _fields_ = (
        *((name, ctypes.c_short) for name in ("x", "y")),
        *((name, ctypes.c_ushort) for name in ("width", "height", "hot_x", "hot_y")),
        ("serial", ctypes.c_ulong),
        ("pixels", ctypes.POINTER(ctypes.c_ulong)),
    )


def capture() -> bytes:
    """Call this only in a short-lived process, since only exiting closes the X connection."""
    screen, buffer = ImageGrab.grab(xdisplay=""), io.BytesIO()
    x11, fixes = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libXfixes.so.3")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    fixes.XFixesGetCursorImage.argtypes = (ctypes.c_void_p,)
    fixes.XFixesGetCursorImage.restype = ctypes.POINTER(_Cursor)
    if (display := x11.XOpenDisplay(None)) and (found := fixes.XFixesGetCursorImage(display)):
        cursor = found.contents
        longs = cursor.pixels[: cursor.width * cursor.height]
        data = b"".join((pixel & 0xFFFFFFFF).to_bytes(4, "little") for pixel in longs)
        pointer = Image.frombytes("RGBA", (cursor.width, cursor.height), data, "raw", "BGRa")
        screen.paste(pointer, (cursor.x - cursor.hot_x, cursor.y - cursor.hot_y), pointer)
    screen.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
