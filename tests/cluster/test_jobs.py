"""Long jobs as Kubernetes Jobs, on the installed farm."""

import base64
import json

import pytest

import deskfarm
from deskfarm.core.jobs import ClusterRequest, JobSpec
from deskfarm.core.model import flatten
from deskfarm.core.spec import TasksSpec
from deskfarm.evolution.evolve import EvolveSummary
from deskfarm.tasks import load
from tests.cluster.helm import get, kubectl
from tests.cluster.release import DESKTOPS, JOBS, NAMESPACE, no_quota
from tests.cluster.user import command_for, serving
from tests.support import evolution
from tests.support.desktops import eventually, pixels
from tests.support.farm import write_task
from tests.support.model import bash, by_turn, done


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


def test_evolve_finds_a_better_tool_which_a_later_run_uses(release, client, run_name, tmp_path):
    settings = evolution.write_splits(tmp_path) | {"name": run_name, "steps": 1, "reruns.top": 0}
    arguments = [f"{key}={value}" for key, value in flatten(settings).items()]
    command = command_for(release, tmp_path)
    with serving(agent_or_builder) as model:
        printed = command("evolve", *model.overrides, *arguments, "--cluster", "--json")
        assert "Running in the pod" in printed.stderr
        variants = EvolveSummary.model_validate_json(printed.stdout).variants
        assert [(each.id, each.score) for each in variants] == [("v0", 0), ("v1", 0.4375)]

        winner = ["agent=code", f"agent.interface=job:{run_name}@v1", f"tasks.path={tmp_path}/test"]
        command("run", f"name=with-{run_name}", *winner, *model.overrides)
    assert [result.score for result in client.run(f"with-{run_name}").results()] == [0.25]
    assert "found PUBLIC-train" in (seen := "".join(each.last_text for each in model.requests))
    assert "found SECRET" not in seen

    command("download", run_name, "-o", tmp_path / "result")
    evolution.git(tmp_path, "clone", "result/variants.git", "winner")
    assert (tmp_path / "winner/shadow_interface/helpers/shout.py").exists()


def agent_or_builder(request):
    return (evolution.builder if "making variant" in request.text else evolution.agent)(request)


def test_dataset_has_a_teacher_read_its_notes_and_gives_its_rows_back(release, run_name, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "os.md").write_text(note := "The zebra says that touch makes an empty file.")
    arguments = [f"name={run_name}", f"tasks.path={write_task(tmp_path / 'a', app_type='os')}"]
    arguments += [f"notes={notes}", f"output={tmp_path / 'data'}", "mix.gui=0", "mix.interleaved=0"]
    with serving(by_turn(bash("touch done"), done())) as model:
        printed = command_for(release, tmp_path)(
            "dataset", *arguments, *model.overrides, "--cluster"
        )
    assert "Running in the pod" in printed.stderr
    assert note in model.requests[0].text

    first, _ = map(json.loads, (tmp_path / "data" / "data.jsonl").read_text().splitlines())
    assert "touch done" in str(first["messages"][-1]) and "zebra" not in str(first)
    [image], [sent] = first["images"], model.requests[0].images
    assert pixels((tmp_path / "data" / image).read_bytes()) == pixels(sent)


def test_a_job_says_why_its_pod_cannot_start_and_cancel_removes_it(client, run_name):
    needs = ClusterRequest(profile="trainer")
    kubectl("create", "quota", "none", "--hard=pods=0", namespace=JOBS)
    try:
        eventually(lambda: get("quota", "none", namespace=JOBS)["status"])
        with client.open_job("train", JobSpec(name=run_name), cluster=needs):
            pass
        job = client.job(run_name)
        eventually(lambda: "exceeded quota: none" in job.info().detail, seconds=300)
    finally:
        kubectl("delete", "quota", "none", namespace=JOBS)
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
