"""The routes that move files in and out of the store: blobs, imported assets and weights."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from deskfarm.core import limits
from deskfarm.core.assets import Asset, Content
from deskfarm.core.errors import BadInput, Forbidden
from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.names import Name
from deskfarm.core.references import Reference
from deskfarm.core.weights import Publication, Weights
from deskfarm.protocol.runs import BlobBatch, User
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.publishing import Publisher
from deskfarm.store.assets import Assets
from deskfarm.store.base import SignedPut, Store
from deskfarm.store.blobs import Blobs
from deskfarm.store.folders import StoredFolder

_WRITERS = 16
"""Storing a small blob is mostly waiting, for the disk or for S3."""

FolderDependency = Callable[..., StoredFolder]


def blob_routes(store: Store) -> APIRouter:
    router, blobs = APIRouter(), Blobs(store)

    def keep(digest: Digest, data: bytes) -> None:
        if digest_of(data) != digest:
            raise BadInput(f"the upload's SHA-256 is not {digest}: did the file change meanwhile?")
        blobs.upload(data)

    @router.post("/missing")
    def missing(digests: list[Digest]) -> list[Digest]:
        """List which of these digests the farm lacks, so that only those are uploaded."""
        return [digest for digest in digests if not blobs.is_uploaded(digest)]

    @router.put("/{digest}", status_code=204)
    async def upload(digest: Digest, request: Request) -> None:
        """Upload a task, or one of its files, under the SHA-256 of its bytes."""
        await run_in_threadpool(keep, digest, await request.body())

    @router.post("", status_code=204)
    def upload_batch(batch: BlobBatch) -> None:
        """Upload many small blobs in one request."""
        with ThreadPoolExecutor(_WRITERS) as writers:
            list(writers.map(keep, batch.blobs.keys(), batch.blobs.values()))

    @router.get("/{digest}")
    def download(digest: Reference) -> Response:
        """Download a task's file by its SHA-256, or another blob by its reference in a record."""
        data = blobs.get(digest)
        kind = "image/png" if data.startswith(b"\x89PNG") else "application/octet-stream"
        headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=86400"}
        return Response(data, media_type=kind, headers=headers)

    return router


def asset_routes(store: Store) -> APIRouter:
    router, assets = APIRouter(), Assets(store)

    @router.get("")
    def list_assets() -> list[Asset]:
        """List the imported parts of benchmarks."""
        return assets.all()

    @router.put("/{name}")
    def name_asset(name: Name, content: Content, user: Caller) -> Asset | None:
        """Name a folder as an asset (admins only), or return null if it is not yet uploaded."""
        _check_admin(user)
        if (manifest := assets.files(content.digest).manifest()) is None:
            return None
        asset = assets.find(name)
        if asset is None or asset.digest != content.digest:
            now = datetime.now(UTC)
            asset = Asset(name=name, digest=content.digest, size=manifest.size, created=now)
            assets.add(asset)
        return asset

    def readable(content: Digest) -> StoredFolder:
        return assets.files(content)

    def writable(content: Digest, user: Caller) -> StoredFolder:
        _check_admin(user)
        return assets.files(content)

    router.include_router(folder_routes(readable, writable), prefix="/files/{content}")
    return router


def _check_admin(user: User) -> None:
    """Workers run an imported checkout's code and boot its disk, so only an admin may import."""
    if not user.admin:
        raise Forbidden("what is imported serves the whole farm, so only an admin may import")


def weights_routes(publisher: Publisher) -> APIRouter:
    router, catalog = APIRouter(), publisher.catalog

    @router.get("/{name}")
    def list_versions(name: Name) -> list[Weights]:
        """List the versions that are published under a name, oldest first."""
        return catalog.versions(name)

    @router.post("/{name}")
    def publish(name: Name, publication: Publication, user: Caller) -> Weights | None:
        """Publish a folder as a version of the weights, or return null until it is uploaded."""
        return publisher.publish(name, publication, user)

    @router.delete("/{name}/{version}")
    def withdraw(name: Name, version: int, user: Caller) -> bool:
        """Free a version's files, or return false while an unfinished run needs them."""
        return publisher.withdraw(name, version, user)

    def readable(name: Name, content: Digest) -> StoredFolder:
        return catalog.files(name, content)

    def writable(name: Name, content: Digest, user: Caller) -> StoredFolder:
        publisher.check_owner(name, user)
        return catalog.files(name, content)

    router.include_router(folder_routes(readable, writable), prefix="/{name}/files/{content}")
    return router


def folder_routes(readable: FolderDependency, writable: FolderDependency) -> APIRouter:
    """The routes that move a folder of any size, a chunk at a time.

    `readable` and `writable` are dependencies that find the request's folder, or refuse it.
    """
    router = APIRouter()

    @router.get("/manifest")
    def read_manifest(folder: Annotated[StoredFolder, Depends(readable)]) -> Manifest | None:
        """Read the folder's list of files and chunks, or null if there is no such folder."""
        return folder.manifest()

    @router.get("/chunks")
    def list_chunks(folder: Annotated[StoredFolder, Depends(readable)]) -> list[Digest]:
        """List the folder's chunks that are stored, so that an upload can resume."""
        return sorted(folder.chunks())

    @router.get("/chunks/{digest}")
    def read_chunk(digest: Digest, folder: Annotated[StoredFolder, Depends(readable)]) -> Response:
        """Download one chunk of the folder."""
        return binary_response(folder.chunk(digest))

    @router.put("/chunks/{digest}", status_code=204)
    async def add_chunk(
        digest: Digest, request: Request, folder: Annotated[StoredFolder, Depends(writable)]
    ) -> None:
        """Upload one chunk of the folder, under the SHA-256 of its bytes."""
        await run_in_threadpool(folder.add_chunk, digest, await request.body())

    @router.post("/chunks/{digest}/signature")
    def sign_chunk(
        digest: Digest,
        size: Annotated[int, Query(ge=1, le=limits.BUNDLE_BYTES)],
        folder: Annotated[StoredFolder, Depends(writable)],
    ) -> SignedPut | None:
        """Sign the upload of one chunk straight to the store, or return null for a folder."""
        return folder.sign_chunk(digest, size)

    @router.put("/manifest", status_code=204)
    def commit(manifest: Manifest, folder: Annotated[StoredFolder, Depends(writable)]) -> None:
        """Finish an upload, so that the manifest becomes the folder's content."""
        folder.commit(manifest)

    return router


def binary_response(data: bytes) -> Response:
    """A response with a user's bytes, which no browser may take for a page."""
    headers = {"X-Content-Type-Options": "nosniff"}
    return Response(data, media_type="application/octet-stream", headers=headers)
