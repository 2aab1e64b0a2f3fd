import pytest

from deskfarm.client.files import upload_blobs
from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.store.blobs import Blobs


def test_small_blobs_go_in_batches_and_a_large_one_alone(farm, monkeypatch):
    monkeypatch.setattr("deskfarm.client.files.BLOBS_PER_BATCH", 2)
    contents = {digest_of(data): data for data in (b"", b"\xff\xfe", b"c", bytes(100_000))}
    connection, blobs = farm.client().connection, Blobs(farm.services.store)
    upload_blobs(connection, contents)
    assert {digest: blobs.get(digest) for digest in filter(blobs.is_uploaded, blobs)} == contents
    with pytest.raises(BadInput, match="did the file change"):
        upload_blobs(connection, {digest_of(b"before"): b"after"})
