"""One request to a bucket: its address, its signature, and what a failure is called."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import SplitResult, urlsplit

import urllib3
from minio.helpers import BaseURL, check_bucket_name
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import Digest, digest_of
from deskfarm.store import identity
from deskfarm.store.base import SignedPut
from deskfarm.store.chunking import pieces
from deskfarm.store.refusals import ADDRESS_FIX, Answer, Refusal
from deskfarm.store.signing import GCS, S3, Keys, sign

T = TypeVar("T")

_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_THROTTLED_SECONDS = 10
_THROTTLED_WAIT = wait_random(1, 1.3)
"""GCS and R2 take one write a second to a key."""


class Disconnected(Outage):
    """No whole answer came, so the request may have been carried out."""


class Bucket:
    def __init__(self, url: str, keys: Keys | None, region: str | None) -> None:
        if re.match(r"\w+://([^/]*|[^/:]*:(?!\d+/).*)@", url):  # A secret key may hold a slash.
            raise BadInput("DESKFARM_STORE may hold no key: set DESKFARM_STORE_ACCESS_KEY")
        self.url = url
        try:
            parts = urlsplit(url)
            self.name, _, prefix = parts.path.strip("/").partition("/")
            if not self.name:
                raise ValueError(f"it names no bucket: write {url.rstrip('/')}/BUCKET")
            check_bucket_name(self.name)
            self._base = BaseURL(f"{parts.scheme}://{parts.netloc}", region)
        except ValueError as error:
            raise BadInput(f"DESKFARM_STORE={url}: {error}") from error
        self.prefix = f"{prefix}/" if prefix else ""
        self.dialect = GCS if _is_google(parts) else S3
        is_r2 = (parts.hostname or "").endswith(".r2.cloudflarestorage.com")
        self.region = self._base.region or ("auto" if is_r2 or self.dialect is GCS else "us-east-1")
        self._may_change_region = region is None
        self.has_real_folders = False
        """SeaweedFS does, and keeps one for a while after its last object has gone."""
        if keys:
            self._identity = identity.static(keys)
        elif self.dialect is GCS:
            self._identity = identity.google()
        else:
            self._identity = identity.aws(is_amazon=self._base.is_aws_host)
        self._http = urllib3.PoolManager(maxsize=64, timeout=_TIMEOUT, retries=False)

    def send(
        self,
        method: str,
        key: str | None = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        digest: Digest | None = None,
        timeout: urllib3.Timeout | None = None,
    ) -> bytes:
        """Returns the reply's body. A `key` lies under the prefix, and None is the bucket."""
        digest = digest or digest_of(body)
        length = {"Content-Length": str(len(body))} if method in ("PUT", "POST") else {}
        mended: set[str] = set()
        while True:
            proof, region = self._identity.proof(), self.region
            url = self._address(method, key, query, region)
            sent = self._authorized(method, url, {**(headers or {}), **length}, digest, proof)
            answer = self._exchange(method, url, sent, body, timeout or _TIMEOUT)
            if isinstance(answer, bytes):
                return answer
            # Asking for the region would need a right that a policy for one prefix does not give.
            other = self._may_change_region and answer.other_region(region)
            if other and "region" not in mended:
                self.region = other
                mended.add("region")
            elif answer.is_expired and "proof" not in mended:
                self._identity.discard(proof)
                mended.add("proof")
            else:
                cause = answer.explain(identity=self._identity.name, region=region)
                raise Refusal(f"the store {self.url} {cause}", answer)

    def sign_put(self, key: str, digest: Digest, size: int) -> SignedPut | None:
        """None without keys: a bearer token would open the whole bucket to whoever got it."""
        if not isinstance(keys := self._identity.proof(), Keys):
            return None
        url = self._address("PUT", key, None, self.region)
        headers = self._authorized("PUT", url, {"Content-Length": str(size)}, digest, keys)
        return SignedPut(url=url.geturl(), headers=headers)

    def _address(
        self, method: str, key: str | None, query: Mapping[str, str] | None, region: str
    ) -> SplitResult:
        # On the way, such a path would be resolved to another key, or to the bucket.
        if key is not None and (not key or {".", ".."} & set(key.split("/"))):
            raise ValueError(f"not a key: {key!r}")
        return self._base.build(
            method=method,
            region=region,
            bucket_name=self.name,
            object_name=None if key is None else self.prefix + key,
            query_params=dict(query or {}),
        )

    def _authorized(
        self,
        method: str,
        url: SplitResult,
        headers: dict[str, str],
        digest: Digest,
        proof: identity.Proof,
    ) -> dict[str, str]:
        if isinstance(proof, Keys):
            now, dialect, region = datetime.now(UTC), self.dialect, self.region
            return sign(
                method, url, headers, digest, keys=proof, dialect=dialect, region=region, now=now
            )
        return headers | ({"Authorization": f"Bearer {proof.token}"} if proof else {})

    def _exchange(
        self,
        method: str,
        url: SplitResult,
        headers: dict[str, str],
        body: bytes,
        timeout: urllib3.Timeout,
    ) -> bytes | Answer:
        try:
            reply = self._http.urlopen(
                method,
                url.geturl(),
                # A time-out covers one piece, so a slow link can still carry a large object.
                body=pieces(body) if body else None,
                headers=headers,
                timeout=timeout,
                redirect=False,
                preload_content=False,
            )
            self.has_real_folders |= reply.headers.get("Server", "").startswith("SeaweedFS")
            try:
                if reply.status == 412:
                    # MinIO hangs up after this without saying so, which would cut the next call.
                    reply.close()
                    return Answer(412)
                return reply.data if reply.status in (200, 204, 206) else Answer.of(reply)
            finally:
                reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            reason = error.__cause__ or error
            raise Disconnected(
                f"the store {self.url} cannot be reached ({reason}): if it is up, {ADDRESS_FIX}"
            ) from error


def retried(call: Callable[[], T], *, tries: int = 3, within: float = 300) -> T:
    """Wait out throttling. After a server's error or a lost connection, have `tries` in all."""

    def is_throttled(error: BaseException | None) -> bool:
        return isinstance(error, Refusal) and error.answer.is_throttled

    def is_passing(error: BaseException) -> bool:
        is_failing = isinstance(error, Refusal) and error.answer.status in (500, 502, 503, 504)
        return is_failing or is_throttled(error) or isinstance(error, Disconnected)

    def was_throttled(state: RetryCallState) -> bool:
        return is_throttled(state.outcome.exception() if state.outcome else None)

    def stop(state: RetryCallState) -> bool:
        seconds = state.seconds_since_start or 0
        if was_throttled(state):
            return seconds > _THROTTLED_SECONDS
        return state.attempt_number >= tries or seconds > within

    def wait(state: RetryCallState) -> float:
        return _THROTTLED_WAIT(state) if was_throttled(state) else 0.4 * (state.attempt_number - 1)

    return Retrying(retry=retry_if_exception(is_passing), stop=stop, wait=wait, reraise=True)(call)


def _is_google(url: SplitResult) -> bool:
    """`STORAGE_EMULATOR_HOST` is how Google's own clients are told of a stand-in."""
    emulator = os.environ.get("STORAGE_EMULATOR_HOST", "").rpartition("://")[2].rstrip("/")
    return (url.hostname or "").endswith(".googleapis.com") or url.netloc == emulator
