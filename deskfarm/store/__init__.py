"""Where runs are kept: a folder or an S3 bucket, with one layout."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.store.base import Store
from deskfarm.store.filesystem import FolderStore

if TYPE_CHECKING:
    from deskfarm.store.s3 import S3Store


def folder_of(settings: Settings) -> Path | None:
    """The store's folder, or None if it is a bucket."""
    if settings.store is None:
        return settings.home / "store"
    return None if "://" in settings.store else Path(settings.store).expanduser().absolute()


def open_store(settings: Settings, *, read_only: bool = False) -> Store:
    """With `read_only`, a bucket opens for a role that may not write to it."""
    if folder := folder_of(settings):
        return FolderStore(folder)
    return open_bucket(settings, read_only=read_only)


def open_bucket(settings: Settings, *, read_only: bool = False) -> "S3Store":
    where = settings.store or ""
    if not where.startswith(("http://", "https://")):
        raise BadInput(
            "DESKFARM_STORE must be a folder, or http(s)://HOST/BUCKET[/PREFIX]. S3's host is "
            "s3.REGION.amazonaws.com, and GCS's is storage.googleapis.com"
        )

    from deskfarm.store.s3 import S3Store  # Only a bucket pays for importing the SDK.

    access_key, secret_key = _plain(settings.store_access_key), _plain(settings.store_secret_key)
    store = S3Store(where, access_key, secret_key, settings.store_region)
    store.prepare(read_only=read_only)
    return store


def _plain(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
