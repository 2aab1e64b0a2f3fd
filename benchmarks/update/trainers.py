"""The same update by each trainer: all language weights, a frozen tower, a KL term, and AdamW.

Each function runs in a process of its own, so that the peak of memory is its alone. The optimiser's
state exists before the update, as it does from a job's second step on.
"""

import os
import resource
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import datasets
import PIL.Image
import torch
import transformers
import trl
from safetensors.torch import save_file

from benchmarks.update.samples import Sample
from deskfarm.training.examples import Grpo, RolloutExample
from deskfarm.training.learner import tensors
from deskfarm.training.learner.architectures import vision_weights
from deskfarm.training.learner_group import start_learners
from deskfarm.training.learner_spec import LearnerSetup, LearnerSpec, OptimizerSpec

_OBJECTIVE = Grpo(clip=0.2, kl=0.01, temperature=1)
_OPTIMIZER = OptimizerSpec(max_grad_norm=1e9)


@dataclass(frozen=True)
class Trial:
    model: str
    samples: list[Sample]
    learner: LearnerSpec
    folder: Path
    """Where to leave Adam's first moments, which after one update are a tenth of the gradient."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int


def by_deskfarm(trial: Trial) -> Measured:
    setup = LearnerSetup(trial.model, None, trial.learner, _OPTIMIZER, _OBJECTIVE, seed=0)
    examples = [
        RolloutExample(s.prompt, s.reply, [], s.advantage, [p.read_bytes() for p in s.chat.images])
        for s in trial.samples
    ]
    with start_learners(1) as learners:
        learners.load(setup)
        stored = zip(examples, learners.logprobs(examples), strict=True)
        examples = [replace(example, logprobs=logprobs) for example, logprobs in stored]
        learners.load(setup)  # It must not start with the screenshots' features in its cache.
        learners.update([RolloutExample([1], [1], [0.0], advantage=0)], lr=0)
        began = time.perf_counter()
        learners.update(examples, _OPTIMIZER.lr)
        measured = _measured(began)
        learners.save(trial.folder)
    return measured


def by_trl(trial: Trial, micro_batch: int) -> Measured:
    """TRL is spared its default gradient checkpointing, which would slow it."""
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
    transformers.logging.disable_progress_bar()
    samples = trial.samples
    model = transformers.AutoModelForImageTextToText.from_pretrained(trial.model, dtype="float32")
    for weight in vision_weights(model):
        weight.requires_grad_(False)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizer = _allocated_adamw(list(weights.values()))
    config = trl.GRPOConfig(
        output_dir=str(trial.folder),
        max_steps=1,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=len(samples) // micro_batch,
        num_generations=len(samples),
        beta=_OBJECTIVE.kl,
        loss_type="grpo",
        scale_rewards="none",
        max_grad_norm=_OPTIMIZER.max_grad_norm,
        bf16=trial.learner.precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        gradient_checkpointing=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    tokens = {
        "prompt_ids": [sample.prompt for sample in samples],
        "completion_ids": [sample.reply for sample in samples],
        "logprobs": None,
    }
    rows = [
        {"prompt": s.chat.messages[:-1], "images": list(map(PIL.Image.open, s.chat.images))}
        for s in samples
    ]
    processor = transformers.AutoProcessor.from_pretrained(trial.model, **trial.learner.processor)
    clock = _Clock()
    trainer = _InOrder(
        model=model,
        args=config,
        processing_class=processor,
        train_dataset=datasets.Dataset.from_list([*rows, {"prompt": [], "images": []}]),
        rollout_func=lambda *_: dict(tokens),
        reward_funcs=lambda **_: [sample.advantage for sample in samples],
        optimizers=(optimizer, None),
        callbacks=[clock],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    moments = {
        f"exp_avg/{name}": optimizer.state[w]["exp_avg"].cpu() for name, w in weights.items()
    }
    save_file(moments, trial.folder / "tensors-1.safetensors")
    return clock.measured


def gradient_error(ours: Path, theirs: Path) -> float:
    """The length of the difference between two gradients, over the length of the second."""
    first, second = (
        {name: tensor for name, tensor in tensors.read(folder) if name.startswith("exp_avg/")}
        for folder in (ours, theirs)
    )
    difference = sum((first[name] - second[name]).square().sum() for name in first | second)
    return float((difference / sum(each.square().sum() for each in second.values())).sqrt())


class _InOrder(trl.GRPOTrainer):
    """Takes each row once. TRL would repeat a row, to sample several replies to it.

    TRL also loads a whole batch for each later pass, and ignores it. Those get the last row, which
    is empty, so that they cost no memory.
    """

    def _get_train_sampler(self, dataset: Any = None) -> Any:
        empty = count = len(self.train_dataset) - 1
        return [*range(count), *[empty] * count * (self.args.steps_per_generation - 1)]


class _Clock(transformers.TrainerCallback):
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._began = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.measured = _measured(self._began)


def _allocated_adamw(weights: list[torch.Tensor]) -> torch.optim.Optimizer:
    optimizer = torch.optim.AdamW(
        weights, _OPTIMIZER.lr, _OPTIMIZER.betas, weight_decay=0, fused=True
    )
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    optimizer.step()
    optimizer.zero_grad()
    return optimizer


def _measured(began: float) -> Measured:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        return Measured(time.perf_counter() - began, torch.cuda.max_memory_allocated())
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measured(time.perf_counter() - began, peak)
