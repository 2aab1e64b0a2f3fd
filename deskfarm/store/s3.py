"""A store in a bucket of S3, GCS, R2, MinIO, or any S3 server that honours `If-None-Match`."""

import base64
import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import urllib3

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import Digest, digest_of
from deskfarm.store.base import SignedPut
from deskfarm.store.bucket import Bucket, retried
from deskfarm.store.chunking import in_parallel
from deskfarm.store.refusals import ADDRESS_FIX, Refusal
from deskfarm.store.signing import GCS, Keys

_PROBE = "probe"
_FIRST_CONTACT = urllib3.Timeout(connect=5, read=10)
_DELETES_AT_ONCE = 1000


class S3Store:
    def __init__(
        self, url: str, access_key: str | None, secret_key: str | None, region: str | None = None
    ) -> None:
        if bool(access_key) != bool(secret_key):
            raise BadInput(
                "set both DESKFARM_STORE_ACCESS_KEY and DESKFARM_STORE_SECRET_KEY, "
                "or neither to use this pod's or machine's role"
            )
        # A Secret that was made from a file often ends in a newline.
        keys = Keys(access_key.strip(), secret_key.strip()) if access_key and secret_key else None
        self._bucket = Bucket(url, keys, region)
        self._url = url
        self._needs_probe = False
        self._checks_digests: bool | None = None

    def prepare(self, *, read_only: bool = False) -> None:
        """Make the bucket if need be, and prove that the server refuses to overwrite.

        With a bucket that exists, this needs no right outside the prefix.
        """
        query = {"prefix": self._bucket.prefix, "delimiter": "/", "max-keys": "1"}
        try:
            retried(partial(self._page, query, timeout=_FIRST_CONTACT), within=4)
        except Refusal as refusal:
            if refusal.answer.code != "NoSuchBucket":
                raise
            self._make_bucket()
        self._needs_probe = True
        try:
            if not read_only:
                self._probe()
        except Refusal as refusal:
            # Runs must be readable and deletable in a full store. The probe then waits for a write.
            if not refusal.answer.is_full:
                raise

    def get(self, key: str) -> bytes | None:
        data = self._unless_absent(key, partial(self._bucket.send, "GET", key))
        is_folder = data == b"" and self._bucket.has_real_folders and not self.exists(key)
        return None if is_folder else data

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        part = {"Range": f"bytes={start}-{start + size - 1}"}
        try:
            return self._unless_absent(key, partial(self._bucket.send, "GET", key, headers=part))
        except Refusal as refusal:
            if refusal.answer.status == 416:
                return b""
            raise

    def exists(self, key: str) -> bool:
        return self._unless_absent(key, partial(self._bucket.send, "HEAD", key)) is not None

    def put(self, key: str, data: bytes) -> None:
        self._put(key, data, digest_of(data))

    def put_hashed(self, key: str, data: bytes, digest: Digest) -> bool:
        """A server that checks the digest saves hashing the body here."""
        if not self._is_digest_checked() and digest_of(data) != digest:
            return False
        try:
            self._put(key, data, digest)
        except Refusal:
            if digest_of(data) != digest:
                return False
            raise
        return True

    def sign_put(self, key: str, digest: Digest, size: int) -> SignedPut | None:
        """The signature covers the body's size and SHA-256, so the server must check both."""
        return self._bucket.sign_put(key, digest, size) if self._is_digest_checked() else None

    def copy(self, source: str, key: str) -> bool:
        bucket = self._bucket
        origin = quote(f"/{bucket.name}/{bucket.prefix}{source}")
        headers = {f"{bucket.dialect.prefix}copy-source": origin}
        reply = self._unless_absent(source, partial(bucket.send, "PUT", key, headers=headers))
        if reply is not None:
            self._parse(reply, "CopyObjectResult")  # S3 says 200 before it knows.
        return reply is not None

    def create(self, key: str, data: bytes) -> bool:
        def attempt() -> bool:
            try:
                return self._create(key, data)
            except Refusal as refusal:
                if refusal.answer.is_throttled and self.exists(key):
                    return False
                raise

        if self._needs_probe:
            self._probe()
        # After a lost reply a retry would meet its own write, so only a refusal is retried.
        return retried(attempt, tries=1)

    def delete(self, key: str) -> None:
        try:
            retried(partial(self._bucket.send, "DELETE", key))
        except Refusal as refusal:
            if refusal.answer.code != "NoSuchKey":  # Only GCS minds.
                raise

    def delete_all(self, folder: str) -> None:
        keys = (f"{folder}/{name}" for name in self.descendants(folder))
        while batch := list(islice(keys, _DELETES_AT_ONCE)):
            # GCS has no request that deletes several, and XML cannot hold every character.
            if self._bucket.dialect is GCS or not all(map(str.isprintable, batch)):
                in_parallel(self.delete, batch, streams=32)
            else:
                self._delete_batch(batch)
        if self._bucket.has_real_folders:
            self._delete_emptied(folder)

    def children(self, folder: str) -> Iterator[str]:
        names = {name.rstrip("/") for name in self._list(folder, {"delimiter": "/"})}
        return iter(sorted(names - {""}))  # A console's "new folder" is an object with no name.

    def descendants(self, folder: str) -> Iterator[str]:
        """The paths of the objects under `folder`, however deep."""
        return self._list(folder, {})

    def _put(self, key: str, data: bytes, digest: Digest) -> None:
        def attempt() -> None:
            try:
                self._bucket.send("PUT", key, body=data, digest=digest)
            except Refusal as refusal:
                if refusal.answer.status == 500 and self._bucket.has_real_folders:
                    self._delete_emptied(key)  # It may be in the way.
                # Those who crowd one key mostly write the same bytes, and need not take turns.
                stored = self.get(key) if refusal.answer.status == 429 else None
                if stored != data or digest_of(data) != digest:
                    raise

        retried(attempt)

    def _create(self, key: str, data: bytes) -> bool:
        try:
            self._bucket.send("PUT", key, body=data, headers=self._bucket.dialect.create_only)
        except Refusal as refusal:
            if refusal.answer.status == 412:
                return False
            raise
        return True

    def _probe(self) -> None:
        """The probe stays, under one name, so that no crash here leaves anything more behind.

        Where a key takes one write a second, pods that start together cannot share it.
        """
        try:
            overwrites = self._create(_PROBE, b"first") and self._create(_PROBE, b"second")
        except Refusal as refusal:
            if not refusal.answer.is_throttled:
                raise
            create = partial(self._create, own := f"probes/{secrets.token_hex(8)}", b"")
            overwrites = retried(create) and retried(create)
            self.delete(own)
        if overwrites:
            [header] = self._bucket.dialect.create_only
            raise BadInput(
                f"{self._url} ignores {header}, so a score could be overwritten: "
                "use S3, GCS, R2, MinIO or a folder"
            )
        self._needs_probe = False

    def _is_digest_checked(self) -> bool:
        """Some servers check only that the digest is signed, and store any body."""
        if self._checks_digests is None:
            self._checks_digests = self._bucket.dialect is not GCS and self._refuses_wrong_body()
        return self._checks_digests

    def _refuses_wrong_body(self) -> bool:
        key, last = f"probes/{secrets.token_hex(8)}", {"Connection": "close"}
        try:
            write = partial(
                self._bucket.send, "PUT", key, body=b"wrong", digest=digest_of(b"right")
            )
            retried(partial(write, headers=last))
        except Refusal as refusal:
            if refusal.answer.status not in (400, 403):
                raise
            return refusal.answer.code in ("XAmzContentSHA256Mismatch", "BadDigest")
        self.delete(key)
        return False

    def _make_bucket(self) -> None:
        region, body = self._bucket.region, ""
        if region not in ("us-east-1", "auto"):
            place = f"<LocationConstraint>{region}</LocationConstraint>"
            body = f"<CreateBucketConfiguration>{place}</CreateBucketConfiguration>"
        try:
            retried(partial(self._bucket.send, "PUT", body=body.encode()))
        except Refusal as refusal:
            answer = refusal.answer
            if answer.status == 409:  # Another pod was first. The probe shows whose it is.
                return
            if answer.status >= 500:
                raise
            raise BadInput(
                f"the store {self._url} has no bucket {self._bucket.name}, and would not make it "
                f"({answer.code or answer.status}): make it, or correct its name in DESKFARM_STORE"
            ) from refusal

    def _delete_batch(self, keys: list[str]) -> None:
        prefix = self._bucket.prefix
        objects = "".join(f"<Object><Key>{escape(prefix + key)}</Key></Object>" for key in keys)
        body = f"<Delete><Quiet>true</Quiet>{objects}</Delete>".encode()
        md5 = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        send = partial(self._bucket.send, "POST", query={"delete": ""}, body=body)
        reply = self._parse(retried(partial(send, headers={"Content-MD5": md5})), "DeleteResult")
        kept = [key.text or "" for key in reply.iterfind("{*}Error/{*}Key")]
        in_parallel(self.delete, [key.removeprefix(prefix) for key in kept])

    def _delete_emptied(self, folder: str) -> None:
        """The server spares a folder that holds something, but not an object of that name."""
        if self.exists(folder):
            return
        for name in list(self._list(folder, {"delimiter": "/"})):
            if name.endswith("/"):
                self._delete_emptied(f"{folder}/{name[:-1]}")
        self.delete(f"{folder}/")

    def _list(self, folder: str, options: dict[str, str]) -> Iterator[str]:
        prefix = f"{self._bucket.prefix}{folder}/"
        query = {"prefix": prefix, **options}
        while True:
            keys, token = retried(partial(self._page, query))
            yield from (key.removeprefix(prefix) for key in keys)
            if not token:
                return
            query["continuation-token"] = token

    def _page(
        self, query: dict[str, str], timeout: urllib3.Timeout | None = None
    ) -> tuple[list[str], str | None]:
        """Keys and common prefixes, and the token of the next page. A page may be empty."""
        query = {"list-type": "2", "encoding-type": "url", **query}
        page = self._parse(
            self._bucket.send("GET", query=query, timeout=timeout), "ListBucketResult"
        )
        found = [
            *page.iterfind("{*}Contents/{*}Key"),
            *page.iterfind("{*}CommonPrefixes/{*}Prefix"),
        ]
        decode = unquote_plus if page.findtext("{*}EncodingType") == "url" else str
        is_last = page.findtext("{*}IsTruncated") != "true"
        token = None if is_last else page.findtext("{*}NextContinuationToken")
        if not is_last and not token:
            raise Outage(f"the store {self._url} lists only a first page: it needs ListObjectsV2")
        return [decode(each.text or "") for each in found], token

    def _parse(self, reply: bytes, kind: str) -> ElementTree.Element:
        with suppress(ElementTree.ParseError):
            root = ElementTree.fromstring(reply.strip())
            if root.tag.rpartition("}")[2] == kind:
                return root
            if message := root.findtext("{*}Message"):
                raise Outage(f"the store {self._url} failed: {message}")
        raise Outage(f"the store {self._url} does not answer as S3 does: {ADDRESS_FIX}")

    def _unless_absent(self, key: str, call: Callable[[], bytes]) -> bytes | None:
        try:
            return retried(call)
        except Refusal as refusal:
            answer = refusal.answer
            if answer.code == "NoSuchKey" or (answer.status == 404 and answer.has_no_body):
                return None
            if answer.status not in (400, 403):
                raise
        # S3 tells that a key is absent only to those who may list the whole bucket, and SeaweedFS
        # calls a copy's absent source invalid. Nor does a refused HEAD say that a token has
        # expired, which the listing will find and mend.
        return retried(call) if self._is_listed(key) else None

    def _is_listed(self, key: str) -> bool:
        query = {"prefix": (whole := self._bucket.prefix + key), "max-keys": "1"}
        while True:
            keys, token = retried(partial(self._page, query))
            if keys or not token:
                return whole in keys
            query["continuation-token"] = token
