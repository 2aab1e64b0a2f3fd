"""Waiting out an outage of the store or the ledger, so that it costs no work already done."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    wait_exponential,
)

from deskfarm.core.errors import Outage
from deskfarm.core.model import Digest
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.base import SignedPut, Store

T = TypeVar("T")

RETRY_SECONDS = 300
_FIRST_WAIT_SECONDS = 0.1


def retry_outages(call: Callable[[], T], cancel_token: CancelToken) -> T:
    """Repeat `call` through an outage, which the attempt's heartbeat reports meanwhile."""
    # Every step passes here, and tenacity costs more than a read, so the first try is outside it.
    try:
        return call()
    except Outage as outage:
        before, cancel_token.waiting = cancel_token.waiting, str(outage)

    def report(state: RetryCallState) -> None:
        cancel_token.waiting = str(state.outcome and state.outcome.exception())

    retrying = Retrying(
        retry=retry_if_exception_type(Outage),
        stop=stop_after_delay(RETRY_SECONDS),
        wait=wait_exponential(2 * _FIRST_WAIT_SECONDS, max=5),
        before_sleep=report,
        sleep=cancel_token.sleep,
        reraise=True,
    )
    try:
        cancel_token.sleep(_FIRST_WAIT_SECONDS)
        return retrying(call)
    finally:
        cancel_token.waiting = before


class RetryingStore:
    def __init__(self, store: Store, cancel_token: CancelToken) -> None:
        self._store = store
        self._cancel_token = cancel_token

    def get(self, key: str) -> bytes | None:
        return retry_outages(lambda: self._store.get(key), self._cancel_token)

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        return retry_outages(lambda: self._store.get_part(key, start, size), self._cancel_token)

    def exists(self, key: str) -> bool:
        return retry_outages(lambda: self._store.exists(key), self._cancel_token)

    def put(self, key: str, data: bytes) -> None:
        retry_outages(lambda: self._store.put(key, data), self._cancel_token)

    def put_hashed(self, key: str, data: bytes, digest: Digest) -> bool:
        return retry_outages(lambda: self._store.put_hashed(key, data, digest), self._cancel_token)

    def sign_put(self, key: str, digest: Digest, size: int) -> SignedPut | None:
        return retry_outages(lambda: self._store.sign_put(key, digest, size), self._cancel_token)

    def copy(self, source: str, key: str) -> bool:
        return retry_outages(lambda: self._store.copy(source, key), self._cancel_token)

    def create(self, key: str, data: bytes) -> bool:
        return retry_outages(lambda: self._store.create(key, data), self._cancel_token)

    def delete(self, key: str) -> None:
        retry_outages(lambda: self._store.delete(key), self._cancel_token)

    def delete_all(self, folder: str) -> None:
        retry_outages(lambda: self._store.delete_all(folder), self._cancel_token)

    def children(self, folder: str) -> Iterator[str]:
        return retry_outages(lambda: self._store.children(folder), self._cancel_token)
