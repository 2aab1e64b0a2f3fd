"""One process's part in training. All processes make the same calls, each with its own examples.

Examples go through the model one at a time, so nothing is padded. Their losses are summed, and the
gradient is divided once at the end, so an update does not depend on how its batch was sharded.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, set_seed
from safetensors.torch import load_file, save_file
from torch.distributed.fsdp import FSDPModule

from deskfarm.core.errors import BadInput
from deskfarm.training.examples import Example, Grpo, Objective, RolloutExample, UpdateResult
from deskfarm.training.learner import losses, tensors
from deskfarm.training.learner.encoding import Encoded, Encoder, UnusableExample
from deskfarm.training.learner.model import LogprobModel, distribute, load_model
from deskfarm.training.plan import Plan

Shard = Sequence[Example | None]
"""One process's examples. Every process's shard has the same length, padded with None."""


class Learner:
    def __init__(self, plan: Plan) -> None:
        spec, on_gpu = plan.learner, torch.cuda.is_available()
        if on_gpu and spec.processes > (gpus := torch.cuda.device_count()):
            raise BadInput(f"learner.processes is {spec.processes}, and there are {gpus} GPUs")
        is_half = (spec.precision or ("bf16" if on_gpu else "fp32")) == "bf16"
        self._dtype = torch.bfloat16 if is_half else torch.float32
        self._accelerator = Accelerator(cpu=not on_gpu, mixed_precision="bf16" if is_half else "no")
        self._plan = plan

        set_seed(plan.seed)
        self._model, self._processor = load_model(plan, self._dtype)
        set_seed(plan.seed + 1, device_specific=True)
        self._encoder = Encoder(self._processor, self._model.config, spec.processor)
        self._logprob_model = distribute(LogprobModel(self._model), spec, self._accelerator)
        self._weights = {name: w for name, w in self._model.named_parameters() if w.requires_grad}
        self._optimizer = _adamw(list(self._weights.values()), plan)
        # The KL's reference is these weights as they start, swapped in when it is needed.
        has_kl = isinstance(plan.objective, Grpo) and plan.objective.kl > 0
        self._reference = self._copy_weights() if has_kl else None

    def update(self, shard: Shard, lr: float) -> UpdateResult:
        result, weight = self._forward_backward(shard, learn=True)
        weights = list(self._weights.values())
        # Accelerate averaged the gradients over the processes, and the sum is needed here.
        for each in weights:
            each.grad.mul_(self._accelerator.num_processes / weight)
        clipped = torch.nn.utils.clip_grad_norm_(weights, self._plan.optimizer.max_grad_norm)
        norm = tensors.gather(clipped).item()
        if not math.isfinite(norm):
            raise BadInput("the gradient is not finite: start a new job with a lower optimizer.lr")
        for group in self._optimizer.param_groups:
            group["lr"] = lr
        self._optimizer.step()
        self._optimizer.zero_grad()
        return UpdateResult(result.metrics | {"grad_norm": norm, "lr": lr}, result.skipped)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def evaluate(self, shard: Shard) -> UpdateResult:
        return self._forward_backward(shard, learn=False)[0]

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def logprobs(self, shard: Shard) -> list[list[float] | None]:
        self._logprob_model.eval()
        scored = [self._logprobs(self._encode(example, Counter())) for example in shard]
        return [logprobs.tolist() if is_real else None for logprobs, is_real in scored]

    def check_tokens(self, example: RolloutExample, text: str) -> None:
        self._encoder.check_tokens(example, text)

    def save(self, folder: Path) -> None:
        """Saves everything that the next update depends on: weights, optimiser and random state."""
        state = {f"weight/{name}": weight for name, weight in self._weights.items()}
        for name, weight in self._weights.items():
            moments = self._optimizer.state.get(weight, {})
            state |= {f"{kind}/{name}": moment for kind, moment in moments.items()}
        tensors.write(state, folder, is_writer=self._accelerator.is_main_process)
        rng = {"cpu": torch.get_rng_state()}
        rng |= {"cuda": torch.cuda.get_rng_state()} if torch.cuda.is_available() else {}
        save_file(rng, self._rng_file(folder))

    def restore(self, folder: Path) -> None:
        self._reshard()
        for key, tensor in tensors.read(folder):
            kind, _, name = key.partition("/")
            weight = self._weights[name]
            placed = tensor if kind == "step" else tensors.shard_like(weight, tensor)
            if kind == "weight":
                tensors.local(weight).copy_(tensors.local(placed))
            else:
                self._optimizer.state[weight][kind] = placed.clone()
        if self._rng_file(folder).exists():  # It is missing if fewer processes saved.
            rng = load_file(self._rng_file(folder))
            torch.set_rng_state(rng["cpu"])
            if "cuda" in rng and torch.cuda.is_available():
                torch.cuda.set_rng_state(rng["cuda"])

    def export(self, folder: Path) -> None:
        """Writes a PEFT adapter or a whole model, in the form that transformers and vLLM load."""
        self._reshard()
        is_main, is_lora = self._accelerator.is_main_process, self._plan.learner.method == "lora"
        state = self._weights if is_lora else self._model.state_dict(keep_vars=True)
        gathered = {}  # Tensors are keyed by identity, so that tied weights stay one tensor.
        for sharded in {id(tensor): tensor for tensor in state.values()}.values():
            tensor = tensors.gather(sharded)
            if is_main:
                is_narrowed = tensor.is_floating_point() and not is_lora
                gathered[id(sharded)] = tensor.to("cpu", self._dtype if is_narrowed else None)
        if is_main:
            named = {name: gathered[id(tensor)] for name, tensor in state.items()}
            options = {"save_embedding_layers": False} if is_lora else {}
            self._model.save_pretrained(folder, state_dict=named, **options)
            if not is_lora:
                self._processor.save_pretrained(folder)

    def _forward_backward(self, shard: Shard, *, learn: bool) -> tuple[UpdateResult, float]:
        references = self._reference_logprobs(shard)
        self._logprob_model.train(learn)
        sums, skipped = Counter[str](), Counter[str]()
        for number, (example, reference) in enumerate(zip(shard, references, strict=True), 1):
            with self._syncing(is_last=number == len(shard)):
                logprobs, is_real = self._logprobs(self._encode(example, skipped))
                total = 0 * logprobs.sum()
                if is_real:
                    loss = _loss(logprobs, reference, example, self._plan.objective)
                    sums.update({"loss": loss.total.item(), "weight": loss.weight, **loss.metrics})
                    total = loss.total
                if learn:
                    self._accelerator.backward(total)
        self._reshard()
        all_sums, all_skipped = Counter[str](), Counter[str]()
        for rank_sums, rank_skipped in gather_object([(sums, skipped)]):
            all_sums.update(rank_sums)
            all_skipped.update(rank_skipped)
        if not (weight := all_sums.pop("weight", 0)):
            raise BadInput(f"no example of a batch could be used: {next(iter(all_skipped))}")
        means = {name: total / weight for name, total in all_sums.items()}
        return UpdateResult(means, all_skipped, weight), weight

    def _encode(self, example: Example | None, skipped: Counter[str]) -> Encoded | None:
        try:
            return None if example is None else self._encoder.encode(example)
        except UnusableExample as cause:
            skipped[str(cause)] += 1
            return None

    def _logprobs(self, encoded: Encoded | None) -> tuple[torch.Tensor, bool]:
        objective = self._plan.objective
        temperature = objective.temperature if isinstance(objective, Grpo) else 1
        run = encoded or self._encoder.dummy()
        return self._logprob_model(run, temperature, self._accelerator.device), encoded is not None

    def _reference_logprobs(self, shard: Shard) -> list[torch.Tensor | None]:
        if self._reference is None:
            return [None] * len(shard)
        self._logprob_model.eval()
        with torch.no_grad(), self._using_weights(self._reference):
            return [self._logprobs(self._encode(example, Counter()))[0] for example in shard]

    @contextmanager
    def _using_weights(self, weights: list[torch.Tensor]) -> Iterator[None]:
        own = self._copy_weights()
        self._set_weights(weights)
        try:
            yield
        finally:
            self._set_weights(own)

    def _copy_weights(self) -> list[torch.Tensor]:
        return [tensors.local(weight).to("cpu", copy=True) for weight in self._weights.values()]

    def _set_weights(self, values: list[torch.Tensor]) -> None:
        self._reshard()
        for weight, value in zip(self._weights.values(), values, strict=True):
            tensors.local(weight).copy_(value)

    def _reshard(self) -> None:
        """FSDP keeps its outermost unit gathered after a forward pass, and would miss a change."""
        if isinstance(self._logprob_model, FSDPModule):
            self._logprob_model.reshard()

    def _syncing(self, *, is_last: bool) -> AbstractContextManager[Any]:
        """Only DDP defers the reduction, since FSDP would then hold whole gradients."""
        is_now = is_last or isinstance(self._logprob_model, FSDPModule)
        return nullcontext() if is_now else self._accelerator.no_sync(self._logprob_model)

    def _rng_file(self, folder: Path) -> Path:
        return folder / f"random-{self._accelerator.process_index}.safetensors"


def _loss(
    logprobs: torch.Tensor,
    reference: torch.Tensor | None,
    example: Example | None,
    objective: Objective,
) -> losses.Loss:
    if isinstance(objective, Grpo) and isinstance(example, RolloutExample):
        return losses.grpo(logprobs, reference, example, objective)
    return losses.cross_entropy(logprobs)


def _adamw(weights: list[torch.Tensor], plan: Plan) -> torch.optim.Optimizer:
    """Biases and the gains of norms do not decay."""
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": plan.optimizer.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=plan.optimizer.betas)
