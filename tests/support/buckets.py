"""Mocks of Amazon S3, Google Cloud Storage and Cloudflare R2, with the rules in which each differs
from MinIO. They follow the vendors' documentation, and were never compared with the services.
"""

import base64
import hashlib
import hmac
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit
from xml.etree import ElementTree

ACCESS_KEY, SECRET_KEY = "mock-access-key", "mock/secret+key"
BUCKET = "bucket"


class Refused(Exception):
    def __init__(self, status, code, **fields):
        fields = {"Code": code, "Message": "As documented."} | fields
        self.status, self.code, self.body = status, code, xml("Error", *map(pair, fields.items()))


def xml(tag, *parts):
    return f"<{tag}>{''.join(parts)}</{tag}>"


def pair(item):
    return xml(item[0], item[1])


class MockServer(ThreadingHTTPServer):
    """Subclasses have `answer(request)`, which returns a status and a body."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.refusals = Counter()
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The farm hangs up on a failed condition.
            super().handle()

    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.url = urlsplit(self.path)
        self.query = dict(parse_qsl(self.url.query, keep_blank_values=True))
        with self.server.lock:
            try:
                status, body = self.server.answer(self)
            except Refused as refusal:
                self.server.refusals[refusal.code] += 1
                status, body = refusal.status, refusal.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass


class _Bucket(MockServer):
    """One bucket, whose keys may not make another. A page lists three keys, and S3 may list fewer
    than it was asked for.
    """

    write_seconds = 0
    create_only = ("If-None-Match", "*")
    own = "x-amz-"

    def __init__(self):
        super().__init__()
        self.objects, self._written = {}, {}
        self.keys = {ACCESS_KEY: (SECRET_KEY, None)}
        """The secret and the session token of each access key."""
        self.expired = set()
        self.is_read_only = False

    def settings(self, path, keys=True):
        given = {"store_access_key": ACCESS_KEY, "store_secret_key": SECRET_KEY} if keys else {}
        return {"store": f"{self.url}/{path}", **given}

    def answer(self, request):
        self.authenticate(request)
        bucket, _, key = unquote(request.url.path)[1:].partition("/")
        if request.command in ("PUT", "POST") and "Content-Length" not in request.headers:
            raise Refused(411, "MissingContentLength")
        is_write = request.command not in ("GET", "HEAD")
        if (request.command == "PUT" and not key) or (is_write and self.is_read_only):
            raise Refused(403, "AccessDenied")
        if bucket != BUCKET:
            raise Refused(404, "NoSuchBucket")
        if key:
            return getattr(self, request.command.lower())(request, key)
        if request.command == "POST" and "delete" in request.query:
            return self.delete_many(request)
        if request.command == "GET" and request.query.get("list-type") == "2":
            return self.list(request.query)
        raise Refused(403, "AccessDenied")

    def authenticate(self, request):
        form = r"(\w+)-HMAC-SHA256 Credential=(.+?)/(.+), ?SignedHeaders=(.+), ?Signature=(\w+)"
        if not (found := re.fullmatch(form, request.headers.get("Authorization", ""))):
            raise Refused(403, "AccessDenied")
        scheme, access, scope, names, signature = found.groups()
        own, ending = {
            "AWS4": ("x-amz-", "s3/aws4_request"),
            "GOOG4": ("x-goog-", "storage/goog4_request"),
        }[scheme]
        if access not in self.keys:
            raise Refused(403, "InvalidAccessKeyId")
        secret, token = self.keys[access]
        if access in self.expired:
            raise Refused(400, "ExpiredToken")
        if request.headers["x-amz-security-token"] != token:
            raise Refused(400, "InvalidToken")
        self.check_region(scope.split("/")[1])
        needed = {name.lower() for name in request.headers if name.lower().startswith(own)}
        query = "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted(request.query.items()))
        lines = [request.command, quote(unquote(request.url.path)), query]
        lines += [f"{name}:{request.headers[name]}" for name in sorted(names.split(";"))]
        lines += ["", names, request.headers[f"{own}content-sha256"]]
        hashed = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        key = f"{scheme}{secret}".encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        text = f"{scheme}-HMAC-SHA256\n{request.headers[f'{own}date']}\n{scope}\n{hashed}"
        is_whole = needed | {"host"} <= set(names.split(";")) and scope.endswith(ending)
        if not is_whole or hmac.digest(key, text.encode(), "sha256").hex() != signature:
            raise Refused(403, "SignatureDoesNotMatch")

    def check_region(self, region):
        pass

    def get(self, request, key):
        data = self.read(key)
        if not (span := request.headers["Range"]):
            return 200, data
        first, last = map(int, span.removeprefix("bytes=").split("-"))
        if first >= len(data):
            raise Refused(416, "InvalidRange")
        return 206, data[first : last + 1]

    head = get

    def read(self, key):
        if key not in self.objects:
            raise Refused(404, "NoSuchKey")
        return self.objects[key]

    def put(self, request, key):
        claimed = request.headers["x-amz-content-sha256"]
        if claimed and claimed != hashlib.sha256(request.body).hexdigest():
            raise Refused(400, "XAmzContentSHA256Mismatch")
        source = request.headers[f"{self.own}copy-source"]
        data = self.read(unquote(source).removeprefix(f"/{BUCKET}/")) if source else request.body
        self.take_turn(key)
        if request.headers[self.create_only[0]] == self.create_only[1] and key in self.objects:
            raise Refused(412, "PreconditionFailed")
        self.objects[key] = data
        return 200, xml("CopyObjectResult") if source else ""

    def take_turn(self, key):
        """At its strictest: even a write whose condition fails has used the key's second."""
        if key in self._written and time.monotonic() < self._written[key] + self.write_seconds:
            raise Refused(429, "TooManyRequests")
        self._written[key] = time.monotonic()

    def delete(self, request, key):
        self.objects.pop(key, None)
        return 204, ""

    def delete_many(self, request):
        if request.headers["Content-MD5"].encode() != base64.b64encode(
            hashlib.md5(request.body).digest()
        ):
            raise Refused(400, "InvalidDigest")
        keys = [key.text for key in ElementTree.fromstring(request.body).iter("Key")]
        if len(keys) > 1000:
            raise Refused(400, "MalformedXML")
        for key in keys:
            self.delete(request, key)
        return 200, xml("DeleteResult")

    def list(self, query):
        prefix, found = query.get("prefix", ""), {}
        for key in sorted(self.objects):
            if key.startswith(prefix):
                name, slash, _ = key.removeprefix(prefix).partition("/")
                is_folder = slash and "delimiter" in query
                found[f"{prefix}{name}/" if is_folder else key] = is_folder
        after = base64.b64decode(query.get("continuation-token", "")).decode()
        rest = [key for key in found if key > after]
        page = rest[: min(3, int(query.get("max-keys", 3)))]
        parts = [xml("EncodingType", query["encoding-type"])]
        parts.append(xml("IsTruncated", str(page != rest).lower()))
        if page != rest:
            parts.append(xml("NextContinuationToken", base64.b64encode(page[-1].encode()).decode()))
        for key in page:
            outer, inner = ("CommonPrefixes", "Prefix") if found[key] else ("Contents", "Key")
            parts.append(xml(outer, xml(inner, quote_plus(key, safe="/"))))
        return 200, f'<ListBucketResult xmlns="urn:mock">{"".join(parts)}</ListBucketResult>'


class MockS3(_Bucket):
    """In Ireland, under a policy that allows only the prefix `farm/`."""

    def check_region(self, region):
        if region != "eu-west-1":
            raise Refused(400, "AuthorizationHeaderMalformed", Region="eu-west-1")

    def read(self, key):
        if key not in self.objects:
            raise Refused(403, "AccessDenied")
        return self.objects[self._allowed(key)]

    def put(self, request, key):
        return super().put(request, self._allowed(key))

    def list(self, query):
        self._allowed(query.get("prefix", ""))
        return super().list(query)

    def _allowed(self, key):
        if not key.startswith("farm/"):
            raise Refused(403, "AccessDenied")
        return key


class MockR2(_Bucket):
    write_seconds = 1

    def check_region(self, region):
        if region not in ("auto", "us-east-1"):
            raise Refused(400, "InvalidRegionName")


class MockGcs(_Bucket):
    """It ignores `If-None-Match` on a write, and promises no check of a body's SHA-256."""

    write_seconds = 1
    create_only = ("x-goog-if-generation-match", "0")
    own = "x-goog-"

    def __init__(self):
        super().__init__()
        self.tokens = set()

    def authenticate(self, request):
        vendors = {name.lower().split("-")[1] for name in request.headers if name[:2] in "x-X-"}
        if {"amz", "goog"} <= vendors:
            raise Refused(400, "ExcessHeaderValues")
        kind, _, token = request.headers.get("Authorization", "").partition(" ")
        if kind != "Bearer":
            super().authenticate(request)
        elif token not in self.tokens:
            raise Refused(401, "AuthenticationRequired")

    def delete(self, request, key):
        self.read(key)
        self.take_turn(key)
        return super().delete(request, key)

    def delete_many(self, request):
        raise Refused(400, "NotImplemented")
