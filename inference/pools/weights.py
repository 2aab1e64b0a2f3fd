"""`python -m deskfarm.inference.pools.weights FOLDER TARGET`: copies a model out of the store."""

import argparse
from pathlib import Path

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.runtime.service import service
from deskfarm.store import chunking, folder_of, open_bucket

_STREAMS = 4


def fetch(folder: str, target: Path, settings: Settings) -> int:
    """Returns how many files the model has."""
    if folder_of(settings):
        raise BadInput("DESKFARM_STORE must be a bucket, for a model to be copied from it")
    store, folder = open_bucket(settings, read_only=True), folder.strip("/")
    where = f"{(settings.store or '').rstrip('/')}/{folder}/"

    def copy(name: str) -> None:
        """In parts, since a shard of weights is gigabytes."""
        path = target / name
        if not path.resolve().is_relative_to(target.resolve()):
            raise BadInput(f"{where}{name} would land outside {target}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while True:
                part = store.get_part(f"{folder}/{name}", file.tell(), chunking.CHUNK_BYTES)
                if part is None:
                    raise Outage(f"{where}{name} was deleted while it was being copied")
                if file.write(part) < chunking.CHUNK_BYTES:
                    return

    names = [name for name in store.descendants(folder) if name and not name.endswith("/")]
    if not names:
        raise BadInput(f"the store has no model at {where}: copy its files there")
    try:
        return len(chunking.in_parallel(copy, names, _STREAMS))
    except OSError as error:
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
