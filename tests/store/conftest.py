import secrets

import pytest

from deskfarm.core.settings import Settings
from deskfarm.store import open_store
from tests.support.buckets import MockGcs, MockR2, MockS3
from tests.support.cloud_identity import MockIdentity
from tests.support.seaweedfs import running_seaweedfs


@pytest.fixture(scope="session")
def seaweedfs():
    with running_seaweedfs() as server:
        yield server


@pytest.fixture
def s3():
    with MockS3() as server:
        yield server


@pytest.fixture
def r2():
    with MockR2() as server:
        yield server


@pytest.fixture
def gcs(monkeypatch):
    with MockGcs() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def give_role(monkeypatch, tmp_path_factory):
    """Set the variables of one kind of identity, and return the mock behind them."""
    servers = []

    def give(kind, bucket):
        servers.append(server := MockIdentity(bucket, tmp_path_factory.mktemp("pod")).__enter__())
        for name, value in server.variables(kind).items():
            monkeypatch.setenv(name, value)
        return server

    yield give
    for server in servers:
        server.__exit__()


_ROLES = {"s3": "web identity", "gcs": "workload identity"}


@pytest.fixture(
    params=["folder", "minio", "s3", "gcs", "r2", pytest.param("seaweedfs", marks=pytest.mark.slow)]
)
def store(request, tmp_path, monkeypatch, give_role):
    if request.param == "folder":
        return open_store(Settings(home=tmp_path / "a home, é"))
    server = request.getfixturevalue(request.param)
    if getattr(server, "write_seconds", 0):  # The same rule, on a faster clock.
        server.write_seconds = 0.02
        monkeypatch.setattr("deskfarm.store.bucket._THROTTLED_WAIT", lambda _: 0.02)
    where = server.settings(f"bucket/farm/{secrets.token_hex(4)}")
    if kind := _ROLES.get(request.param):
        give_role(kind, server)
        where = {"store": where["store"]}
    return open_store(Settings(**where))
