"""What the scheduler decides about cluster Jobs. tests/cluster/test_jobs.py runs real ones."""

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


def pod(created, **status):
    return {"metadata": {"creationTimestamp": created}, "status": status}


UNPLACED = pod("2", conditions=[{"type": "PodScheduled", "status": "False", "message": "no GPU"}])
KILLED = pod(
    "1", containerStatuses=[{"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]
)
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
    ],
)
def test_a_job_that_no_pod_holds_says_why(job, pods, state, words):
    found, detail = state_of(job, pods)
    assert found == state and words in detail
