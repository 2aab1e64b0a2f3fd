"""A damaged result, failure or cost spoils nothing but its own episode, and says so."""

import pytest

from deskfarm.core.calls import Usage
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.hands import end
from tests.support.viewer import StoredRun

DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[:-20],
    "key": lambda data: data.replace(b'"slips"', b'"slipr"'),
    "another's": lambda data: data.replace(b'"id":"a.', b'"id":"b.'),
}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def spec(tmp_path):
    return {"name": tmp_path.name, "samples": 3, "tasks": {"path": write_task(tmp_path / "a")}}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("status", "folder"), [("scored", "results"), ("failed", "unscored")])
def test_its_episode_has_no_score_and_is_not_played_again(farm, spec, status, folder, damage):
    run = farm.client().submit(spec)
    end(farm, run.name, status)
    whole = end(farm, run.name)
    key = f"runs/{run.name}/{folder}/a.0.json"
    farm.store.put(key, DAMAGE[damage](stored := farm.store.get(key)))
    farm.services.ledger.forget(run.name)
    run.cancel()
    assert farm.client().submit(spec).receipt.remaining == 1
    assert end(farm, run.name).id == "a.2"
    eventually(lambda: farm.services.runs.archive.saved_progress(run.name))
    farm.services.ledger.forget(run.name)
    spoilt, kept, _ = run.results()
    assert (spoilt.status, spoilt.score, spoilt.final, kept) == ("failed", None, True, whole)
    assert key in spoilt.error and run.episode("a.0").error == spoilt.error

    farm.store.put(key, stored)
    farm.services.ledger.forget(run.name)
    assert next(run.results()).to_bytes() == stored


def test_a_removed_object_lets_its_episode_be_played_again(farm, spec):
    run = farm.client().submit(spec | {"samples": 1})
    farm.store.put(key := f"runs/{run.name}/results/a.0.json", b"{")
    end(farm, run.name)
    assert key in next(run.results()).error
    eventually(lambda: farm.services.runs.archive.saved_index(run.name))
    farm.store.delete(key)
    farm.services.ledger.forget(run.name)
    assert farm.client().submit(spec | {"samples": 1}).receipt.remaining == 1
    assert end(farm, run.name) == next(run.results())


def test_damage_that_is_found_after_indexing_reaches_the_list(farm):
    StoredRun(farm.store, "indexed", {"a": "os"}).end("a.0", 1)
    run = farm.client().run("indexed")
    farm.store.put("runs/indexed/results/a.0.json", b"{")
    assert run.episode("a.0").score is None
    assert (run.info().progress.scored, next(run.results()).status) == (0, "failed")


def test_a_damaged_cost_leaves_the_cost_that_the_result_has(farm, caplog):
    StoredRun(farm.store, "paid", {"a": "os"}).end("a.0", 1, usage=Usage(cost=0.5))
    farm.store.put(key := "runs/paid/costs/attempt.json", b"{")
    progress = farm.client().run("paid").info().progress
    assert (progress.scored, progress.cost) == (1, 0.5)
    assert key in caplog.text
