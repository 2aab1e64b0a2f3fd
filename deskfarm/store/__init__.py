"""Where runs are kept: a folder or an S3 bucket, with one layout."""

from pathlib import Path

from pydantic import SecretStr

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.store.base import Store
from deskfarm.store.filesystem import FolderStore


def folder_of(settings: Settings) -> Path | None:
    """The store's folder, or None if it is a bucket."""
    if settings.store is None:
        return settings.home / "store"
    return None if "://" in settings.store else Path(settings.store).expanduser().absolute()


def open_store(settings: Settings) -> Store:
    if folder := folder_of(settings):
        return FolderStore(folder)
    where = settings.store or ""
    if not where.startswith(("http://", "https://")):
        raise BadInput(f"DESKFARM_STORE={where}: give a folder, or http(s)://HOST/BUCKET[/PREFIX]")

    from deskfarm.store.s3 import S3Store  # Only a bucket pays for importing the SDK.

    access_key, secret_key = _plain(settings.store_access_key), _plain(settings.store_secret_key)
    store = S3Store(where, access_key, secret_key, settings.store_region)
    store.prepare()
    return store


def _plain(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
