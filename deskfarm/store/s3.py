"""A store in a bucket of MinIO, or of any S3 server that honours `If-None-Match`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import urllib3
from minio import Minio
from minio.commonconfig import CopySource
from minio.credentials.credentials import Credentials
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error
from minio.signer import sign_v4_s3
from minio.time import to_amz_date

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import Digest, digest_of
from deskfarm.store.base import SignedPut

_PROBE = "probe"
_INSUFFICIENT_STORAGE = 507


class _Full(Outage):
    """The server has no room for a write."""


class S3Store:
    def __init__(
        self, url: str, access_key: str | None, secret_key: str | None, region: str | None = None
    ) -> None:
        parts = urlsplit(url)
        if parts.username:
            raise BadInput("DESKFARM_STORE may hold no key: set DESKFARM_STORE_ACCESS_KEY")
        self._url = url
        self._keys = Credentials(access_key, secret_key) if access_key and secret_key else None
        self._needs_probe = False
        self._bucket, _, prefix = parts.path.strip("/").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        if not self._bucket:
            raise BadInput(f"DESKFARM_STORE={url} names no bucket: write {url.rstrip('/')}/BUCKET")
        # The SDK's own pool has ten connections, and waits five minutes for a reply.
        self._http = urllib3.PoolManager(
            maxsize=64,
            timeout=urllib3.Timeout(connect=5, read=60),
            retries=urllib3.Retry(2, backoff_factor=0.2, status_forcelist=(500, 502, 503, 504)),
        )
        try:
            self._client = Minio(
                endpoint=parts.netloc,
                access_key=access_key,
                secret_key=secret_key,
                secure=parts.scheme == "https",
                region=region,
                http_client=self._http,
            )
        except ValueError as error:
            raise BadInput(f"DESKFARM_STORE={url}: {error}") from error

    def prepare(self) -> None:
        """Make the bucket if need be, and prove that the server refuses to overwrite."""
        with self._reachable():
            try:
                if not self._client.bucket_exists(self._bucket):
                    self._client.make_bucket(self._bucket)
            except ValueError as error:
                raise BadInput(f"DESKFARM_STORE={self._url}: {error}") from error
            except S3Error as error:
                if error.code != "BucketAlreadyOwnedByYou":
                    raise
        self._needs_probe = True
        # Runs must be readable and deletable in a full store. The probe then waits for a write.
        with suppress(_Full):
            self._probe()

    def get(self, key: str) -> bytes | None:
        return self.get_part(key, 0, 0)  # To the SDK, a length of 0 is the whole object.

    def get_part(self, key: str, start: int, size: int) -> bytes | None:
        with self._reachable(), _unless_absent():
            try:
                reply = self._client.get_object(
                    self._bucket, self._prefix + key, offset=start, length=size
                )
            except S3Error as error:
                if error.code == "InvalidRange":
                    return b""
                raise
            try:
                return reply.read()
            finally:
                reply.release_conn()
        return None

    def exists(self, key: str) -> bool:
        with self._reachable(), _unless_absent():
            self._client.stat_object(self._bucket, self._prefix + key)
            return True
        return False

    def put(self, key: str, data: bytes) -> None:
        with self._reachable():
            self._client.put_object(self._bucket, self._prefix + key, io.BytesIO(data), len(data))

    def put_hashed(self, key: str, data: bytes, digest: Digest) -> bool:
        """The SDK would hash the body again to sign it, and cut it into parts."""
        if (signed := self.sign_put(key, digest, len(data))) is None:
            if is_right := digest_of(data) == digest:
                self.put(key, data)
            return is_right
        with self._reachable():
            reply = self._http.request("PUT", signed.url, body=data, headers=signed.headers)
        if reply.status != 200 and digest_of(data) != digest:
            return False
        self._check_written(key, reply.status)
        return True

    def sign_put(self, key: str, digest: Digest, size: int) -> SignedPut | None:
        """The signature covers the body's size and SHA-256, and the server checks both."""
        if self._keys is None:
            return None
        # Only the SDK knows the bucket's region and style of address, and a presigned URL has both.
        with self._reachable():
            link = urlsplit(self._client.presigned_put_object(self._bucket, self._prefix + key))
        region = parse_qs(link.query)["X-Amz-Credential"][0].split("/")[-3]
        url, now = link._replace(query=""), datetime.now(UTC)
        headers = sign_v4_s3(
            method="PUT",
            url=url,
            region=region,
            headers={
                "Host": url.netloc,
                "Content-Length": str(size),
                "x-amz-content-sha256": digest,
                "x-amz-date": to_amz_date(now),
            },
            credentials=self._keys,
            content_sha256=digest,
            date=now,
        )
        return SignedPut(url=url.geturl(), headers={k: str(value) for k, value in headers.items()})

    def copy(self, source: str, key: str) -> bool:
        with self._reachable(), _unless_absent():
            origin = CopySource(self._bucket, self._prefix + source)
            self._client.copy_object(self._bucket, self._prefix + key, origin)
            return True
        return False

    def create(self, key: str, data: bytes) -> bool:
        if self._needs_probe:
            self._probe()
        return self._create(key, data)

    def _probe(self) -> None:
        """The probe stays, under one name, so that no crash here leaves anything more behind."""
        if self._create(_PROBE, b"first") and self._create(_PROBE, b"second"):
            raise BadInput(
                f"{self._url} ignores If-None-Match, so a score could be overwritten: "
                "use MinIO, S3 or a folder"
            )
        self._needs_probe = False

    def _create(self, key: str, data: bytes) -> bool:
        # The SDK has no conditional put. A retry would meet its own first write, so there is none.
        with self._reachable():
            url = self._client.presigned_put_object(
                self._bucket, self._prefix + key, timedelta(minutes=10)
            )
            headers = {"If-None-Match": "*"}
            reply = self._http.request(
                "PUT", url, body=data, headers=headers, retries=False, preload_content=False
            )
            # MinIO hangs up just after a refusal, without saying so, and would cut the next call.
            if reply.status == 200:
                reply.drain_conn()
            else:
                reply.close()
            reply.release_conn()
        if reply.status != 412:
            self._check_written(key, reply.status)
        return reply.status == 200

    def _check_written(self, key: str, status: int) -> None:
        if status == _INSUFFICIENT_STORAGE:
            raise _Full(f"the store {self._url} is full: delete runs, or give it more room")
        if status != 200:
            raise Outage(f"the store {self._url} answered {status} to a write of {key}")

    def delete(self, key: str) -> None:
        with self._reachable():
            self._client.remove_object(self._bucket, self._prefix + key)

    def delete_all(self, folder: str) -> None:
        prefix = f"{self._prefix}{folder}/"
        with self._reachable():
            entries = self._client.list_objects(self._bucket, prefix, recursive=True)
            doomed = (DeleteObject(entry.object_name) for entry in entries if entry.object_name)
            for error in self._client.remove_objects(self._bucket, doomed):
                raise Outage(f"the store {self._url} kept {error.name}: {error.message}")

    def children(self, folder: str) -> Iterator[str]:
        prefix = f"{self._prefix}{folder}/"
        with self._reachable():
            keys = [entry.object_name for entry in self._client.list_objects(self._bucket, prefix)]
        return iter(sorted(key.removeprefix(prefix).rstrip("/") for key in keys if key))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except S3Error as error:
            raise Outage(f"the store {self._url} refused: {error.message or error.code}") from error
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            reason = getattr(error, "reason", None) or error
            raise Outage(f"the store {self._url} cannot be reached: {reason}") from error


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code != "NoSuchKey":
            raise
