import shutil

import pytest

from deskfarm.core.settings import Settings
from deskfarm.store.room import free_bytes
from tests.support.desktops import eventually
from tests.support.minio import MinioServer


def test_a_folder_has_the_room_of_its_disk_and_a_bucket_an_unknown_one(tmp_path):
    free = shutil.disk_usage(tmp_path).free
    assert free_bytes(Settings(store=str(tmp_path))) == pytest.approx(free, rel=0.5)
    assert free_bytes(Settings(store="https://s3.test/runs")) is None


def test_minio_tells_its_room_through_its_metrics(minio_program, tmp_path, monkeypatch):
    monkeypatch.setenv("MINIO_PROMETHEUS_AUTH_TYPE", "public")
    minio = MinioServer(minio_program, tmp_path)
    metrics = f"{minio.url}/minio/v2/metrics/cluster"
    settings = Settings(**minio.settings("runs"), store_metrics=metrics)
    try:
        eventually(lambda: free_bytes(settings))
        assert free_bytes(settings) == pytest.approx(shutil.disk_usage(tmp_path).free, rel=0.5)
    finally:
        minio.kill()
    assert free_bytes(settings) is None
