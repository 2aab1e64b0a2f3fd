"""An adapter, and the whole model with that adapter merged in, must answer alike."""

from pathlib import Path

import httpx
import numpy as np
import pytest

from deskfarm.core.calls import Message
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.weights.loader import KEPT
from deskfarm.store.blobs import Blobs
from deskfarm.store.weights import Catalog
from tests.support.farm import write_task
from tests.support.policies import policy_for
from tests.support.vllm import SMOL
from tests.support.weights import read_tensors, write_weights

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]

# An early layer's values, so that a prefix cache of other weights would change the reply.
LAYER, RANK = "model.text_model.layers.1.self_attn.v_proj", 4
SAME = {"abs": 1e-3}


def float32(array):
    return "F32", list(array.shape), array.astype("<f4").tobytes()


def factors(seed):
    random = np.random.default_rng(seed)
    return random.normal(0, 0.1, (RANK, 576)), random.normal(0, 0.1, (192, RANK))


def write_adapter(folder, seed):
    names = (f"base_model.model.{LAYER}.lora_{half}.weight" for half in "AB")
    tensors = dict(zip(names, map(float32, factors(seed)), strict=True))
    return write_weights(
        folder, "lora", tensors, r=RANK, lora_alpha=RANK, target_modules=["v_proj"]
    )


def write_merged(folder, seed):
    from huggingface_hub import hf_hub_download

    tensors = read_tensors(Path(hf_hub_download(SMOL, "model.safetensors", local_files_only=True)))
    dtype, shape, data = tensors[f"{LAYER}.weight"]
    assert dtype == "BF16"
    base = (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    down, up = factors(seed)
    return write_weights(folder, "full", tensors | {f"{LAYER}.weight": float32(base + up @ down)})


@pytest.fixture(scope="module")
def client(vllm_farm, tmp_path_factory):
    client, folder = vllm_farm.client(), tmp_path_factory.mktemp("weights")
    client.publish("adapted", write_adapter(folder / "1", seed=1), base=SMOL)
    client.publish("adapted", write_adapter(folder / "2", seed=2), base=SMOL)
    client.publish("merged", write_merged(folder / "merged", seed=1), base=SMOL)
    return client


@pytest.fixture(scope="module")
def complete(vllm_farm, client):
    # Just over one block of the prefix cache.
    blobs, parts = Blobs(vllm_farm.store), ["Look closely. " * 45 + "What is it?"]
    more = {"pools": vllm_farm.settings.pools, "catalog": Catalog(vllm_farm.store)}

    def complete(weights):
        spec = PolicySpec(kind="vllm", model=SMOL, weights=weights, max_tokens=3)
        with policy_for(spec, blobs, **more) as policy:
            return policy.complete([Message(role="user", parts=parts)])

    return complete


def test_each_version_answers_for_itself_whatever_the_server_held_before(complete):
    base, adapted, other = complete("adapted@0"), complete("adapted@1"), complete("adapted@2")
    assert other.logprobs != pytest.approx(adapted.logprobs, **SAME)
    assert base.logprobs != pytest.approx(adapted.logprobs, **SAME)
    assert complete(None).usage.cached_tokens > 0

    merged = complete("merged@1")
    assert (merged.model, merged.weight_version, merged.usage.cached_tokens) == ("merged@1", 1, 0)
    assert merged.logprobs == pytest.approx(adapted.logprobs, **SAME)

    assert complete("adapted@1").logprobs == pytest.approx(adapted.logprobs, **SAME)
    assert complete(None).logprobs == pytest.approx(base.logprobs, **SAME)


def test_old_adapters_are_unloaded(vllm_farm, client, tmp_path):
    [url] = vllm_farm.settings.pools[SMOL].urls
    refs = [
        client.publish("many", write_adapter(tmp_path / str(seed), seed), base=SMOL).ref
        for seed in range(KEPT["lora"] + 1)
    ]
    for ref in refs:
        httpx.put(f"{url}/weights/{ref}", timeout=300).raise_for_status()
    cards = httpx.get(f"{url}/models", timeout=60).json()["data"]
    assert [card["id"] for card in cards] == [SMOL, *refs[1:]]


def test_an_adapter_that_vllm_refuses_stops_the_run_with_its_words(client, tmp_path):
    folder = write_adapter(tmp_path / "wide", seed=1)
    config = folder / "adapter_config.json"
    config.write_text(config.read_text().replace(f'"r": {RANK}', '"r": 128'))
    client.publish("wide", folder, base=SMOL)
    policy = {"kind": "vllm", "model": SMOL, "weights": "wide"}
    with pytest.raises(BadInput, match=r"policy\.weights: .*rank 128 is greater than"):
        client.submit({"tasks": {"path": write_task(tmp_path / "task")}, "policy": policy})


def test_an_evaluation_runs_on_the_newest_version(client, tmp_path):
    spec = {
        "tasks": {"path": write_task(tmp_path / "task")},
        "agent": {"max_steps": 1, "prompt": "Do it."},
        "policy": {"kind": "vllm", "model": SMOL, "weights": "adapted", "max_tokens": 3},
    }
    [episode] = client.submit(spec).episodes()
    assert (episode.status, episode.weight_version) == ("scored", 2)
    assert episode.steps[0].calls[0].model == "adapted@2"
