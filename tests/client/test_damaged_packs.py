"""Whatever needs a damaged attempt names the damage, and takes no other attempt in its place."""

import pytest

from deskfarm import BadInput
from deskfarm.client.recorded import find_recorded
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.task import Grade
from deskfarm.evolution.builder import read_child
from deskfarm.evolution.checks import BrokenVariant, read_tools
from deskfarm.training.dataset import DatasetSpec, dataset
from tests.support.farm import running_farm
from tests.support.viewer import StoredRun, shell_step


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def run(farm, tmp_path):
    """Its episode was scored on `attempt-1`. A worker that had lost it stored another later."""
    stored = StoredRun(farm.store, tmp_path.name, {"a": "os"})
    fields = {"steps": [shell_step("Go.", "true")], "first_screenshot": stored.screenshot("red")}
    stored.end("a.0", 1, stored.attempt("a.0", grade=Grade(score=1), **fields))
    stored.attempt("a.0", grade=Grade(score=0), **fields)
    return farm.client().run(stored.name)


@pytest.fixture
def key(run):
    return f"runs/{run.name}/trajectories/a.0/attempt-1.pack"


@pytest.fixture
def damaged(farm, run, key):
    farm.store.put(key, farm.store.get(key)[:-1])
    [result] = run.results()
    return result


def test_a_branch_starts_from_the_attempt_that_was_scored_or_not_at_all(farm, run, key):
    assert find_recorded(run, "a").attempt.id == "attempt-1"
    farm.store.delete(key)
    with pytest.raises(BadInput, match="has no trajectory"):
        farm.client().branch(run.name, "a", 0)


def test_a_branch_of_a_damaged_episode_is_refused(farm, run, key, damaged):
    with pytest.raises(BadInput, match=f"cannot be replayed: {key} is damaged"):
        farm.client().branch(run.name, "a", 0)


def test_an_errands_files_do_not_pass_for_none(run, key, damaged):
    with pytest.raises(BadInput, match=f"files of a.0 cannot be read: {key} is damaged"):
        run.outputs(damaged)


def test_an_evolution_loses_only_that_variant(run, key, damaged):
    with pytest.raises(BrokenVariant, match=f"{key} is damaged"):
        read_child(run, damaged, "child", [])
    with pytest.raises(BrokenVariant, match=f"{key} is damaged"):
        read_tools(run, damaged)


def test_a_data_set_says_why_it_left_the_episode_out(farm, run, key, damaged):
    spec, client = DatasetSpec(samples=0, runs=[run.name]), farm.client()
    cause = f"its trajectory is damaged.*{key}"
    with pytest.raises(DeskfarmError, match=cause), client.open_job("dataset", spec) as job:
        dataset(spec, client, job)
