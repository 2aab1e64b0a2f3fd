"""Moves files to and from the farm by content hash, so that nothing is uploaded twice."""

import base64
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from deskfarm.client.connection import Connection
from deskfarm.core import interfaces
from deskfarm.core.errors import BadInput
from deskfarm.core.folders import Manifest
from deskfarm.core.interfaces import Repository
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.names import is_name, name_for
from deskfarm.core.records import Group
from deskfarm.protocol.folders import FolderSource
from deskfarm.protocol.runs import BLOBS_PER_BATCH
from deskfarm.runtime import progress
from deskfarm.store import chunking
from deskfarm.store.base import SignedPut
from deskfarm.tasks import LoadedTask

ReadJobFile = Callable[[str, str], bytes | None]

_SMALL_BYTES = 64 * 1024
_COPY_SECONDS = 3600


def group_of(loaded: LoadedTask, samples: int, key: str | None = None) -> Group:
    """The group of `samples` episodes of a task, under `key` or else the task's id."""
    task = loaded.task
    return Group(
        key=name_for(key or task.id),
        task_id=task.id,
        task=digest_of(task.to_bytes()),
        domain=task.domain,
        samples=samples,
    )


def upload_tasks(connection: Connection, tasks: Sequence[LoadedTask]) -> None:
    contents: dict[Digest, bytes | Path] = {}
    for loaded in tasks:
        task = loaded.task.to_bytes()
        contents |= {**loaded.files, **loaded.contents, digest_of(task): task}
    upload_blobs(connection, contents)


def upload_blobs(connection: Connection, contents: Mapping[Digest, bytes | Path]) -> None:
    """A request costs more than a small blob does, so those go together."""
    missing = connection.call(list[Digest], "POST", "/blobs/missing", json=list(contents))
    batch: dict[Digest, str] = {}
    for digest in progress.counted("Uploading files", missing):
        if len(data := _read(contents[digest])) > _SMALL_BYTES:
            connection.send("PUT", f"/blobs/{digest}", content=data)
        else:
            batch[digest] = base64.b64encode(data).decode()
        if len(batch) == BLOBS_PER_BATCH or (batch and digest == missing[-1]):
            connection.send("POST", "/blobs", json={"blobs": batch})
            batch = {}


def _read(content: bytes | Path) -> bytes:
    try:
        return content.read_bytes() if isinstance(content, Path) else content
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from error


def find_interface(source: str, read_job_file: ReadJobFile) -> Repository:
    """Read the interface repository that `agent.interface` names."""
    try:
        if source.startswith("job:"):
            return _read_variant(source, read_job_file)
        shipped, folder = interfaces.shipped(), Path(source).expanduser()
        if source not in shipped and not folder.exists():
            choices = f"a folder, job:NAME@VARIANT or one of {', '.join(shipped)}"
            raise BadInput(f"there is no {source}: give {choices}")
        return interfaces.read_folder(shipped.get(source, folder))
    except (BadInput, OSError, RuntimeError) as error:
        raise BadInput(f"agent.interface: {error}") from error


def upload_interface(connection: Connection, files: Repository) -> Digest:
    interfaces.check(files)
    packed = interfaces.pack(files)
    upload_blobs(connection, {digest_of(packed): packed})
    return digest_of(packed)


def _read_variant(source: str, read_job_file: ReadJobFile) -> Repository:
    job, _, variant = source.removeprefix("job:").partition("@")
    if not (is_name(job) and is_name(variant)):
        raise BadInput(f"{source} is not of the form job:NAME@VARIANT")
    packed = read_job_file(job, f"variants/{variant}/interface.tar")
    if packed is None:
        raise BadInput(f"the job {job} has no variant {variant}")
    return interfaces.unpack(packed, source)


class RemoteFolder:
    """A folder behind the scheduler's folder routes. Memory holds a few of its chunks at a time."""

    def __init__(self, connection: Connection, url: str, **request: Any) -> None:
        """`request` holds the `params` or `headers` that go with every request."""
        self._connection = connection
        self._url = url
        self._request = request

    def send(self, folder: Path, manifest: Manifest | None = None) -> Manifest:
        """Replace the remote folder with `folder`. Chunks that are already there are not sent
        again. With the folder's `manifest`, they are not hashed again either.
        """
        # The bucket's address may lead to another server from here, which must not get the folder.
        trial = secrets.token_bytes(16)
        self._put_directly(digest_of(trial), trial)
        stored = set(TypeAdapter(list[Digest]).validate_json(self._send("GET", "chunks")))
        reaches_bucket = digest_of(trial) in stored

        def add(digest: Digest, chunk: bytes) -> None:
            if digest not in stored:
                stored.add(digest)
                self._put_chunk(digest, chunk, reaches_bucket)

        if manifest is None:
            manifest = chunking.describe(folder, add)
        else:
            read = chunking.chunk_reader(folder, manifest)
            chunking.in_parallel(lambda each: add(each, read(each)), set(manifest.chunks) - stored)
        self._send("PUT", "manifest", json=manifest.model_dump(mode="json"))
        return manifest

    def copy(self, source: FolderSource) -> None:
        """Replace the remote folder with another that the farm holds, whose bytes stay there."""
        body = source.model_dump(mode="json")
        data = self._send("POST", "copy", json=body, timeout=_COPY_SECONDS)
        manifest = Manifest.from_bytes(data, self._url)
        self._send("PUT", "manifest", json=manifest.model_dump(mode="json"))

    def fetch(self, target: Path) -> bool:
        """Download the folder into `target`. Returns False if there is no such folder."""
        if manifest := self.manifest():
            chunking.unpack(manifest, self.chunk, target)
        return manifest is not None

    def manifest(self) -> Manifest | None:
        data = self._send("GET", "manifest")
        return None if data == b"null" else Manifest.from_bytes(data, self._url)

    def chunk(self, digest: Digest) -> bytes:
        return self._send("GET", f"chunks/{digest}")

    def _put_chunk(self, digest: Digest, chunk: bytes, reaches_bucket: bool) -> None:
        if reaches_bucket and self._put_directly(digest, chunk):
            return
        # Given one piece, httpx would copy all the rest of it after each partial write.
        pieces = chunking.pieces(chunk)
        headers = {**self._request.get("headers", {}), "Content-Length": str(len(chunk))}
        self._send("PUT", f"chunks/{digest}", content=pieces, headers=headers)

    def _put_directly(self, digest: Digest, chunk: bytes) -> bool:
        direct = self._connection.direct_uploads
        return not direct.is_paused and direct.put(self._signature(digest, len(chunk)), chunk)

    def _signature(self, digest: Digest, size: int) -> SignedPut | None:
        params = {**self._request.get("params", {}), "size": size}
        reply = self._send("POST", f"chunks/{digest}/signature", params=params)
        return None if reply == b"null" else SignedPut.model_validate_json(reply)

    def _send(self, method: str, path: str, **request: Any) -> bytes:
        return self._connection.send(method, f"{self._url}/{path}", **self._request | request)
