from datetime import UTC, datetime

import pytest

from deskfarm.analysis.summary import report_on
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.leases import Leases
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from deskfarm.scheduler.metrics import RUNS_SHOWN, LedgerCollector
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore
from tests.support import slips
from tests.support.farm import running_redis

GROUP = Group(key="a", task_id="a", task="0" * 64, samples=10)


@pytest.fixture
def redis():
    with running_redis() as server:
        yield server


@pytest.fixture
def ledger(redis):
    return RunLedger(Scripts(redis.url))


def start(ledger, name, **spec):
    fields = {"spec": RunSpec(**spec), "groups": [GROUP], "created": datetime.now(UTC)}
    ledger.start(RunRecord(name=name, owner="alice", **fields), [GROUP], [])


def scrape(ledger):
    return {
        (sample.name.removeprefix("deskfarm_"), *sample.labels.values()): sample.value
        for family in LedgerCollector(ledger).collect()
        for sample in family.samples
    }


def test_the_queue_and_each_run_are_reported_as_the_ledger_has_them(redis, ledger, tmp_path):
    leases = Leases(Scripts(redis.url), Archive(FolderStore(tmp_path)), seconds=600)
    leases.beat("worker", 8, {})
    start(ledger, "going", concurrency=4)
    start(ledger, "held")
    ledger.pause("held", "its pool is loading", 600)
    lease = leases.claim(ledger.offer("going", 3, 600)[0]).lease
    leases.commit(lease, GROUP.result(lease.episode, "scored", score=1))

    expected = {
        ("ledger_up",): 1,
        ("slots",): 8,
        ("queue_episodes", "pending"): 17,
        ("queue_episodes", "running"): 2,
        ("wanted_slots",): 4,
        ("run_episodes", "going", "alice", "scored"): 1,
        ("run_succeeded", "going", "alice"): 1,
        ("run_paused", "going", "alice"): 0,
        ("run_paused", "held", "alice"): 1,
    }
    assert expected.items() <= scrape(ledger).items()


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_runs_slip_rate_is_that_of_its_report(redis, ledger, tmp_path, is_rebuilt):
    groups, created = [slips.GROUP], datetime.now(UTC)
    record = RunRecord(name="r", owner="alice", spec=RunSpec(), groups=groups, created=created)
    if is_rebuilt:
        ledger.restore(record, groups, slips.RESULTS, active=True)
    else:
        ledger.start(record, groups, [])
        leases = Leases(Scripts(redis.url), Archive(FolderStore(tmp_path)), seconds=600)
        for ticket, result in zip(ledger.offer("r", 6, 600), slips.RESULTS, strict=True):
            assert leases.commit(leases.claim(ticket).lease, result)
    found = scrape(ledger)
    rate = found["run_slips", "r", "alice"] / found["run_scored_steps", "r", "alice"]
    assert rate == report_on(slips.RESULTS).slip_rate == 5 / 40


def test_the_number_of_runs_with_series_is_bounded_and_running_ones_come_first(ledger):
    for number in range(RUNS_SHOWN + 5):
        start(ledger, f"run-{number}")
    start(ledger, "zealous")
    ledger.offer("zealous", 1, 600)
    shown = {key[1] for key in scrape(ledger) if key[0] == "run_paused"}
    assert len(shown) == RUNS_SHOWN and "zealous" in shown


def test_without_redis_a_scrape_says_so_and_does_not_claim_an_empty_queue(redis, ledger):
    redis.kill()
    assert scrape(ledger) == {("ledger_up",): 0}
