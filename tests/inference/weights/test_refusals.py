"""Which weights are refused as ones that vLLM would take only in part."""

import json

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.inference.weights import refusals
from deskfarm.inference.weights.contents import Contents, Files, Tensor, read_contents
from tests.support.architectures import build

EMBEDDING, HEAD = "model.language_model.embed_tokens.weight", "lm_head.weight"
QUERY, EYE = "model.language_model.layers.0.q_proj", "model.visual.blocks.0.qkv"
SHAPES = {EMBEDDING: [9, 4], HEAD: [9, 4], f"{QUERY}.weight": [6, 4], f"{EYE}.weight": [3, 3]}
EXPERTS = "model.language_model.layers.0.mlp.experts"
UNTIED = {"tie_word_embeddings": False}


def contents(kind, shapes, config, dtype="BF16"):
    tensors = {
        name: Tensor(dtype=dtype, shape=shape, data_offsets=(0, 0))
        for name, shape in shapes.items()
        if shape
    }
    return Contents(kind, config, tensors)


def model(changes=(), dtype="BF16", **config):
    """A shape of None removes a tensor."""
    return contents("full", SHAPES | dict(changes), config, dtype)


def adapter(layer=QUERY, down=(2, 4), up=(6, 2), more=(), **config):
    factors = {f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up} | dict(more)
    return contents("lora", {f"base_model.model.{k}": v for k, v in factors.items()}, config)


def renamed(prefixes):
    def rename(name):
        return next((name.replace(a, b, 1) for a, b in prefixes.items() if a in name), name)

    return contents("full", {rename(name): shape for name, shape in SHAPES.items()}, {})


def check(weights, base, **options):
    refusals.check_alone("these", weights, **{"vision_lora": False} | options)
    refusals.check_against("these", weights, base)


@pytest.mark.parametrize(
    ("weights", "base", "fault"),
    [
        (model({f"{EYE}.weight": None}), model(), f"it lacks {EYE}.weight. Save"),
        (model({HEAD: None}, tie_word_embeddings=True), model(**UNTIED), "it lacks lm_head"),
        (model(**UNTIED), model({HEAD: None}), "an output layer of its own"),
        (model({"v_head.weight": [1, 4]}), model(), "v_head.weight, which the base model lacks"),
        (renamed({"model.": "module.model."}), model(), r"it has module\..* and lacks the base"),
        (model({EMBEDDING: [10, 4]}), model(), r"is \[10, 4\], and the base model's is \[9, 4\]"),
        (model(), model(dtype="F8_E4M3"), "of F8_E4M3"),
        (model(), model(quantization_config={"quant_method": "awq"}), "the base model's is awq"),
        (model({f"{EXPERTS}.0.up": [4]}), model({f"{EXPERTS}.up": [2, 4]}), "is 4 numbers"),
        (
            model(text_config={"rope_parameters": {"rope_theta": 5}}),
            model(rope_theta=7),
            "rope_theta=5, and vLLM keeps the base model's 7",
        ),
        (model(rope_scaling={"factor": 4}), model(rope_scaling=None), "factor=4"),
        (adapter(EYE, (2, 3), (3, 2)), model(), "ignores the adapters of vision layers"),
        (adapter("model.connector.proj"), model(), "ignores the adapters of vision layers"),
        (adapter("model.layers.0.q_proj"), model(), "q_proj, which the base model lacks"),
        (adapter("mtp.q_proj"), model({"mtp.q_proj.weight": [6, 4]}), "the base model lacks"),
        (adapter(up=(5, 2)), model(), r"as \[5, 4\], and the base model's is \[6, 4\]"),
        (adapter(up=None), model(), "has only its factor A"),
        (adapter(down=(0,), up=(0,)), model(), "no adapter of a linear layer"),
        (adapter(more={HEAD: [9, 4]}), model(), "lm_head.weight, beside LoRA's factors"),
        (adapter(more={f"{QUERY}.base_layer.bias": [6]}), model(), "bias, beside LoRA's"),
        (adapter(modules_to_save=["lm_head"]), model(), "has modules_to_save"),
        (adapter(use_dora=True), model(), "has use_dora"),
        (adapter(init_lora_weights="pissa_niter_4"), model(), "changes the base model too"),
    ],
)
def test_what_vllm_would_take_in_part_is_refused_with_its_fault(weights, base, fault):
    with pytest.raises(BadInput, match=f"^vLLM would not serve these whole: .*{fault}"):
        check(weights, base)


@pytest.mark.parametrize(
    ("weights", "base"),
    [
        (model(dtype="F32", use_cache=False), model(use_cache=True)),
        (model(), model({"mtp.fc.weight": [4, 8], "model.rotary_emb.inv_freq": [2]})),
        (
            model(),
            model(
                {"model.layers.1.eh.weight": [4]}, num_hidden_layers=1, num_nextn_predict_layers=1
            ),
        ),
        (model({HEAD: None}), model(text_config={"tie_word_embeddings": True})),
        (model(tie_word_embeddings=True), model({HEAD: None})),
        (model(), renamed({"model.language_model.": "model.", "model.visual": "visual"})),
        (renamed({"model.language_model.": "language_model.model."}), model()),
        (model({f"{EXPERTS}.{n}.up": [4] for n in "01"}), model({f"{EXPERTS}.up": [2, 4]})),
        (model(text_config={"rope_parameters": {"rope_theta": 7.0}}), model(rope_theta=7)),
        (adapter(), model({f"{QUERY}.weight": None, f"{QUERY}.qweight": [4, 1]}, "I32")),
        (adapter("lm_head", up=(9, 2), more={"lm_head.base_layer.weight": [9, 4]}), model()),
    ],
)
def test_what_vllm_takes_whole_is_accepted(weights, base):
    check(weights, base)


def test_an_adapter_of_vision_layers_is_accepted_for_a_server_that_applies_it():
    check(adapter(EYE, (2, 3), (3, 2)), model(), vision_lora=True)


@pytest.mark.parametrize("model_type", ["idefics3", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "llava"])
def test_what_transformers_and_peft_save_is_accepted_unless_it_adapts_vision(model_type, tmp_path):
    import peft
    import torch
    import transformers

    def saved(weights, name, **options):
        weights.save_pretrained(tmp_path / name, **options)
        return read_contents(Files.on_disk(tmp_path / name))

    folder = build(model_type, tmp_path / "base")
    base = read_contents(Files.on_disk(folder))
    loaded = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype="bfloat16")
    check(saved(loaded, "sharded", max_shard_size="10KB"), base)
    assert json.loads((tmp_path / "sharded" / "model.safetensors.index.json").read_text())

    language = {*loaded.get_decoder().modules(), loaded.get_output_embeddings()}
    linear = {name: m for name, m in loaded.named_modules() if isinstance(m, torch.nn.Linear)}
    adapted = peft.get_peft_model(loaded, peft.LoraConfig(target_modules=list(linear)))
    everything = saved(adapted, "lora", save_embedding_layers=False)
    check(everything, base, vision_lora=True)
    for name, layer in linear.items():
        tensors = {k: v for k, v in everything.tensors.items() if f".{name}.lora_" in k}
        alone = Contents("lora", everything.config, tensors)
        if layer in language:
            check(alone, base)
        else:
            with pytest.raises(BadInput, match="vision layers"):
                check(alone, base)
