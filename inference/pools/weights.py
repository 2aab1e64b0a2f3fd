"""`python -m deskfarm.inference.pools.weights FOLDER TARGET`: copies a model out of the store.

The store's own interface holds an object in memory, and a shard of weights is gigabytes.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.error import MinioException

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.runtime.service import service

_STREAMS = 4


def fetch(folder: str, target: Path, settings: Settings) -> int:
    """Returns how many files the model has."""
    store = urlsplit(settings.store or "")
    if store.scheme not in ("http", "https"):
        raise BadInput("DESKFARM_STORE must be a bucket, for a model to be copied from it")
    bucket, _, prefix = f"{store.path.strip('/')}/{folder.strip('/')}/".partition("/")
    where = f"{store.scheme}://{store.netloc}/{bucket}/{prefix}"
    access, secret = settings.store_access_key, settings.store_secret_key
    client = Minio(
        endpoint=store.netloc,
        access_key=access.get_secret_value() if access else None,
        secret_key=secret.get_secret_value() if secret else None,
        secure=store.scheme == "https",
        region=settings.store_region,
    )

    def copy(name: str) -> None:
        path = target / name
        if not path.resolve().is_relative_to(target.resolve()):
            raise BadInput(f"{where}{name} would land outside {target}")
        client.fget_object(bucket, prefix + name, str(path))

    try:
        keys = [entry.object_name for entry in client.list_objects(bucket, prefix, recursive=True)]
        names = [key.removeprefix(prefix) for key in keys if key and not key.endswith("/")]
        if not names:
            raise BadInput(f"the store has no model at {where}: copy its files there")
        with ThreadPoolExecutor(_STREAMS) as streams:
            return len(list(streams.map(copy, names)))
    except (MinioException, urllib3.exceptions.HTTPError, OSError) as error:
        raise Outage(f"{where} cannot be copied: {error}") from error


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deskfarm.inference.pools.weights")
    parser.add_argument("folder", help="in the store, such as models/my-model")
    parser.add_argument("target", type=Path)
    args = parser.parse_args()
    with service() as settings:
        print(f"Copied {fetch(args.folder, args.target, settings)} files to {args.target}")


if __name__ == "__main__":
    main()
