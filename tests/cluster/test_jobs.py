"""Long jobs as Kubernetes Jobs, on the installed farm."""

import base64

import pytest

import deskfarm
from deskfarm.core.jobs import ClusterRequest, JobSpec
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load
from tests.cluster.helm import get, kubectl
from tests.cluster.release import DESKTOPS, NAME, NAMESPACE, no_quota
from tests.support.desktops import eventually
from tests.support.evolution import write_splits
from tests.support.farm import write_task

JOBS = f"{NAME}-jobs"


def named(kind, job):
    return [item for item in get(kind, namespace=JOBS) if item["metadata"]["name"].startswith(job)]


def test_label_outlives_its_client_and_its_pod(release, client, run_name, tmp_path):
    task = write_task(tmp_path / "tasks" / "a")
    (task / "solutions" / "gui.yaml").write_text("- terminate: success\n")
    arguments = [f"name={run_name}", f"tasks.path={task.parent}", "samples=1", "--cluster", "-d"]
    with no_quota():  # With no desktops, it cannot finish before its pod is deleted.
        with release.start("label", *arguments) as command:
            printed = command.stdout.read()
        assert command.returncode == 0, printed
        job = client.job(run_name)
        eventually(lambda: len(job.runs()) == 3, seconds=300)

        [secret] = named("secrets", run_name)
        token = base64.b64decode(secret["data"]["token"]).decode()
        with deskfarm.connect(release.url(), token) as pod:
            assert (pod.user().name, pod.user().admin) == ("admin", False)
        first = job.info().holder.host
        kubectl("delete", "pod", first, namespace=JOBS)
        assert job.info().is_active
    with release.start("attach", run_name) as command:
        printed = command.stdout.read()
    assert command.returncode == 0, printed

    pods = [line.text for line in job.log() if line.text.startswith("Running in the pod")]
    assert len(set(pods)) == 2 and first in pods[0]
    assert "cancelled" not in {event.what for run in job.runs() for event in run.info().events}
    job.download(tmp_path / "out")
    [labelled] = load(TasksSpec(path=tmp_path / "out"))
    assert (labelled.task.id, labelled.task.cli_preferred) == ("a", True)
    job.delete()
    eventually(lambda: not named("secrets", run_name) and not named("pods", run_name), seconds=180)


def test_evolve_finds_its_splits_and_its_seed_in_a_pod(release, client, run_name, tmp_path):
    write_splits(tmp_path)
    arguments = [f"{split}.path={tmp_path / split}" for split in ("train", "validation", "test")]
    arguments += [f"agent.interface={tmp_path / 'seed'}", "policy=vllm", "policy.model=scripted"]
    with release.start(
        "evolve", f"name={run_name}", *arguments, "dry_run=true", "--cluster"
    ) as command:
        printed = command.stdout.read()
    assert command.returncode == 0, printed
    assert "Running in the pod" in printed
    assert client.job(run_name).info().state == "done"


def test_a_job_says_why_its_pod_cannot_start_and_cancel_removes_it(client, run_name):
    with client.open_job(
        "train", JobSpec(name=run_name), cluster=ClusterRequest(profile="trainer")
    ):
        pass
    job = client.job(run_name)
    eventually(lambda: "localhost/absent:test" in job.info().detail, seconds=300)
    assert (job.info().state, job.cancel().state) == ("pending", "cancelled")
    assert named("jobs", run_name) == []


@pytest.mark.parametrize(
    ("request_", "namespace", "allowed"),
    [
        ("create jobs", JOBS, True),
        ("get secrets", JOBS, False),
        ("create pods --subresource=exec", JOBS, False),
        ("create jobs", NAMESPACE, False),
        ("list pods", DESKTOPS, False),
    ],
)
def test_the_scheduler_may_make_jobs_and_nothing_else(release, request_, namespace, allowed):
    assert release.may("scheduler", request_, namespace) == allowed
