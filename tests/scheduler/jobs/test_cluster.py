"""What the scheduler decides about cluster Jobs. tests/cluster/test_jobs.py runs real ones."""

from datetime import UTC, datetime, timedelta

import pytest

import deskfarm
from deskfarm.core.errors import BadInput, FarmFault, Forbidden, JobStopped
from deskfarm.core.jobs import ClusterRequest, JobSpec
from deskfarm.scheduler.jobs.cluster import state_of
from tests.support.farm import write_task
from tests.support.kubernetes import CLUSTER_JOBS

SPEC = JobSpec(name="My_job.1")
LIGHT = ClusterRequest(profile="light")


@pytest.fixture
def farm(start_farm, kubernetes):
    return start_farm(jobs=CLUSTER_JOBS, lease_seconds=600)


def launch(client, needs=LIGHT):
    with client.open_job("toy", SPEC, cluster=needs) as job:
        return job


def assert_refused(farm, token):
    with deskfarm.connect(farm.url, token) as client, pytest.raises(BadInput, match="the token"):
        client.user()


def test_a_pod_acts_as_the_owner_never_as_admin_and_only_until_the_job_ends(farm, kubernetes):
    with farm.client("alice").open_job("toy", JobSpec(name="alices")):
        pass
    launch(farm.client("admin"))
    token = kubernetes.token()
    assert token not in str(kubernetes.objects["jobs"])
    assert_refused(farm, token.replace(SPEC.name, "alices"))
    with deskfarm.connect(farm.url, token) as pod:
        assert (pod.user().name, pod.user().admin) == ("admin", False)
        with pytest.raises(Forbidden):
            pod.job("alices").delete()
        with pod.open_job("toy", SPEC):
            pass
    assert_refused(farm, token)
    launch(farm.client("admin"))
    assert_refused(farm, token)
    assert len(kubernetes.objects["jobs"]) == 1


def test_a_pod_loses_its_rights_with_its_owner(farm, kubernetes):
    launch(farm.client("alice"))
    farm.settings.users.write_text("{}")
    assert_refused(farm, kubernetes.token())


def test_an_evicted_pod_leaves_its_runs_going_and_a_cancel_stops_all(farm, kubernetes, tmp_path):
    alice = farm.client("alice")
    job = launch(alice)
    with deskfarm.connect(farm.url, kubernetes.token()) as pod:
        with pytest.raises(KeyboardInterrupt), pod.open_job("toy", SPEC) as first:
            run = first.submit("part", {"tasks": {"path": write_task(tmp_path / "a")}})
            raise KeyboardInterrupt
        assert (job.info().state, run.info().owner) == ("pending", "alice")
        assert not run.info().progress.finished
        with pytest.raises(BadInput, match="is pending on the cluster"):
            alice.open_job("toy", SPEC).__enter__()
        with pytest.raises(JobStopped), pod.open_job("toy", SPEC):
            job.cancel()
    assert (job.info().state, kubernetes.objects["jobs"]) == ("cancelled", {})
    assert alice.run(run.name).info().progress.cancelled == 1


def test_the_operator_bounds_gpus_and_a_refusal_by_kubernetes_fails_the_job(farm, kubernetes):
    alice = farm.client("alice")
    with pytest.raises(BadInput, match=r"--gpus 3: the chart's jobs\.trainer\.maxGpus is 2"):
        launch(alice, ClusterRequest(profile="trainer", gpus=3))

    def refuse(*_):
        raise FarmFault("Kubernetes refused: no")

    kubernetes.create = refuse
    with pytest.raises(BadInput, match="Kubernetes refused: no"):
        launch(alice)
    assert alice.job(SPEC.name).info().state == "failed"


@pytest.mark.parametrize(
    ("phase", "overdue", "is_replaced"),
    [("Running", 60, True), ("Pending", 60, True), ("Running", -600, False), ("Failed", 60, False)],
)
def test_a_job_whose_deleted_pod_never_ends_is_launched_again_once(
    farm, kubernetes, phase, overdue, is_replaced
):
    job = launch(farm.client("alice"), ClusterRequest(profile="trainer", gpus=2))
    [(name, old)], token = kubernetes.objects["jobs"].items(), kubernetes.token()
    about = old["spec"]["template"]["metadata"] | {
        "labels": {"batch.kubernetes.io/job-name": name},
        "deletionTimestamp": f"{datetime.now(UTC) - timedelta(seconds=overdue):%FT%TZ}",
    }
    kubernetes.objects["pods"]["lost"] = {"metadata": about, "status": {"phase": phase}}

    farm.services.jobs.rescue()
    farm.services.jobs.rescue()

    assert len(kubernetes.objects["jobs"]) == 1
    assert len(kubernetes.objects["secrets"]) == 1 + is_replaced
    if is_replaced:
        assert name not in kubernetes.objects["jobs"]
        assert_refused(farm, token)
    kubernetes.objects["pods"].clear()
    with deskfarm.connect(farm.url, kubernetes.token()) as pod, pod.open_job("toy", SPEC):
        assert (job.info().launch.profile, job.info().launch.gpus) == ("trainer", 2)


def pod(created, **status):
    return {"metadata": {"creationTimestamp": created}, "status": status}


UNPLACED = pod("2", conditions=[{"type": "PodScheduled", "status": "False", "message": "no GPU"}])
KILLED = pod(
    "1", containerStatuses=[{"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]
)
EVICTED = pod("1", phase="Failed", reason="Evicted", message="low on resource: ephemeral-storage")
RUNNING = [{"state": {"running": {}}}]
STARTED = pod("1", conditions=[{"type": "Ready", "status": "True"}], containerStatuses=RUNNING)
CUT_OFF = pod("1", conditions=[{"type": "Ready", "status": "False"}], containerStatuses=RUNNING)
GIVEN_UP = {"status": {"conditions": [{"type": "Failed", "status": "True", "message": "limit"}]}}


@pytest.mark.parametrize(
    ("job", "pods", "state", "words"),
    [
        (None, [], "interrupted", "was deleted"),
        ({}, [], "pending", "no pod yet"),
        ({}, [UNPLACED, KILLED], "pending", "cannot be scheduled: no GPU"),
        (GIVEN_UP, [KILLED], "failed", "(OOMKilled, status 137)"),
        (GIVEN_UP, [KILLED], "failed", "`resources` under the chart's jobs.trainer"),
        (GIVEN_UP, [], "failed", "limit"),
        (GIVEN_UP, [EVICTED], "failed", "low on resource: ephemeral-storage"),
        ({}, [STARTED], "pending", "its pod is starting"),
        ({}, [CUT_OFF], "pending", "node does not answer"),
    ],
)
def test_a_job_that_no_pod_holds_says_why(job, pods, state, words):
    found, detail = state_of(job, pods)
    assert found == state and words in detail


@pytest.mark.parametrize(
    ("pods", "at", "words"),
    [([], "0", "exceeded quota"), ([KILLED], "2", "exceeded quota"), ([KILLED], "0", "OOMKilled")],
)
def test_a_refused_pod_is_the_reason_until_a_later_one_is_made(pods, at, words):
    refusal = {"reason": "FailedCreate", "message": "exceeded quota", "lastTimestamp": at}
    assert words in state_of({}, pods, [refusal])[1]
