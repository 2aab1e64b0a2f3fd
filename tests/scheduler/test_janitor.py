"""Deleting runs of format 2. tests/compatibility/test_format_1.py deletes those of format 1."""

import pytest

from deskfarm.core.errors import BadInput, NotFound, Outage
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
