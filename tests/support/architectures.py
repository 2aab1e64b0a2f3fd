"""Tiny random models of other architectures, with the tiny model's tokens and template."""

import copy

from tests.support import tiny

_TEXT = {
    "hidden_size": 32,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "head_dim": 16,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.2,
    "vocab_size": 264,
    "bos_token_id": None,
    "eos_token_id": tiny.END,
    "pad_token_id": None,
    "rope_parameters": {"rope_type": "default", "rope_theta": 100, "mrope_section": [2, 3, 3]},
}
_EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "partial_rotary_factor": 1,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
_VISION = {"depth": 2, "num_heads": 2, "patch_size": 4, "initializer_range": 0.2}
_LATER_VISION = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32}
_QWEN3_VISION = _LATER_VISION | {"num_position_embeddings": 16}
_DEEPSTACK = _QWEN3_VISION | {"deepstack_visual_indexes": [0]}
_QWEN = {
    "qwen2_vl": ({}, {"embed_dim": 16, "hidden_size": 32}),
    "qwen2_5_vl": ({}, _LATER_VISION | {"window_size": 16, "fullatt_block_indexes": [1]}),
    "qwen3_vl": ({}, _DEEPSTACK),
    "qwen3_vl_moe": (_EXPERTS, _DEEPSTACK),
    "qwen3_5": (_HYBRID, _QWEN3_VISION),
    "qwen3_5_moe": (_HYBRID | _EXPERTS | {"shared_expert_intermediate_size": 16}, _QWEN3_VISION),
}
_TEMPLATE = tiny._TEMPLATE.replace("'<image>'", "'<|vision_start|><|image_pad|><|vision_end|>'")


def build(model_type, folder):
    import torch
    import transformers

    if model_type == "idefics3":
        return tiny.build_model(folder)
    config, processor = _llava() if model_type == "llava" else _qwen(model_type)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def _qwen(model_type):
    import transformers

    tokenizer = tiny._tokenizer()
    names = ("image_pad", "video_pad", "vision_start", "vision_end")
    tokenizer.add_tokens([f"<|{name}|>" for name in names], special_tokens=True)
    text, vision = _QWEN[model_type]
    config = transformers.AutoConfig.for_model(
        model_type,
        text_config=copy.deepcopy(_TEXT | text),
        vision_config=_VISION | vision,
        **{f"{n.removesuffix('_pad')}_token_id": id_ for id_, n in enumerate(names, 260)},
    )
    size = {"shortest_edge": 64, "longest_edge": 4096}
    images = transformers.Qwen2VLImageProcessor(patch_size=4, size=size)
    videos = transformers.Qwen2VLVideoProcessor()
    return config, transformers.Qwen2VLProcessor(images, tokenizer, videos, chat_template=_TEMPLATE)


def _llava():
    import transformers

    text = {key: value for key, value in _TEXT.items() if key != "rope_parameters"}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        text_config={"model_type": "llama", **text},
        vision_config={**vision, "num_hidden_layers": 2, "image_size": 32, "patch_size": 16},
        image_token_index=tiny.IMAGE,
    )
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    options = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, transformers.LlavaProcessor(
        images, tiny._tokenizer(), patch_size=16, chat_template=tiny._TEMPLATE, **options
    )
