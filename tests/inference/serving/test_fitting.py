"""A real vLLM whose cache is too small for its model's context, as Qwen3-VL-8B's is on one GPU.

The model has that one's architecture, context and largest image, and a few random weights.
"""

import io
import json
import re

import PIL.Image
import pytest

from deskfarm.core.calls import Image, Message
from deskfarm.core.errors import ContextFull
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec
from deskfarm.inference import contexts, serve
from tests.support.policies import policy_for
from tests.support.trainers.scripted import build_model

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]

FULL_CONTEXT = 262_144
CACHE_TOKENS = 12_800
TOKEN_BYTES = 2 * 64 * 4
"""A key and a value in float32, for one layer with one head."""


def write_model(folder):
    import transformers

    build_model(folder)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    processor.image_processor.size["longest_edge"] = 4096**2
    processor.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    small = {"hidden_size": 64, "intermediate_size": 64}
    config["vision_config"] |= small | {"depth": 1, "num_heads": 1, "out_hidden_size": 64}
    config["vision_config"]["deepstack_visual_indexes"] = [0]
    text = config["text_config"]
    text |= small | {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    text |= {"head_dim": 64, "max_position_embeddings": FULL_CONTEXT}
    text |= {"vocab_size": len(processor.tokenizer)}
    text["rope_parameters"] |= {"mrope_section": [12, 10, 10], "mrope_interleaved": True}
    (folder / "config.json").write_text(json.dumps(config))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, said = tmp_path_factory.mktemp("fitting"), []
    write_model(model := home / "Qwen3-VL-tiny")
    arguments = ["--load-format=dummy", f"--kv-cache-memory-bytes={CACHE_TOKENS * TOKEN_BYTES}"]
    spec = PolicySpec(kind="vllm", model=str(model), server_args=arguments, timeout=600)
    with serve(spec, AgentSpec(), Settings(home=home), said.append) as url:
        yield spec.model_copy(update={"url": url, "extra_body": {"ignore_eos": True}}), said


def complete(spec, blobs, *parts, max_tokens=1):
    with policy_for(spec.model_copy(update={"max_tokens": max_tokens}), blobs) as policy:
        return policy.complete([Message(role="user", parts=list(parts))])


def test_it_starts_with_the_context_that_fits_and_says_which(server):
    spec, said = server
    tokens = contexts.read(spec.url, None)
    assert 0.9 * CACHE_TOKENS < tokens <= CACHE_TOKENS
    assert re.search(f"{tokens:,} of the model's {FULL_CONTEXT:,} tokens", "\n".join(said))


def test_it_takes_as_many_whole_screenshots_as_the_agent_sends(server, blobs):
    images = []
    for shade in range(AgentSpec().max_images):
        PIL.Image.new("RGB", (1920, 1080), shade).save(png := io.BytesIO(), "PNG")
        images.append(Image(image=blobs.put(png.getvalue())))
    assert complete(server[0], blobs, *images).usage.input_tokens > 5 * 2040


def test_a_reply_can_reach_the_very_end_of_the_context_and_a_longer_prompt_is_refused(
    server, blobs
):
    spec, _ = server
    tokens = contexts.read(spec.url, None)
    call = complete(spec, blobs, "x" * (tokens - 50), max_tokens=500)
    assert call.is_cut and call.usage.input_tokens + call.usage.output_tokens == tokens
    with pytest.raises(ContextFull, match=str(tokens)):
        complete(spec, blobs, "x" * tokens)
