"""Importing assets. Workers run a checkout's code and boot a disk, so only an admin may."""

from datetime import UTC, datetime

from fastapi import APIRouter

from deskfarm.core.assets import Asset, Content
from deskfarm.core.errors import Forbidden
from deskfarm.core.model import Digest
from deskfarm.core.names import Name
from deskfarm.protocol.runs import User
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.api.folders import folder_routes
from deskfarm.store.assets import Assets
from deskfarm.store.base import Store
from deskfarm.store.folders import StoredFolder


def asset_routes(store: Store) -> APIRouter:
    router, assets = APIRouter(), Assets(store)

    @router.get("")
    def list_assets() -> list[Asset]:
        return assets.all()

    @router.put("/{name}")
    def name_asset(name: Name, content: Content, user: Caller) -> Asset | None:
        """Null if its files have yet to be uploaded."""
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
    if not user.admin:
        raise Forbidden("what is imported serves the whole farm, so only an admin may import")
