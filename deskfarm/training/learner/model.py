"""Loads a model, chooses its trainable weights, and distributes it over the processes."""

from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from accelerate import Accelerator
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from deskfarm.core.errors import BadInput
from deskfarm.training.learner.architectures import vision_weights
from deskfarm.training.learner_spec import LearnerSetup, LearnerSpec


def load_model(setup: LearnerSetup, dtype: torch.dtype) -> tuple[Any, Any]:
    """Returns the model, with gradients enabled on its trainable weights, and its processor."""
    spec, adapter = setup.learner, setup.adapter
    source = str(setup.start) if setup.start and not adapter else setup.model
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoProcessor.from_pretrained(source)
        model = transformers.AutoModelForImageTextToText.from_pretrained(source, dtype=dtype)
    except (OSError, ValueError, ImportError) as error:
        cause = " ".join(str(error).split())[:400]
        raise BadInput(f"{source} cannot be loaded as a vision-language model: {cause}") from error
    if spec.recompute:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if adapter:
        model = _with_adapter(model, adapter, spec)
    elif spec.method == "lora":
        model = peft.get_peft_model(model, _lora(model, spec))
    if spec.method == "full":
        model.requires_grad_(True)
        for weight in vision_weights(model):
            weight.requires_grad_(spec.train_vision)
    return model, processor


def distribute(logprob_model: Any, spec: LearnerSpec, accelerator: Accelerator) -> Any:
    """Trainable weights are kept in float32, since bfloat16 would round a small update away."""
    if not (spec.fsdp and accelerator.num_processes > 1):
        _widen(logprob_model, accelerator.device)
        return accelerator.prepare(logprob_model)
    # Accelerate's own FSDP plugin is ignored on a CPU. Sharding here lets tests run the GPUs' code.
    mesh = init_device_mesh(accelerator.device.type, (accelerator.num_processes,))
    computed = torch.bfloat16 if accelerator.mixed_precision == "bf16" else torch.float32
    policy = MixedPrecisionPolicy(computed, torch.float32, cast_forward_inputs=False)
    # The vision tower stays in the outermost unit, which every process enters in every pass.
    for unit in [*logprob_model.model.get_decoder().layers, logprob_model]:
        _widen(unit, accelerator.device)
        fully_shard(unit, mesh=mesh, mp_policy=policy)
    return logprob_model


def _widen(module: torch.nn.Module, device: torch.device) -> None:
    """A weight is moved first, or every process would hold float32 copies in host memory."""
    for weight in module.parameters():
        if weight.requires_grad and weight.dtype != torch.float32:
            weight.data = weight.data.to(device).float()


def _lora(model: Any, spec: LearnerSpec) -> peft.LoraConfig:
    """Only the language model is adapted, because vLLM ignores an adapter's other layers."""
    linear = {
        layer for layer in model.get_decoder().modules() if isinstance(layer, torch.nn.Linear)
    }
    names = [name for name, layer in model.named_modules() if layer in linear]
    if spec.lora.layers:
        known = sorted({name.rpartition(".")[2] for name in names})
        if unknown := set(spec.lora.layers) - set(known):
            raise BadInput(f"learner.lora.layers: {min(unknown)} is none of {', '.join(known)}")
        names = [name for name in names if name.rpartition(".")[2] in spec.lora.layers]
    return peft.LoraConfig(
        r=spec.lora.rank,
        lora_alpha=spec.lora.alpha,
        lora_dropout=spec.lora.dropout,
        target_modules=names,
    )


def _with_adapter(model: Any, adapter: Path, spec: LearnerSpec) -> Any:
    try:
        config = peft.LoraConfig.from_pretrained(str(adapter))
        config.lora_dropout = spec.lora.dropout
        adapted = peft.PeftModel.from_pretrained(model, adapter, config=config, is_trainable=True)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:400]
        raise BadInput(f"start: {adapter} is no LoRA adapter of this model: {cause}") from error
    return adapted if spec.method == "lora" else adapted.merge_and_unload()
