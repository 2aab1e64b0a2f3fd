"""The routes by which a folder of any size goes in and out of the store, a chunk at a time."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from deskfarm.core.folders import Manifest
from deskfarm.core.model import Digest
from deskfarm.store.folders import StoredFolder

Finder = Callable[..., StoredFolder]


def folder_routes(readable: Finder, writable: Finder) -> APIRouter:
    """Both are dependencies that find the request's folder, or refuse the request."""
    router = APIRouter()

    @router.get("/manifest")
    def read_manifest(folder: Annotated[StoredFolder, Depends(readable)]) -> Manifest | None:
        return folder.manifest()

    @router.get("/chunks")
    def list_chunks(folder: Annotated[StoredFolder, Depends(readable)]) -> list[Digest]:
        return sorted(folder.chunks())

    @router.get("/chunks/{digest}")
    def read_chunk(digest: Digest, folder: Annotated[StoredFolder, Depends(readable)]) -> Response:
        return opaque(folder.chunk(digest))

    @router.put("/chunks/{digest}", status_code=204)
    async def add_chunk(
        digest: Digest, request: Request, folder: Annotated[StoredFolder, Depends(writable)]
    ) -> None:
        await run_in_threadpool(folder.add_chunk, digest, await request.body())

    @router.put("/manifest", status_code=204)
    def commit(manifest: Manifest, folder: Annotated[StoredFolder, Depends(writable)]) -> None:
        folder.commit(manifest)

    return router


def opaque(data: bytes) -> Response:
    """Users' bytes, which no browser may take for a page."""
    headers = {"X-Content-Type-Options": "nosniff"}
    return Response(data, media_type="application/octet-stream", headers=headers)
