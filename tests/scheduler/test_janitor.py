from datetime import UTC, datetime

import httpx
import pytest

from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.errors import BadInput, NotFound, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.records import Attempt, Step
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.blobs import Blobs
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, write_task
from tests.support.hands import claim, end


@pytest.fixture
def finished(farm, tmp_path):
    """Makes a run of one episode that saw `screen`, and showed `shrunk` to the model."""
    tasks, blobs = {"path": write_task(tmp_path / "a")}, Blobs(farm.store)

    def make(name, screen, shrunk):
        run = farm.client().submit({"name": name, "tasks": tasks})
        message = Message(role="user", parts=[Image(image=blobs.put(shrunk))])
        prompt = blobs.put(Prompt(messages=[blobs.put(message.to_bytes())]).to_bytes())
        step = Step(
            calls=[ModelCall(prompt=prompt, model="m", text="")], screenshot=blobs.put(screen)
        )
        attempt = Attempt(id="t", worker="w", started=datetime.now(UTC), seconds=1, steps=[step])
        farm.services.runs.archive.add_attempt(name, "a.0", attempt)
        end(farm, name, attempt="t")
        eventually(lambda: not farm.services.ledger.demand()[1])
        return run

    return make


def kept(farm, *contents):
    return [Blobs(farm.store).has(digest_of(content)) for content in contents]


def test_deleting_frees_what_only_that_run_used(farm, finished):
    doomed = finished("doomed", b"its own", b"shared")
    finished("other", b"another's", b"shared")
    assert doomed.delete().freed == 1
    assert kept(farm, b"its own", b"shared", b"another's") == [False, True, True]
    assert farm.client().run("other").delete().freed == 4
    assert kept(farm, b"shared") == [False]
    assert list(farm.store.children("runs")) == []
    with pytest.raises(NotFound):
        doomed.info()


def test_blobs_are_freed_on_a_busy_farm_but_for_those_that_an_attempt_has_pinned(
    farm, finished, tmp_path
):
    doomed = finished("doomed", b"seen again", b"its own")
    busy = farm.client().submit({"name": "busy", "tasks": {"path": tmp_path / "a"}})
    with pytest.raises(BadInput, match="still running"):
        busy.delete()
    attempt = claim(farm, "busy").lease.attempt
    farm.services.pins.pin(attempt, [digest_of(b"seen again")], seconds=300)
    doomed.delete()
    assert kept(farm, b"seen again", b"its own") == [True, False]
    farm.services.pins.unpin(attempt)  # It left no record.
    farm.services.janitor.sweep()
    assert kept(farm, b"seen again") == [False]
    assert list(farm.store.children("trash")) == []


def test_a_blob_that_a_client_was_told_not_to_send_is_kept(farm, finished):
    doomed = finished("doomed", b"an input", b"its own")
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    reply = httpx.post(
        f"{farm.url}/v1/blobs/missing", json=[digest_of(b"an input")], headers=headers, timeout=60
    )
    doomed.delete()
    assert (reply.json(), kept(farm, b"an input", b"its own")) == ([], [True, False])


def test_nothing_is_freed_while_another_farm_uses_the_store(farm, finished):
    doomed, theirs = finished("doomed", b"a", b"b"), ActiveRuns(farm.store, "another")
    theirs.add("their-run")
    assert (doomed.delete().freed, kept(farm, b"a")) == (None, [True])
    theirs.discard("their-run")
    farm.services.janitor.sweep()
    assert kept(farm, b"a") == [False]


def test_a_sweep_in_the_middle_of_a_deletion_loses_track_of_nothing(farm, finished, monkeypatch):
    def sweep_first(archive, run, delete=Archive.delete):
        farm.services.janitor.sweep()
        delete(archive, run)

    monkeypatch.setattr(Archive, "delete", sweep_first)
    finished("doomed", b"a", b"b").delete()
    assert kept(farm, b"a", b"b") == [False, False]


def test_a_deleted_run_s_name_starts_afresh(farm, finished, tmp_path):
    finished("run", b"a", b"b").delete()
    again = farm.client().submit({"name": "run", "tasks": {"path": tmp_path / "a"}})
    assert (again.receipt.resumed, again.info().progress.pending) == (False, 1)


def test_a_sweep_frees_what_a_dead_worker_left_and_keeps_every_upload(farm, finished):
    doomed, blobs = finished("doomed", b"a", b"b"), Blobs(farm.store)
    blobs.upload(b"a job's, for later")
    blobs.put(b"a dead attempt's")
    farm.services.pins.pin("attempt", [blobs.put(b"a running attempt's")], seconds=300)
    doomed.delete()
    contents = b"a job's, for later", b"a dead attempt's", b"a running attempt's"
    assert kept(farm, *contents) == [True, False, True]
    assert list(farm.store.children("trash")) == []


def test_a_run_can_be_deleted_from_a_full_store(farm, finished, monkeypatch):
    def refuse(key, data):
        raise Outage("the store is full")

    doomed = finished("doomed", b"a", b"b")
    monkeypatch.setattr(farm.store, "put", refuse)
    doomed.delete()
    eventually(lambda: kept(farm, b"a", b"b") == [False, False])
