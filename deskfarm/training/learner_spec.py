"""What a learner is to load and to optimise, with the checks that need no torch."""

from dataclasses import dataclass
from operator import not_
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.training.examples import Objective

Fraction = Annotated[float, Field(ge=0, lt=1)]


class LoraSpec(Model):
    """The adapter that `learner.method=lora` trains."""

    rank: int = Field(16, ge=1)
    """The adapter's rank. vLLM takes up to 512, and a model pool up to its `maxLoraRank`."""
    alpha: int = Field(32, ge=1)
    """The adapter's output is scaled by `alpha` / `rank`."""
    dropout: Fraction = 0
    """The dropout on the adapter's input. `train` needs 0, since the server samples without any."""
    layers: list[str] | None = Field(None, min_length=1)
    """The linear layers of the language model to adapt, such as `[q_proj,v_proj]`. By default, all
    of them. vLLM ignores an adapter on any other layer.
    """


class LearnerSpec(Model):
    """How the model is loaded and trained. For Qwen's vision models and SmolVLM, a prefix that
    examples share is computed once, and a frozen vision tower sees each screenshot once, for up to
    8 GiB of features in a process. Qwen3.5's recurrent layers can share only a prefix that is a
    whole example. Other models take one example at a time.
    """

    method: Literal["full", "lora"] = "full"
    """`full` trains and outputs a whole model, and `lora` a PEFT adapter."""
    lora: LoraSpec = LoraSpec()
    train_vision: bool = False
    """With `full`, also trains the vision tower and its connector to the language model."""
    processes: int | None = Field(None, ge=1, le=64)
    """The number of processes, one for each GPU of one machine. The job starts them itself. By
    default, the memory plan takes the GPUs that vLLM does not need, or one process on a CPU.
    """
    fsdp: bool = True
    """Shards the model over the processes. Otherwise each holds all of it, as in DDP, which is
    faster if the model fits one GPU.
    """
    precision: Literal["fp32", "bf16"] | None = None
    """The precision of the arithmetic. By default, `bf16` on a GPU and `fp32` on a CPU. The weights
    that learn are kept in float32 either way.
    """
    micro_batch: int | None = Field(None, ge=1, exclude_if=not_)
    """The most tokens in one pass through the model. A longer example goes through alone. It
    changes speed and memory, and not the update. By default, the memory plan chooses.
    """
    recompute: bool | None = None
    """Turns on gradient checkpointing, which needs much less memory and one more forward pass. By
    default, the memory plan turns it on if the longest example needs it.
    """
    check_memory: bool = Field(True, exclude_if=bool)
    """Refuses a job that the memory plan finds too large. With `false`, the job tries anyway."""
    processor: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments for preparing images. They must equal a pool's `--mm-processor-kwargs`. On one
    machine, `train` gives the learner and vLLM the same. To fine-tune SmolVLM for the farm's vLLM
    on a CPU, set `do_image_splitting=false` and `size.longest_edge=512`.
    """


class OptimizerSpec(Model):
    """The settings of AdamW."""

    lr: float = Field(1e-6, gt=0)
    """The learning rate, after any warm-up."""
    betas: tuple[Fraction, Fraction] = (0.9, 0.95)
    """The decay rates of Adam's two moments."""
    weight_decay: float = Field(0.1, ge=0)
    """The weight decay. Biases and norms do not decay."""
    max_grad_norm: float = Field(1, gt=0)
    """The norm to which gradients are clipped."""
    schedule: Literal["constant", "cosine"] = "constant"
    """How the learning rate goes on after the warm-up."""
    warmup: Fraction = 0
    """The share of the steps over which the learning rate rises."""


@dataclass(frozen=True)
class LearnerSetup:
    model: str
    start: Path | None
    learner: LearnerSpec
    optimizer: OptimizerSpec
    objective: Objective
    seed: int

    def __post_init__(self) -> None:
        if self.start is None or self.adapter:
            return
        if not (self.start / "config.json").is_file():
            raise BadInput(f"start: {self.start} has neither adapter_config.json nor config.json")
        if self.learner.method == "lora":
            raise BadInput(
                f"start: {self.start} is a whole model, and an adapter is served on the base "
                "model: give that folder as the model instead, or set learner.method=full"
            )

    @property
    def adapter(self) -> Path | None:
        """`start`, if that is a PEFT adapter."""
        return self.start if self.start and (self.start / "adapter_config.json").is_file() else None
