"""Redis is lost at the worst moment, or loses only its last writes. The store puts it right."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from deskfarm.core.errors import Outage
from deskfarm.scheduler.runs import Runs
from deskfarm.store.archive import ActiveRuns
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.hands import end


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def task(tmp_path):
    return load(write_task(tmp_path / "a"))[0]


@pytest.fixture
def run(farm, task, tmp_path):
    """An open run with the episode `g.0`."""
    run = farm.client().submit({"name": tmp_path.name}, tasks=[], open=True)
    run.add("g", task)
    yield run
    run.cancel()


@contextmanager
def forgotten(farm):
    """Redis comes back without what the block did."""
    farm.redis.client.save()
    snapshot = Path(farm.redis.client.config_get("dir")["dir"], "dump.rdb")
    yield
    farm.redis.kill()
    farm.redis.start()
    snapshot.unlink()


def test_a_group_and_a_close_that_redis_forgot_still_hold(farm, run, task):
    with forgotten(farm):
        run.add("h", task)
        run.close()
    end(farm, run.name)
    end(farm, run.name)
    assert [result.id for result in run.results()] == ["g.0", "h.0"]


def test_a_cancellation_that_redis_forgot_still_holds(farm, run):
    with forgotten(farm):
        run.cancel()
    eventually(lambda: run.info().progress.cancelled)


def test_a_retry_that_redis_forgot_still_holds(farm, run):
    end(farm, run.name, "failed")
    with forgotten(farm):
        assert run.retry("g.0")
    eventually(lambda: run.info().progress.pending)


def test_a_failure_that_follows_a_retry_at_once_is_kept_and_heard(farm, run):
    archive, pages = farm.services.runs.archive, run.follow(seconds=0.01)
    first = end(farm, run.name, "failed", attempts=1)
    assert next(pages).results == [first]
    assert farm.services.ledger.retry(run.name, first)
    second = end(farm, run.name, "failed", attempts=2)
    archive.forget_failure(run.name, first)
    assert (archive.result(run.name, "g.0"), next(pages).results) == (second, [second])


def test_a_run_that_is_closed_while_it_is_being_rebuilt_finishes(farm, run, monkeypatch):
    runs, ledger = farm.services.runs, farm.services.ledger
    record, restore = runs.archive.record(run.name), ledger.restore

    def closed_meanwhile(*args, **options):
        runs.archive.update(record.model_copy(update={"open": False}))
        restore(*args, **options)

    end(farm, run.name)
    monkeypatch.setattr(ledger, "restore", closed_meanwhile)
    ledger.forget(run.name)
    eventually(lambda: run.info().progress.finished)


def test_many_who_ask_for_a_lost_run_at_once_cause_one_reading_of_it(farm, run):
    ledger, all_found_it_lost, restored = farm.services.ledger, threading.Barrier(4), []

    class Ledger:
        """It lacks the run until it is restored, and holds each thread's first question."""

        asked = threading.local()

        def progress(self, name):
            known = ledger.progress(name) if restored else None
            if not vars(self.asked):
                self.asked.before = True
                all_found_it_lost.wait()
            return known

        def restore(self, record, *_, **__):
            restored.append(record.name)

        def __getattr__(self, name):
            return getattr(ledger, name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Runs(farm.store, Ledger(), farm.settings.farm).progress, [run.name] * 4))
    assert restored == [run.name]


def test_a_run_that_redis_has_just_lost_is_not_taken_for_a_closed_one(farm, run, monkeypatch):
    monkeypatch.setattr(farm.services.ledger, "add", lambda *_: False)
    with pytest.raises(Outage, match="being rebuilt"):
        farm.services.runs.extend(run.name, run.groups())
    run.close()
    assert not farm.services.runs.extend(run.name, run.groups())


def test_a_follower_misses_nothing_if_redis_is_lost_in_mid_page(farm, run, monkeypatch):
    ledger = farm.services.ledger

    def lost_first(*args, **options):
        monkeypatch.undo()
        ledger.forget(run.name)
        return ledger.feed(*args, **options)

    result = end(farm, run.name)
    run.close()
    monkeypatch.setattr(ledger, "feed", lost_first)
    assert list(run.results()) == [result]


def test_a_scheduler_s_old_news_of_a_run_s_end_does_not_stop_it(farm, run):
    farm.services.ledger.forget(run.name)
    farm.services.runs.retire(run.name)
    assert run.name in ActiveRuns(farm.store, farm.settings.farm)


def test_retiring_never_revives_a_cancelled_run(farm, run, monkeypatch):
    monkeypatch.setattr(farm.services.ledger, "retire", lambda _: False)
    run.cancel()
    farm.services.runs.retire(run.name)
    assert run.name not in ActiveRuns(farm.store, farm.settings.farm)


def test_one_damaged_run_does_not_stop_the_recovery_of_others(farm, run):
    farm.store.put("runs/damaged/run.json", b"{")
    ActiveRuns(farm.store, farm.settings.farm).add("damaged")
    farm.services.ledger.forget(run.name)
    farm.services.runs.recover()
    assert farm.services.ledger.progress(run.name).pending == 1


def test_a_run_that_ends_elsewhere_while_it_is_rebuilt_has_nothing_cancelled(
    farm, run, monkeypatch
):
    """During a failover, another scheduler may still be finishing it on the old primary."""
    runs = farm.services.runs
    spending = runs.budgets.spending

    def ends_meanwhile(record):
        ActiveRuns(farm.store, farm.settings.farm).discard(record.name)
        return spending(record)

    monkeypatch.setattr(runs.budgets, "spending", ends_meanwhile)
    farm.services.ledger.forget(run.name)
    assert runs.load(run.name).cancelled == 0
