"""Episodes that use the one Google Drive take turns, on a real ledger."""

import threading
from dataclasses import replace

import pytest

from benchmarks.stand_in import StandIn
from deskfarm.ledger.machines import DRIVE
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.needs import GOOGLE_ACCOUNT
from deskfarm.workers.episode.drive_lock import DriveInUse, drive_lock
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.stand_ins import stand_in_worker


@pytest.fixture
def farm(start_farm, tmp_path):
    fields = ("email", "password", "client_id", "client_secret", "refresh_token")
    (tmp_path / "accounts").write_text(f"google: {dict.fromkeys(fields, 'x')}")
    return start_farm(accounts=tmp_path / "accounts")


@pytest.fixture
def tasks(tmp_path):
    """One that uses the Drive, and one that does not."""
    [shared], [plain] = (load(write_task(tmp_path / n, reward="print('REWARD: 1')")) for n in "ab")
    return replace(shared, task=shared.task.model_copy(update={"needs": [GOOGLE_ACCOUNT]})), plain


def test_no_two_desktops_use_the_drive_at_once_across_runs_and_workers(farm, tasks):
    alive, company = set(), []

    class Counted(StandIn):
        def __init__(self, spec):
            super().__init__(spec)
            company.append(len(alive))
            alive.add(self)

        def close(self):
            alive.discard(self)

    spec = {"samples": 4, "waits": {"after_setup": 0.05}}
    runs = [farm.client().submit(spec | {"name": name}, tasks=tasks[:1]) for name in "xy"]
    with stand_in_worker(farm, 3, Counted), stand_in_worker(farm, 3, Counted):
        ends = [(result.score, result.attempts) for run in runs for result in run.results()]
    assert (ends, company) == ([(1, 1)] * 8, [0] * 8)


def test_those_that_wait_hold_no_slot_and_can_be_cancelled_and_resumed(farm, tasks):
    spec = {"name": "run", "samples": 2}
    with stand_in_worker(farm):
        with drive_lock(farm.settings, farm.store, "another", CancelToken()):
            run = farm.client().submit(spec, tasks=tasks)
            assert "Google Drive" in eventually(lambda: run.info().progress.paused)
            progress = run.info().progress
            assert (progress.scored, progress.pending, progress.running) == (2, 2, 0)
            assert run.attempts("a.0") == []
            assert run.cancel().cancelled == 2
            farm.client().submit(spec, tasks=tasks)
        assert [result.score for result in run.results()] == [1] * 4


def test_a_turn_that_is_lost_ends_its_attempt_before_the_next_begins(farm):
    settings = farm.settings.model_copy(update={"lease_seconds": 3})
    first, began = CancelToken(), threading.Event()
    with drive_lock(settings, farm.store, "first", first):
        with (
            pytest.raises(DriveInUse),
            drive_lock(settings, farm.store, "second", CancelToken()),
        ):
            began.set()
        # As when Redis is lost, or the first worker has died and its lease has run out.
        assert farm.redis.client.delete(f"df:machine:{DRIVE}")
        with drive_lock(settings, farm.store, "second", CancelToken()):
            assert first.revoked and not began.is_set()
