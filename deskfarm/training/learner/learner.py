"""One process's part in training. All processes make the same calls, each with its own examples.

The examples' losses are summed, and the gradient is divided once at the end, so an update does not
depend on how its batch was sharded or packed.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, set_seed
from safetensors.torch import load_file, save_file
from torch.distributed.fsdp import FSDPModule

from deskfarm.core.errors import BadInput
from deskfarm.training import kernels
from deskfarm.training.examples import Example, Grpo, Objective, RolloutExample, UpdateResult
from deskfarm.training.learner import architectures, losses, sizes, tensors
from deskfarm.training.learner.encoding import Encoded, Encoder, UnusableExample
from deskfarm.training.learner.logprobs import LogprobModel, PackedLogprobModel
from deskfarm.training.learner.micro_batches import MicroBatch
from deskfarm.training.learner.model import distribute, load_model
from deskfarm.training.learner.packing import DEFAULT_BUDGET
from deskfarm.training.learner_spec import LearnerSetup

Shard = Sequence[Example]
"""One process's part of a batch, which may be empty."""
Logprobs = dict[int, torch.Tensor]
"""The logprobs of each usable example's reply, by the example's number in its shard."""


@dataclass(frozen=True)
class _Work:
    """A shard, ready for the model."""

    usable: list[int]
    """The numbers in the shard of the examples that the micro-batches count through."""
    micro_batches: list[MicroBatch]
    skipped: Counter[str]


class Learner:
    def __init__(self, setup: LearnerSetup) -> None:
        spec, on_gpu = setup.learner, torch.cuda.is_available()
        if not on_gpu:
            kernels.hide_from_cpu()
        is_half = sizes.is_bfloat16(spec, on_gpu=on_gpu)
        self._dtype = torch.bfloat16 if is_half else torch.float32
        self._accelerator = Accelerator(cpu=not on_gpu, mixed_precision="bf16" if is_half else "no")
        self._setup = setup

        set_seed(setup.seed)
        self._model, self._processor = load_model(setup, self._dtype)
        set_seed(setup.seed + 1, device_specific=True)
        self._encoder = Encoder(self._processor, self._model.config, spec.processor)
        self._reader = self._wrap()
        self._distributed = distribute(self._reader, spec, self._accelerator)
        self._weights = {name: w for name, w in self._model.named_parameters() if w.requires_grad}
        self._optimizer = _adamw(list(self._weights.values()), setup)
        # The KL's reference is these weights as they start, swapped in when it is needed.
        has_kl = isinstance(setup.objective, Grpo) and setup.objective.kl > 0
        local = map(tensors.local, self._weights.values())
        self._reference = [weight.to("cpu", copy=True) for weight in local] if has_kl else None

    def update(self, shard: Shard, lr: float) -> UpdateResult:
        result = self._forward_backward(shard, learn=True)
        if not result.weight:
            raise BadInput(f"no example of a batch could be used: {next(iter(result.skipped))}")
        weights = list(self._weights.values())
        # Accelerate averaged the gradients over the processes, and the sum is needed here.
        for each in weights:
            each.grad.mul_(self._accelerator.num_processes / result.weight)
        clipped = torch.nn.utils.clip_grad_norm_(weights, self._setup.optimizer.max_grad_norm)
        norm = tensors.gather(clipped).item()
        if not math.isfinite(norm):
            raise BadInput("the gradient is not finite: start a new job with a lower optimizer.lr")
        for group in self._optimizer.param_groups:
            group["lr"] = lr
        self._optimizer.step()
        self._optimizer.zero_grad()
        return replace(result, metrics=result.metrics | {"grad_norm": norm, "lr": lr})

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def evaluate(self, shard: Shard) -> UpdateResult:
        return self._forward_backward(shard, learn=False)

    def logprobs(self, shard: Shard) -> list[list[float] | None]:
        with self._working_on(shard) as work:
            found = self._infer(work)
        return [found[n].tolist() if n in found else None for n in range(len(shard))]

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
            is_whole = kind == "step"
            placed = tensor.to(weight.device) if is_whole else tensors.shard_like(weight, tensor)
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
        is_main, is_lora = self._accelerator.is_main_process, self._setup.learner.method == "lora"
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

    def _wrap(self) -> LogprobModel:
        objective, images = self._setup.objective, self._encoder.images
        temperature = objective.temperature if isinstance(objective, Grpo) else 1
        if not architectures.is_packable(self._model.config):
            return LogprobModel(self._model, images, temperature)
        budget = self._setup.learner.micro_batch or DEFAULT_BUDGET
        return PackedLogprobModel(self._model, images, temperature, budget, self._dtype)

    def _forward_backward(self, shard: Shard, *, learn: bool) -> UpdateResult:
        sums = Counter[str]()
        with self._working_on(shard) as work:
            references = self._reference_logprobs(work)
            self._distributed.train(learn)
            for batch in self._reader.prepared(work.micro_batches):
                with self._syncing(is_last=batch is work.micro_batches[-1]):
                    total, replies = self._forward(batch, work)
                    for number, logprobs in replies.items():
                        reference = references.get(number)
                        loss = _loss(logprobs, reference, shard[number], self._setup.objective)
                        sums.update({"loss": loss.total.item(), "weight": loss.weight})
                        sums.update(loss.metrics)
                        total = total + loss.total
                    if learn:
                        self._accelerator.backward(total)
        return _combined(gather_object([(sums, work.skipped)]))

    @contextmanager
    def _working_on(self, shard: Shard) -> Iterator[_Work]:
        """Every process makes as many passes, since FSDP gathers weights from all in each one."""
        encoded, skipped = dict[int, Encoded](), Counter[str]()
        for number, example in enumerate(shard):
            try:
                encoded[number] = self._encoder.encode(example)
            except UnusableExample as cause:
                skipped[str(cause)] += 1
        batches = self._reader.split(list(encoded.values()))
        [dummy] = self._reader.split([self._encoder.dummy()])
        passes = max(gather_object([len(batches)]))
        batches += [replace(dummy, numbers=[]) for _ in range(passes - len(batches))]
        try:
            yield _Work(list(encoded), batches, skipped)
        finally:
            self._reader.end_batch()
        self._reshard()

    def _forward(self, batch: MicroBatch, work: _Work) -> tuple[torch.Tensor, Logprobs]:
        """Returns a zero from which a backward pass reaches every weight, and the logprobs."""
        flat = self._distributed(batch, self._accelerator.device)
        replies = flat.split([example.reply_length for example in batch.examples])
        numbers = [work.usable[number] for number in batch.numbers]
        return 0 * flat.sum(), dict(zip(numbers, replies, strict=False))

    def _infer(self, work: _Work) -> Logprobs:
        self._distributed.eval()
        logprobs: Logprobs = {}
        with torch.no_grad():
            for batch in self._reader.prepared(work.micro_batches):
                logprobs |= self._forward(batch, work)[1]
        return logprobs

    def _reference_logprobs(self, work: _Work) -> Logprobs:
        if self._reference is None:
            return {}
        self._swap(self._reference)
        try:
            return self._infer(work)
        finally:
            self._swap(self._reference)

    def _swap(self, held: list[torch.Tensor]) -> None:
        """Exchanges the weights with `held` one at a time, so that no third copy is needed."""
        self._reshard()
        for number, weight in enumerate(map(tensors.local, self._weights.values())):
            incoming, held[number] = held[number], weight.to("cpu", copy=True)
            weight.copy_(incoming)

    def _reshard(self) -> None:
        """FSDP keeps its outermost unit gathered after a forward pass, and would miss a change."""
        if isinstance(self._distributed, FSDPModule):
            self._distributed.reshard()

    def _syncing(self, *, is_last: bool) -> AbstractContextManager[Any]:
        """Only DDP defers the reduction, since FSDP would then hold whole gradients."""
        is_now = is_last or isinstance(self._distributed, FSDPModule)
        return nullcontext() if is_now else self._accelerator.no_sync(self._distributed)

    def _rng_file(self, folder: Path) -> Path:
        return folder / f"random-{self._accelerator.process_index}.safetensors"


def _combined(parts: Sequence[tuple[Counter[str], Counter[str]]]) -> UpdateResult:
    """Takes each process's sums of the metrics, and its counts of skipped examples."""
    sums, skipped = Counter[str](), Counter[str]()
    for its_sums, its_skipped in parts:
        sums.update(its_sums)
        skipped.update(its_skipped)
    weight = sums.pop("weight", 0)
    return UpdateResult({name: total / weight for name, total in sums.items()}, skipped, weight)


def _loss(
    logprobs: torch.Tensor,
    reference: torch.Tensor | None,
    example: Example,
    objective: Objective,
) -> losses.Loss:
    if isinstance(objective, Grpo) and isinstance(example, RolloutExample):
        return losses.grpo(logprobs, reference, example, objective)
    return losses.cross_entropy(logprobs)


def _adamw(weights: list[torch.Tensor], setup: LearnerSetup) -> torch.optim.Optimizer:
    """Biases and the gains of norms do not decay."""
    decay = setup.optimizer.weight_decay
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=setup.optimizer.betas, fused=True)
