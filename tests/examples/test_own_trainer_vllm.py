"""The example, against real vLLM, real desktops and SmolVLM."""

import json
import runpy

import pytest

import deskfarm
from tests.examples.test_own_trainer import EXAMPLE
from tests.support.farm import write_task
from tests.support.vllm import SMOL
from tests.training.test_closed_loop import AGENT, ANY_SCORE, DESKTOP, ONE_TILE

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]


@pytest.fixture
def short_episodes(monkeypatch):
    """On a CPU, one episode with the example's settings would take many minutes."""
    submit = deskfarm.Farm.submit

    def shortened(self, spec, **options):
        policy = spec["policy"] | {"max_tokens": 8}
        limits = {"agent": AGENT | {"max_images": 1}, "desktop": DESKTOP, "policy": policy}
        return submit(self, spec | limits, **options)

    monkeypatch.setattr(deskfarm.Farm, "submit", shortened)


@pytest.mark.usefixtures("short_episodes")
def test_it_agrees_with_vllm_before_its_update_and_after_it(vllm_farm, tmp_path, monkeypatch):
    import peft
    import torch
    import transformers

    example, task = runpy.run_path(str(EXAMPLE)), write_task(tmp_path / "a", reward=ANY_SCORE)
    for name, value in vllm_farm.environment().items():
        monkeypatch.setenv(name, value)
    options = [f"--tasks={task}", "--groups=1", "--group-size=3"]
    options += [f"--processor={json.dumps(ONE_TILE)}"]
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, SMOL, "example", *options])
    example["main"]()

    client = vllm_farm.client()
    policy = {"kind": "vllm", "model": SMOL, "weights": "example", "temperature": 1}
    later = client.submit({"policy": policy, "tasks": {"path": task}})
    before, after = (next(run.samples()).samples()[0] for run in (client.run("example"), later))
    assert [(each.weight_version, len(each.images)) for each in (before, after)] == [(0, 1), (1, 1)]

    [weights] = client.weights("example")
    vllm_farm.services.publishing.catalog.files("example", weights.digest).unpack(tmp_path / "lora")
    processor = transformers.AutoProcessor.from_pretrained(SMOL)
    model = peft.PeftModel.from_pretrained(example["base_model"](SMOL, "cpu"), tmp_path / "lora")

    @torch.no_grad()
    def gap(sample):
        ours = example["logprobs"](model, processor, sample, **ONE_TILE)
        return (ours - torch.tensor(sample.logprobs)).abs().max().item()

    with model.disable_adapter():
        gap_before, gap_if_ignored = gap(before), gap(after)
    assert gap_before < 1e-3
    assert gap(after) < gap_if_ignored / 2
