"""Uploads chunks straight to the farm's bucket, under signatures that the scheduler gives.

A client need not be able to reach the bucket. What fails here goes through the scheduler instead.
"""

import time
from contextlib import suppress

import httpx
import urllib3

from deskfarm.inference.connection import is_loopback
from deskfarm.store.base import SignedPut
from deskfarm.store.chunking import STREAMS

_TIMEOUT = urllib3.Timeout(connect=10, read=60)
"""urllib3 applies `connect` to sending the body too."""
_PAUSE_SECONDS = 600


def is_safe_to_try(store: str, scheduler: str | None) -> bool:
    """The store's URL is the one that the scheduler uses, and may mean something else here.

    `scheduler` is None for a unix socket.
    """
    theirs, ours = httpx.URL(store), httpx.URL(scheduler or "http://localhost")
    loses_tls = ours.scheme == "https" and theirs.scheme != "https"
    return not loses_tls and (is_loopback(ours.host) or not is_loopback(theirs.host))


class DirectUploads:
    def __init__(self, scheduler: str | None) -> None:
        self._scheduler = scheduler
        # Unlike httpx, urllib3 hands a body to the socket without copying it.
        self._http = urllib3.PoolManager(maxsize=2 * STREAMS, timeout=_TIMEOUT, retries=False)
        self._pause_ends = 0.0

    @property
    def is_paused(self) -> bool:
        """After a failure, it is not worth asking for a signature for a while."""
        return time.monotonic() < self._pause_ends

    def put(self, signed: SignedPut | None, chunk: bytes) -> bool:
        """Whether the bytes were accepted. A store that is a folder gives no signature."""
        if signed and is_safe_to_try(signed.url, self._scheduler):
            with suppress(urllib3.exceptions.HTTPError):
                reply = self._http.request(
                    "PUT", signed.url, body=chunk, headers=signed.headers, redirect=False
                )
                if reply.status == httpx.codes.OK:
                    return True
        self._pause_ends = time.monotonic() + _PAUSE_SECONDS
        return False

    def close(self) -> None:
        self._http.clear()
