"""What vLLM loads of a base model, and the names under which it takes each tensor."""

import math
import re
from collections.abc import Mapping
from typing import Any

from deskfarm.inference.weights.contents import Contents, Tensor

FLOATS = ("F64", "F32", "F16", "BF16")
"""vLLM converts between these. Any other type is that of quantised weights."""

_SYNONYMS = (
    ("model.language_model.", "language_model.model."),
    ("model.visual.", "visual."),
    ("model.vision_tower.", "vision_tower."),
    ("model.multi_modal_projector.", "multi_modal_projector."),
    ("lm_head.", "language_model.lm_head."),
)
"""Prefixes in transformers' modules and in older checkpoints. vLLM takes either."""

_NOT_LOADED = re.compile(r"(^|\.)(mtp\..*|rotary_(pos_)?emb\.\w+|position_ids)$")
"""Heads for speculative decoding, which transformers drops, and buffers that are computed."""

_LAYER = re.compile(r"\blayers\.(\d+)\.")


def section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    found = config.get(key)
    return found if isinstance(found, dict) else {}


def is_head(name: str) -> bool:
    return name.split(".")[-2:] == ["lm_head", "weight"]


def says_tied(config: Mapping[str, Any]) -> bool | None:
    """Whether the output layer is the embedding, or None if the configuration does not say."""
    key = "tie_word_embeddings"
    said = config.get(key, section(config, "text_config").get(key))
    return None if said is None else bool(said)


class Base:
    def __init__(self, contents: Contents) -> None:
        self.config = contents.config
        text = section(self.config, "text_config") or self.config
        # Some models keep their heads for speculative decoding as further layers.
        has_more = text.get("num_nextn_predict_layers")
        self._layers: float = text.get("num_hidden_layers", math.inf) if has_more else math.inf
        self.tensors: dict[str, Tensor] = {
            name: tensor for name, tensor in contents.tensors.items() if self.is_loaded(name)
        }
        self._layer_names = {name.rpartition(".")[0] for name in self.tensors}
        self._renames = [*_SYNONYMS, *((old, new) for new, old in _SYNONYMS)]
        if any(name.startswith("visual.") for name in self.tensors):
            self._renames.append(("model.language_model.", "model."))  # As in Qwen2.5-VL.

    def is_loaded(self, name: str) -> bool:
        layer = _LAYER.search(name)
        return not (_NOT_LOADED.search(name) or (layer and int(layer[1]) >= self._layers))

    def own_name(self, name: str) -> str:
        """The base's name for a tensor, or `name` if the base has no such layer."""
        renamed = (to + name.removeprefix(at) for at, to in self._renames if name.startswith(at))
        return next((each for each in (name, *renamed) if self.has_layer_of(each)), name)

    def has_layer_of(self, name: str) -> bool:
        """A quantised layer may have no tensor called `weight`."""
        return name.rpartition(".")[0] in self._layer_names
