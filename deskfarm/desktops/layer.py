"""What is laid over an image at each start, so that changing these files needs no build."""

import functools
import io
import struct
import tarfile
from collections.abc import Mapping
from pathlib import Path

from deskfarm import guest
from deskfarm.desktops.host import RESOLV_CONF
from deskfarm.images import Image

_PACKAGES = "usr/local/lib/python3.11/dist-packages"


@functools.cache
def guest_sources() -> Mapping[str, bytes]:
    """The code of `deskfarm.guest`, by its path in that package."""
    root = Path(guest.__file__).parent
    return {str(path.relative_to(root)): path.read_bytes() for path in sorted(root.rglob("*.py"))}


def archive(image: Image, *, network: bool) -> bytes:
    """A tar of the image's configuration and the guest's code."""
    files = image.files()
    for name, source in guest_sources().items():
        if not name.startswith(("helper/", "kernel/")):  # Workers send these when needed.
            files[f"{_PACKAGES}/deskfarm_guest/{name}"] = source
    files[f"{_PACKAGES}/deskfarm.pth"] = b"import deskfarm_guest.input.hook as h; h.install()\n"
    files["etc/resolv.conf"] = RESOLV_CONF if network else b""
    files["etc/X11/Xauthority"] = _xauthority()

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            entry.mtime = int(image.root.stat().st_mtime)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _xauthority() -> bytes:
    """The X server needs no key, but python-xlib complains on stdout unless it finds one."""
    local, fields = 256, (b"desktop", b"0", b"MIT-MAGIC-COOKIE-1", bytes(16))
    return struct.pack(">H", local) + b"".join(struct.pack(">H", len(f)) + f for f in fields)
