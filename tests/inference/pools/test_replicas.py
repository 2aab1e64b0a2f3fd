import socket

import pytest

from deskfarm.inference.pools import replicas
from deskfarm.inference.pools.replicas import ReplicaLoad
from tests.support.model import ScriptedModel
from tests.support.replica import Replica, pool_of

TWO_ENGINES = """\
# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0",model_name="a b"} 3.0
vllm:num_requests_waiting{engine="1",model_name="a b"} 4.0
vllm:num_requests_waiting_by_reason{engine="0",model_name="a b",reason="capacity"} 3.0
"""


def test_the_queue_is_summed_over_engines_and_counted_once():
    assert replicas.waiting_in(TWO_ENGINES) == 7


@pytest.mark.parametrize("value", ["NaN", "+Inf", "many", "{"])
def test_a_queue_that_is_no_number_is_unknown(value):
    assert replicas.waiting_in(f"vllm:num_requests_waiting {value}\n") is None


def test_only_replicas_that_answer_are_read(dead_url):
    with Replica([], waiting=3) as vllm, ScriptedModel([]) as other:
        readings = replicas.read_all(pool_of(vllm, dead_url, other))
    assert readings == {vllm.url: ReplicaLoad(3), other.url: ReplicaLoad(None)}


def test_each_address_of_a_service_is_a_replica(monkeypatch):
    def resolve(host, *_, **__):
        if host != "ready":
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in ("127.0.0.2", "::1", "127.0.0.2")]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    found = replicas.find(pool_of("http://ready:8000/v1", discover=True))
    assert found == ["http://127.0.0.2:8000/v1", "http://[::1]:8000/v1"]
    assert replicas.find(pool_of("http://loading:8000/v1", discover=True)) == []
