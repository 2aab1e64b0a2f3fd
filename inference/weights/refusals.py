"""Refuses weights that vLLM would take only in part. Nothing here does I/O.

vLLM only logs that a reload lacked a tensor, and goes on with the one that it had. It checks just
the last word of an adapter's layer, and skips a layer that it does not find. It never reads a
reloaded model's configuration.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from deskfarm.core.errors import BadInput
from deskfarm.inference.weights.base_model import FLOATS, Base, is_head, says_tied, section
from deskfarm.inference.weights.contents import Contents, Tensor

_FACTOR = re.compile(r"(?:base_model\.model\.)?(.+)\.lora_(?:([AB])\.weight|embedding_([AB]))")
_FROZEN_EMBEDDING = (".embed_tokens.base_layer.weight", ".lm_head.base_layer.weight")
"""PEFT saves these beside an adapter of the embeddings. They are the base's own."""
_VISION = re.compile(
    r"(^|\.)(visual|vision_\w+|embed_vision|connector|\w+_projector|mlp1|resampler|vpm)\."
)
_VARIANTS = (
    *("use_dora", "lora_bias", "modules_to_save", "trainable_token_indices"),
    *("alora_invocation_tokens", "layer_replication", "use_bdlora", "use_qalora"),
)
_CHANGES_THE_BASE = ("pissa", "olora", "corda", "loftq")
_ARITHMETIC = (
    *("rope_theta", "factor", "partial_rotary_factor", "mrope_section", "mrope_interleaved"),
    *("rms_norm_eps", "layer_norm_eps", "hidden_act", "sliding_window", "layer_types"),
    *("num_attention_heads", "num_key_value_heads", "num_heads", "num_experts_per_tok"),
    *("image_token_id", "deepstack_visual_indexes"),
)
"""Settings that change what a model computes, and not the shape of any tensor."""
_MERGE = "merge the adapter, and publish the whole model"


def check_alone(where: str, contents: Contents, *, vision_lora: bool) -> None:
    """Raises `BadInput` for what shows without the base model."""
    if contents.kind == "lora":
        _refuse(where, _adapter_faults(contents, vision_lora))


def check_against(where: str, contents: Contents, base: Contents) -> None:
    """Raises `BadInput` unless a server that started with `base` would apply all of `contents`."""
    faults = _layer_faults if contents.kind == "lora" else _model_faults
    _refuse(where, faults(contents, Base(base)))


def _refuse(where: str, faults: Iterator[str]) -> None:
    if fault := next(faults, None):
        raise BadInput(f"vLLM would not serve {where} whole: {fault}")


def _adapter_faults(adapter: Contents, vision_lora: bool) -> Iterator[str]:
    for key in _VARIANTS:
        if adapter.config.get(key):
            yield f"the adapter has {key}, and vLLM applies plain LoRA: {_MERGE}"
    if (start := str(adapter.config.get("init_lora_weights"))).startswith(_CHANGES_THE_BASE):
        yield f"init_lora_weights={start} changes the base model too: {_MERGE}"
    names = [name for name in adapter.tensors if not name.endswith(_FROZEN_EMBEDDING)]
    if others := [name for name in names if not _FACTOR.fullmatch(name)]:
        yield f"the adapter has {_some(others)}, beside LoRA's factors: {_MERGE}"
    layers = _factors(adapter)
    if not vision_lora and (seeing := [name for name in layers if _VISION.search(f"{name}.")]):
        yield (
            f"it adapts {_some(seeing)}, and vLLM ignores the adapters of vision layers. Adapt "
            "only the language model, or, for a server with --enable-tower-connector-lora, publish "
            "with vision_lora=True"
        )
    for layer, factors in layers.items():
        if len(factors) == 1:
            yield f"{layer} has only its factor {min(factors)}"
        elif not _is_low_rank_pair(factors["A"], factors["B"]):
            shapes = f"{factors['A'].shape} and {factors['B'].shape}"
            yield f"the factors of {layer} are {shapes}, which is no adapter of a linear layer"


def _is_low_rank_pair(down: Tensor, up: Tensor) -> bool:
    return len(down.shape) == len(up.shape) == 2 and 0 < down.shape[0] == up.shape[1]


def _factors(adapter: Contents) -> dict[str, dict[str, Tensor]]:
    """Each adapted layer's `A` and `B`."""
    layers = defaultdict[str, dict[str, Tensor]](dict)
    for name, tensor in adapter.tensors.items():
        if match := _FACTOR.fullmatch(name):
            layers[match[1]][match[2] or match[3]] = tensor
    return layers


def _layer_faults(adapter: Contents, base: Base) -> Iterator[str]:
    # A checkpoint may lay its experts out otherwise than PEFT does, and may have no output layer.
    layers = {k: v for k, v in _factors(adapter).items() if ".experts" not in k}
    names = {layer: base.own_name(f"{layer}.weight") for layer in layers}
    if unknown := [
        k for k, name in names.items() if not (base.has_layer_of(name) or is_head(name))
    ]:
        yield (
            f"it adapts {_some(unknown)}, which the base model lacks. Train the adapter on that "
            "model, with the class that its config.json names"
        )
    for layer, factors in layers.items():
        weight = base.tensors.get(names[layer])
        if weight and weight.dtype in FLOATS and len(factors) == 2:
            shape = factors["B"].shape[:1] + factors["A"].shape[1:]
            if weight.shape != (shape[::-1] if layer.endswith("embed_tokens") else shape):
                yield f"it adapts {layer} as {shape}, and the base model's is {weight.shape}"


def _model_faults(model: Contents, base: Base) -> Iterator[str]:
    ours = {base.own_name(name): t for name, t in model.tensors.items() if base.is_loaded(name)}
    theirs = base.tensors
    is_tied = says_tied(base.config)
    if not any(map(is_head, theirs)) or (says_tied(model.config) if is_tied is None else is_tied):
        if says_tied(model.config) is False and any(map(is_head, ours)):
            yield "it has an output layer of its own, and the base model uses its embedding as that"
        ours, theirs = ({k: t for k, t in d.items() if not is_head(k)} for d in (ours, theirs))
    if (kind := _quantisation(model.config)) != (base_kind := _quantisation(base.config)):
        yield f"its quantisation is {kind}, and the base model's is {base_kind}"
    yield from _tensor_faults(_forms(ours), _forms(theirs))
    settings, base_settings = _arithmetic(model.config), _arithmetic(base.config)
    for key in sorted(settings.keys() & base_settings.keys()):
        if settings[key] != base_settings[key]:
            yield (
                f"its config.json has {key}={settings[key]}, and vLLM keeps the base model's "
                f"{base_settings[key]}. Serve this folder as policy.model instead"
            )


def _tensor_faults(ours: Mapping[str, str], theirs: Mapping[str, str]) -> Iterator[str]:
    missing, unknown = theirs.keys() - ours.keys(), ours.keys() - theirs.keys()
    if missing and unknown:
        yield f"it has {_some(unknown)}, and lacks the base model's {_some(missing)}"
    elif missing:
        yield f"it lacks {_some(missing)}. Save every tensor, the frozen ones too"
    elif unknown:
        yield f"it has {_some(unknown)}, which the base model lacks"
    elif changed := [name for name in ours if ours[name] != theirs[name]]:
        first = min(changed)
        yield f"{first} is {ours[first]}, and the base model's is {theirs[first]}"


def _forms(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    """What must match of each tensor. A layer's experts may be saved apart or stacked."""
    forms, experts = {}, Counter[str]()
    for name, tensor in tensors.items():
        layer, is_expert, _ = name.partition(".experts.")
        if is_expert:
            experts[f"{layer}.experts"] += math.prod(tensor.shape)
        else:
            forms[name] = f"{tensor.shape}{'' if tensor.dtype in FLOATS else f' of {tensor.dtype}'}"
    return forms | {name: f"{count:,} numbers" for name, count in experts.items()}


def _quantisation(config: Mapping[str, Any]) -> object:
    return section(config, "quantization_config").get("quant_method", "none")


def _arithmetic(config: Mapping[str, Any]) -> dict[str, object]:
    """Versions of transformers nest these differently, and leave out different defaults."""
    text = {**config, **section(config, "text_config")}
    rope = {**section(text, "rope_scaling"), **section(text, "rope_parameters")}
    parts = {"": {"factor": 1, **text, **rope}, "vision_config.": section(config, "vision_config")}
    return {
        prefix + key: part[key]
        for prefix, part in parts.items()
        for key in _ARITHMETIC
        if part.get(key) is not None
    }


def _some(names: Collection[str]) -> str:
    return min(names) + (f" and {len(names) - 1} more" if len(names) > 1 else "")
