"""The store without static keys, against mocks of the clouds' credential services."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from json import dumps
from types import SimpleNamespace

import httpx
import pytest
from minio.credentials.providers import AssumeRoleProvider

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.store import identity, open_store
from tests.support.minio import ACCESS_KEY, SECRET_KEY

KINDS = ["web identity", "pod identity", "instance profile", "workload identity"]


@pytest.fixture(params=KINDS)
def cloud(request, give_role, monkeypatch):
    """A bucket, a role that lasts an hour, and the farm's clock."""
    bucket = request.getfixturevalue("gcs" if request.param == "workload identity" else "s3")
    bucket.write_seconds = 0
    cloud = SimpleNamespace(bucket=bucket, role=give_role(request.param, bucket), minutes=0)
    clock = SimpleNamespace(time=lambda: time.time() + 60 * cloud.minutes)
    monkeypatch.setattr(identity, "time", clock)
    cloud.open = lambda: open_store(Settings(**bucket.settings("bucket/farm", keys=False)))
    return cloud


def test_credentials_are_shared_and_renewed_early_with_the_pods_newest_token(cloud):
    store = cloud.open()
    cloud.role.rotate()
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(store.create, "abcdefgh", [b""] * 8))
        assert len(cloud.role.issued) == 1
        cloud.minutes = 40
        assert all(pool.map(store.exists, "abcdefgh"))
    assert len(cloud.role.issued) == 2


def test_an_outage_of_the_credential_service_counts_only_once_they_expire(cloud):
    store = cloud.open()
    cloud.role.is_refusing, cloud.minutes = True, 40
    store.put("a", b"1")
    cloud.minutes = 61
    with pytest.raises(Outage, match="gave no credentials"):
        store.get("a")
    cloud.role.is_refusing, cloud.minutes = False, 62
    assert store.get("a") == b"1"


@pytest.mark.parametrize(("call", "result"), [("get", b"1"), ("exists", True), ("delete", None)])
def test_credentials_that_the_store_finds_expired_are_replaced(cloud, call, result):
    store = cloud.open()
    store.put("a", b"1")
    cloud.bucket.expired.update(cloud.role.issued)
    getattr(cloud.bucket, "tokens", set()).clear()
    assert getattr(store, call)("a") == result
    assert len(cloud.role.issued) == 2


def test_a_refused_role_is_named_with_its_fix_and_no_token(cloud, caplog):
    cloud.role.is_refusing = True
    cause = r"answered 403 Not authorized\): .*(service account|Workload Identity).*or set DESKFARM"
    with caplog.at_level(logging.INFO), pytest.raises(Outage, match=cause) as refusal:
        cloud.open()
    assert cloud.role.pod_token not in str(refusal.value) + caplog.text


def test_static_keys_come_before_a_role(cloud):
    open_store(Settings(**cloud.bucket.settings("bucket/farm"))).put("a", b"")
    assert (cloud.bucket.objects["farm/a"], cloud.role.issued) == (b"", [])


def test_one_key_alone_does_not_fall_back_on_a_role(cloud):
    with pytest.raises(BadInput, match="set both"):
        open_store(Settings(store=f"{cloud.bucket.url}/bucket/farm", store_access_key="a"))


def test_a_missing_token_file_is_named(s3, give_role, monkeypatch):
    give_role("web identity", s3)
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "/absent/token")
    with pytest.raises(Outage, match=r"No such file.*/absent/token"):
        open_store(Settings(**s3.settings("bucket/farm", keys=False)))


def test_the_metadata_service_is_not_asked_once_it_is_switched_off(s3, give_role, monkeypatch):
    role = give_role("instance profile", s3)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with pytest.raises(Outage, match="refused a client with no keys and no role"):
        open_store(Settings(**s3.settings("bucket/farm", keys=False)))
    assert role.issued == []


def test_only_amazons_own_hosts_get_an_instances_role_unasked(monkeypatch):
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    monkeypatch.setattr(identity, "_from_iam", lambda endpoint: lambda: ("from the role", 1e12))
    assert identity.aws(is_amazon=False).proof() is None
    assert identity.aws(is_amazon=True).proof() == "from the role"


def test_a_bearer_token_is_never_given_to_a_client(gcs, give_role):
    give_role("workload identity", gcs)
    gcs.write_seconds = 0
    store = open_store(Settings(**gcs.settings("bucket", keys=False)))
    assert store.sign_put("a", digest_of(b"a"), 1) is None


def test_a_real_server_takes_temporary_keys_that_cover_one_prefix(minio, give_role):
    open_store(Settings(**minio.settings("shared")))
    objects = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
    listing = {"Condition": {"StringLike": {"s3:prefix": "farm/*"}}}
    rules = [
        {"Effect": "Allow", "Action": objects, "Resource": "arn:aws:s3:::shared/farm/*"},
        {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::shared"} | listing,
    ]
    policy = dumps({"Version": "2012-10-17", "Statement": rules})
    keys = AssumeRoleProvider(
        sts_endpoint=minio.url, access_key=ACCESS_KEY, secret_key=SECRET_KEY, policy=policy
    ).retrieve()
    role = give_role("pod identity", minio)
    role.new_keys = lambda: (keys.access_key, keys.secret_key, keys.session_token)

    store = open_store(Settings(store=f"{minio.url}/shared/farm"))
    signed = store.sign_put("a/b", digest_of(b"right"), 5)
    assert keys.secret_key not in signed.model_dump_json()
    for body, status in [(b"wrong", 400), (b"right", 200)]:
        reply = httpx.put(signed.url, content=body, headers=signed.headers, trust_env=False)
        assert reply.status_code == status
    assert store.copy("a/b", "c") and not store.copy("absent", "c")
    store.delete_all("a")
    assert (store.get("a/b"), store.exists("a/b"), store.get("c")) == (None, False, b"right")
    with pytest.raises(Outage, match=r"refused the container's role.*may list, read, write"):
        open_store(Settings(store=f"{minio.url}/shared/another"))
