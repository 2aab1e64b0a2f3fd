import pytest

from deskfarm.client.direct_uploads import is_safe_to_try


@pytest.mark.parametrize(
    ("store", "scheduler", "expected"),
    [
        ("https://s3.test/a", "https://farm.test", True),
        ("http://minio.test/a", "http://farm.test", True),
        ("http://127.0.0.1:9000/a", None, True),
        ("http://minio.test/a", "https://farm.test", False),
        ("http://127.0.0.1:9000/a", "http://farm.test", False),
    ],
)
def test_no_chunk_loses_its_tls_or_goes_to_another_machines_loopback(store, scheduler, expected):
    assert is_safe_to_try(store, scheduler) == expected
