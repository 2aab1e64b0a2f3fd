"""Published weights go through MinIO and the proxy in a pool's pod."""

from pathlib import Path

import pytest

from tests.cluster.release import NAME
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.weights import scripted_weights

POOL = f"deployment/{NAME}-vllm-tuned"


def scale(release, replicas):
    release.kubectl("scale", POOL, f"--replicas={replicas}")
    release.kubectl("rollout", "status", POOL, "--timeout=5m")
    eventually(lambda: len(release.pods("vllm-tuned")) == replicas, seconds=180)


@pytest.fixture
def pool(release, tmp_path):
    code = Path(__file__).with_name("tuned_replica.py").read_bytes()
    release.store().put("models/tuned/code/replica.py", code)
    for file in scripted_weights(tmp_path, "base", "full").iterdir():
        release.store().put(f"models/tuned/{file.name}", file.read_bytes())
    scale(release, 1)
    yield
    release.kubectl("scale", POOL, "--replicas=0")


def test_a_version_reaches_a_running_replica_and_a_new_one(
    release, client, pool, run_name, tmp_path
):
    tasks = {"path": write_task(tmp_path / "a")}

    def answer(weights):
        policy = {"kind": "vllm", "model": "tuned", "weights": weights}
        [episode] = client.submit({"tasks": tasks, "policy": policy}).episodes()
        return *episode.steps[0].text.split(), episode.weight_version

    client.publish(run_name, scripted_weights(tmp_path, "first"), base="tuned")
    old_pod, *first = answer(run_name)
    client.publish(run_name, scripted_weights(tmp_path, "second"), base="tuned")
    assert first == ["first", 1]
    assert answer(run_name) == (old_pod, "second", 2)

    scale(release, 0)
    scale(release, 1)
    new_pod, *pinned = answer(f"{run_name}@1")
    assert new_pod != old_pod
    assert pinned == ["first", 1]
