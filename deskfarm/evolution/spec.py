"""The settings of `deskfarm evolve`. The method's defaults are the paper's."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from deskfarm.core.costs import is_priced
from deskfarm.core.driving import PlayingSpec
from deskfarm.core.model import Model
from deskfarm.core.permissions import Rule
from deskfarm.core.spec import (
    AgentSpec,
    DesktopSpec,
    PolicySpec,
    Priority,
    RunSpec,
    TasksSpec,
    Waits,
)
from deskfarm.evolution.selection import Schedule

_ADJUSTABLE_POLICY_KEYS = ("url", "credential", "timeout", "patience")


class BuilderSpec(Model):
    """The Builder is the episode that reads a parent's trajectories and writes a child's tools. It
    edits the first parent in place, and reads any second parent, each parent's training episodes
    (as Markdown and screenshots), and its ancestors' notes, to which it adds up to 50.
    """

    policy: PolicySpec | None = None
    """The model that writes tools. By default, the agent's own `policy`."""
    scratch: bool = False
    """Lets the Builder open applications and try its tools on them. Otherwise its desktop's X
    server turns new programs away.
    """
    max_steps: int = Field(100, ge=1)
    """The most turns in which the Builder makes one child."""
    max_seconds: float = Field(3600, gt=0)
    """The limit on the Builder's own time for one child."""
    context_tokens: int | None = Field(None, ge=1)
    """The context window of the Builder's model. By default, `agent.context_tokens`."""
    screenshots: int = Field(8, ge=0)
    """The most screenshots that the Builder gets of one trajectory. It gets at most 200 for a
    parent.
    """
    guidance: str = ""
    """Text to add to the Builder's instructions."""
    # These are stored only when set, so that the jobs from before them keep their names.
    whole_traces: bool = Field(False, exclude_if=lambda is_set: not is_set)
    """Gives the Builder the agent's reasoning too, and cuts no cell or output. Otherwise each has
    4,000 characters, and a trajectory 100,000.
    """
    tool_hints: bool = Field(True, exclude_if=lambda is_set: is_set)
    """Steers each Builder towards one of four classes of tool, so that siblings differ even at
    temperature 0.
    """


class RerunsSpec(Model):
    """The leaders run validation again, and each one's runs are averaged, so that luck counts for
    less. Of the last leaders, the best average wins, and ties go to the older variant.
    """

    top: int = Field(3, ge=0)
    """How many leaders are run again. 0 turns re-runs off."""
    every: int = Field(5, ge=1)
    """The steps between rounds of re-runs. The last step always has one."""


class EvolveSpec(PlayingSpec):
    """Splits that share a task, by id or by instruction and set-up, are refused. The same
    instruction alone, or the same set-up and grader alone, gives a warning.

    A child ends as `evaluated`, `broken`, `unchanged`, or `failed` if the farm could not score it.
    """

    ADJUSTABLE = (
        *PlayingSpec.ADJUSTABLE,
        *("steps", "max_cost", "max_seconds", "dry_run", "skip_faults"),
        *("concurrency", "priority", "max_attempts"),
        # The tasks and the seed may move, since the job compares their content.
        *("train", "validation", "test", "agent.interface", "agent.interface_digest"),
        *(
            f"{owner}.{key}"
            for owner in ("policy", "builder.policy")
            for key in _ADJUSTABLE_POLICY_KEYS
        ),
    )

    train: TasksSpec = TasksSpec()
    """The training tasks, at most 200. The Builder reads how its parents fared on them, so they
    need no grader.
    """
    validation: TasksSpec = TasksSpec()
    """The tasks whose scores select the parents and the winner. The Builder never sees them."""
    test: TasksSpec = TasksSpec()
    """The tasks of the final table, which nothing else uses."""
    agent: AgentSpec = AgentSpec(mode="code", interface="seed")
    """The agent whose tools evolve, in the mode `code` or `hybrid`. Its `interface` is the first
    variant.
    """
    policy: PolicySpec = PolicySpec()
    desktop: DesktopSpec = DesktopSpec()
    builder: BuilderSpec = BuilderSpec()
    steps: int = Field(30, ge=0, le=10_000)
    """The number of children to build."""
    parallel: int = Field(4, ge=1, le=64)
    """How many children are under way at once. Step N selects among the steps up to N - `parallel`,
    so the same `seed` and scores give the same lineage whatever the timing. A higher number is
    faster, but the lineage is at most `steps` / `parallel` deep, and one slow child can hold up the
    rest. The paper uses 1.
    """
    seed: int = 0
    """The seed of the tournaments that select parents."""
    reruns: RerunsSpec = RerunsSpec()
    fixed_mode: Literal["gui", "hybrid", "cli"] = "gui"
    """The mode of the agent with a fixed interface, which is the first row of the final table."""
    test_samples: int = Field(1, ge=1)
    """The number of episodes for each test task in each row of the final table."""
    max_cost: float | None = Field(None, gt=0)
    """The cap in dollars for the whole job, over all its starts, with the judge. A step begins
    only if it, the last re-runs and the final table are expected to fit.
    """
    max_seconds: float | None = Field(None, gt=0)
    """The cap on the job's wall time over all its starts, which works as `max_cost` does."""
    dry_run: bool = False
    """Checks the settings and the tasks, prints the estimate of cost and time, and stops."""
    skip_faults: bool = False
    """Goes on without a child that a fault of the farm left unscored. Otherwise the job stops,
    since means over different tasks cannot be compared. A training task whose set-up fails stops
    nothing, as long as another was played.
    """
    concurrency: int | None = Field(None, ge=1)
    """The most episodes at once in each of the job's runs."""
    priority: Priority = RunSpec().priority
    """The weight of the job's runs among their owner's runs."""
    max_attempts: int = Field(RunSpec().max_attempts, ge=1)
    """How many faults of the farm an episode may meet before it is `failed`."""
    rules: list[Rule] = Field(default_factory=list)
    """Rules on commands, as in a run, for the agent and the Builder alike."""

    @property
    def builder_policy(self) -> PolicySpec:
        return self.builder.policy or self.policy

    @property
    def judge_policy(self) -> PolicySpec | None:
        return self.judge.as_policy() if self.judge else None

    @property
    def has_prices(self) -> bool:
        return any(
            map(is_priced, filter(None, (self.policy, self.builder_policy, self.judge_policy)))
        )

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.parallel, self.reruns.every)

    def run(self, **changes: Any) -> RunSpec:
        """The settings of one of the job's runs. The caller mounts the variant's repository."""
        keys = ("policy", "desktop", "concurrency", "priority", "max_attempts", "rules")
        agent = self.agent.model_copy(update={"interface": None, "interface_digest": None})
        shared = {key: getattr(self, key) for key in (*keys, *self.RUN_KEYS)}
        return RunSpec(**shared | {"agent": agent} | changes)

    def errand_run(self, **changes: Any) -> RunSpec:
        """The settings of a build or a check, which has no use for a benchmark's fixed waits."""
        return self.run(waits=Waits(), **changes)

    @model_validator(mode="after")
    def _can_evolve(self) -> Self:
        for key in ("train", "validation", "test"):
            if getattr(self, key) == TasksSpec():
                raise ValueError(f"give {key}.path, or {key}.ids for tasks of the starter suite")
        if self.agent.mode not in ("code", "hybrid"):
            raise ValueError(f"evolve needs agent=code or agent=hybrid, not {self.agent.mode}")
        if not (self.agent.interface or self.agent.interface_digest):
            raise ValueError("give agent.interface, the repository to start from, such as seed")
        if self.fixed_mode == "gui" and not self.agent.max_images:
            raise ValueError("with agent.max_images=0 a GUI agent is blind: set fixed_mode=cli")
        for key, policy in (("policy", self.policy), ("builder.policy", self.builder_policy)):
            if not policy.is_model:
                raise ValueError(f"evolve needs a model: set {key}.kind to openai or vllm")
            if policy.weights and "@" not in policy.weights:
                raise ValueError(f"{key}.weights needs a version, NAME@N: the model stays frozen")
        if self.max_cost and not self.has_prices:
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
