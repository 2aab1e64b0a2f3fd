"""How the ledger takes a Redis that answers, but is not what it was."""

import pytest
import redis

from deskfarm.core.errors import Outage
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts


@pytest.fixture
def ledger(redis_process):
    return RunLedger(Scripts(redis_process.url))


def test_a_redis_that_has_forgotten_the_scripts_is_sent_them_again(ledger, redis_process):
    assert ledger.demand() == (0, [])
    redis_process.client.script_flush()
    assert ledger.demand() == (0, [])


def test_a_redis_that_refuses_writes_is_an_outage(ledger, redis_process):
    if int(redis_process.client.info()["redis_version"].partition(".")[0]) < 7:
        pytest.skip("before 7.0, Redis does not hold scripts to min-replicas-to-write")
    redis_process.client.config_set("min-replicas-to-write", 1)
    with pytest.raises(Outage, match="NOREPLICAS"):
        ledger.demand()


def test_a_bug_in_a_script_is_no_outage(ledger, redis_process):
    redis_process.client.set("df:active", "no set")
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        ledger.demand()


def test_the_generation_changes_with_a_restart_even_if_the_data_lasted(ledger, redis_process):
    first = ledger.generation(fresh="first")
    assert ledger.generation(fresh="unused") == first
    redis_process.client.save()
    redis_process.kill()
    redis_process.start()
    restarted = ledger.generation(fresh="unused")
    assert restarted.startswith("first") and restarted != first
