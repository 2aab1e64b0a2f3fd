"""An imported disk's way to a VM. A pod holds no key to the store, so its worker sends it.

Before it boots, the pod's gateway has one target. There the pod requests what its node's cache
lacks, a line at a time: `manifest`, or a chunk's digest. Each answer is a length and that many
bytes.
"""

import queue
import socket
import threading
from contextlib import suppress
from functools import cached_property

from deskfarm.core.errors import DesktopLost
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.core.settings import Settings
from deskfarm.guest.init import gateway
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import open_store
from deskfarm.store.asset_cache import AssetCache, Origin
from deskfarm.store.assets import Assets
from deskfarm.store.retrying import RetryingStore

TARGET = "/disk"

_MANIFEST = "manifest"
_LENGTH_BYTES = 8
_ANSWER_SECONDS = 900
_SILENCE_SECONDS = 4 * 3600
"""A pod says nothing while another on its node fetches the same disk."""


class StoredDisk:
    """The store is opened only if a cache lacks the disk."""

    def __init__(self, digest: Digest, settings: Settings, cancel_token: CancelToken) -> None:
        self._digest, self._settings, self._cancel_token = digest, settings, cancel_token

    def manifest(self) -> Manifest | None:
        return self._files.manifest()

    def chunk(self, digest: Digest) -> bytes:
        return self._files.chunk(digest)

    @cached_property
    def _files(self) -> Origin:
        return Assets(RetryingStore(open_store(self._settings), self._cancel_token)).files(
            self._digest
        )


def supply(stream: socket.socket, disk: Origin) -> None:
    """Answer a pod until it hangs up. If it then lacks the disk, it ends and says why."""
    chunks: set[Digest] = set()
    stream.settimeout(_SILENCE_SECONDS)
    with suppress(OSError), stream.makefile("rb") as lines:
        while wanted := lines.readline(100).decode("latin-1").strip():
            if wanted == _MANIFEST and (manifest := disk.manifest()):
                chunks, data = set(manifest.chunks), manifest.to_bytes()
            else:
                data = disk.chunk(wanted) if wanted in chunks else b""
            stream.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def receive(digest: Digest, pod_gateway: gateway.Gateway, settings: Settings) -> None:
    """In a pod: wait for the worker, and return when the disk is in the cache."""
    callers: queue.Queue[socket.socket] = queue.Queue()
    with gateway.listen() as listener:
        serving = threading.Thread(target=pod_gateway.serve, args=(listener, {TARGET: callers.put}))
        serving.start()
        try:
            stream = callers.get(timeout=_ANSWER_SECONDS)
        except queue.Empty:
            raise DesktopLost("no worker came with the disk") from None
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            serving.join()
    with stream:
        stream.settimeout(_ANSWER_SECONDS)
        AssetCache(settings).fetch(digest, _RemoteDisk(stream), CancelToken())


class _RemoteDisk:
    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream

    def manifest(self) -> Manifest | None:
        data = self._request(_MANIFEST)
        return Manifest.from_bytes(data, "the disk's manifest") if data else None

    def chunk(self, digest: Digest) -> bytes:
        return self._request(digest)

    def _request(self, what: str) -> bytes:
        try:
            self._stream.sendall(f"{what}\n".encode())
            return self._read(int.from_bytes(self._read(_LENGTH_BYTES)))
        except OSError as error:
            raise DesktopLost(f"the worker stopped sending the disk: {error}") from error

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (more := self._stream.recv(min(size - len(data), 1 << 20))):
                raise ConnectionError("it hung up")
            data += more
        return bytes(data)
