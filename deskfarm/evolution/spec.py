"""The settings of `deskfarm evolve`. The method's defaults are the paper's."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from deskfarm.core.costs import is_priced
from deskfarm.core.jobs import JobSpec
from deskfarm.core.model import Model
from deskfarm.core.permissions import Rule
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, Priority, RunSpec, TasksSpec
from deskfarm.evolution.selection import Schedule

_POLICY_FREE = ("url", "credential", "timeout", "patience")


class BuilderSpec(Model):
    policy: PolicySpec | None = None
    """The model that writes tools. By default, the agent's own."""
    scratch: bool = False
    """Let it try its tools on the screen and the applications of its desktop."""
    max_steps: int = Field(100, ge=1)
    max_seconds: float = Field(3600, gt=0)
    context_tokens: int | None = Field(None, ge=1)
    """Its model's window. By default, the agent's."""
    screenshots: int = Field(8, ge=0)
    """The most that it gets of one trajectory."""
    guidance: str = ""
    """Added to its instructions."""


class RerunsSpec(Model):
    top: int = Field(3, ge=0)
    """How many leaders are run again on validation, every so many steps and at the end."""
    every: int = Field(5, ge=1)


class EvolveSpec(JobSpec):
    ADJUSTABLE = (
        *("steps", "max_cost", "max_seconds", "dry_run", "skip_faults"),
        *("concurrency", "priority", "max_attempts"),
        # Where tasks and the seed lay. The job compares their content instead.
        *("train", "validation", "test", "agent.interface", "agent.interface_digest"),
        *(f"{owner}.{key}" for owner in ("policy", "builder.policy") for key in _POLICY_FREE),
    )

    train: TasksSpec = TasksSpec()
    """The Builder reads how its parents fared on these."""
    validation: TasksSpec = TasksSpec()
    """Selection scores these."""
    test: TasksSpec = TasksSpec()
    """Only the final table uses these."""
    agent: AgentSpec = AgentSpec(mode="code", interface="seed")
    """Its `interface` is the first variant."""
    policy: PolicySpec = PolicySpec()
    desktop: DesktopSpec = DesktopSpec()
    builder: BuilderSpec = BuilderSpec()
    steps: int = Field(30, ge=0, le=10_000)
    """Children to build."""
    parallel: int = Field(4, ge=1, le=64)
    """Children under way at once. The paper builds one at a time."""
    seed: int = 0
    reruns: RerunsSpec = RerunsSpec()
    fixed_mode: Literal["gui", "hybrid", "cli"] = "gui"
    """The agent of the table's first rung, whose interface is fixed."""
    test_samples: int = Field(1, ge=1)
    """Episodes for each test task and rung."""
    max_cost: float | None = Field(None, gt=0)
    """Dollars for the whole job, over all its starts."""
    max_seconds: float | None = Field(None, gt=0)
    """Likewise for the time that it has run."""
    dry_run: bool = False
    """Check the settings, print the estimate, and stop."""
    skip_faults: bool = False
    """Go on without a child that a fault of the farm left unscored, instead of stopping."""
    concurrency: int | None = Field(None, ge=1)
    """Episodes at once in each of its runs."""
    priority: Priority = RunSpec().priority
    max_attempts: int = Field(RunSpec().max_attempts, ge=1)
    rules: list[Rule] = Field(default_factory=list)
    """For the agent and the Builder alike."""

    @property
    def builder_policy(self) -> PolicySpec:
        return self.builder.policy or self.policy

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.parallel, self.reruns.every)

    def run(self, **changes: Any) -> RunSpec:
        """One of its runs: the agent's, but for `changes`. Its repository is given apart."""
        keys = ("policy", "desktop", "concurrency", "priority", "max_attempts", "rules")
        agent = self.agent.model_copy(update={"interface": None, "interface_digest": None})
        return RunSpec(**{key: getattr(self, key) for key in keys} | {"agent": agent} | changes)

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
        if self.max_cost and not (is_priced(self.policy) or is_priced(self.builder_policy)):
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
