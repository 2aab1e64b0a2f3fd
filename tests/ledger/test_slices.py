"""A large run enters and leaves the ledger in slices, between which anything may happen."""

from datetime import UTC, datetime

import pytest

from deskfarm.core.errors import Outage
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.ledger import runs
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from tests.support.farm import running_redis

GROUPS = [Group(key=key, task_id=key, task="0" * 64, samples=5) for key in "ab"]
IDS = [episode for group in GROUPS for episode in group.episode_ids()]
SCORED = [GROUPS[0].result("a.1", "scored", score=1), GROUPS[1].result("b.4", "scored", score=0)]
UNSCORED = [episode for episode in IDS if episode not in ("a.1", "b.4")]


class Died(Exception):
    pass


class Interrupted(Scripts):
    """Calls `between` after each script."""

    def __init__(self, url, between):
        super().__init__(url)
        self._between = between

    def call(self, verb, **args):
        reply = super().call(verb, **args)
        self._between()
        return reply


def die():
    raise Died


def record(groups=GROUPS, **fields):
    return RunRecord(
        name="run",
        spec=RunSpec(),
        groups=groups,
        created=datetime(2026, 1, 1, tzinfo=UTC),
        **fields,
    )


def queued(ledger):
    return [ticket.removeprefix("run/") for ticket in ledger.offer("run", 99, 600)]


@pytest.fixture(scope="module")
def server():
    with running_redis() as running:
        yield running


@pytest.fixture
def ledger(server, monkeypatch):
    monkeypatch.setattr(runs, "SLICE", 3)
    server.client.flushall()
    return RunLedger(Scripts(server.url))


@pytest.fixture
def interrupted(server):
    return lambda between: RunLedger(Interrupted(server.url, between))


def test_nobody_sees_a_run_until_its_last_slice_is_in(ledger, interrupted):
    seen = []
    loader = interrupted(lambda: seen.append((ledger.progress("run"), ledger.demand()[1])))
    loader.restore(record(), GROUPS, SCORED, active=True)
    *early, (progress, [demand]) = seen
    assert early == [(None, [])] * 3
    assert (progress.total, progress.scored, progress.succeeded, demand.pending) == (10, 2, 1, 8)
    assert queued(ledger) == UNSCORED


def test_the_next_reader_completes_a_load_whose_scheduler_died(ledger, interrupted):
    with pytest.raises(Died):
        interrupted(die).restore(record(), GROUPS, SCORED, active=True)
    ledger.restore(record(), GROUPS, SCORED, active=True)
    assert (ledger.progress("run").total, ledger.progress("run").scored) == (10, 2)
    assert queued(ledger) == UNSCORED


def test_a_slow_reader_cannot_stop_a_run_that_was_resumed_meanwhile(ledger, interrupted):
    reader = interrupted(lambda: ledger.progress("run") or ledger.start(record(), GROUPS, SCORED))
    reader.restore(record(), GROUPS, SCORED, active=False)
    assert ledger.progress("run").cancelled == 0
    assert queued(ledger) == UNSCORED


def test_a_wipe_between_slices_is_an_outage_and_never_half_a_run(ledger, interrupted, server):
    with pytest.raises(Outage, match="lost its data"):
        interrupted(server.client.flushall).start(record(), GROUPS, [])
    assert ledger.progress("run") is None


def test_what_was_reopened_is_played_though_its_scheduler_died(ledger, interrupted):
    ledger.restore(record(), GROUPS, SCORED, active=False)
    assert ledger.retire("run")
    with pytest.raises(Died):
        interrupted(die).start(record(), GROUPS, SCORED)
    assert [demand.wanted for demand in ledger.demand()[1]] == [2]


def test_a_run_wants_no_slot_while_it_is_being_cancelled(ledger, interrupted):
    ledger.start(record(), GROUPS, [])
    ledger.offer("run", 2, 600)
    wanted = []
    interrupted(lambda: wanted.append(ledger.demand()[1][0].wanted)).cancel("run")
    progress = ledger.progress("run")
    assert wanted == [0, 0, 0]
    assert (progress.cancelled, progress.finished, progress.paused) == (10, True, None)


def test_an_open_run_takes_groups_larger_than_a_slice_once(ledger):
    ledger.start(record([], open=True), [], [])
    assert ledger.add("run", GROUPS)
    assert ledger.add("run", GROUPS)
    assert (ledger.progress("run").total, queued(ledger)) == (10, IDS)
