"""What the checks make of Kubernetes' statuses and events."""

import runpy
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from deskfarm.scheduler.doctor.probes import Probe, check_probe
from deskfarm.scheduler.doctor.quota import check_quota
from deskfarm.scheduler.doctor.release import Release, check_release
from deskfarm.scheduler.doctor.statuses import hitch_of_claim, hitch_of_pod

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOOK = Path(__file__).parents[3] / "deploy/helm/deskfarm/files/check_image.py"
NO_GPU = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu. preemption: not helpful"


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def event(reason, message="", *, first=0, last=0, count=1):
    times = {"firstTimestamp": ago(first), "lastTimestamp": ago(last)}
    return {"reason": reason, "message": message, "count": count, **times}


def failed_pull(**when):
    return event("Failed", 'Failed to pull image "r.test/a:1": 401 Unauthorized', **when)


def pod(component="scheduler", *, age=100, revision="a", limits=None, claim=None, **status):
    """`status` is one of ready=True, unscheduled=MESSAGE, waiting=REASON and ended={...}."""
    conditions = [{"type": "Ready", "status": str("ready" in status)}]
    container = {"name": "main", "image": "r.test/a:1", "ready": "ready" in status}
    container |= {"state": {"running": {}}, "lastState": {}}
    if message := status.get("unscheduled"):
        conditions.append({"type": "PodScheduled", "status": "False", "message": message})
    if reason := status.get("waiting"):
        container["state"] = {"waiting": {"reason": reason, "message": "the kubelet's words"}}
    if ended := status.get("ended"):
        container["lastState"] = {"terminated": {"exitCode": 2, **ended}}
    return {
        "metadata": {
            "name": f"farm-{component}-{revision}-x",
            "namespace": "lab",
            "uid": f"{component}-{revision}-{age}",
            "creationTimestamp": ago(age),
            "labels": {"app.kubernetes.io/component": component},
            "ownerReferences": [{"name": f"farm-{component}-{revision}"}],
        },
        "spec": {
            "containers": [
                {"name": "main", "image": "r.test/a:1", "resources": {"limits": limits or {}}}
            ],
            "volumes": [{"persistentVolumeClaim": {"claimName": claim}}] if claim else [],
        },
        "status": {"phase": "Pending", "conditions": conditions, "containerStatuses": [container]},
    }


def claim(storage_class, phase="Pending"):
    spec = {"storageClassName": storage_class} if storage_class else {}
    return {"metadata": {"name": "data", "uid": "data"}, "spec": spec, "status": {"phase": phase}}


def checked(*pods, claims=(), refusals=(), for_episode=False):
    checks = check_release(
        Release("farm", pods, claims, {}, refusals), NOW, for_episode=for_episode
    )
    return {(check.part, check.state): check.detail for check in checks}


@pytest.mark.parametrize(
    ("reason", "age", "events", "cause"),
    [
        ("ContainerCreating", 800, [event("Pulling", first=800, last=800)], None),
        ("ErrImageNeverPull", 1, [], "the kubelet's words"),
        ("ErrImagePull", 1, [], None),
        ("ErrImagePull", 20, [failed_pull(first=20, last=5, count=2)], None),
        ("ImagePullBackOff", 50, [failed_pull(first=45, last=5, count=3)], "401 Unauthorized"),
        ("ImagePullBackOff", 9000, [], "the kubelet's words"),
        # Turned away twice, and then a long pull.
        (
            "ImagePullBackOff",
            400,
            [failed_pull(first=400, last=385, count=2), event("Pulling", last=360)],
            None,
        ),
        (
            "ImagePullBackOff",
            400,
            [failed_pull(first=400, last=90, count=5), event("Pulling", last=5)],
            "401 Unauthorized",
        ),
    ],
)
def test_the_doctor_and_the_charts_hook_tell_a_slow_pull_from_a_wrong_one(
    reason, age, events, cause
):
    waiting = pod(age=age, waiting=reason)
    hitch = hitch_of_pod(waiting, events, NOW, node_seconds=45)
    assert hitch.is_stuck == bool(cause)
    assert not cause or (cause in hitch.detail and "global.imagePullSecrets" in hitch.detail)
    [container] = waiting["status"]["containerStatuses"]
    assert runpy.run_path(HOOK)["obstacle"](waiting, container, events, NOW) == cause


def test_the_hook_does_not_hold_an_earlier_failure_against_its_fix():
    old, new, hook = pod(age=900), pod(revision="b"), pod("test", age=500)
    del hook["metadata"]["ownerReferences"]
    witnesses = runpy.run_path(HOOK)["witnesses"]
    assert witnesses("r.test/a:1", [new, hook, old]) == [new]
    assert witnesses("r.test/a:1", [hook]) == [hook]
    assert witnesses("r.test/a:2", [new, hook, old]) == []


@pytest.mark.parametrize(
    ("age", "events", "is_stuck"),
    [
        (10, [], False),
        (100, [], True),
        (500, [event("TriggeredScaleUp")], False),
        (500, [event("NotTriggerScaleUp", last=400), event("Nominated", last=300)], False),
        (500, [event("TriggeredScaleUp", last=400), event("FailedScaleUp", last=300)], True),
    ],
)
def test_a_pod_may_wait_for_a_node_that_is_being_added(age, events, is_stuck):
    hitch = hitch_of_pod(pod(age=age, unscheduled=NO_GPU), events, NOW, node_seconds=45)
    assert (hitch.kind, hitch.is_stuck) == ("node", is_stuck)


@pytest.mark.parametrize(
    ("storage_class", "events", "fix"),
    [
        (None, [], "is-default-class"),
        ("gp9", [event("ProvisioningFailed", 'storageclass.k8s.io "gp9" not found')], "Create"),
        ("gp2", [event("ExternalProvisioning", first=70)], "CSI driver"),
        ("gp2", [event("ProvisioningFailed", "not authorized", first=70)], "not authorized"),
        ("gp2", [event("ProvisioningFailed", "throttled", first=5)], None),
        ("gp2", [event("ExternalProvisioning", first=300), event("Provisioning")], None),
        ("gp2", [event("WaitForFirstConsumer", first=300)], None),
    ],
)
def test_a_claim_fails_only_if_no_volume_is_on_its_way(storage_class, events, fix):
    hitch = hitch_of_claim(claim(storage_class), events, NOW)
    assert hitch.is_stuck == bool(fix) and (not fix or fix in hitch.detail)


def test_a_crash_is_told_in_the_farms_own_words_though_an_old_pod_still_serves():
    crash = {"message": "noise\ndeskfarm: the store https://s3.test/a refused: no such key\n"}
    found = checked(pod(age=900, ready=True), pod(revision="b", ended=crash))
    assert ("pods", "ok") not in found
    assert found["pods", "failed"].startswith(
        "scheduler stops: the store https://s3.test/a refused"
    )
    assert "global.store" in found["pods", "failed"]


def test_an_old_revisions_crash_does_not_count_against_its_fix():
    old = pod(age=900, ended={"message": "deskfarm: wrong"})
    found = checked(old, pod(revision="b", waiting="ContainerCreating"))
    assert ("pods", "pending") in found and ("pods", "failed") not in found


def test_workers_beyond_the_clusters_room_are_counted_and_fail_nothing():
    found = checked(pod("worker", ready=True), pod("worker", age=99, unscheduled="Insufficient"))
    assert found["pods", "ok"] == "ready: worker 1/2"


def test_a_pool_without_gpus_fails_the_doctor_and_not_an_episode():
    pool = pod("vllm-a", limits={"nvidia.com/gpu": 1}, unscheduled=NO_GPU)
    assert "device plugin" in checked(pool)["GPUs", "failed"]
    assert {state for _, state in checked(pool, for_episode=True)} == {"skipped"}
    assert ("GPUs", "ok") in checked(pod("vllm-a", limits={"nvidia.com/gpu": 1}, ready=True))


def test_only_claims_in_use_count():
    assert ("storage", "failed") in checked(pod("redis", claim="data"), claims=[claim(None)])
    assert ("storage", "skipped") in checked(pod("redis"), claims=[claim(None)])


def test_a_pod_that_was_never_admitted_is_missed():
    owner = {"kind": "ReplicaSet", "name": "farm-worker-a"}
    refusals = [{"involvedObject": owner, "message": "violates PodSecurity"}]
    assert "violates PodSecurity" in checked(refusals=refusals)["pods", "failed"]
    assert ("pods", "failed") not in checked(pod("worker", ready=True), refusals=refusals)


@pytest.mark.parametrize(("is_busy", "state"), [(False, "failed"), (True, "skipped")])
def test_a_probe_that_the_farms_own_work_crowds_out_neither_passes_nor_fails(is_busy, state):
    probe = Probe("GPUs", "jobs.trainer", "jobs", {})
    check = check_probe(probe, pod(unscheduled=NO_GPU), [], NOW, node_seconds=45, is_busy=is_busy)
    assert check.state == state


@pytest.mark.parametrize(
    ("refusal", "is_busy", "state", "words"),
    [
        (None, False, "ok", "pods 2 of 3"),
        ("exceeded quota: desktops", True, "ok", "episodes wait"),
        ("exceeded quota: desktops", False, "failed", "desktops.quota"),
        ("failed quota: desktops: must specify limits.cpu", True, "failed", "LimitRange"),
        ('pods "a" is forbidden: RuntimeClass "kata" not found', False, "failed", "kata"),
    ],
)
def test_a_full_quota_is_a_fault_only_if_nothing_runs(refusal, is_busy, state, words):
    quota = {"spec": {"hard": {"pods": "3"}}, "status": {"used": {"pods": "2"}}}
    check = check_quota([quota], refusal, is_busy=is_busy)
    assert check.state == state and words in check.detail
    assert check_quota([], None, is_busy=is_busy).state == "skipped"
