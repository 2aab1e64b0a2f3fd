"""Where S3, GCS and R2 differ from MinIO, on mocks, and what a wrong setting is told."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from minio.credentials.credentials import Credentials
from minio.signer import sign_v4_s3

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.inference.pools.weights import fetch
from deskfarm.store import chunking, open_store
from deskfarm.store.blobs import Blobs
from deskfarm.store.bucket import Bucket
from deskfarm.store.signing import S3, Keys, sign
from tests.support.buckets import MockServer, Refused
from tests.support.minio import MinioServer


def opened(server, path="bucket/farm", **changes):
    return open_store(Settings(**server.settings(path) | changes))


@pytest.fixture(params=["gcs", "r2"])
def throttling(request):
    return request.getfixturevalue(request.param)


def test_a_signature_is_the_sdks():
    url, now = urlsplit("https://host:9/b/a%20b?list-type=2&prefix=%2F"), datetime.now(UTC)
    digest, keys = digest_of(b""), Keys("a", "b", "c")
    ours = sign("GET", url, {"Range": "1"}, digest, keys=keys, dialect=S3, region="r", now=now)
    theirs = sign_v4_s3(
        method="GET",
        url=url,
        region="r",
        headers={name: value for name, value in ours.items() if name != "Authorization"},
        credentials=Credentials("a", "b"),
        content_sha256=digest,
        date=now,
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("host", "address", "scope"),
    [
        ("s3.eu-west-1.amazonaws.com", "runs.s3.eu-west-1.amazonaws.com", "eu-west-1/s3"),
        ("s3.amazonaws.com", "runs.s3.us-east-1.amazonaws.com", "us-east-1/s3"),
        ("storage.googleapis.com", "storage.googleapis.com/runs", "auto/storage"),
        ("id.r2.cloudflarestorage.com", "id.r2.cloudflarestorage.com/runs", "auto/s3"),
    ],
)
def test_a_vendor_is_known_by_its_host(host, address, scope):
    """Signing sends nothing."""
    signed = Bucket(f"https://{host}/runs/a", Keys("a", "b"), None).sign_put("b", digest_of(b""), 0)
    assert signed.url == f"https://{address}/a/b"
    assert f"/{scope}/" in signed.headers["Authorization"]


def test_pods_that_start_together_all_prove_the_store_and_leave_one_probe(throttling):
    with ThreadPoolExecutor(30) as pool:
        stores = list(pool.map(opened, [throttling] * 30))
        assert list(throttling.objects) == ["farm/probe"]
        assert sum(pool.map(lambda store: store.create("a", b""), stores)) == 1


def test_a_throttled_probe_still_finds_a_server_that_overwrites(throttling):
    throttling.create_only = ("Unheard-Of", "1")
    with pytest.raises(BadInput, match="a score could be overwritten"):
        opened(throttling)


def test_a_key_that_is_rewritten_at_once_ends_with_the_last_write(throttling):
    store = opened(throttling)
    for data in (b"1", b"2", b"3"):
        store.put("job.json", data)
        assert store.get("job.json") == data


def test_writers_of_the_same_bytes_do_not_take_turns(throttling, monkeypatch):
    store = opened(throttling)
    throttling.write_seconds = 3600
    throttling.refusals.clear()
    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(Blobs(store).upload, [b"a task"] * 20))) == 1
    assert throttling.refusals["TooManyRequests"] >= 19
    monkeypatch.setattr("deskfarm.store.bucket._THROTTLED_SECONDS", 0)
    with pytest.raises(Outage, match=r"overloaded.*TooManyRequests"):
        store.put(f"uploads/{digest_of(b'a task')}", b"other bytes")


def test_a_server_that_takes_any_body_for_a_digest_is_given_no_direct_uploads(r2, monkeypatch):
    def trusting(request, key):
        del request.headers["x-amz-content-sha256"]
        return type(r2).put(r2, request, key)

    r2.write_seconds = 0
    assert opened(r2).sign_put("a", digest_of(b"right"), 5)
    monkeypatch.setattr(r2, "put", trusting)
    store = opened(r2)
    assert store.sign_put("a", digest_of(b"right"), 5) is None
    assert not store.put_hashed("a", b"wrong", digest_of(b"right"))
    assert list(r2.objects) == ["farm/probe"]


def test_a_key_that_may_not_be_read_is_not_taken_for_absent(s3, monkeypatch):
    def refuse(key):
        raise Refused(403, "AccessDenied")

    (store := opened(s3)).put("score", b"1")
    monkeypatch.setattr(s3, "read", refuse)
    assert store.get("scor") is None
    for call in (store.get, store.exists):
        with pytest.raises(Outage, match="may list, read"):
            call("score")


def test_a_copy_that_fails_after_its_200_is_an_outage(s3, monkeypatch):
    store = opened(s3)
    monkeypatch.setattr(s3, "put", lambda *_: (200, Refused(500, "InternalError").body))
    with pytest.raises(Outage, match="failed"):
        store.copy("a", "b")


def test_a_pool_copies_its_model_with_a_role_that_only_reads(s3, give_role, tmp_path, monkeypatch):
    files = {"empty": b"", "even": b"12345678", "deep/odd": b"123456789", "a": b"1"}
    s3.objects |= {f"farm/models/m/{name}": data for name, data in (files | {"": b""}).items()}
    s3.is_read_only = True
    give_role("pod identity", s3)
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 4)
    settings = Settings(**s3.settings("bucket/farm", keys=False))
    assert fetch("models/m", tmp_path, settings) == len(files)
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    with pytest.raises(Outage, match="may list, read, write"):
        open_store(settings)


@pytest.mark.parametrize(
    ("vendor", "path", "changes", "cause"),
    [
        ("s3", "absent/farm", {}, "no bucket absent.*make it, or correct its name"),
        ("gcs", "absent", {}, "no bucket absent"),
        ("s3", "bucket/other", {}, "AccessDenied.*may list, read, write and delete"),
        ("s3", "bucket/farm", {"store_region": "us-west-2"}, "eu-west-1, not us-west-2.*_REGION"),
        ("r2", "bucket", {"store_region": "eu-west-1"}, "InvalidRegionName.*_REGION"),
        ("s3", "bucket/farm", {"store_access_key": "x"}, "InvalidAccessKeyId.*_ACCESS_KEY"),
        ("gcs", "bucket", {"store_secret_key": "hunter"}, "SignatureDoesNotMatch.*_SECRET_KEY"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix(request, vendor, path, changes, cause):
    server = request.getfixturevalue(vendor)
    with pytest.raises((Outage, BadInput), match=cause) as refusal:
        opened(server, path, **changes)
    assert "hunter" not in str(refusal.value)
    assert server.refusals.total() <= 3  # Nothing is waited out.


def test_a_real_servers_region_is_found_unless_a_wrong_one_is_set(
    minio_program, tmp_path, monkeypatch
):
    monkeypatch.setenv("MINIO_SITE_REGION", "eu-west-1")
    server = MinioServer(minio_program, tmp_path)
    try:
        assert opened(server).create("a", b"")
        with pytest.raises(Outage, match=r"eu-west-1, not us-west-2.*DESKFARM_STORE_REGION"):
            opened(server, store_region="us-west-2")
    finally:
        server.kill()


@pytest.mark.parametrize("status", [200, 302, 404])
def test_a_web_page_is_not_taken_for_a_bucket(status):
    with MockServer() as server:
        server.answer = lambda request: (status, "<html><p>Console</html>")
        settings = Settings(
            store=f"{server.url}/bucket", store_access_key="a", store_secret_key="b"
        )
        with pytest.raises(Outage, match="port of the server's S3 API"):
            open_store(settings)


def test_the_wrong_scheme_is_named(minio):
    with pytest.raises(Outage, match=r"SSL.*the scheme"):
        opened(minio, store=minio.url.replace("http", "https") + "/bucket")


def test_a_key_may_end_in_the_newline_of_its_file(s3):
    given = s3.settings("bucket/farm")
    assert opened(s3, **{name: f"{given[name]}\n" for name in given if name != "store"}).create(
        "a", b""
    )


@pytest.mark.parametrize("login", ["key:hunter", "key:hun/ter", "hunter"])
@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_key_in_the_address_is_not_shown(scheme, login):
    with pytest.raises(BadInput, match="DESKFARM_STORE") as refusal:
        open_store(Settings(store=f"{scheme}://{login}@127.0.0.1/bucket"))
    assert "hun" not in str(refusal.value)
