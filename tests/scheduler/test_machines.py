"""Dispatch within a pool of machines. No worker runs, so no machine is ever called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput, Forbidden
from deskfarm.ledger.runs import Demand
from deskfarm.scheduler.fair_share import allot
from deskfarm.scheduler.machines import limit_to_machines
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task

POOLS = {
    "lab": {"hosts": {"a": "a.test", "b": "b.test"}, "reset": ["true"]},
    "office": {"hosts": {"w": "w.test"}, "reset": ["true"], "platform": "windows"},
}
LAB = {"backend": "attach", "image": "lab"}
OFFICE = {"backend": "attach", "image": "office"}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), machines=POOLS, lease_seconds=600) as farm:
        farm.services.leases.beat("a worker that claims nothing", 8, {})
        yield farm


@given(st.lists(st.integers(0, 20), max_size=4), st.integers(0, 5), st.integers(5, 30))
def test_runs_share_the_machines_and_the_other_slots_go_to_others(queues, machines, slots):
    rivals = [Demand(f"run-{n}", queue, held=0, machines="lab") for n, queue in enumerate(queues)]
    granted = allot(
        slots, limit_to_machines([*rivals, Demand("other", 100, held=0)], {"lab": machines})
    )
    assert granted.total() == slots
    assert granted.total() - granted["other"] <= machines
    unsated = [granted[rival.run] for rival in rivals if granted[rival.run] < rival.pending]
    assert max(unsated, default=0) - min(unsated, default=0) <= 1


def test_a_run_waits_in_the_queue_and_says_when_no_machine_is_left(farm, tmp_path, command):
    machines, spec = farm.services.machines, {"tasks": {"path": write_task(tmp_path / "task")}}
    for name in "ab":
        machines.take_out(
            reservation := machines.reserve(name, "worker"), f"{name} has no snapshot"
        )
        machines.release(reservation)
    waiting = farm.client().submit(spec | {"desktop": LAB, "samples": 20})
    eventually(lambda: "no machine of lab is in service" in (waiting.info().progress.paused or ""))
    other = farm.client().submit(spec | {"samples": 7})
    eventually(lambda: other.info().progress.running == 7)
    assert waiting.info().progress.pending == 20
    other.cancel()

    assert [m.reason for m in farm.client("alice").machines()][1:] == ["b has no snapshot", None]
    with pytest.raises(Forbidden, match="only an admin"):
        farm.client("alice").restore_machine("a")
    command("machines", "restore", "a", **farm.environment())
    assert "b has no snapshot" in command("machines", **farm.environment()).stdout
    assert eventually(lambda: waiting.info().progress.running) == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"desktop": LAB | {"image": "lob"}}, "this farm has lab, office; did you mean lab"),
        ({"desktop": LAB | {"width": 800}}, "set desktop.width=1920 desktop.height=1080"),
        ({"desktop": OFFICE, "agent": {"mode": "code"}}, "agent=code: only for Linux"),
    ],
)
def test_what_a_pool_cannot_serve_is_refused(farm, tmp_path, spec, message):
    with pytest.raises(BadInput, match=message):
        farm.client().submit({"tasks": {"path": write_task(tmp_path / "task")}} | spec)
