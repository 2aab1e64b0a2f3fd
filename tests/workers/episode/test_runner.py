"""What becomes of an attempt when the farm changes under it, on a stand-in desktop."""

import pytest

from benchmarks.stand_in import StandIn
from deskfarm.core.errors import Outage
from deskfarm.store.blobs import Blobs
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


@pytest.fixture
def sweeping(farm):
    """Only then do pins go to Redis."""
    with farm.services.pins.sweep([]):
        yield


def attempt(farm, run, before_grading, *, beating=False):
    class Desktop(StandIn):
        def run_sealed(self, *args, **options):
            before_grading()
            return super().run_sealed(*args, **options)

    [ticket] = eventually(lambda: farm.services.ledger.offer(run.name, 1, 600))
    worker = Worker(farm.settings, farm.store, lambda spec, _: Desktop(spec, noise=8))
    if beating:
        worker.slots = 0  # Or the scheduler would make it offers.
        worker.open()
    worker.run_episode(ticket)
    worker.close()


def lose_pins(farm):
    """Gives the blobs that were pinned by the one running attempt, and are no upload."""
    redis, uploads = farm.redis.client, Blobs(farm.store).uploads()
    keys = redis.keys("df:pins:*")
    pinned = {digest.decode() for digest in redis.sunion(keys)} - uploads
    redis.delete(*keys)
    return pinned


def test_a_sweep_spares_the_blobs_that_a_running_attempt_had_told_nobody_of(farm, run):
    blobs = Blobs(farm.store)
    before, freed = set(blobs), []

    def sweep():
        assert not farm.redis.client.exists(f"df:pins:{private().decode()}")
        candidates = [*(set(blobs) - before), blobs.put(b"nobody's")]
        with farm.services.pins.sweep(candidates) as sweep:
            freed.extend(sweep.free(digest, blobs.delete) for digest in candidates)

    def private():
        [attempt] = farm.redis.client.zrange("df:private", 0, -1)
        return attempt

    attempt(farm, run, sweep, beating=True)
    assert len(freed) > 2 and freed == [False] * (len(freed) - 1) + [True]
    assert [(result.score, result.attempts) for result in run.results()] == [(1, 1)]


def test_an_attempt_whose_pins_were_lost_stands_if_its_blobs_do(farm, run, sweeping):
    attempt(farm, run, lambda: lose_pins(farm))
    assert [(result.score, result.attempts) for result in run.results()] == [(1, 1)]


def test_an_attempt_whose_blobs_were_freed_is_played_again_at_no_cost(farm, run, sweeping):
    attempt(farm, run, lambda: Blobs(farm.store).delete(min(lose_pins(farm))))
    attempt(farm, run, lambda: None)
    assert [(result.score, result.attempts) for result in run.results()] == [(1, 2)]
    assert run.attempts("a.0")[0].error.startswith("outage: Redis lost its pins")


def test_an_attempt_that_outlives_its_run_leaves_no_record(farm, run):
    attempt(farm, run, lambda: (run.cancel(), run.delete()))
    assert list(farm.store.children(f"runs/{run.name}/attempts/a.0")) == []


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
