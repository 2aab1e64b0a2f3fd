"""The settings of `sft` and `train`. The defaults are those of HybridCUA's paper."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from deskfarm.core.costs import is_priced
from deskfarm.core.jobs import JobSpec
from deskfarm.core.model import Model
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, Priority, RunSpec, TasksSpec
from deskfarm.training.chats import Turns
from deskfarm.training.plan import Fraction, LearnerSpec, OptimizerSpec
from deskfarm.training.rollouts import RolloutSpec

_MACHINERY = ("checkpoints", "learner.processes", "learner.fsdp", "learner.recompute")
_SAMPLING = (
    *("temperature", "top_p", "top_k", "min_p", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)


class SftOptimizerSpec(OptimizerSpec):
    lr: float = Field(1e-5, gt=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    warmup: Fraction = 0.1


class CheckpointSpec(Model):
    every: int = Field(10, ge=1)
    """Steps between checkpoints. The last step always has one."""
    keep: int = Field(2, ge=1)
    """How many of the newest stay. So does the best."""


class LearningSpec(JobSpec):
    start: Path | None = None
    """An adapter or a whole model to start from, such as `job:NAME`."""
    seed: int = Field(0, ge=0, lt=2**31)
    learner: LearnerSpec = LearnerSpec()
    checkpoints: CheckpointSpec = CheckpointSpec()


class SftSpec(LearningSpec):
    ADJUSTABLE = _MACHINERY

    model: str = Field(min_length=1)
    """A name on the Hugging Face Hub, or a folder."""
    data: Path
    """`job:NAME` of a `dataset` job, or a data set of your own."""
    validation: Path | None = None
    """A data set whose loss, measured at each checkpoint, says which is the best."""
    turns: Turns = "last"
    """Which of the assistant's turns in a row are learnt."""
    epochs: int = Field(2, ge=1)
    batch_size: int = Field(256, ge=1)
    """Examples in an update, over all processes."""
    optimizer: SftOptimizerSpec = SftOptimizerSpec()


class TrainAgentSpec(AgentSpec):
    max_steps: int = Field(30, ge=1)
    max_images: int = Field(3, ge=0)
    max_turns: int = Field(3, ge=0)


class TrainPolicySpec(PolicySpec):
    kind: Literal["vllm"] = "vllm"
    temperature: float = Field(1, gt=0)
    max_tokens: int = Field(4096, ge=1)

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if self.weights:
            raise ValueError(
                "a job publishes its own policy.weights: use `start` to begin from some"
            )
        if self.top_p != 1:
            raise ValueError("policy.top_p must be 1, or the stored logprobs are not the model's")
        if changed := [key for key in _SAMPLING if key in self.extra_body]:
            raise ValueError(f"policy.extra_body.{changed[0]} would change the stored logprobs")
        return self


class TrainCheckpointSpec(CheckpointSpec):
    every: int = Field(1, ge=1)


class EvaluationSpec(Model):
    tasks: TasksSpec = TasksSpec()
    """Held-out tasks. There are no evaluations unless this has a `path` or `ids`."""
    every: int = Field(10, ge=1)
    """Steps between evaluations. The start and the last step always have one."""
    samples: int = Field(1, ge=1)
    temperature: float = Field(0, ge=0)

    @property
    def is_on(self) -> bool:
        return bool(self.tasks.path or self.tasks.ids)


class TrainSpec(LearningSpec):
    ADJUSTABLE = (
        *_MACHINERY,
        *("steps", "concurrency", "priority", "max_cost", "evaluation.every"),
        *("rollouts.patience", "rollouts.keep", "rollouts.retries"),
    )

    tasks: TasksSpec = TasksSpec()
    agent: TrainAgentSpec = TrainAgentSpec()
    policy: TrainPolicySpec
    desktop: DesktopSpec = DesktopSpec()
    concurrency: int | None = RunSpec().concurrency
    priority: Priority = RunSpec().priority
    max_cost: float | None = Field(None, gt=0)
    """Dollars at `policy.prices`, for its rollouts and evaluations, over all its starts."""
    steps: int = Field(100, ge=1)
    """Updates, one for each batch."""
    rollouts: RolloutSpec = RolloutSpec()
    clip: float = Field(0.2, gt=0, lt=1)
    kl: float = Field(0.01, ge=0)
    """The weight of the KL divergence from the weights that the job started with."""
    optimizer: OptimizerSpec = OptimizerSpec()
    checkpoints: TrainCheckpointSpec = TrainCheckpointSpec()
    evaluation: EvaluationSpec = EvaluationSpec()

    def run_spec(self, weights: str, tasks: TasksSpec, **policy: float) -> RunSpec:
        shared = self.model_dump(include={"agent", "desktop", "concurrency", "priority"})
        pinned = self.policy.model_dump() | {"weights": weights, **policy}
        return RunSpec.checked(shared | {"tasks": tasks, "policy": pinned})

    @model_validator(mode="after")
    def _matches_its_server(self) -> Self:
        if self.learner.lora.dropout:
            raise ValueError("learner.lora.dropout must be 0: the server samples without any")
        if self.max_cost and not is_priced(self.policy):
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
