"""The settings of `sft` and `train`. The defaults are those of HybridCUA's paper."""

from operator import not_
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from deskfarm.core.costs import is_priced
from deskfarm.core.driving import PlayingSpec
from deskfarm.core.jobs import JobSpec
from deskfarm.core.model import Model
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, Priority, RunSpec, TasksSpec
from deskfarm.training.chats import Turns
from deskfarm.training.learner_spec import Fraction, LearnerSpec, OptimizerSpec
from deskfarm.training.rollouts import RolloutSpec

_ADJUSTABLE_IN_BOTH = (
    *("checkpoints", "learner.processes", "learner.fsdp"),
    *("learner.recompute", "learner.micro_batch", "learner.check_memory"),
)
_SAMPLING = (
    *("temperature", "top_p", "top_k", "min_p", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)


class SftOptimizerSpec(OptimizerSpec):
    lr: float = Field(1e-5, gt=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    warmup: Fraction = 0.1


class CheckpointSpec(Model):
    """A checkpoint holds the weights that learn, the optimiser, the random state and the position
    in the data. It takes 14 bytes for each parameter that learns, or 16 in `fp32`. Checkpoints are
    atomic and hold no pickles. Each is written to `TMPDIR`, and stored while the next step runs. A
    job that fails finishes that first.
    """

    every: int = Field(10, ge=1)
    """The steps between checkpoints. The last step always has one, and so has each step that is
    evaluated. Raise it for a large model.
    """
    keep: int = Field(2, ge=1)
    """How many of the newest checkpoints stay. The best one, by evaluation or validation loss,
    stays too.
    """


class LearningSpec(JobSpec):
    start: Path | None = None
    """An adapter or a whole model to start from, such as `job:NAME`. LoRA goes on with the same
    adapter, and `full` merges an adapter first.
    """
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of the learner's random numbers, and in `sft` of the order of the data."""
    learner: LearnerSpec = LearnerSpec()
    checkpoints: CheckpointSpec = CheckpointSpec()


class SftSpec(LearningSpec):
    """A row of `data` may take these forms:

    - Turns: `messages`, `prompt` with `completion`, or ShareGPT's `conversations`, with
      `observation` and `function_call`. LLaMA-Factory's `dataset_info.json` may give other names.
    - Content: text with `<image>`, or a list of `text`, `image` and `image_url` parts.
    - Images: `images` or `image`, as relative paths, `data:` URLs or Parquet bytes. If no turn
      places them, they open the first user turn.
    - System prompt: a first turn, `system`, `system_prompt` or `system_message`.
    - Tools and reasoning: `tools`, and a turn's `tool_calls`, `tool_call_id`, `name` and
      `reasoning_content`, which go to the chat template.
    - A turn not to learn: `weight: 0`, `loss: false` or `train: false`.

    A row is skipped if its `score` is below 1, or its `success`, `label` or `kto_tag` is false.
    What would silently change an example stops the job: a row's `videos`, `history` or `weight`, an
    unknown key in a turn, unfinished thinking, or a chat template that omits part of a row. A row's
    other keys are logged and ignored.
    """

    ADJUSTABLE = _ADJUSTABLE_IN_BOTH

    model: str = Field(min_length=1)
    """The model to fine-tune: a name on the Hugging Face Hub, or a folder, that
    `AutoModelForImageTextToText` loads.
    """
    data: Path
    """`job:NAME` of a `dataset` job, a JSON Lines, JSON or Parquet file of chats, or a folder with
    a `data.jsonl`, a `dataset_info.json`, or one file or its shards. With `--cluster`, give the
    folder, so that its images are uploaded.
    """
    # These two are stored only when set, so that the jobs from before them keep their names.
    datasets: list[str] = Field(default_factory=list, exclude_if=not_)
    """The data sets to train on, where `data` has a `dataset_info.json` that lists several."""
    images: Path | None = Field(None, exclude_if=not_)
    """The folder from which the rows' image paths start. By default, that of the
    `dataset_info.json`, or else of the rows' file.
    """
    validation: Path | None = None
    """A data set whose loss is measured at each checkpoint, and decides which one is the best."""
    turns: Turns = "last"
    """With `last`, the loss is on a row's last assistant turn. `all` makes an example of each, as
    LLaMA-Factory does by default. `auto` takes `all` for a file whose rows are whole episodes, and
    `last` for one with a row for each step.
    """
    enable_thinking: bool | None = Field(None, exclude_if=lambda value: value is None)
    """The chat template's switch, for the rows that do not set it. Serve the model with the same
    value in `policy.extra_body.chat_template_kwargs`. By default it is the template's own, and off
    for half of the replies that have no thinking, so that the model learns both prompts. Qwen3.5's
    two tokenise differently.
    """
    epochs: int = Field(2, ge=1)
    """The number of passes over the data."""
    batch_size: int = Field(256, ge=1)
    """The examples in one update, over all processes."""
    optimizer: SftOptimizerSpec = SftOptimizerSpec()


class TrainAgentSpec(AgentSpec):
    max_steps: int = Field(30, ge=1)
    max_images: int = Field(3, ge=0)
    max_turns: int = Field(3, ge=0)


class TrainPolicySpec(PolicySpec):
    """The model to train, which the farm's vLLM serves. Its `top_p` must be 1, with no penalties,
    or the stored logprobs would not be the model's.
    """

    kind: Literal["vllm"] = "vllm"
    """Training needs `vllm`, since the farm loads each step's weights into it."""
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
    """Runs on held-out tasks during training. Each is named `JOB-vVERSION`."""

    tasks: TasksSpec = TasksSpec()
    """The held-out tasks. There are no evaluations unless one of its keys is set."""
    every: int = Field(10, ge=1)
    """The steps between evaluations. The start and the last step always have one."""
    samples: int = Field(1, ge=1)
    """The number of episodes for each held-out task."""
    temperature: float = Field(0, ge=0)
    """The sampling temperature of evaluations."""

    @property
    def is_on(self) -> bool:
        return self.tasks != TasksSpec(skip_broken=self.tasks.skip_broken)


class TrainSpec(PlayingSpec, LearningSpec):
    """Besides each batch's metrics, its curves are:

    - `probe_gap`, the distance between the replicas' logprobs and the trainer's on a short reply;
    - `logprob_gap`, the trainer's mean distance from the rollouts' stored logprobs;
    - `eval_*`, the evaluations' scores;
    - `clipped`, the share of tokens that clipping held back;
    - `seconds` and `publish_seconds`, which with `waited`, `staleness` and `dropped_*` show where
      the time goes.

    The memory plan chooses vLLM's `--max-model-len` and `--gpu-memory-utilization`, unless
    `policy.server_args` has them.
    """

    ADJUSTABLE = (
        *PlayingSpec.ADJUSTABLE,
        *_ADJUSTABLE_IN_BOTH,
        *("steps", "concurrency", "priority", "max_cost", "evaluation.every", "logprob_tolerance"),
        *("rollouts.patience", "rollouts.keep", "rollouts.retries"),
    )

    tasks: TasksSpec = TasksSpec()
    agent: TrainAgentSpec = TrainAgentSpec()
    policy: TrainPolicySpec
    desktop: DesktopSpec = DesktopSpec()
    concurrency: int | None = RunSpec().concurrency
    """The most episodes at once in each of the job's runs."""
    priority: Priority = RunSpec().priority
    """The weight of the job's runs among their owner's runs."""
    max_cost: float | None = Field(None, gt=0)
    """The cap in dollars at the policy's and the judge's `prices`, for all rollouts and
    evaluations over all starts.
    """
    steps: int = Field(100, ge=1)
    """The number of updates, one for each batch. Raise it and run a finished job again to go
    further.
    """
    rollouts: RolloutSpec = RolloutSpec()
    clip: float = Field(0.2, gt=0, lt=1)
    """How far a token's probability ratio may move from 1 before it is clipped. The ratio is to the
    stored logprob, which may be of an older version.
    """
    kl: float = Field(0.01, ge=0)
    """The weight of the k3 estimate of KL divergence from the starting weights. Those are kept in
    host memory, which 0 frees.
    """
    logprob_tolerance: float | None = Field(None, gt=0, exclude_if=not_)
    """The mean distance between a replica's logprobs and the trainer's above which the job stops.
    By default 0.12, divided by a `policy.temperature` below 1. A quantised server may need more.
    At the start and after each publish, every replica samples a short reply, with and without a
    screenshot, and the trainer scores it. The job also stops if a replica's logprobs stay the same
    while the trainer's move. With SmolVLM-256M in bfloat16, the distance was at most 0.05, and 0.36
    with one matrix zeroed.
    """
    optimizer: OptimizerSpec = OptimizerSpec()
    checkpoints: TrainCheckpointSpec = TrainCheckpointSpec()
    evaluation: EvaluationSpec = EvaluationSpec()

    def run_spec(self, weights: str, tasks: TasksSpec, **policy: float) -> RunSpec:
        keys = {"agent", "desktop", "concurrency", "priority", *self.RUN_KEYS}
        shared = self.model_dump(include=keys)
        fields = self.policy.model_dump() | {"weights": weights, **policy}
        return RunSpec.checked(shared | {"tasks": tasks, "policy": fields})

    @model_validator(mode="after")
    def _matches_its_server(self) -> Self:
        if self.learner.lora.dropout:
            raise ValueError("learner.lora.dropout must be 0: the server samples without any")
        if self.max_cost and not is_priced(self.policy):
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
