"""Both ends of a disk's transfer to a pod, on loopback. tests/cluster has them in a real pod."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfarm.core.errors import DesktopLost, NotFound
from deskfarm.core.settings import Settings
from deskfarm.desktops.pod.keys import Keys
from deskfarm.desktops.vm import disk_transfer
from deskfarm.guest.init import gateway
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import chunking, open_store
from deskfarm.store.asset_cache import AssetCache
from deskfarm.store.assets import Assets


@pytest.fixture
def stored(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 4)
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk" / "disk.qcow2").write_text("a whole disk")
    files = Assets(open_store(settings)).files(chunking.describe(tmp_path / "disk").digest)
    files.commit(chunking.describe(tmp_path / "disk", files.add_chunk))
    return files


@pytest.fixture
def feed(stored, tmp_path, settings, monkeypatch):
    """Starts a pod on a node with no store, feeds it, and returns what its cache then holds."""
    node = Settings(home=tmp_path / "nowhere", asset_cache=tmp_path / "node")

    def run():
        keys, listener = Keys(), socket.create_server(("127.0.0.1", 0))
        address = listener.getsockname()
        monkeypatch.setattr(gateway, "listen", lambda: listener)
        with ThreadPoolExecutor() as pool:
            pod = pool.submit(
                disk_transfer.receive, stored.digest, gateway.Gateway(keys.variables), node
            )
            try:
                with keys.dial(address, disk_transfer.TARGET) as stream:
                    disk_transfer.supply(
                        stream, disk_transfer.StoredDisk(stored.digest, settings, CancelToken())
                    )
            finally:
                pod.result()
        return (AssetCache(node).find(stored.digest) / "disk.qcow2").read_text()

    return run


def test_the_first_pod_gets_the_disk_from_its_worker_and_the_next_from_its_node(feed, stored):
    assert feed() == "a whole disk"
    stored.delete()
    assert feed() == "a whole disk"


def test_a_pod_whose_worker_cannot_go_on_ends_and_says_so(feed, stored):
    stored.store.delete_all(stored.chunks_folder)
    with pytest.raises(DesktopLost, match="the worker stopped sending the disk") as caught:
        feed()
    assert isinstance(caught.value.__context__, NotFound)
