"""The published sizes of two models that are too large to run in a test, and machines for them."""

from functools import cache

from deskfarm.training.memory.inputs import GIB, Disk, Gpu, Machine
from deskfarm.training.memory.survey import shape_of

QWEN3_VL, QWEN3_5 = "Qwen/Qwen3-VL-8B-Instruct", "Qwen/Qwen3.5-9B"
H100_BYTES = 81_559 * 2**20
SCREENSHOT_TOKENS = 60 * 34
"""Both models make a token of each 32 by 32 pixels of a screen of 1920 by 1080."""

_VISION = {"depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "out_hidden_size": 4096}
_TEXT = {"hidden_size": 4096, "intermediate_size": 12_288, "max_position_embeddings": 262_144}
_CONFIGS = {
    QWEN3_VL: {
        "model_type": "qwen3_vl",
        "vision_config": _VISION | {"deepstack_visual_indexes": [8, 16, 24]},
        "text_config": _TEXT
        | {"vocab_size": 151_936, "num_hidden_layers": 36, "head_dim": 128}
        | {"num_attention_heads": 32, "num_key_value_heads": 8},
    },
    QWEN3_5: {
        "model_type": "qwen3_5",
        "vision_config": _VISION,
        "text_config": _TEXT
        | {"vocab_size": 248_320, "num_hidden_layers": 32, "head_dim": 256}
        | {"num_attention_heads": 16, "num_key_value_heads": 4, "full_attention_interval": 4}
        | {"linear_num_key_heads": 16, "linear_num_value_heads": 32},
    },
}


@cache
def shape(model):
    import transformers

    config = transformers.AutoConfig.for_model(**_CONFIGS[model], dtype="bfloat16")
    return shape_of(config, SCREENSHOT_TOKENS, SCREENSHOT_TOKENS * 32 * 32 * 3 * 2)


def cards(*free_gib):
    """80 GB cards, each with this much free, or with None all but a CUDA context."""
    rooms = (H100_BYTES - GIB // 2 if free is None else free * GIB for free in free_gib)
    return [Gpu(uuid=f"GPU-{n}", total=H100_BYTES, free=free) for n, free in enumerate(rooms)]


def machine(gpus, *, serves=False, memory_gib=1000, **changes):
    """`gpus` is a list of cards, or a number of idle ones."""
    disk = Disk(device=1, free=4000 * GIB)
    fields = {
        "gpus": cards(*[None] * gpus) if isinstance(gpus, int) else gpus,
        "memory": memory_gib * GIB,
        "server_home": disk if serves else None,
    }
    return Machine(**fields | {"scratch": disk, "downloads": disk, "store": disk} | changes)
