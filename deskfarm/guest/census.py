"""Prints the age and digest of files in the home folder, as JSON. The worker sends this script.

Its arguments are a pattern of the text to ignore, and a JSON list of paths. With an empty list, it
takes the newest files that are neither hidden nor logs.
"""

import json
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

MOST_FILES = 100
MOST_LOOKED_AT = 5000
MOST_BYTES = 64 * 1024

_LEFT_OUT = re.compile(r"^\.|^(__pycache__|node_modules|snap|nohup\.out)$|\.(log|pid|tmp)$")


def visible() -> Iterator[str]:
    for folder, folders, names in os.walk("."):
        folders[:] = [name for name in folders if not _LEFT_OUT.search(name)]
        paths = (f"{folder}/{name}"[2:] for name in names if not _LEFT_OUT.search(name))
        yield from filter(str.isprintable, paths)


def changed_at(paths: Iterator[str]) -> dict[str, float]:
    times = {}
    for path in islice(paths, MOST_LOOKED_AT):
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(path)).st_mode):
                times[path] = status.st_ctime
    return times


def digest(path: str, ignored: str) -> str:
    """Of the start of a text. Documents and archives hold the time at which they were saved."""
    with Path(path).open("rb") as file:
        data = file.read(MOST_BYTES)
    if b"\0" in data or data.startswith((b"%PDF", b"{\\rtf")):
        return "binary"
    return f"{zlib.crc32(re.sub(ignored.encode(), b'', data)):08x}"


def main(ignored: str, paths: str) -> None:
    os.chdir(Path.home())
    times, digests = changed_at(iter(json.loads(paths) or visible())), {}
    for path in sorted(times, key=times.__getitem__)[-MOST_FILES:]:
        with suppress(OSError):
            digests[path] = digest(path, ignored)
    now = time.time()
    print(json.dumps({path: [now - times[path], each] for path, each in digests.items()}))


if __name__ == "__main__":
    main(ignored=sys.argv[1], paths=sys.argv[2])
