"""A run's kept counts never outlive it, however their write and its deletion interleave."""

from datetime import UTC, datetime

import pytest

from deskfarm.core.records import RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import Progress
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore

PROGRESS = Progress.model_construct()


@pytest.fixture
def store(tmp_path):
    store = FolderStore(tmp_path)
    Archive(store).create(RunRecord(name="r", spec=RunSpec(), groups=[], created=datetime.now(UTC)))
    return store


def test_a_run_that_is_deleted_just_before_the_write(store, monkeypatch):
    put = store.put
    monkeypatch.setattr(store, "put", lambda *args: (Archive(store).delete("r"), put(*args)))
    Archive(store).save_progress("r", PROGRESS)
    assert list(store.children("runs/r")) == []


def test_a_write_that_lands_after_the_deletion_has_listed_the_run(store, monkeypatch):
    def delete_all(folder):
        listed = list(store.children(folder))
        if folder == "runs/r":
            Archive(store).save_progress("r", PROGRESS)
        for name in listed:
            store.delete(f"{folder}/{name}")

    monkeypatch.setattr(store, "delete_all", delete_all)
    Archive(store).delete("r")
    assert list(store.children("runs/r")) == []
