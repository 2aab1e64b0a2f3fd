"""What every worker or follower asks of Redis must not cost more as the farm grows."""

import pytest

from deskfarm.core.records import Group
from deskfarm.ledger.reservations import Reservations
from deskfarm.ledger.scripts import RELEASE
from tests.ledger.test_transitions import Books


@pytest.fixture
def books(redis_process, tmp_path):
    return Books(redis_process.url, tmp_path)


def calls(books, command, action):
    books.scripts.redis.config_resetstat()
    action()
    return books.scripts.redis.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def test_a_reservation_does_not_read_those_before_it_and_leaves_no_gap(books):
    group = Group(key="long", task_id="long", task="0" * 64, samples=300)
    books.scripts.redis.hset("df:run:run", "open", 1)
    assert books.runs.add("run", [group])
    reserved = []
    for number in range(150):
        worker = Reservations(books.scripts, f"worker-{number}", 600)
        assert calls(books, "hget", lambda w=worker: reserved.extend(w.reserve("run", 2))) < 20
    assert [each.ticket for each in reserved] == books.runs.offer("run", 256, 600)


def test_followers_share_one_sum_of_the_workers_slots(books):
    books.leases.beat("worker", 8, {})
    # The sum expires each second, and no machine is so slow that all of these take one each.
    assert calls(books, "zrange", lambda: [books.progress for _ in range(200)]) < 100


def test_the_sum_of_slots_follows_workers_as_they_join_and_lapse(books):
    assert books.progress.slots == 0
    books.leases.beat("first", 8, {})
    assert books.progress.slots == 8
    books.leases.beat("second", 3, {})
    assert books.progress.slots == 11
    books.scripts.redis.zadd(f"df:workers:{RELEASE}", {"first/8": 0})
    assert books.progress.slots == 3
