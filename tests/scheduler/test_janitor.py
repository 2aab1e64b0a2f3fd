"""Deleting runs of format 2. tests/compatibility/test_format_1.py deletes those of format 1."""

import pytest

from deskfarm.core.errors import BadInput, NotFound, Outage
from deskfarm.store import tombstones
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.sampled import play


@pytest.fixture
def finished(farm, tmp_path):
    """Makes a run of one episode."""
    tasks = {"path": write_task(tmp_path / "a")}

    def make(name):
        run = farm.client().submit({"name": name, "tasks": tasks})
        play(farm, name, 1)
        eventually(lambda: not farm.services.ledger.demand()[1])
        return run

    return make


def test_deleting_removes_the_run_s_data_and_no_other_s(farm, finished):
    doomed, other = finished("doomed"), finished("other")
    gone, kept = (run.episode("a.0").steps[0].reply.prompt for run in (doomed, other))
    doomed.blob(gone)
    assert doomed.delete().freed == 1
    assert list(farm.store.children("runs")) == ["other"]
    assert other.blob(kept)
    with pytest.raises(NotFound, match="may have been deleted"):
        other.blob(gone)
    with pytest.raises(NotFound):
        doomed.info()


def test_deleting_looks_at_no_other_run_and_no_shared_blob(farm, finished, monkeypatch):
    doomed, _, touched = finished("doomed"), finished("other"), []
    farm.stop_scheduler()  # Or its indexing of the other run could pass for the deletion's work.
    farm.start_scheduler()
    for method in ("get", "get_part", "exists", "children"):
        real = getattr(farm.store, method)
        monkeypatch.setattr(
            farm.store,
            method,
            lambda key, *rest, real=real: touched.append(key) or real(key, *rest),
        )
    doomed.delete()
    assert "runs/doomed/run.json" in touched
    assert [key for key in touched if key.startswith(("runs/other", "blobs", "uploads"))] == []


def test_a_run_that_is_going_is_not_deleted(farm, tmp_path):
    busy = farm.client().submit({"name": "busy", "tasks": {"path": write_task(tmp_path / "a")}})
    with pytest.raises(BadInput, match="still running"):
        busy.delete()


def test_a_deleted_run_s_name_starts_afresh(farm, finished, tmp_path):
    finished("run").delete()
    again = farm.client().submit({"name": "run", "tasks": {"path": tmp_path / "a"}})
    assert (again.receipt.resumed, again.info().progress.pending) == (False, 1)


def test_a_run_can_be_deleted_from_a_full_store(farm, finished, monkeypatch):
    def refuse(key, data):
        raise Outage("the store is full")

    doomed = finished("doomed")
    monkeypatch.setattr(farm.store, "put", refuse)
    doomed.delete()
    assert list(farm.store.children("runs")) == []


def restoring(redis):
    """Gives a function that takes Redis back to now, as a restart without its last writes does."""
    dumps = {key: redis.dump(key) for key in redis.keys("df:*") if key != b"df:generation"}
    return lambda: [
        redis.restore(key, 0, dump, replace=True) for key, dump in dumps.items() if dump
    ]


def test_a_name_starts_afresh_even_if_redis_has_forgotten_the_deletion(farm, finished, tmp_path):
    run, go_back = finished("run"), restoring(farm.redis.client)
    run.delete()
    go_back()
    again = farm.client().submit({"name": "run", "tasks": {"path": tmp_path / "a"}})
    progress = again.info().progress
    assert (progress.scored, progress.pending) == (0, 1)


def test_a_deleted_run_that_redis_brings_back_is_not_played(farm, tmp_path):
    run = farm.client().submit({"name": "run", "tasks": {"path": write_task(tmp_path / "a")}})
    go_back = restoring(farm.redis.client)
    run.cancel()
    eventually(lambda: not farm.services.ledger.demand()[1])
    run.delete()
    go_back()
    farm.services.runs.recover()
    assert farm.services.ledger.offer("run", 1, 600) == []


def test_what_is_written_to_a_deleted_run_is_swept_away(farm, finished, monkeypatch):
    finished("doomed").delete()
    finished("again").delete()
    again = finished("again")
    late = ["runs/doomed/results/a.0.json", f"active/{farm.settings.farm}/doomed"]
    for key in [*late, "runs/lacks-its-record/results/a.0.json"]:
        farm.store.put(key, b"")
    farm.services.janitor.finish_earlier_deletions()
    assert not any(map(farm.store.exists, late))
    assert farm.store.exists("runs/lacks-its-record/results/a.0.json")
    assert again.episode("a.0").steps
    assert any(farm.store.children("deleted"))
    monkeypatch.setattr(tombstones, "KEEP_SECONDS", -1)
    farm.services.janitor.finish_earlier_deletions()
    assert not any(farm.store.children("deleted"))
