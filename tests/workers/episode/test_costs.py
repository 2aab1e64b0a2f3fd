"""What a worker asks of Redis and the store, in calls: docs/performance.md's figures rest on it."""

import gc
import threading
import weakref

import httpx
import pytest

from benchmarks.stand_in import StandIn
from deskfarm.inference.chat import ChatPolicy
from deskfarm.ledger.scripts import Scripts
from deskfarm.store.filesystem import FolderStore
from deskfarm.workers.worker import Worker, beat_seconds
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, done


def recording(monkeypatch, kind, method, calls):
    """Note the first argument of each call that this thread makes."""
    real, thread = getattr(kind, method), threading.current_thread()

    def record(self, first, *args, **fields):
        if threading.current_thread() is thread:
            calls.append(first)
        return real(self, first, *args, **fields)

    monkeypatch.setattr(kind, method, record)


def test_an_episode_costs_three_scripts_and_a_step_none(start_farm, tmp_path, monkeypatch):
    farm = start_farm(lease_seconds=600)
    task = write_task(tmp_path / "a", reward="print('REWARD: 1')", solution=["true"] * 2)
    farm.client().submit({"name": "run", "tasks": {"path": task}})
    [ticket] = farm.services.ledger.offer("run", 1, 600)
    worker = Worker(farm.settings, farm.store, lambda spec, _: StandIn(spec, noise=16))
    verbs, written = [], []
    recording(monkeypatch, Scripts, "call", verbs)
    recording(monkeypatch, FolderStore, "put", written)
    recording(monkeypatch, FolderStore, "create", written)
    worker.run_episode(ticket)
    assert farm.services.runs.archive.result("run", "a.0").step_count == 3
    assert verbs == ["claim", "seal", "announce"]
    assert len(written) == len(set(written))
    assert [key.split("/")[2] for key in written] == ["trajectories", "results"]


def test_what_holds_screenshots_is_freed_without_the_collector(start_farm, tmp_path, monkeypatch):
    farm = start_farm(lease_seconds=600)
    tasks = {"path": write_task(tmp_path / "a", reward="print('REWARD: 1')")}
    worker = Worker(farm.settings, farm.store, lambda spec, _: StandIn(spec, noise=16))
    holders = []

    def track(kind):
        def init(self, *args, real=kind.__init__, **options):
            holders.append(weakref.ref(self))
            real(self, *args, **options)

        monkeypatch.setattr(kind, "__init__", init)

    with ScriptedModel([bash("true"), done()]) as model:
        farm.client().submit({"name": "run", "tasks": tasks, "policy": model.spec()})
        [ticket] = farm.services.ledger.offer("run", 1, 600)
        track(ChatPolicy)
        track(httpx.Request)
        gc.disable()
        try:
            worker.run_episode(ticket)
            assert [holder() for holder in holders] == [None] * 3
        finally:
            gc.enable()


@pytest.mark.parametrize(
    ("held", "lease", "seconds"),
    [(0, 30, 0.5), (8, 30, 0.5), (40, 30, 2), (256, 30, 2), (40, 1, 0.25)],
)
def test_a_full_worker_beats_less_often_but_four_times_a_lease(held, lease, seconds):
    assert beat_seconds(held, lease) == seconds
