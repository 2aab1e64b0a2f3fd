"""What is laid over an image at each start, so that changing these files needs no build."""

import functools
import importlib.util
import io
import marshal
import struct
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from deskfarm import guest
from deskfarm.desktops.host import RESOLV_CONF
from deskfarm.images import Image
from deskfarm.images.recipe import PYTHON

_PACKAGES = f"usr/local/lib/python{PYTHON}/dist-packages"
_CACHE_TAG = f"cpython-{PYTHON.replace('.', '')}"
_CHECKED_HASH = struct.pack("<I", 0b11)
"""The flags of bytecode that is valid for as long as its source has the same hash (PEP 552)."""
_STABLE_MARSHAL = 2
"""Later versions give bytes that vary between processes, and a VM's snapshot is keyed by ours."""


@functools.cache
def guest_sources() -> Mapping[str, bytes]:
    """The code of `deskfarm.guest`, by its path in that package."""
    root = Path(guest.__file__).parent
    return {str(path.relative_to(root)): path.read_bytes() for path in sorted(root.rglob("*.py"))}


def archive(image: Image, *, network: bool) -> bytes:
    """A tar of the image's configuration and the guest's code."""
    files = {**image.files(), **_guest_files()}
    files[f"{_PACKAGES}/deskfarm.pth"] = b"import deskfarm_guest.input.hook as h; h.install()\n"
    files["etc/resolv.conf"] = RESOLV_CONF if network else b""
    files["etc/X11/Xauthority"] = _xauthority()

    mtime, buffer = int(image.root.stat().st_mtime), io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            entry.mtime = mtime
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@functools.cache
def _guest_files() -> Mapping[str, bytes]:
    """With their bytecode, if our Python is the image's. Otherwise each desktop compiles them."""
    files = {}
    for name, source in guest_sources().items():
        if name.startswith(("helper/", "kernel/")):  # Workers send these when needed.
            continue
        path = PurePosixPath(_PACKAGES, "deskfarm_guest", name)
        files[str(path)] = source
        if sys.implementation.cache_tag == _CACHE_TAG:
            cached = path.parent / "__pycache__" / f"{path.stem}.{_CACHE_TAG}.pyc"
            files[str(cached)] = _bytecode(source, f"/{path}")
    return files


def _bytecode(source: bytes, path: str) -> bytes:
    code = compile(source, path, "exec", dont_inherit=True, optimize=0)
    header = importlib.util.MAGIC_NUMBER + _CHECKED_HASH + importlib.util.source_hash(source)
    return header + marshal.dumps(code, _STABLE_MARSHAL)


def _xauthority() -> bytes:
    """The X server needs no key, but python-xlib complains on stdout unless it finds one."""
    local, fields = 256, (b"desktop", b"0", b"MIT-MAGIC-COOKIE-1", bytes(16))
    return struct.pack(">H", local) + b"".join(struct.pack(">H", len(f)) + f for f in fields)
