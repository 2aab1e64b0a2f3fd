"""What the store confirmed and then lost gives an error or a replay, and never a wrong score."""

import pytest

from deskfarm.core.errors import BadInput, NotFound
from deskfarm.store.base import shared_key
from deskfarm.store.blobs import Blobs
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.hands import end
from tests.support.stand_ins import stand_in_worker

REWARD = "print('REWARD:', int(open('/home/user/steps').read() == 'one\\n'))"


@pytest.fixture
def spec(tmp_path):
    task = write_task(tmp_path / "a", reward=REWARD, solution=["echo one >> ~/steps"])
    return {"name": "run", "samples": 2, "max_attempts": 1, "tasks": {"path": task}}


@pytest.mark.parametrize("when", ["during the run", "after it"])
@pytest.mark.parametrize("read_from", ["ledger", "index"])
def test_a_lost_result_is_played_again_when_its_run_is_resumed(farm, spec, when, read_from):
    run, key = farm.client().submit(spec), "runs/run/results/a.0.json"
    end(farm, run.name)
    if when == "during the run":
        farm.store.delete(key)
    kept = end(farm, run.name)
    eventually(lambda: farm.services.runs.archive.saved_index(run.name))
    farm.store.delete(key)
    if read_from == "index":
        farm.services.ledger.forget(run.name)

    is_counted = (when, read_from) != ("during the run", "index")
    assert run.info().progress.scored >= 1 + is_counted
    with pytest.raises(NotFound, match="has lost 1 of" if is_counted else "has not run to its end"):
        run.episode("a.0")
    assert farm.client().submit(spec).receipt.remaining == 1
    again = end(farm, run.name, score=0)
    assert sorted(run.results(), key=lambda result: result.id) == [again, kept]


def test_a_lost_trajectory_keeps_its_score_and_never_passes_for_an_empty_one(farm, spec, caplog):
    run = farm.client().submit(spec)
    with stand_in_worker(farm):
        results = list(run.results())
    farm.store.delete_all("runs/run/trajectories")
    for episode in run.episodes():
        assert (episode.score, episode.steps) == (1, [])
        assert "the store has lost it" in episode.damage
    assert caplog.text.count("are left out") == 1
    with pytest.raises(BadInput, match="the store has lost it"):
        run.outputs(results[0])


@pytest.mark.parametrize("lost", ["the task", "its files"])
def test_a_lost_blob_leaves_no_score_until_the_run_is_resumed(farm, spec, lost, caplog):
    run = farm.client().submit(spec)
    task = {run.group("a").task}
    for digest in task if lost == "the task" else set(Blobs(farm.store)) - task:
        farm.store.delete(shared_key(digest))
    with stand_in_worker(farm):
        for result in run.results():
            assert result.score is None and "the store has no blob" in result.error
        assert [result.score for result in farm.client().submit(spec).results()] == [1, 1]
    assert "Traceback" not in caplog.text
