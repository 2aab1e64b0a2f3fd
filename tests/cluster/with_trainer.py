"""The jobs that need the trainer's image. Only scripts/cluster/with-trainer runs this."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from deskfarm.evolution.synthesis.overlap import OverlapSpec
from tests.cluster import sampling_replica
from tests.cluster.helm import kubectl
from tests.cluster.release import Release
from tests.cluster.sampling_replica import BASE
from tests.cluster.user import command_for, serving
from tests.evolution.synthesis.test_job import SOUND, bundle
from tests.support.bundles import load, write_bundle
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.learning import tensors_in, write_data
from tests.support.model import bash, by_turn, done
from tests.support.tiny import build_model

NAME = "trainer"
JOBS = f"{NAME}-jobs"
SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}}
POOL = {
    "model": BASE,
    "store": "models/tiny",
    "weights": ["lora"],
    "replicas": 0,
    "gpus": 0,
    "image": "localhost/deskfarm:test",
    "command": ["catatonit", "--", "python", "/model/code/replica.py"],
    "resources": SMALL,
    "proxyResources": SMALL,
}
VALUES = {
    "inference": {"pools": {"tiny": POOL}},
    "jobs": {
        "cacheClaim": NAME,
        "env": [
            {"name": "OMP_NUM_THREADS", "value": "1"},
            {"name": "HF_HUB_OFFLINE", "value": "1"},
        ],
        "trainer": {"image": "localhost/deskfarm-trainer:test"},
    },
}
LORA = ["learner.method=lora", "optimizer.lr=0.01"]


@pytest.fixture(scope="module")
def release(node, tmp_path_factory):
    cache = Path(os.environ["CLUSTER_DIR"], NAME)
    shutil.rmtree(cache, ignore_errors=True)  # Only a new folder is handed to the pods' group.
    build_model(cache / "tiny")
    encoder = Path(snapshot_download(OverlapSpec().model, local_files_only=True)).parents[1]
    shutil.copytree(encoder, cache / "huggingface" / "hub" / encoder.name, symlinks=True)
    values = tmp_path_factory.mktemp(NAME) / "values.json"
    values.write_text(json.dumps(VALUES))
    release, stack = Release(NAME), ExitStack()
    try:
        stack.enter_context(release.enforced())
        release.install(files=[values])
        release.offer(cache, NAME, JOBS)
        code = Path(sampling_replica.__file__).read_bytes()
        release.store().put("models/tiny/code/replica.py", code)
        for file in (cache / "tiny").iterdir():  # The proxy checks each adapter against them.
            release.store().put(f"models/tiny/{file.name}", file.read_bytes())
        release.kubectl("scale", f"deployment/{NAME}-vllm-tiny", "--replicas=1")
        release.kubectl("rollout", "status", f"deployment/{NAME}-vllm-tiny", "--timeout=5m")
        yield release
    finally:
        stack.close()
        release.helm("uninstall", NAME)
        kubectl("delete", "--ignore-not-found", f"ns/{NAME}", f"ns/{JOBS}", f"pv/{NAME}")


def finish(release, *arguments):
    with release.start(*arguments) as command:
        printed = command.stdout.read()
    assert command.returncode == 0, printed


def lose_a_pod(release, client, kind, name, arguments, *, after_step):
    """Gives the job, and the lines that its second pod said."""
    finish(release, kind, f"name={name}", *arguments, "--cluster", "-d")
    job = client.job(name)
    eventually(lambda: after_step in job.curves().get("loss", {}) or not job.info().is_active, 600)
    assert job.info().is_active, job.info().detail
    kubectl("delete", "pod", job.info().holder.host, namespace=JOBS)
    finish(release, "attach", name)
    log = "\n".join(line.text for line in job.log())
    _, _, second = log.split("Running in the pod")
    return job, second


def steps_in(log):
    return [int(step) for step in re.findall(r"^Step (\d+)/", log, re.MULTILINE)]


def test_sft_resumes_in_a_new_pod_to_the_weights_of_an_unbroken_job(release, client, tmp_path):
    data = write_data(tmp_path / "data", ["one", "two", "three", "four"])
    arguments = [f"model={BASE}", f"data={data}", "batch_size=2", "epochs=100", *LORA]
    job, second = lose_a_pod(release, client, "sft", "sft", arguments, after_step=11)
    assert 10 < steps_in(second)[0] < steps_in(second)[-1] == 200
    finish(release, "sft", "name=unbroken", *arguments, "--cluster")

    job.download(tmp_path / "resumed")
    client.job("unbroken").download(tmp_path / "unbroken")
    np.testing.assert_equal(tensors_in(tmp_path / "resumed"), tensors_in(tmp_path / "unbroken"))


def test_train_goes_on_from_sft_and_resumes_in_a_new_pod(release, client, tmp_path):
    arguments = [
        "start=job:sft",
        f"policy.model={BASE}",
        f"tasks.path={write_task(tmp_path / 'a')}",
    ]
    arguments += ["agent.max_images=0", "agent.max_steps=1", "steps=4", *LORA]
    arguments += ["rollouts.groups=1", "rollouts.group_size=2", "rollouts.staleness=0"]
    arguments += ["rollouts.keep=1", "logprob_tolerance=1000"]  # The replica's are made up.
    job, second = lose_a_pod(release, client, "train", "grpo", arguments, after_step=2)
    assert 1 < steps_in(second)[0] <= steps_in(second)[-1] == 4

    assert sorted(job.curves()["reward"]) == [1, 2, 3, 4]
    # If the pod went between a publish and its checkpoint, that step's two numbers are spent.
    assert max(weights.version for weights in client.weights("grpo")) in (5, 7)
    [rollouts] = job.runs()
    versions = {result.weight_version for result in rollouts.results()}
    assert {1, 2} <= versions and len(versions) >= 4


def test_synthesize_keeps_a_sound_task_which_label_then_takes(release, tmp_path):
    write_bundle(tmp_path / "validation", instruction="Sort the invoices by date, ascending.")
    write_bundle(tmp_path / "test", instruction="Double every price.")
    drafts = [
        bundle("sound", SOUND, solutions__hybrid_yaml="- bash: touch done"),
        bundle("reworded", "Put the invoices in order of their dates, oldest first."),
    ]
    arguments = [f"{split}.path={tmp_path / split}" for split in ("validation", "test")]
    arguments += ["name=made", "count=1", "applications=[os]", f"output={tmp_path / 'made'}"]
    command = command_for(release, tmp_path)
    with serving(by_turn(bash("\n".join(drafts)), done())) as model:
        command("synthesize", *arguments, *model.overrides, "--cluster")
    assert [each.task.instruction for each in load(tmp_path / "made")] == [SOUND]
    assert json.loads((tmp_path / "made/rejections.jsonl").read_text())["reason"] == "instruction"

    with serving(by_turn(bash("touch done"), done())) as model:
        arguments = ["tasks.path=job:made/tasks", "samples=1", f"output={tmp_path / 'labelled'}"]
        command("label", *arguments, *model.overrides, "--cluster")
    assert [each.task.cli_preferred for each in load(tmp_path / "labelled")] == [True]
