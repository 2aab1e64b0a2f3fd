"""Finding a task's sites, and filling in their placeholders. No I/O.

The addresses follow from the task alone, so its prompts and screens are the same on every farm.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

WORKER_PORT = 18000
"""The port on which the worker reaches the reverse tunnel. The sites' ports follow it."""

_NEED = "site:"
_PLACEHOLDER = re.compile(rb"__CUA_GYM_([A-Z0-9]+(?:_[A-Z0-9]+)*)_(URL|HOST)__")
_TEXT = (".py", ".sh", ".json", ".txt", ".md", ".csv", ".html", ".js", ".yaml", ".yml")


def may_hold(name: str) -> bool:
    """Whether such a file is text, whose length may change."""
    return PurePosixPath(name).suffix.lower() in _TEXT


def needs_in(text: bytes) -> set[str]:
    return {_NEED + found[1].decode().lower() for found in _PLACEHOLDER.finditer(text)}


def sites_of(needs: Iterable[str]) -> list[str]:
    return sorted(need.removeprefix(_NEED) for need in needs if need.startswith(_NEED))


def address_of(site: str, sites: Sequence[str]) -> str:
    return f"127.0.0.1:{WORKER_PORT + 1 + sites.index(site)}"


def fill(text: bytes, sites: Sequence[str]) -> bytes:
    def address(found: re.Match[bytes]) -> bytes:
        if (site := found[1].decode().lower()) not in sites:
            return found[0]
        scheme = b"http://" if found[2] == b"URL" else b""
        return scheme + address_of(site, sites).encode()

    return _PLACEHOLDER.sub(address, text)
