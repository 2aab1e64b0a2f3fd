"""Reservations of machines, in a real Redis."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from deskfarm.core.errors import Evicted, NotFound
from deskfarm.core.settings import Settings
from deskfarm.ledger import machines as module
from deskfarm.ledger.machines import Machines
from deskfarm.ledger.scripts import Scripts
from deskfarm.store.filesystem import FolderStore


@pytest.fixture
def machines(redis_process, tmp_path):
    pools = {"lab": {"hosts": {"a": "a.test", "b": "b.test"}, "reset": ["true"]}}
    settings = Settings(machines=pools, lease_seconds=600)
    return Machines(Scripts(redis_process.url), FolderStore(tmp_path), settings)


def test_of_many_who_try_at_once_one_gets_the_machine(machines):
    with ThreadPoolExecutor(8) as pool:
        [reservation] = filter(
            None, pool.map(lambda n: machines.reserve("a", f"worker-{n}"), range(32))
        )
    machines.release(reservation)
    assert not machines.reserve("a", "next").was_abandoned


def test_a_holder_that_was_frozen_can_neither_renew_nor_take_out(machines, monkeypatch):
    reservation = machines.reserve("a", "frozen")
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 600))
    with pytest.raises(Evicted):
        machines.take_out(reservation, "it seemed late")
    machines.release(reservation)
    assert machines.reserve("a", "next").was_abandoned


def test_a_machine_stays_out_through_a_wipe_until_it_is_restored(machines, redis_process):
    machines.take_out(machines.reserve("a", "worker"), "no snapshot")
    redis_process.client.flushall()
    assert machines.in_service("lab") == ["b"] and machines.reserve("a", "worker") is None
    assert machines.restore("a").state == "free"
    assert machines.reserve("a", "host:7") and machines.describe()[0].holder == "host:7"
    with pytest.raises(NotFound, match="no machine aa; did you mean a"):
        machines.restore("aa")
