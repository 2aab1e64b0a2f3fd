import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfarm.core.errors import Revoked
from deskfarm.desktops.vm.snapshots import Snapshot
from deskfarm.runtime.cancellation import CancelToken


def fill(snapshot):
    snapshot.memory.write_text("memory")
    snapshot.disk.write_text("disk")


def test_many_starts_at_once_boot_one_machine(tmp_path):
    snapshot, boots = Snapshot(tmp_path / "base-1"), []

    def start(_):
        assert snapshot.ensure(lambda partial: boots.append(fill(partial)), CancelToken())
        return snapshot.memory.read_text()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(start, range(8))) == {"memory"}
    assert len(boots) == 1


def test_a_boot_that_fails_leaves_no_snapshot(tmp_path):
    def fail(partial):
        fill(partial)
        raise OSError("no boot")

    with pytest.raises(OSError, match="no boot"):
        Snapshot(tmp_path / "base-1").ensure(fail, CancelToken())
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_a_cancelled_attempt_stops_waiting_for_anothers_boot(tmp_path):
    snapshot, cancelled = Snapshot(tmp_path / "base-1"), CancelToken()
    cancelled.revoke()

    def boot(partial):
        with ThreadPoolExecutor(1) as pool, pytest.raises(Revoked):
            pool.submit(snapshot.ensure, fill, cancelled).result()
        fill(partial)

    assert snapshot.ensure(boot, CancelToken())


def test_a_folder_that_cannot_be_written_keeps_none(tmp_path):
    (tmp_path / "file").touch()
    assert not Snapshot(tmp_path / "file" / "kept" / "base-1").ensure(fill, CancelToken())


def test_a_new_snapshot_prunes_only_old_snapshots(tmp_path):
    for name in ("base-old", "base-used", "base-recent"):
        Snapshot(tmp_path / name).ensure(fill, CancelToken())
    (tmp_path / "my-notes").mkdir()
    (tmp_path / "my-notes" / "notes").touch()
    for name in ("base-old", "base-used", "my-notes"):
        os.utime(tmp_path / name, (0, 0))
    for name in ("base-used", "base-new"):
        Snapshot(tmp_path / name).ensure(fill, CancelToken())
    left = {path.name for path in tmp_path.iterdir() if path.is_dir()}
    assert left == {"base-used", "base-recent", "base-new", "my-notes"}
