"""Reads what only PyTorch and transformers can tell: the visible GPUs, and a model's shape.

No weight is read or downloaded. On a machine with GPUs this runs as a process of its own, so that
the CUDA contexts that it makes are gone before anything loads.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import PIL.Image
from pydantic import JsonValue

from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.core.model import Model
from deskfarm.core.weights import ADAPTER_CONFIG
from deskfarm.training import kernels
from deskfarm.training.learner.architectures import vision_weights
from deskfarm.training.memory.inputs import Gpu, ModelShape

_SECONDS = 900
_REFUSED = 2
_WEIGHT_FILES = ("model.safetensors.index.json", "model.safetensors")


class Request(Model):
    model: str
    adapter: Path | None
    screen: tuple[int, int]
    processor: dict[str, JsonValue]
    lora_layers: list[str] | None


class Survey(Model):
    shape: ModelShape
    gpus: list[Gpu]
    downloads: Path
    """The folder into which models are downloaded."""


def survey_apart(request: Request) -> Survey:
    command = [sys.executable, "-m", "deskfarm.training.memory.survey"]
    try:
        done = subprocess.run(
            command, input=request.to_bytes(), capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise FarmFault(f"the GPUs and the model's config were not read in {_SECONDS} s") from error
    # The libraries may print too, so the reply is the last line.
    reply = done.stdout.decode(errors="replace").rstrip().rpartition("\n")[2]
    if done.returncode == _REFUSED:
        raise BadInput(reply)
    if done.returncode:
        cause = done.stderr.decode(errors="replace")[-2000:]
        raise FarmFault(f"the GPUs and the model's config could not be read:\n{cause}")
    return Survey.model_validate_json(reply)


def survey(request: Request) -> Survey:
    import torch
    import transformers
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.errors import StrictDataclassError

    gpus = [_gpu(n) for n in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    if not gpus:
        kernels.hide_from_cpu()
    name = request.model
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        processor = transformers.AutoProcessor.from_pretrained(name)
        tokens, pixels = _screenshot_size(processor, request)
        shape = shape_of(config, tokens, pixels, request.lora_layers)
    except (OSError, ValueError, TypeError, ImportError, StrictDataclassError) as error:
        cause = " ".join(str(error).split())[:400]
        given = ", with this learner.processor" if request.processor else ""
        raise BadInput(
            f"{name} cannot be loaded as a vision-language model{given}: {cause}"
        ) from error
    is_here = Path(name).is_dir() or any(
        isinstance(try_to_load_from_cache(name, file), str) for file in _WEIGHT_FILES
    )
    known = {"is_downloaded": is_here, "start_rank": _rank(request.adapter)}
    return Survey(shape=shape.model_copy(update=known), gpus=gpus, downloads=constants.HF_HUB_CACHE)


def shape_of(
    config: Any, image_tokens: int, image_values: int, lora_layers: list[str] | None = None
) -> ModelShape:
    """`image_values` counts the numbers that the processor makes of one screenshot."""
    import torch
    import transformers

    stored = config.dtype or config.get_text_config().dtype or torch.float32
    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config)
    text, decoder = config.get_text_config(), model.get_decoder()
    vision = getattr(config, "vision_config", None)
    tower = vision_weights(model)
    linear = list(getattr(text, "layer_types", None) or ()).count("linear_attention")
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    kv_heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    experts = getattr(text, "num_experts_per_tok", None) or 1
    vision_layers = getattr(vision, "depth", None) or getattr(vision, "num_hidden_layers", 1)
    patch = 3 * getattr(vision, "patch_size", 16) ** 2 * getattr(vision, "temporal_patch_size", 1)
    adapted = [
        layer.weight
        for name, layer in decoder.named_modules()
        if isinstance(layer, torch.nn.Linear)
        and (not lora_layers or name.rpartition(".")[2] in lora_layers)
    ]
    return ModelShape(
        parameters=_count(model.parameters()),
        vision_parameters=_count(tower),
        layer_parameters=_count(decoder.layers.parameters()),
        stored_bytes=stored.itemsize,
        layers=len(decoder.layers),
        linear_attention_layers=linear,
        hidden=text.hidden_size,
        heads=text.num_attention_heads,
        key_value_heads=kv_heads,
        vocabulary=text.vocab_size,
        context=getattr(text, "max_position_embeddings", None) or sys.maxsize,
        layer_width=max(_width(layer.parameters(), experts) for layer in decoder.layers),
        lora_width=_width(adapted),
        cache_width=2 * (len(decoder.layers) - linear) * kv_heads * head,
        state_bytes=linear and linear * _state_bytes(text),
        feature_width=text.hidden_size * (1 + len(getattr(vision, "deepstack_visual_indexes", ()))),
        vision_layers=vision_layers,
        vision_width=_width(tower) * image_values // (vision_layers * patch * image_tokens),
        image_tokens=image_tokens,
    )


def _count(weights: Any) -> int:
    return sum(weight.numel() for weight in weights)


def _width(weights: Any, experts: int = 1) -> int:
    """A stack of experts' matrices counts once for each expert that a token goes through."""
    matrices = [weight for weight in weights if weight.ndim > 1]
    return sum(sum(each.shape[-2:]) * (experts if each.ndim == 3 else 1) for each in matrices)


def _state_bytes(text: Any) -> int:
    """One gated delta layer keeps a matrix in float32 for each head, and its last few inputs."""
    if not hasattr(text, "linear_num_value_heads"):
        return 0
    values = text.linear_num_value_heads * text.linear_value_head_dim
    keys = text.linear_num_key_heads * text.linear_key_head_dim
    inputs = (2 * keys + values) * (text.linear_conv_kernel_dim - 1)
    return int(4 * values * text.linear_key_head_dim + 2 * inputs)


def _screenshot_size(processor: Any, request: Request) -> tuple[int, int]:
    """The tokens of a turn that is one screenshot, and the numbers that stand for its pixels."""
    if not hasattr(processor, "image_processor"):
        raise ValueError("it has no image processor")
    turn = {"role": "user", "content": [{"type": "image"}]}
    batch = processor(
        text=[processor.apply_chat_template([turn], tokenize=False)],
        images=[[PIL.Image.new("RGB", request.screen)]],
        return_tensors="pt",
        **request.processor,
    )
    return batch["input_ids"].numel(), batch["pixel_values"].numel()


def _rank(adapter: Path | None) -> int | None:
    if adapter is None:
        return None
    try:
        return int(json.loads((adapter / ADAPTER_CONFIG).read_bytes())["r"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"start: {adapter} is no LoRA adapter: its config has no rank") from error


def _gpu(number: int) -> Gpu:
    import torch

    device = torch.cuda.get_device_properties(number)
    try:
        free, total = torch.cuda.mem_get_info(number)
    except RuntimeError:  # Another process has all of it, or has it exclusively.
        free, total = 0, device.total_memory
    return Gpu(uuid=f"GPU-{device.uuid}", total=total, free=free)


if __name__ == "__main__":
    try:
        print(survey(Request.model_validate_json(sys.stdin.buffer.read())).model_dump_json())
    except BadInput as refusal:
        print(refusal)
        sys.exit(_REFUSED)
