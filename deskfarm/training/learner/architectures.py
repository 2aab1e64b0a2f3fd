"""What may be assumed of a model. One that is not listed here reads one example at a time."""

from typing import Any

PACKABLE = frozenset(
    {"idefics3", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"}
)
"""These encode each image by itself, attend to images causally, and leave their logits as the head
gives them. A test compares each one's packed gradients with those of single examples.
"""


def is_packable(config: Any) -> bool:
    return config.model_type in PACKABLE


def vision_weights(model: Any) -> list[Any]:
    """The weights of the vision tower, and of whatever connects it to the language model."""
    language = (model.get_decoder(), model.get_output_embeddings())
    language_ids = {id(weight) for part in language for weight in part.parameters()}
    return [weight for weight in model.parameters() if id(weight) not in language_ids]


def break_even(model: Any) -> float | None:
    """The length at which causal attention costs as much as the model's linear layers.

    It is None if a mask cannot keep a row's branches apart, as in a recurrent layer.
    """
    text = model.config.get_text_config()
    kinds = set(getattr(text, "layer_types", None) or ["full_attention"])
    if kinds != {"full_attention"} or getattr(text, "sliding_window", None):
        return None
    layers = model.get_decoder().layers
    weights = sum(weight.numel() for weight in layers.parameters() if weight.ndim == 2)
    return float(weights / len(layers) / text.hidden_size)
