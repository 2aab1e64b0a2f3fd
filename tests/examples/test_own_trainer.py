"""The example, on a real farm and desktops, with a tiny real model behind a scripted vLLM."""

import io
import itertools
import runpy
from pathlib import Path

import PIL.Image
import pytest

from deskfarm.client import Sample
from deskfarm.core.pools import Pool
from deskfarm.store.filesystem import FolderStore
from tests.support.farm import running_farm, write_task
from tests.support.model import MODEL, bash, done
from tests.support.tiny import build_model, png
from tests.support.weights import ScriptedVllm, proxy_to

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_trainer.py"


class SolvesEveryOther(ScriptedVllm):
    def __init__(self, model):
        super().__init__(root=str(model))
        self._episodes = itertools.count()

    def answer(self, request):
        return done() if request.turn or next(self._episodes) % 2 else bash("touch ~/done")


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("models") / MODEL)


def test_it_scores_a_reply_as_the_model_generated_it_from_a_screenshot(example, tiny):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(tiny)
    model = transformers.AutoModelForImageTextToText.from_pretrained(tiny)
    image = PIL.Image.open(io.BytesIO(png(0)))
    prompt = processor(text=["<image>Go."], images=[[image]], return_tensors="pt")
    made = model.generate(
        **prompt, max_new_tokens=4, output_scores=True, return_dict_in_generate=True
    )
    [served] = model.compute_transition_scores(made.sequences, made.scores, normalize_logits=True)
    ids, reply = prompt["input_ids"][0].tolist(), made.sequences[0, -len(served) :].tolist()
    sample = Sample("g.0", 0, [], ids, [png(0)], "", reply, served.tolist(), 1, 0)
    ours = example["logprobs"](model, processor, sample)
    assert ours.tolist() == pytest.approx(sample.logprobs, abs=1e-4)
    ours.retain_grad()
    example["loss"](ours, sample).backward()
    assert (ours.grad < 0).all()


def test_it_learns_from_a_group_and_publishes_the_adapter(example, tiny, tmp_path, monkeypatch):
    import safetensors.torch

    home, task = tmp_path / "farm", write_task(tmp_path / "a")
    with (
        SolvesEveryOther(tiny) as vllm,
        proxy_to(vllm, FolderStore(home / "store"), tmp_path / "copies") as url,
        running_farm(home, pools={MODEL: Pool(name="p", urls=[url], weights=["lora"])}) as farm,
    ):
        farm.start_worker()
        for name, value in farm.environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tiny.parent)
        options = [f"--tasks={task}", "--groups=1", "--group-size=2"]
        monkeypatch.setattr("sys.argv", [EXAMPLE.name, MODEL, "mine", *options])
        example["main"]()
        [group] = farm.client().run("mine").samples()
        [weights] = farm.client().weights("mine")
        farm.services.publishing.catalog.files("mine", weights.digest).unpack(tmp_path / "adapter")
    assert sorted((r.score, r.weight_version) for r in group.results) == [(0, 0), (1, 0)]
    tensors = safetensors.torch.load_file(tmp_path / "adapter" / "adapter_model.safetensors")
    # These start at zero.
    learnt = [bool(tensor.any()) for name, tensor in tensors.items() if "lora_B" in name]
    assert learnt == [True] * 4
