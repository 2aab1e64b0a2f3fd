"""States that the test cluster cannot be brought into. The rest are in tests/cluster."""

import json
from functools import partial

import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost, Evicted, Outage
from deskfarm.desktops.pod import status
from deskfarm.desktops.pod.fleet import Api
from deskfarm.desktops.pod.status import obstacle
from deskfarm.guest.init.memory import NODE_RAN_SHORT, OVER_THE_CAP

RUNNING = {"running": {}}
ending = partial(status.ending, ran_out=False)


def ended(code, reason="Error", **more):
    return {"terminated": {"exitCode": code, "reason": reason, **more}}


def pod(init=RUNNING, guest=RUNNING, conditions=(), metadata=(), **status):
    containers = [
        {"name": name, "image": "r/i:1", "state": state}
        for name, state in (("guest", guest), ("init", init))
    ]
    return {
        "metadata": dict(metadata),
        "spec": {"nodeName": "node-7"},
        "status": {
            "podIP": "10.0.0.7",
            "initContainerStatuses": [{"name": "seed", "state": ended(0, "Completed")}],
            "containerStatuses": containers,
            "conditions": [
                {"type": kind, "status": str(holds), "reason": reason}
                for kind, holds, reason in conditions
            ],
            **status,
        },
    }


OWN_DISK = pod(
    guest=ended(137),
    phase="Failed",
    reason="Evicted",
    message='Container guest exceeded its local ephemeral storage limit "2Gi". ',
    conditions=[("DisruptionTarget", True, "TerminationByKubelet")],
)
OWN_DOING = [
    OWN_DISK,
    pod(init=ended(OVER_THE_CAP), guest=ended(0, "Completed")),
    pod(guest=ended(OVER_THE_CAP, "OOMKilled")),
    pod(guest=ended(139)),
    pod(guest=ended(137)),
]
TAKEN_AWAY = [
    None,
    pod(metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}, guest=ended(137)),
    pod(conditions=[("DisruptionTarget", True, "PreemptionByScheduler")], guest=ended(1)),
    pod(conditions=[("Ready", False, ""), ("ContainersReady", True, "")]),
    pod(
        phase="Failed", reason="Evicted", message="The node was low on resource: ephemeral-storage"
    ),
    pod(phase="Failed", reason="Terminated", message="Pod was terminated in response to shutdown"),
]


def test_a_pod_that_runs_has_neither_obstacle_nor_ending():
    assert obstacle(pod()) is None and ending(pod(), agent_has_acted=True) is None


@pytest.mark.parametrize("state", TAKEN_AWAY)
def test_what_the_cluster_takes_away_spends_no_attempt(state):
    assert type(ending(state, agent_has_acted=True)) is type(obstacle(state).fault) is Evicted


@pytest.mark.parametrize("state", OWN_DOING)
def test_damage_is_the_agents_only_once_it_has_acted(state):
    assert type(ending(state, agent_has_acted=True)) is DesktopBroken
    assert type(ending(state, agent_has_acted=False)) is DesktopLost


NODES_SHORTAGE = {
    "v1, a program": pod(init=ended(NODE_RAN_SHORT), guest=ended(0, "OOMKilled")),
    "v2, the guest's group": pod(guest=ended(137, "OOMKilled")),
    "v2, before the runtime heard of it": pod(init=ended(NODE_RAN_SHORT), guest=ended(137)),
    "v2, the init's group": pod(init=ended(137, "OOMKilled"), guest=ended(1)),
}


@pytest.mark.parametrize("state", NODES_SHORTAGE.values(), ids=NODES_SHORTAGE)
def test_a_kill_within_the_cap_is_the_nodes_and_never_a_score(state):
    fault = ending(state, agent_has_acted=True)
    assert type(fault) is Evicted and "node ran out of memory" in str(fault)


@pytest.mark.parametrize("reason", ["OOMKilled", "Error"])
def test_a_container_that_outran_its_cap_and_was_killed_whole_is_the_agents(reason):
    fault = ending(pod(guest=ended(137, reason)), agent_has_acted=True, ran_out=True)
    assert type(fault) is DesktopBroken and "desktop.memory_mb" in str(fault)


@pytest.mark.parametrize("state", [pod(init=ended(137), guest=ended(1)), pod(init=ended(1))])
def test_a_keeper_that_was_killed_is_never_the_agents_doing(state):
    assert type(ending(state, agent_has_acted=True)) is DesktopLost


def test_a_pod_that_dies_as_it_starts_gives_its_last_words_at_once():
    found = obstacle(pod(init=ended(1, message="no X server\n")))
    assert (str(found.fault), found.wait_seconds) == ("the desktop did not start: no X server", 0)


def test_a_slow_pull_is_routine_and_a_failed_one_is_tried_again_before_it_counts():
    slow = obstacle(pod(guest={"waiting": {"reason": "PodInitializing"}}))
    assert slow.routine and "node-7" in str(slow.fault)
    failed = obstacle(pod(guest={"waiting": {"reason": "ErrImagePull", "message": "denied"}}))
    assert type(failed.fault) is DesktopLost and "denied" in str(failed.fault)
    assert not failed.routine and 0 < failed.wait_seconds < slow.wait_seconds


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (403, 'pods "desktop-1" is forbidden: exceeded quota: q, requested: pods=1', Outage),
        (403, 'pods "desktop-1" is forbidden: failed quota: q: must specify cpu', DesktopLost),
        (403, 'pods "desktop-1" is forbidden: no PriorityClass with name x', DesktopLost),
        (422, "spec.nodeSelector: Invalid value", DesktopLost),
        (429, "Too many requests", Outage),
        (503, "etcd is away", Outage),
    ],
)
def test_only_refusals_that_time_mends_are_outages(status, message, kind):
    fault = Api.refusal(status, json.dumps({"message": message}).encode())
    assert type(fault) is kind and message[-12:] in str(fault) and "desktop-1" not in str(fault)


def test_a_proxys_page_is_a_refusal_too():
    assert "status 502" in str(Api.refusal(502, b"<html>"))
