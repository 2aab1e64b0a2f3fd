"""Desktop pods, workers and the chart's own vLLM pool. Only scripts/cluster/with-vllm runs this."""

import json
import math
import os
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from deskfarm.store.archive import Archive
from tests.cluster.helm import output
from tests.cluster.release import NAMESPACE
from tests.support.farm import write_task

MODEL = "smolvlm"
ONE_TILE = {"size": {"longest_edge": 512}, "do_image_splitting": False}


def pool():
    """No image with vLLM for CPUs can be pulled, so the pod borrows this machine's programs."""
    python = Path(os.environ["VLLM_ENV"], "bin", "python")
    ask = "import sys, site; print(sys.base_prefix, site.getsitepackages()[0], sep='\\n')"
    prefix, packages = output(python, "-c", ask).splitlines()
    folders = {"usr": "/usr", "python": prefix, "packages": packages}
    variables = {
        "PYTHONHOME": "/python",
        "PYTHONPATH": "/packages",
        "LD_LIBRARY_PATH": "/python/lib",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "PASSIVE",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    }
    return {
        "model": MODEL,
        "volume": {"claim": "model"},
        "gpus": 0,
        "maxImages": 1,
        "image": "localhost/deskfarm:test",
        "command": ["/python/bin/python3", "-m", "vllm.entrypoints.cli.main", "serve"],
        "args": [
            *("--dtype=float32", "--enforce-eager", "--max-model-len=4096", "--max-num-seqs=4"),
            f"--mm-processor-kwargs={json.dumps(ONE_TILE)}",
        ],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {"requests": {"cpu": "500m", "memory": "4Gi"}},
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
        "volumeMounts": [{"name": n, "mountPath": f"/{n}", "readOnly": True} for n in folders],
    }


@pytest.fixture(scope="module")
def model_folder(release):
    release.offer(folder := Path(os.environ["CLUSTER_DIR"], "model"), "model", NAMESPACE)
    return folder


@pytest.fixture
def served(release, model_folder, tmp_path, request):
    values = tmp_path / "pool.json"
    values.write_text(json.dumps({"inference": {"pools": {"smol": pool() | request.param}}}))
    try:
        release.install(files=[values])
        yield
    finally:
        release.install()


@pytest.mark.parametrize("served", [{}], indirect=True)
def test_a_real_model_plays_episodes_on_desktop_pods(release, served, run_name):
    arguments = [f"name={run_name}", "tasks.ids=[files-sort-downloads]", "samples=2"]
    arguments += ["policy=vllm", f"policy.model={MODEL}", "policy.max_tokens=24"]
    with release.start("run", *arguments, "agent.max_steps=2", "agent.max_images=1") as command:
        print(command.stdout.read())
    assert command.returncode == 0

    archive = Archive(release.store())
    results = archive.results(run_name).values()
    # The model is too small to solve anything. What it saw and said must be on record.
    assert [result.status for result in results] == ["scored"] * 2
    for result in results:
        call = archive.episode(run_name, result).steps[0].calls[0]
        print(result.id, result.stop_reason, call.usage)
        assert call.token_ids and len(call.logprobs) == len(call.token_ids)


@pytest.mark.parametrize("served", [{"weights": ["full"]}], indirect=True)
def test_full_weights_replace_the_model_and_give_way_to_it_again(
    client, served, model_folder, run_name, tmp_path
):
    """With a head of zeros, every token is as likely as any other."""
    blank = shutil.copytree(model_folder, tmp_path / "blank")
    tensors = load_file(model_folder / "model.safetensors")
    head = tensors["lm_head.weight"] = 0 * tensors["lm_head.weight"]
    save_file(tensors, blank / "model.safetensors", {"format": "pt"})
    tasks = {"path": write_task(tmp_path / "task")}

    def first_logprob(**weights):
        policy = {"kind": "vllm", "model": MODEL, "max_tokens": 1, "temperature": 0, **weights}
        agent = {"mode": "cli", "max_steps": 1, "max_images": 0, "prompt": "Tell a story."}
        [episode] = client.submit({"tasks": tasks, "policy": policy, "agent": agent}).episodes()
        return episode.steps[0].calls[0].logprobs[0]

    before = first_logprob()
    client.publish(run_name, blank, base=MODEL)
    assert first_logprob(weights=run_name) == pytest.approx(-math.log(len(head)), abs=1e-3)
    assert first_logprob() == pytest.approx(before, abs=1e-3)
    assert before > -5
