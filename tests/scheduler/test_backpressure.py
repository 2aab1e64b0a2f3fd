from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from deskfarm.inference.pools.backoff import Ceiling
from deskfarm.ledger.leases import Heartbeat
from deskfarm.ledger.runs import Demand
from deskfarm.scheduler.backpressure import limit_to_ceilings
from deskfarm.scheduler.fair_share import allot
from tests.support.desktops import eventually
from tests.support.farm import start_farm, write_task  # noqa: F401
from tests.support.model import MODEL
from tests.support.replica import Replica, pool_of, refusing

DEMANDS = st.lists(
    st.builds(
        Demand,
        run=st.uuids().map(str),
        pending=st.integers(0, 20),
        held=st.integers(0, 5),
        owner=st.sampled_from("xy"),
        pool=st.sampled_from(["slow", "free", None]),
    ),
    max_size=6,
)


@given(DEMANDS, st.integers(0, 30))
def test_a_ceiling_is_filled_never_passed_and_holds_back_no_other_run(demands, episodes):
    ceilings = {"slow": Ceiling(episodes), "free": Ceiling(None)}
    granted = allot(1000, limit_to_ceilings(ceilings, demands))
    slow = [demand for demand in demands if demand.pool == "slow"]
    room = max(0, episodes - sum(demand.held for demand in slow))
    assert sum(granted[d.run] for d in slow) == min(room, sum(d.pending for d in slow))
    assert all(granted[d.run] == d.pending for d in demands if d not in slow)


def test_the_room_under_a_ceiling_goes_to_the_owner_who_holds_least():
    demands = [Demand("a", 50, 6, "alice", pool="m"), Demand("b", 50, 0, "bobby", pool="m")]
    assert allot(100, limit_to_ceilings({"m": Ceiling(10)}, demands)) == {"b": 4}


def test_a_run_waits_for_its_pool_and_then_follows_its_queue(start_farm, tmp_path):  # noqa: F811
    holder, url = refusing()
    farm = start_farm(pools={MODEL: pool_of(url, queue=4)}, lease_seconds=600)
    ledger, leases = farm.services.ledger, farm.services.leases
    leases.beat("worker", 100, {})
    policy, tasks = {"kind": "vllm", "model": MODEL}, {"path": write_task(tmp_path / "task")}
    farm.client().submit({"name": "run", "samples": 50, "policy": policy, "tasks": tasks})

    def progress():
        return ledger.progress("run")

    def reported(state):
        labels = {"pool": "small", "state": state}
        return REGISTRY.get_sample_value("deskfarm_pool_episodes", labels)

    eventually(lambda: "the pool small has no replica ready" in (progress().paused or ""))
    eventually(lambda: reported("paused") == 50)
    assert progress().running == 0

    with holder, Replica([], port=holder.getsockname()[1]) as replica:
        eventually(lambda: reported("held_back") == 46 and progress().running == 4)
        claims = [leases.claim(f"run/{episode.id}") for episode in progress().episodes]
        leases.beat("worker", 100, {claim.lease: Heartbeat(step=1) for claim in claims})
        eventually(lambda: reported("held_back") == 38 and progress().running == 12)

        replica.waiting = 4
        eventually(lambda: progress().paused == "the pool small has a full queue")
        leases.release(claims[0].lease)
        eventually(lambda: reported("running") == 11 and reported("paused") == 39)
