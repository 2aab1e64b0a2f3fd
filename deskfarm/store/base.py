"""What the farm needs of storage. A write is seen whole or not at all.

A backend that cannot be reached, or is full, raises `Outage`.
"""

from collections.abc import Iterator
from typing import Protocol

from deskfarm.core.model import Digest, Model


class SignedPut(Model):
    """A request with which anyone may store one content under one key, for up to 15 minutes."""

    url: str
    headers: dict[str, str]


class Store(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        """Up to `size` bytes, which is at least one, from `start`. There are none past the end."""

    def exists(self, key: str) -> bool: ...

    def put(self, key: str, data: bytes) -> None: ...

    def put_hashed(self, key: str, data: bytes, digest: Digest) -> bool:
        """Write only if `digest` is the SHA-256 of `data`, and say whether it was."""

    def sign_put(self, key: str, digest: Digest, size: int) -> SignedPut | None:
        """`put_hashed`, for a client that has no key to the store. None if it cannot be had."""

    def copy(self, source: str, key: str) -> bool:
        """Copy `source` within the store, to a `key` that is absent or has the same content.

        Returns False if there is no `source`.
        """

    def create(self, key: str, data: bytes) -> bool:
        """Write only if `key` is absent. Of any number of racing writers, one gets True."""

    def delete(self, key: str) -> None: ...

    def delete_all(self, folder: str) -> None: ...

    def children(self, folder: str) -> Iterator[str]:
        """The names directly under `folder`, of objects and of folders."""


def shared_key(digest: Digest) -> str:
    """The key of a blob that runs share."""
    return f"blobs/{digest[:2]}/{digest}"
