"""What becomes of an attempt when the farm changes under it, on a stand-in desktop."""

import pytest

from benchmarks.stand_in import StandIn
from deskfarm.core.errors import Outage
from deskfarm.workers.worker import Worker
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), lease_seconds=600) as farm:
        yield farm


@pytest.fixture
def run(farm, tmp_path):
    task = write_task(tmp_path / "a", reward="print('REWARD: 1')")
    return farm.client().submit({"name": tmp_path.name, "tasks": {"path": task}, "max_attempts": 1})


def attempt(farm, run, before_grading):
    class Desktop(StandIn):
        def run_sealed(self, *args, **options):
            before_grading()
            return super().run_sealed(*args, **options)

    [ticket] = eventually(lambda: farm.services.ledger.offer(run.name, 1, 600))
    worker = Worker(farm.settings, farm.store, lambda spec, _: Desktop(spec, noise=8))
    worker.run_episode(ticket)
    worker.close()


def test_an_attempt_that_outlives_its_run_leaves_no_record(farm, run):
    attempt(farm, run, lambda: (run.cancel(), run.delete()))
    assert list(farm.store.children(f"runs/{run.name}/trajectories/a.0")) == []


def test_a_long_outage_of_the_store_pauses_the_run_and_spends_no_attempt(farm, run, monkeypatch):
    def refuse(key, data):
        raise Outage("the store is full")

    with monkeypatch.context() as patch:
        patch.setattr("deskfarm.store.retrying.RETRY_SECONDS", -1)
        patch.setattr("deskfarm.ledger.leases.PAUSE_SECONDS", 600)
        patch.setattr(farm.store, "put", refuse)
        attempt(farm, run, lambda: None)
    assert run.info().progress.paused == "the store is full"
    attempt(farm, run, lambda: None)
    assert [(result.score, result.attempts) for result in run.results()] == [(1, 2)]
