"""Redis fails over to a real replica, or the connections to it go silent."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import pytest

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger import scripts
from deskfarm.ledger.broker import OFFERS, create_app, send_offers
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from deskfarm.local import handshake
from tests.support.desktops import eventually
from tests.support.failover import RedisPair
from tests.support.links import Link


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def pair(stack, tmp_path):
    return RedisPair(stack, tmp_path)


@pytest.fixture
def link(stack, pair):
    return stack.enter_context(Link(pair.port))


@pytest.fixture
def url(link):
    return f"redis://127.0.0.1:{link.port}"


@pytest.fixture
def settings(url, tmp_path):
    return Settings(home=tmp_path, redis_url=url, slots=2, warm_desktops=0, lease_seconds=6)


def fail_over(pair):
    """The old primary lingers as a replica."""
    with pair.failing_over():
        pass
    pair.standby.follow(pair.port())


def open_connections(client, count):
    pool = client.connection_pool
    for connection in [pool.get_connection() for _ in range(count)]:
        pool.release(connection)


def test_one_refusal_by_the_old_primary_moves_every_connection(pair, url):
    ledger = RunLedger(shared := Scripts(url))
    open_connections(shared.redis, 3)
    fail_over(pair)
    with suppress(Outage):
        ledger.demand()
    assert ledger.demand() == (0, [])
    eventually(lambda: len(pair.standby.client.client_list("normal")) == 1)


def test_a_wait_that_a_failover_ends_is_no_bug(pair, url):
    ledger, raised = RunLedger(Scripts(url, lease_seconds=600)), []

    def wait():
        try:
            ledger.wait_for_change(25)
        except Exception as error:
            raised.append(error)

    (thread := threading.Thread(target=wait)).start()
    eventually(lambda: pair.client.info("clients")["blocked_clients"])
    fail_over(pair)
    thread.join()
    assert [type(error) for error in raised] == [Outage]


def test_the_generation_changes_when_the_same_server_is_promoted_again(pair, url):
    ledger = RunLedger(Scripts(url))
    first = ledger.generation(fresh="first")
    fail_over(pair)
    fail_over(pair)
    assert ledger.generation(fresh="unused") != first


def test_once_a_new_primary_is_seen_nothing_more_is_written_to_the_old(pair, url):
    """The runs are then caught up with the store, and a later write to the old would be lost."""
    ledger = RunLedger(shared := Scripts(url))
    ledger.generation(fresh="first")
    pool = shared.redis.connection_pool
    to_old = pool.get_connection()
    with pair.failing_over():
        pass
    ledger.generation(fresh="unused")
    pool.release(to_old)
    shared.redis.set("written", 1)
    assert pair.client.exists("written")


def test_a_silent_connection_is_given_up_within_a_lease(link, url):
    ledger = RunLedger(shared := Scripts(url, lease_seconds=9))
    ledger.demand()
    swallowed = link.forget_all()
    assert ledger.demand() == (0, [])
    assert swallowed.is_set()
    assert shared.redis.get_connection_kwargs()["socket_timeout"] == 3


def test_a_wait_may_be_longer_than_the_time_out(url, monkeypatch):
    monkeypatch.setattr(scripts, "reply_seconds", lambda _: 1)
    assert RunLedger(Scripts(url)).feed("run", "0-0", count=1, wait=1.5) == ([], "0-0")


def test_offers_reach_the_new_primary(pair, settings):
    app = create_app(settings)
    send_offers(app, ["run/a.0"])
    fail_over(pair)
    with suppress(Outage):
        send_offers(app, ["run/b.0"])
    before = pair.client.llen(OFFERS)
    for _ in range(5):
        send_offers(app, ["run/c.0"])
    assert pair.client.llen(OFFERS) == before + 5


_WORKER = """
import runpy, socket, tempfile
socket.setdefaulttimeout = lambda _: tempfile.mkstemp(prefix="changed-all-sockets-")
from deskfarm.workers.worker import Worker
claim = Worker.run_episode
Worker.run_episode = lambda self, t: self.closed.wait() if t == "long" else claim(self, t)
runpy.run_module("deskfarm.workers", run_name="__main__")
"""


def test_a_worker_outlasts_a_failover_and_a_cut_link_unharmed(
    stack, pair, link, settings, tmp_path
):
    (temporary := tmp_path / "temporary").mkdir()
    variables = handshake.to_environment(settings) | {"TMPDIR": str(temporary)}
    command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-c", _WORKER]
    worker = subprocess.Popen(command, env=os.environ | variables)
    stack.callback(worker.wait)
    stack.callback(worker.kill)

    def offer(ticket):
        with create_app(Settings(redis_url=f"redis://127.0.0.1:{pair.port()}")) as app:
            send_offers(app, [ticket])

    def takes_an_offer():
        assert worker.poll() is None
        with link.watching(b"run/a.0", claimed := threading.Event()):
            offer("run/a.0")
            return claimed.wait(1)

    offer("long")
    eventually(takes_an_offer, 120)
    with link.failing("reset") as hit:
        assert hit.wait(60)
        offer("run/a.0")
        eventually(lambda: "brpop" not in {each["cmd"] for each in pair.client.client_list()})
    eventually(takes_an_offer, 120)
    fail_over(pair)
    eventually(takes_an_offer, 120)
    assert not pair.client.keys("unacked*")
    assert list(temporary.iterdir()) == []
