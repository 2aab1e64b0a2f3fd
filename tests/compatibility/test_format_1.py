"""Resuming and deleting what format 1 stored. Its runs share their blobs."""

import shutil
from pathlib import Path

import pytest

from deskfarm.client.files import upload_blobs
from deskfarm.core.errors import Outage
from deskfarm.core.model import digest_of
from deskfarm.core.references import owner_of
from deskfarm.protocol.runs import Submission, User
from deskfarm.store.archive import ActiveRuns
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from tests.compatibility.test_stored import open_run
from tests.support.desktops import eventually
from tests.support.farm import running_farm
from tests.support.model import ScriptedModel
from tests.support.sampled import play

STORE = Path(__file__).with_name("format-1")
SHARED = set(Blobs(FolderStore(STORE)))
UPLOADS = set(FolderStore(STORE).children("uploads"))


@pytest.fixture
def farm(tmp_path):
    shutil.copytree(STORE, tmp_path / "store")
    with running_farm(tmp_path, lease_seconds=3600) as farm:
        yield farm


def left(farm):
    return set(Blobs(farm.store))


def test_deleting_frees_what_only_that_run_used(farm):
    client = farm.client()
    before = list(open_run(client.run("leased")))
    assert client.job("job").delete().freed == 2
    assert UPLOADS < left(farm) < SHARED
    assert list(open_run(client.run("leased"))) == before
    client.run("leased").delete()
    assert left(farm) == UPLOADS
    assert [*farm.store.children("runs"), *farm.store.children("trash")] == []


class Killed(Exception):
    pass


@pytest.mark.parametrize("calls", range(0, 24, 3))
def test_a_deletion_that_is_killed_harms_no_other_run_and_can_be_finished(farm, monkeypatch, calls):
    before, allowed = list(open_run(farm.client().run("leased"))), iter(range(calls))

    def mortal(real):
        def call(*arguments):
            if next(allowed, None) is None:
                raise Killed
            return real(*arguments)

        return call

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for method in ("put", "delete", "delete_all"):
            patch.setattr(farm.store, method, mortal(getattr(farm.store, method)))
        farm.services.janitor.delete(["job-run"])
    farm.services.janitor.finish_earlier_deletions()
    assert list(open_run(farm.client().run("leased"))) == before
    farm.services.janitor.delete(["job-run", "leased"])
    assert left(farm) == UPLOADS


def test_a_full_store_is_freed_too(farm, monkeypatch):
    def refuse(key, data):
        raise Outage("the store is full")

    monkeypatch.setattr(farm.store, "put", refuse)
    farm.services.janitor.delete(["job-run", "leased"])
    assert left(farm) == UPLOADS


def test_nothing_is_freed_while_another_farm_uses_the_store(farm):
    (theirs := ActiveRuns(farm.store, "another")).add("their-run")
    assert (farm.services.janitor.delete(["job-run", "leased"]), left(farm)) == (None, SHARED)
    theirs.discard("their-run")
    farm.services.janitor.finish_earlier_deletions()
    assert left(farm) == UPLOADS


def test_an_old_screenshot_that_a_client_now_needs_is_kept(farm):
    client, digest = farm.client(), min(SHARED - UPLOADS)
    data = client.blob(digest)
    upload_blobs(client.connection, {digest_of(data): data})
    farm.services.janitor.delete(["job-run", "leased"])
    assert left(farm) == {*UPLOADS, digest}


def test_a_resumed_run_holds_attempts_of_both_formats(farm):
    archive, client = farm.services.runs.archive, farm.client()
    record = archive.record("job-run")
    with ScriptedModel([]) as model:
        spec = record.spec.model_copy(
            update={"policy": record.spec.policy.model_copy(update={"url": model.url})}
        )
        receipt = farm.services.submissions.submit(
            Submission(spec=spec, groups=record.groups), User(name="alice")
        )
    assert (receipt.resumed, receipt.kept, receipt.remaining) == (True, 1, 1)
    play(farm, "job-run", 1)
    eventually(lambda: client.run("job-run").info().progress.finished)
    old, new = client.run("job-run").attempts("broken.0")
    assert (old.format_version, new.format_version) == (1, 2)
    assert owner_of(new.steps[0].reply.prompt).run == "job-run"
    assert [episode.score for episode in client.run("job-run").episodes()] == [1, 1]
    assert archive.record("job-run").format_version == 2
    farm.services.janitor.delete(["job-run", "leased"])
    assert left(farm) == UPLOADS
