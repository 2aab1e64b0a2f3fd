"""The attempts of format 1: a JSON record each, whose blobs lie among those that runs share.

They are read as they are. Deleting one leaves a mark in `trash/`, and `free_blobs` then removes the
blobs that no other names. It takes no lock, so call it only while no attempt of format 1 runs.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress

from deskfarm.core.errors import Outage
from deskfarm.core.model import Digest
from deskfarm.core.records import Attempt
from deskfarm.core.references import AttemptId
from deskfarm.store.base import Store, shared_key

_DIGEST = re.compile(rb'"([0-9a-f]{64})"')
_RECORD = b'{"format_version":'


def attempts_folder(run: str) -> str:
    return f"runs/{run}/attempts"


def attempt(store: Store, id_: AttemptId) -> Attempt | None:
    data = store.get(key := f"{attempts_folder(id_.run)}/{id_.episode}/{id_.attempt}.json")
    return None if data is None else Attempt.from_bytes(data, key)


def discard(store: Store, folder: str) -> None:
    """It leaves a mark before, in case of a kill, and after, in case `free_blobs` took that."""
    if any(store.children(folder)):
        with suppress(Outage):  # The store may be full, and then deleting is the cure.
            store.put(f"trash/{secrets.token_hex(8)}", b"")
        store.delete_all(folder)
        with suppress(Outage):
            store.put(f"trash/{secrets.token_hex(8)}", b"")


def free_blobs(store: Store) -> None:
    """Remove each shared blob that was not uploaded, and that no stored run names."""
    marks = list(store.children("trash"))
    folders = store.children("blobs")
    unused = {digest for folder in folders for digest in store.children(f"blobs/{folder}")}
    uploads = set(store.children("uploads"))
    for digest in unused - uploads - _named(store):
        if not store.exists(f"uploads/{digest}"):  # A client may have sent it meanwhile.
            store.delete(shared_key(digest))
    for mark in marks:
        store.delete(f"trash/{mark}")


def _named(store: Store) -> set[Digest]:
    """Whatever looks like a digest counts, so even a damaged record keeps what it can."""
    named: set[Digest] = set()
    for key in _records(store):
        pending = [store.get(key) or b""]
        while pending:
            for digest in set(map(bytes.decode, _DIGEST.findall(pending.pop()))) - named:
                named.add(digest)
                # Prompts, messages and tasks name further blobs. Screenshots need not be fetched.
                if store.get_part(shared_key(digest), 0, len(_RECORD)) == _RECORD:
                    pending.append(store.get(shared_key(digest)) or b"")
    return named


def _records(store: Store) -> Iterator[str]:
    for run in store.children("runs"):
        yield f"runs/{run}/run.json"
        yield from (f"runs/{run}/groups/{name}" for name in store.children(f"runs/{run}/groups"))
        for episode in store.children(attempts := attempts_folder(run)):
            folder = f"{attempts}/{episode}"
            yield from (f"{folder}/{name}" for name in store.children(folder))
