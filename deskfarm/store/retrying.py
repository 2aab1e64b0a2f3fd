"""Waiting out an outage of the store or the ledger, so that it costs no work already done."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from deskfarm.core.errors import Outage
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.base import Store

T = TypeVar("T")

PATIENCE_SECONDS = 300


def retry_outages(call: Callable[[], T], cancel_token: CancelToken) -> T:
    deadline, pause, before = time.monotonic() + PATIENCE_SECONDS, 0.1, cancel_token.waiting
    try:
        while True:
            try:
                return call()
            except Outage as outage:
                if time.monotonic() > deadline:
                    raise
                cancel_token.waiting = str(outage)
                cancel_token.sleep(pause)
                pause = min(2 * pause, 5)
    finally:
        cancel_token.waiting = before


class RetryingStore:
    def __init__(self, store: Store, cancel_token: CancelToken) -> None:
        self._store = store
        self._cancel_token = cancel_token

    def get(self, key: str) -> bytes | None:
        return retry_outages(lambda: self._store.get(key), self._cancel_token)

    def exists(self, key: str) -> bool:
        return retry_outages(lambda: self._store.exists(key), self._cancel_token)

    def put(self, key: str, data: bytes) -> None:
        retry_outages(lambda: self._store.put(key, data), self._cancel_token)

    def create(self, key: str, data: bytes) -> bool:
        return retry_outages(lambda: self._store.create(key, data), self._cancel_token)

    def delete(self, key: str) -> None:
        retry_outages(lambda: self._store.delete(key), self._cancel_token)

    def delete_all(self, folder: str) -> None:
        retry_outages(lambda: self._store.delete_all(folder), self._cancel_token)

    def children(self, folder: str) -> Iterator[str]:
        return retry_outages(lambda: self._store.children(folder), self._cancel_token)
