"""What dispatching asks of Redis, in calls: the figures in docs/performance.md rest on these."""

import itertools
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from deskfarm.core.errors import Outage
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.ledger import runs
from deskfarm.ledger.broker import OFFERS, create_app, send_offers
from deskfarm.scheduler import dispatcher
from deskfarm.scheduler.dispatcher import TICK_SECONDS, Dispatcher
from deskfarm.scheduler.services import Services
from deskfarm.store import open_store
from tests.support.farm import TOKENS


class Desk:
    """A dispatcher that runs only when it is told to."""

    def __init__(self, redis, home):
        settings = Settings(
            home=home, token=TOKENS["admin"], redis_url=redis.url, lease_seconds=600
        )
        self.redis = redis.client
        self.services = Services(settings, open_store(settings))
        self.ledger = self.services.ledger
        self.broker = create_app(settings)
        self.tick = Dispatcher(self.services, self.broker).tick

    def queue(self, episodes, slots):
        self.redis.flushall()
        self.tick()  # Recovering later would drop the run, which is not in the store.
        self.group = Group(key="a", task_id="a", task="0" * 64, samples=episodes)
        fields = {"spec": RunSpec(), "groups": [self.group], "created": datetime.now(UTC)}
        self.ledger.start(RunRecord(name="run", **fields), [self.group], [])
        self.services.leases.beat("worker", slots, {})

    def calls_in_a_round(self):
        """Of the commands that touch episodes, those in scripts included."""
        self.redis.config_resetstat()
        self.tick()
        stats = self.redis.info("commandstats")
        names = ("evalsha", "hget", "hset", "lpop", "lrange", "smembers", "hgetall", "zadd")
        return {name: stats.get(f"cmdstat_{name}", {}).get("calls") for name in names}


@pytest.fixture
def desk(redis_process, tmp_path):
    return Desk(redis_process, tmp_path)


def test_a_round_asks_as_much_of_redis_however_long_the_queue(desk):
    desk.queue(10, slots=5)
    desk.tick()
    calls = []
    for episodes in (10, 5000):
        desk.queue(episodes, slots=5)
        calls.append(desk.calls_in_a_round())
    assert calls[0] == calls[1]
    # Three scripts: reap, demand and offer.
    assert (calls[0]["evalsha"], calls[0]["lpop"], desk.redis.llen(OFFERS)) == (3, 5, 5)


def test_a_round_offers_only_a_slice_of_many_free_slots(desk, monkeypatch):
    monkeypatch.setattr(dispatcher, "SLICE", 4)
    desk.queue(20, slots=10)
    offered = []
    for _ in range(4):
        desk.tick()
        offered.append(desk.redis.llen(OFFERS))
    assert offered == [4, 8, 10, 10]


@pytest.mark.parametrize(("deciding", "rest"), [(0.001, 0.009), (60, TICK_SECONDS)])
def test_the_dearer_a_round_the_longer_the_rest_up_to_a_cap(desk, monkeypatch, deciding, rest):
    clock = itertools.count(0, deciding)
    monkeypatch.setattr(dispatcher, "time", SimpleNamespace(thread_time=lambda: next(clock)))
    assert desk.tick() == pytest.approx(rest)


def test_results_gather_for_the_follower_of_a_busy_run_unless_it_is_behind(desk, monkeypatch):
    desk.queue(103, slots=0)
    leases, slept = desk.services.leases, []
    monkeypatch.setattr(runs, "time", SimpleNamespace(sleep=slept.append))
    for ticket in desk.ledger.offer("run", 103, 600)[:3]:
        lease = leases.claim(ticket).lease
        leases.commit(lease, desk.group.result(lease.episode, "scored", score=1))
    asks = [(3, 20), (4, 0), (4, 20), (4, 0.05)]
    pages = [desk.ledger.feed("run", "0-0", count=count, wait=wait)[0] for count, wait in asks]
    assert list(map(len, pages)) == [3, 3, 3, 3]
    assert slept == pytest.approx([0.4, 0.05])


def test_offers_to_a_redis_that_has_gone_are_an_outage_and_go_once_it_is_back(desk, redis_process):
    send_offers(desk.broker, ["run/a.0"])
    redis_process.kill()
    with pytest.raises(Outage, match="Redis"):
        send_offers(desk.broker, ["run/a.1"])
    redis_process.start()
    send_offers(desk.broker, ["run/a.2", "run/a.3"])
    assert redis_process.client.llen(OFFERS) == 2
