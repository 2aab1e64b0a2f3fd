"""`Rollouts` on a real scheduler. Episodes are played by hand, but in the last test."""

import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfarm.client import Run
from deskfarm.core.errors import BadInput, DeskfarmError, NotFound
from deskfarm.core.model import digest_of
from deskfarm.core.references import digest_in
from deskfarm.store.blobs import Blobs
from deskfarm.training.rollouts import Rollouts, RolloutSpec, Stalled
from tests.support.bundles import load
from tests.support.desktops import eventually, pixels
from tests.support.farm import running_farm, write_task
from tests.support.model import Hang, ScriptedModel, bash, done
from tests.support.sampled import open_run, play, screen

pytestmark = pytest.mark.usefixtures("short_polls")

SMALL = {"groups": 1, "group_size": 2, "staleness": 1}

TRAINER = """
import json, os, signal, sys
from pathlib import Path
import deskfarm
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load
from deskfarm.training.rollouts import Position, Rollouts, RolloutSpec

name, tasks, file, fatal = sys.argv[1:]
checkpoint = Path(file)
state = json.loads(checkpoint.read_text()) if checkpoint.exists() else {"used": [], "position": {}}

def reach(point):
    if fatal == f"{point} {len(state['used'])}":
        os.kill(os.getpid(), signal.SIGKILL)

spec = RolloutSpec(groups=1, group_size=2, keep=0.25)
run, position = deskfarm.connect().run(name), Position(**state["position"])
with Rollouts(run, load(TasksSpec(path=tasks)), spec, position) as rollouts:
    while len(state["used"]) < 6:
        batch = rollouts.batch(len(state["used"]))
        used = [*state["used"], batch.groups[0].key]
        state = {"used": used, "position": batch.position.model_dump()}
        reach("updated")
        checkpoint.write_text(json.dumps(state))
        reach("saved")
        rollouts.settle(batch.position)
"""


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def tasks(tmp_path):
    for name in "abc":
        write_task(tmp_path / "tasks" / name)
    return load(tmp_path / "tasks")


@pytest.fixture
def run(farm, tmp_path):
    run = open_run(farm.client(), tmp_path.name)
    yield run
    run.cancel()


@pytest.fixture
def batch(farm, run):
    """Takes a batch, while the run's next episodes end with these scores."""

    def take(rollouts, trainer_version, *scores, **reply):
        coming = pool.submit(rollouts.batch, trainer_version)
        for score in scores:
            play(farm, run.name, score, **reply)
        return coming.result()

    with ThreadPoolExecutor(1) as pool:
        yield take


def keys(batch):
    return [group.key for group in batch.groups]


@pytest.mark.parametrize("shuffle", [False, True])
def test_tasks_come_in_the_order_given_unless_they_are_shuffled(run, tasks, batch, shuffle):
    with Rollouts(run, tasks, RolloutSpec(**SMALL | {"staleness": 5}, shuffle=shuffle)) as rollouts:
        batch(rollouts, 0, 1, 0)
    order = "".join(group.task_id for group in run.groups()[:6])
    assert sorted(order) == sorted("abcabc") and (order == "abcabc") != shuffle


def test_desktops_have_work_during_an_update_and_a_dropped_group_is_replaced(
    farm, run, tasks, batch
):
    with Rollouts(run, tasks, RolloutSpec(**SMALL)) as rollouts:
        first = batch(rollouts, 0, 1, 0)
        assert [sample.advantage for sample in first.samples] == pytest.approx(
            [0.707, -0.707], 1e-3
        )
        for score in (0, 0, 1, None, 0):
            play(farm, run.name, score)
        second = rollouts.batch(1)
    assert (keys(first), keys(second)) == (["group-000000"], ["group-000002"])
    assert (second.figures.dropped_equal, second.figures.replaced) == (1, 1)
    assert sorted(group.task_id for group in run.groups()[:3]) == ["a", "b", "c"]


def test_the_next_batch_is_downloaded_during_the_update_and_only_once(
    farm, run, tasks, batch, monkeypatch
):
    def blob(self, digest):
        asked.append(digest_in(digest))
        return real(self, digest)

    asked, real = [], Run.blob
    monkeypatch.setattr(Run, "blob", blob)
    with Rollouts(run, tasks, RolloutSpec(**SMALL)) as rollouts:
        batch(rollouts, 0, 1, 0)
        screens = [screen(run.name, play(farm, run.name, score).id) for score in (1, 0)]
        eventually(lambda: all(digest_of(each) in asked for each in screens))
        assert [sample.images[0] for sample in rollouts.batch(1).samples] == screens
    assert [asked.count(digest_of(each)) for each in screens] == [1, 1]


def test_a_stale_group_is_passed_over(run, tasks, batch):
    with Rollouts(run, tasks, RolloutSpec(**SMALL)) as rollouts:
        batch(rollouts, 0, 1, 0, 1, 0, version=0)
        fresh = batch(rollouts, 2, 1, 0, version=2)
    assert (keys(fresh), fresh.figures.dropped_stale) == (["group-000002"], 1)


def test_a_long_streak_with_no_variance_ends_the_wait_and_the_spending(run, tasks, batch):
    with (
        Rollouts(run, tasks, RolloutSpec(**SMALL, patience=2)) as rollouts,
        pytest.raises(Stalled, match=r"2 groups in a row .* 0 of 4 episodes succeeded"),
    ):
        batch(rollouts, 0, 0, 0, 0, 0)
    assert len(run.groups()) == 3


def test_a_server_without_token_ids_stops_it_at_the_first_episode(run, tasks, batch):
    with (
        Rollouts(run, tasks, RolloutSpec(**SMALL)) as rollouts,
        pytest.raises(BadInput, match="returned no token ids"),
    ):
        batch(rollouts, 0, 0, token_ids=None)


def test_the_trainer_can_refuse_the_first_samples_even_of_a_dropped_group(run, tasks, batch):
    def vet(sample):
        raise BadInput(f"cannot read {sample.token_ids}")

    with (
        Rollouts(run, tasks, RolloutSpec(**SMALL), vet=vet) as rollouts,
        pytest.raises(BadInput, match=r"cannot read \[111, 107\]"),
    ):
        batch(rollouts, 0, 0, 0)


def test_cancelling_the_run_ends_the_wait(run, tasks):
    with Rollouts(run, tasks, RolloutSpec(**SMALL)) as rollouts, ThreadPoolExecutor() as pool:
        coming = pool.submit(rollouts.batch, 0)
        eventually(lambda: run.info().progress.total == 4)
        run.cancel()
        with pytest.raises(DeskfarmError, match="was stopped"):
            coming.result()


def test_it_says_what_holds_it_up_until_the_trainer_gives_up(farm, run, tasks):
    def check():
        if len(said) == 2:
            raise TimeoutError

    farm.services.ledger.pause(run.name, "the server is away", 300)
    said = []
    with (
        Rollouts(run, tasks, RolloutSpec(**SMALL), say=said.append, check=check) as rollouts,
        pytest.raises(TimeoutError),
    ):
        rollouts.batch(0)
    assert "cli_preferred" in said[0] and said[1] == "Rollouts are paused: the server is away"


def test_no_tasks_are_refused(run):
    with pytest.raises(BadInput, match="at least one task"):
        Rollouts(run, [], RolloutSpec())


def test_a_killed_trainer_uses_no_group_twice_and_finishes_its_retention(
    farm, run, tasks, tmp_path
):
    checkpoint, scores = tmp_path / "checkpoint.json", itertools.cycle([1, 0, 0, 0, 0, 1])

    def train(fatal):
        command = [sys.executable, "-c", TRAINER, run.name, tmp_path / "tasks", checkpoint, fatal]
        with subprocess.Popen(command, env=os.environ | farm.environment()) as trainer:

            def has_ended():
                ended = trainer.poll() is not None
                while run.info().progress.pending:
                    play(farm, run.name, next(scores))
                return ended

            try:
                eventually(has_ended, seconds=200)
            finally:
                trainer.kill()
        return trainer.returncode, json.loads(checkpoint.read_text())

    endings = [train(fatal) for fatal in ("updated 3", "saved 4", "never")]
    assert [(code, len(state["used"])) for code, state in endings] == [(-9, 2), (-9, 4), (0, 6)]
    used, position = endings[-1][1].values()
    assert len(set(used)) == 6

    pending = set(map(int, position["pending"]))
    results = [r for r in run.results(wait=False) if int(r.group[-6:]) < position["next"]]
    assert len(results) == 2 * position["next"]
    for result in results:
        number = int(result.group[-6:])
        stays = number % 4 == 0 or number in pending
        assert len(run.attempts(result.id)) == stays
        assert any(farm.store.children(f"runs/{run.name}/trajectories/{result.id}")) == stays


@pytest.mark.slow
def test_used_rollouts_are_freed_while_another_episode_runs(start_farm, tmp_path):
    farm, script = start_farm(slots=1), [bash("touch ~/done"), done(), done(), bash("true"), Hang()]
    farm.start_worker()
    tasks, blobs = load(write_task(tmp_path / "a")), Blobs(farm.store)
    with ScriptedModel(script) as model:
        spec = {"policy": model.spec(), "desktop": {"width": 640, "height": 480}}
        run = farm.client().submit(spec, tasks=[], open=True)
        with Rollouts(run, tasks, RolloutSpec(**SMALL, keep=0)) as rollouts:
            batch = rollouts.batch(0)
            eventually(lambda: len(model.requests) == len(script))
            rollouts.settle(batch.position)
        shown = [list(map(pixels, request.images)) for request in model.requests[:3]]
        assert [list(map(pixels, sample.images)) for sample in batch.samples] == shown
        with pytest.raises(NotFound, match="deleted"):
            blobs.get(batch.samples[1].messages[-1].images[0].image)
        assert [result.score for result in run.results(wait=False)] == [1, 0]
