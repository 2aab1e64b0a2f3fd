"""One behaviour from a folder, from real S3 servers, and from mocks of S3, GCS and R2."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from deskfarm.core.errors import BadInput, NotFound, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.store import open_store
from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs
from deskfarm.store.s3 import S3Store

GROUP = Group(key="task", task_id="task", task="0" * 64, samples=2)


def record(name):
    return RunRecord(name=name, spec=RunSpec(), groups=[GROUP], created=datetime.now(UTC))


def test_what_was_put_is_got_and_what_was_deleted_is_not(store):
    store.put("a/b", b"first")
    store.put("a/b", b"\x00second")
    assert (store.get("a/b"), store.exists("a/b")) == (b"\x00second", True)
    store.delete("a/b")
    store.delete("a/b")
    assert (store.get("a/b"), store.exists("a/b")) == (None, False)


def test_a_part_is_read_up_to_the_objects_end(store):
    store.put("a", b"012345")
    parts = [store.get_part(*each) for each in [("a", 0, 1), ("a", 2, 3), ("a", 4, 9), ("b", 0, 1)]]
    assert parts == [b"0", b"234", b"45", None]


def test_bytes_are_put_under_a_digest_only_if_it_is_theirs(store):
    key, digest = "a b/é+@", digest_of(b"right")
    assert (store.put_hashed(key, b"wrong", digest), store.get(key)) == (False, None)
    assert (store.put_hashed(key, b"right", digest), store.get(key)) == (True, b"right")


def test_a_copy_can_be_repeated_and_outlasts_its_source(store):
    store.put("a/b é", b"first")
    assert [store.copy(source, "c/d") for source in ("absent", "a/b é", "a/b é")] == [
        False,
        True,
        True,
    ]
    store.put("a/b é", b"second")
    store.delete_all("a")
    assert store.get("c/d") == b"first"


def test_a_folder_is_no_object_and_once_emptied_may_become_one(store):
    store.put("a/b", b"1")
    store.delete("a")
    store.delete_all("a/b")
    assert (store.get("a"), store.get("a/b"), store.get("a/b/c")) == (None, b"1", None)
    store.delete("a/b")
    store.put("a", b"2")
    assert store.get("a") == b"2"


def test_children_are_one_level_and_share_no_prefix(store):
    for key in ("runs/a/x", "runs/a/y/z", "runs/ab/w"):
        store.put(key, b"")
    assert list(store.children("runs")) == ["a", "ab"]
    assert list(store.children("runs/a")) == ["x", "y"]
    store.delete_all("runs/a")
    assert list(store.children("runs")) == ["ab"]
    assert list(store.children("nothing")) == []


def test_a_folder_of_several_pages_is_listed_and_deleted_whatever_its_names(store):
    names = sorted(["a b", "a+b", "a%20b", "a&<b>", "é", "a=b?c#d", "~'(*)!", "a;b:c,d@e$"])
    for name in names:
        store.put(f"f +/{name}/{name}", name.encode())
    assert list(store.children("f +")) == names
    assert [store.get(f"f +/{name}/{name}").decode() for name in names] == names
    store.delete_all("f +")
    assert list(store.children("f +")) == []


def test_an_empty_object_is_there_and_has_no_parts(store):
    store.put("a", b"")
    assert (store.get("a"), store.get_part("a", 0, 1), store.exists("a")) == (b"", b"", True)


def test_no_key_leads_out_of_the_store(store):
    with pytest.raises(ValueError, match="not a key"):
        store.get("a/../../b")


def test_of_racing_creators_exactly_one_wins(store):
    barrier = threading.Barrier(8)

    def create(key, writer):
        barrier.wait()
        return store.create(key, bytes([writer]))

    with ThreadPoolExecutor(8) as pool:
        for race in range(10):
            won = list(pool.map(create, [f"races/{race}"] * 8, range(8)))
            assert won.count(True) == 1
            assert store.get(f"races/{race}") == bytes([won.index(True)])


def test_a_blob_is_stored_once_under_its_hash(store):
    digests = {Blobs(store).put(b"pixels") for _ in range(3)}
    [digest] = digests
    assert list(store.children(f"blobs/{digest[:2]}")) == [digest]
    assert Blobs(store).get(digest) == b"pixels"


def test_a_score_is_never_replaced_but_a_failure_is(store):
    archive = Archive(store)
    archive.commit("run", GROUP.result("task.0", "failed", error="desktop: lost"))
    first = archive.commit("run", GROUP.result("task.0", "scored", score=0.25))
    assert first.score == 0.25
    assert archive.commit("run", GROUP.result("task.0", "scored", score=1)) == first
    assert archive.commit("run", GROUP.result("task.0", "failed", error="late")) == first
    assert archive.results("run") == {"task.0": first}


def test_a_folder_drops_the_drafts_of_writers_that_died(tmp_path):
    (drafts := tmp_path / "store" / ".drafts").mkdir(parents=True)
    for name in ("abandoned", "being written"):
        (drafts / name).touch()
    os.utime(drafts / "abandoned", (0, 0))
    open_store(Settings(home=tmp_path)).put("a", b"")
    assert [draft.name for draft in drafts.iterdir()] == ["being written"]


def test_a_folder_is_emptied_though_a_file_lands_in_it_meanwhile(tmp_path, monkeypatch):
    def write_first(*args, **options):
        monkeypatch.undo()
        store.put("run/late", b"")
        os.rmdir(*args, **options)

    store = open_store(Settings(home=tmp_path))
    store.put("run/early", b"")
    monkeypatch.setattr(os, "rmdir", write_first)
    store.delete_all("run")
    assert list(store.children("run")) == []


def test_an_unknown_run_suggests_the_nearest(store):
    Archive(store).create(record("baseline"))
    with pytest.raises(NotFound, match="did you mean baseline"):
        Archive(store).record("baselin")


def test_a_newer_format_is_refused_with_the_fix(store):
    newer = record("run").model_copy(update={"format_version": 99})
    store.put("runs/run/run.json", newer.to_bytes())
    with pytest.raises(BadInput, match=r"runs/run/run.json has format 99.*upgrade deskfarm"):
        Archive(store).record("run")


def test_a_server_that_is_away_is_an_outage_and_keeps_its_data(minio):
    store = open_store(Settings(**minio.settings("bucket/outage")))
    store.put("kept", b"data")
    minio.kill()
    try:
        for call in (store.get, store.exists, lambda key: store.create(key, b"")):
            with pytest.raises(Outage, match="cannot be reached"):
                call("kept")
    finally:
        minio.start()
    assert store.get("kept") == b"data"


def test_a_wrong_key_is_named_and_not_shown(minio):
    with pytest.raises(Outage, match="refused") as refusal:
        open_store(Settings(**minio.settings("bucket") | {"store_secret_key": "wrong-secret"}))
    assert "wrong-secret" not in str(refusal.value)


def test_a_server_that_would_overwrite_a_score_is_refused(minio, monkeypatch):
    monkeypatch.setattr(S3Store, "_create", lambda self, key, data: self.put(key, data) or True)
    with pytest.raises(BadInput, match="ignores If-None-Match"):
        open_store(Settings(**minio.settings("bucket")))


@pytest.mark.parametrize("where", ["s3://bucket", "http://127.0.0.1:1", "http://a:b@127.0.0.1/c"])
def test_a_malformed_address_names_the_setting(where):
    with pytest.raises(BadInput, match="DESKFARM_STORE"):
        open_store(Settings(store=where))
