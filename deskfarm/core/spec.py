"""What a run is asked to do. Every default is written here, and nowhere else."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, JsonValue, model_validator

from deskfarm.core import limits
from deskfarm.core.folders import Inside
from deskfarm.core.model import Digest, Model
from deskfarm.core.names import Name
from deskfarm.core.permissions import Rule
from deskfarm.core.sampling import Sampling
from deskfarm.core.weights import WeightsRef

Mode = Literal["hybrid", "gui", "cli", "code"]
Priority = Literal["low", "normal", "high"]

OUR_AGENT = "deskfarm"


def _base_url(url: str) -> str:
    parsed = HttpUrl(url)
    if parsed.username or parsed.password:
        raise ValueError("a run is stored, so its URL may hold no password: use a credential")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class TasksSpec(Model):
    """Where the client finds the tasks. The farm receives only their content."""

    suite: Name = "starter"
    """Used when there is no `path`: the shipped suite, or one that `deskfarm import` stored."""
    index: Inside | None = None
    """The file or folder to load, within an imported suite. By default, all of it."""
    path: Path | None = None
    """A task file, a bundle, a folder of either, or an index."""
    ids: list[str] | None = Field(None, min_length=1)
    """Run only these."""


class AgentSpec(Model):
    kind: Name = OUR_AGENT
    """Ours, another agent's action format, or an agent that a package on the farm registers."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for such a package's agent."""
    mode: Mode = "hybrid"
    max_steps: int = Field(50, ge=1)
    max_slips: int = Field(5, ge=1)
    """Replies in a row with no valid action, after which the episode ends as `unparseable`."""
    batch: bool = True
    """Whether a step may hold several actions. If not, only its first runs."""
    ask_user: bool = False
    """Offer the action that puts a question to the task's simulated user."""
    task_steps: bool = True
    """Stop sooner where a task has a lower limit of its own, as ScienceBoard's do."""
    max_seconds: float = Field(3600, gt=0)
    """The agent's own time: its model calls and its actions, but no outage."""
    max_images: int = Field(5, ge=0)
    """Screenshots in one prompt, the current one included."""
    image_block: int | None = Field(None, ge=1)
    """Old screenshots leave the prompt this many at once. By default, all but the latest."""
    max_turns: int = Field(50, ge=0)
    """Past turns shown in full, at most. Older ones become one line each."""
    image_size: int | None = Field(None, ge=64)
    """Shrink screenshots to this longest side before the model sees them."""
    output_chars: int = Field(1000, ge=0)
    """How much of a command's output the model is shown."""
    prompt: str | None = None
    """A system prompt, in place of ours."""
    fail_rule: Literal["declared", "upstream"] = "declared"
    """`upstream` also counts the step limit as giving up, as OSWorld's UI-TARS agent does."""
    kind_rule: Literal["parsed", "upstream"] = "parsed"
    """`upstream` calls any command that contains the word `pyautogui` a GUI action."""
    interface: str | None = Field(None, min_length=1)
    """Where the client finds a repository of tools: a folder, `seed`, or `job:NAME@VARIANT`."""
    interface_digest: Digest | None = None
    """That repository, packed and stored. The client fills this in, and the farm reads only it."""
    tool_output_chars: int = Field(16_000, ge=0)
    """In place of `output_chars`, for a cell and for a command that uses the repository."""
    max_tool_requests: int = Field(100, ge=0)
    """How often in an episode code in the desktop may ask the model."""
    cell_seconds: float = Field(60, gt=0, le=3600)
    context_tokens: int = Field(131_072, ge=1)
    """The model's window, which the code agent keeps within. A repository may set a smaller."""

    @property
    def label(self) -> str:
        return self.mode if self.kind == OUR_AGENT else f"{self.kind} {self.mode}"


class Prices(Model):
    """Dollars for a million tokens."""

    input: float = Field(0, ge=0)
    cached_input: float | None = Field(None, ge=0)
    """The same as `input` if absent."""
    output: float = Field(0, ge=0)


class PolicySpec(Model):
    kind: Name = "reference"
    """`reference`, `noop`, or a provider such as `openai` or `vllm`.

    `client` is the user's own loop, on a desktop from `Farm.lease`.
    """
    model: str | None = None
    weights: WeightsRef | None = None
    """For `vllm`: published weights for `model`, as `NAME@VERSION`, or `NAME` for the newest."""
    url: BaseUrl | None = None
    """Ends in `/v1`. For `vllm` the farm fills it in."""
    credential: Name | None = None
    """The name under which the operator bound a key to `url`."""
    temperature: float | None = Field(None, ge=0)
    top_p: float = Field(1, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    default_sampling: Sampling = Sampling()
    """Sent where `temperature` or `max_tokens` is not set, unless the model refuses it."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request."""
    prices: Prices = Prices()
    timeout: float = Field(600, gt=0)
    """Seconds to wait for one reply."""
    patience: float = Field(300, ge=0)
    """Seconds to hold a desktop through an outage before the episode is put back."""
    solution: str | None = None
    """For `reference`: which solution to replay. By default, the one that suits the agent."""
    server_args: list[str] = Field(default_factory=list)
    """For `vllm`: more arguments for `vllm serve`."""

    @property
    def is_model(self) -> bool:
        return not self.is_check and self.kind != "client"

    @property
    def is_check(self) -> bool:
        """Whether its scores tell only of the tasks and the farm."""
        return self.kind in ("reference", "noop")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.is_model and not self.model:
            raise ValueError(f"policy={self.kind} needs policy.model")
        if self.kind == "openai" and not self.url:
            raise ValueError("policy=openai needs policy.url, such as http://127.0.0.1:8000/v1")
        if self.weights and self.kind != "vllm":
            raise ValueError("policy.weights needs policy=vllm: the farm loads them itself")
        if not self.is_model and (self.model or self.url):
            raise ValueError(
                f"policy={self.kind} calls no model, so policy.model and policy.url would be "
                "ignored: add policy=openai or policy=vllm"
            )
        return self


class JudgeSpec(Model):
    """The model that a task's own code may ask, as a grader or as the simulated user."""

    url: BaseUrl
    """An OpenAI-compatible server. Ends in `/v1`."""
    model: str = Field(min_length=1)
    credential: Name | None = None
    temperature: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    default_sampling: Sampling = Sampling(max_tokens=4096)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    prices: Prices = Prices()
    max_calls: int = Field(1000, ge=1)
    """In one attempt."""

    def as_policy(self) -> PolicySpec:
        return PolicySpec(kind="openai", **self.model_dump(exclude={"max_calls"}))


class DesktopSpec(Model):
    backend: Name | None = None
    """By default the farm's own: a sandbox on one machine, and a pod on a cluster."""
    image: Name = "base"
    """For `attach`, the pool of machines."""
    width: int = Field(1920, ge=640, le=7680)
    height: int = Field(1080, ge=480, le=4320)
    network: bool = False
    """Grant the internet."""
    memory_mb: int = Field(4096, ge=256)
    disk_mb: int = Field(2048, ge=64)
    processes: int = Field(1024, ge=64)
    """Processes and threads together."""
    cpus: int | None = Field(None, ge=1, le=64)
    """Cores of a VM under KVM. By default, the farm's choice."""
    kvm: bool = False
    """Refuse a VM that would be emulated."""
    image_digest: Digest | None = None
    """The imported disk that `image` names. The scheduler fills this in."""


class Waits(Model):
    """Fixed sleeps in seconds, to match a benchmark's own runner. None is the agent's time."""

    after_setup: float = Field(0, ge=0, le=3600)
    after_action: float = Field(0, ge=0, le=3600)
    before_grading: float = Field(0, ge=0, le=3600)


class RunSpec(Model):
    name: Name | None = None
    """Made up if absent. The same name again resumes the run."""
    sweep: Name | None = None
    """The sweep that it belongs to."""
    tasks: TasksSpec = TasksSpec()
    samples: int = Field(1, ge=1, le=limits.EPISODES_PER_RUN)
    """Episodes for each task."""
    concurrency: int | None = Field(None, ge=1)
    """Episodes at once. By default, as many as suit the farm."""
    max_attempts: int = Field(3, ge=1)
    """How many faults of the farm one episode may meet before it is `failed`."""
    priority: Priority = "normal"
    """Its weight among its owner's runs."""
    max_cost: float | None = Field(None, gt=0)
    """Dollars, at the policy's and the judge's `prices`, over all of the run's starts."""
    rules: list[Rule] = Field(default_factory=list, max_length=200)
    """Which commands are allowed, denied, or held for a person. By default all are allowed."""
    approval_seconds: float = Field(300, gt=0, le=7 * 24 * 3600)
    """How long a held command waits before it is rejected."""
    agent: AgentSpec = AgentSpec()
    policy: PolicySpec = PolicySpec()
    judge: JudgeSpec | None = None
    desktop: DesktopSpec = DesktopSpec()
    waits: Waits = Waits()
    assets: dict[Name, Digest | None] = Field(default_factory=dict)
    """The farm's checkouts and downloads for its tasks, if any. The scheduler fills this in."""

    @model_validator(mode="after")
    def _can_reach_its_cap(self) -> Self:
        prices = self.policy.prices
        if self.max_cost and self.policy.is_model and not (prices.input or prices.output):
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
