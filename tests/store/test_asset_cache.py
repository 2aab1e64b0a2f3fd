import os
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfarm.core.errors import FarmFault, Outage
from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import chunking
from deskfarm.store.asset_cache import AssetCache

CHUNK = 64 * 1024


class Origin:
    def __init__(self, folder, data):
        folder.mkdir()
        (folder / "disk").write_bytes(data)
        self.chunks, self.reads = {}, 0
        self._manifest = chunking.describe(folder, self.chunks.__setitem__)
        self.digest = self._manifest.digest

    def manifest(self):
        return self._manifest

    def chunk(self, digest):
        self.reads += 1
        if digest not in self.chunks:
            raise Outage("the store is away")
        return bytes(bytearray(self.chunks[digest]))


@pytest.fixture
def origin(tmp_path, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", CHUNK)
    return Origin(tmp_path / "origin", random.Random(0).randbytes(200 * CHUNK))


@pytest.fixture
def fetch(tmp_path):
    cache = AssetCache(Settings(asset_cache=tmp_path / "cache"))
    return lambda origin: cache.fetch(origin.digest, origin, CancelToken())


def test_many_who_want_an_asset_fetch_it_once(origin, fetch, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(fetch, [origin] * 4))
    assert (folder / "disk").read_bytes() == (tmp_path / "origin" / "disk").read_bytes()
    assert origin.reads == 200


def test_it_streams(origin, fetch):
    tracemalloc.start()
    try:
        fetch(origin)
        assert tracemalloc.get_traced_memory()[1] < 50 * CHUNK
    finally:
        tracemalloc.stop()


def test_what_is_cut_short_or_damaged_leaves_nothing_and_is_fetched_again(origin, fetch, tmp_path):
    digest = origin.manifest().chunks[-1]
    last = origin.chunks.pop(digest)
    with pytest.raises(Outage):
        fetch(origin)
    origin.chunks[digest] = last[::-1]
    with pytest.raises(FarmFault, match="damaged"):
        fetch(origin)
    assert [path for path in (tmp_path / "cache").iterdir() if path.is_dir()] == []
    origin.chunks[digest] = last
    assert (fetch(origin) / "disk").read_bytes().endswith(last)


def test_other_files_never_pass_for_a_digest(origin, fetch):
    origin.digest = "0" * 64
    with pytest.raises(FarmFault, match="lost the asset"):
        fetch(origin)


def test_only_what_has_long_gone_unused_makes_room(fetch, tmp_path):
    old, used, new = (Origin(tmp_path / name, name.encode()) for name in ("old", "used", "new"))
    kept = [fetch(old), fetch(used)]
    for folder in kept:
        os.utime(folder, (0, 0))
    fetch(used)
    fetch(new)
    assert [folder.exists() for folder in kept] == [False, True]
