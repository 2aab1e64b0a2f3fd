"""What a run is asked to do. Every default is written here, and nowhere else."""

from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    HttpUrl,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from deskfarm.core import limits
from deskfarm.core.errors import StopReason
from deskfarm.core.model import Digest, Model
from deskfarm.core.names import Name
from deskfarm.core.permissions import Rule
from deskfarm.core.sampling import Sampling
from deskfarm.core.task import Task
from deskfarm.core.weights import WeightsRef

Mode = Literal["hybrid", "gui", "cli", "code"]
Priority = Literal["low", "normal", "high"]
Layout = Literal["deskfarm", "hybridcua", "hybridcua-rl"]

OUR_AGENT: Final = "deskfarm"

VENDOR_POLICIES = {"claude": "anthropic", "gpt": "openai-responses"}
"""Each agent that uses a vendor's own computer tool, and the only provider that has the tool."""

VENDOR_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai-responses": "https://api.openai.com/v1",
}
# A screenshot that leaves the prompt spoils the cache, and takes Claude's reasoning with it.
_VENDOR_AGENT_DEFAULTS = {"mode": "gui", "max_images": 60}
_CACHE_WRITE_FACTOR = 1.25


def _base_url(url: str) -> str:
    parsed = HttpUrl(url)
    if parsed.username or parsed.password:
        raise ValueError("a run is stored, so its URL may hold no password: use a credential")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class TasksSpec(Model):
    """Which tasks to run. The client reads them, and the farm receives only their content."""

    suite: Name = "starter"
    """The suite to run when there is no `path`: the shipped `starter`, `miniwob`, or the name of
    one that `deskfarm import --tasks` stored.
    """
    index: str | None = Field(None, min_length=1)
    """Keeps only the tasks that this file lists, as `["ID", ...]` or `{"DOMAIN": ["ID", ...]}`. It
    is looked for within the suite or the folder at `path`, where it may also name a subfolder, and
    then on this machine.
    """
    path: Path | None = None
    """A task file, a bundle, a folder with either at any depth, or an index whose own folder holds
    its tasks. A task is known by its content, so a run still resumes after this folder has moved.
    """
    ids: list[str] | None = Field(None, min_length=1)
    """Keeps only the tasks with these ids, as in `[a,b]`."""
    # The keys below are stored only when set, so that earlier sweeps and jobs keep their names.
    exclude: str | None = Field(None, min_length=1, exclude_if=lambda name: name is None)
    """Drops the tasks that this file lists. It is written, and looked for, as `index` is."""
    exclude_ids: list[str] | None = Field(None, min_length=1, exclude_if=lambda ids: ids is None)
    """Drops the tasks with these ids."""
    seeds: int = Field(1, ge=1, le=1000, exclude_if=lambda seeds: seeds == 1)
    """How many tasks to make of each MiniWoB++ page. Their ids are `PAGE.SEED`, and wherever an id
    is asked for, `PAGE` stands for all of them.
    """
    first_seed: int = Field(0, ge=0, exclude_if=lambda seed: seed == 0)
    """Where those seeds start, so that training and evaluation can have different ones."""
    skip_broken: bool = Field(False, exclude_if=lambda skips: not skips)
    """Leaves out the tasks that cannot be loaded, and the ids of an index that have no task. The
    run stores each with its reason, and its report counts them.
    """


class AgentSpec(Model):
    """The agent turns what a desktop shows into actions, by prompting the policy. The defaults of
    its history are those of HybridCUA's evaluation.
    """

    kind: Name = OUR_AGENT
    """`deskfarm` for the built-in agent, the name of another agent's action format, such as
    `qwen3-vl`, `claude` or `gpt` for a vendor's own computer tool, or an agent that a package on
    the farm registers. `agent=claude` and `agent=gpt`, and those kinds in Python, also set `mode`
    to `gui` and `max_images` to 60.
    """
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the class of an agent that a package registers. `claude` takes
    `tool_version`, such as `computer_20251124`, which by default follows from `policy.model`.
    """
    mode: Mode = "hybrid"
    """What the agent may use: mouse and keyboard (`gui`), the shell (`cli`), both (`hybrid`), or
    Python cells (`code`). A command outside the mode is refused, and its step still counts.
    """
    max_steps: int = Field(50, ge=1)
    """The most turns in an episode. The desktop is then graded as it stands."""
    max_slips: int = Field(5, ge=1)
    """After this many replies in a row with no valid action, the episode stops as `unparseable` and
    is graded as it stands.
    """
    batch: bool = True
    """Whether a step may hold several actions. If not, the prompt asks for one action a turn, and
    only the first one runs.
    """
    ask_user: bool = False
    """Offers the action `ask`, which puts a question to the task's simulated user."""
    task_steps: bool = True
    """Stops sooner if a task has a lower step limit of its own, as ScienceBoard's tasks do."""
    max_seconds: float = Field(3600, gt=0)
    """The limit on the agent's own time, which is its model calls and its actions. Outages and
    waits for a person's approval do not count.
    """
    max_images: int = Field(5, ge=0)
    """The most screenshots in one prompt, the current one included. Use 0 for a model that reads
    only text.
    """
    image_block: int | None = Field(None, ge=1)
    """How many old screenshots leave the prompt at once. Changing an old turn spoils the server's
    prefix cache, so by default `max_images` - 1 leave together. With 1, the history slides a step
    at a time.
    """
    max_turns: int = Field(50, ge=0)
    """The most past turns that are shown in full. Older ones become one line each. The code agent
    ignores this, and summarises its history instead. `claude` and `gpt` keep every turn.
    """
    image_size: int | None = Field(None, ge=64)
    """Shrinks screenshots to this longest side, in pixels, before the model sees them. By default
    they keep their size, except that a format that points in pixels gets one that its server will
    not resize, such as 1280x720.
    """
    output_chars: int = Field(1000, ge=0)
    """How many characters of a command's output the model sees, from its start and its end. Stdout
    and stderr share them. The code agent, `claude` and `gpt` use `tool_output_chars` instead.
    """
    prompt: str | None = None
    """A system prompt in place of the built-in one. If it holds `{instruction}`, the task goes
    there and the prompt opens the first user turn. In another agent's format, `{width}` and
    `{height}` become the size of the screenshots.
    """
    # These three are stored only when set, so that the runs from before them keep their names.
    layout: Layout = Field(OUR_AGENT, exclude_if=lambda layout: layout == OUR_AGENT)
    """How the built-in agent lays out its turns and images, and reads a reply. `hybridcua` follows
    the evaluation in HybridCUA's code, and `hybridcua-rl` its training, in which a turn's commands
    share `output_chars` and past screenshots shrink.
    """
    preamble: str | None = Field(None, exclude_if=lambda text: text is None)
    """In HybridCUA's layouts: the words before the instruction, in place of the built-in ones."""
    placeholder: str | None = Field(None, exclude_if=lambda text: text is None)
    """In HybridCUA's layouts: the words that stand for an old screenshot."""
    fail_rule: Literal["declared", "upstream", "ignored"] = "declared"
    """What counts as giving up. With `declared`, only the agent's own word does. `upstream` also
    counts the step limit, as OSWorld's UI-TARS agent does and no other, so an agent that only
    stalls then wins the infeasible tasks. With `ignored`, a task that can be done is graded as it
    stands even after the agent gives up, as in HybridCUA's RL.
    """
    kind_rule: Literal["parsed", "upstream"] = "parsed"
    """How a command is classed as GUI or CLI. `parsed` reads its syntax. `upstream` follows
    HybridCUA's code: a command is `gui` if it contains the word `pyautogui`, and otherwise `cli`.
    """
    interface: str | None = Field(None, min_length=1)
    """A repository of tools to mount in the desktop: a folder, the shipped `seed`, or
    `job:NAME@VARIANT` from `deskfarm evolve`.
    """
    interface_digest: Digest | None = None
    """The digest of the stored repository. The client fills this in from `interface`."""
    tool_output_chars: int = Field(16_000, ge=0)
    """How many characters the model sees of a cell's output, or of the output of a command that
    names `shadow_interface`. `claude` and `gpt` see this many of any command's output.
    """
    max_tool_requests: int = Field(100, ge=0)
    """How many requests the tools in the desktop may send to the model in one episode. Their images
    must be `data:` URLs, at most `max_images` of them. A bad request, or one too many, gets status
    400, and `setup.sh` may make none. `policy=reference` and `noop` answer with empty text.
    """
    cell_seconds: float = Field(60, gt=0, le=3600)
    """How long one of the code agent's cells may run before it is interrupted, and the programs
    that it started are killed. If it ignores that for 5 s, the kernel is replaced.
    """
    context_tokens: int = Field(131_072, ge=1)
    """The model's context window, which the code agent summarises its history to stay within. A
    repository of tools may have a `context_compaction.json`, with `enabled` (if false, a full
    context ends the episode), a smaller `context_window_tokens`, `summary_instructions`, and three
    sizes: `reserve_tokens` for the reply (16384, up to a quarter of the window),
    `keep_recent_tokens` (20000, up to a quarter) and `summary_max_tokens` (4000, up to an eighth).
    """
    # These are stored only when set, so that the runs and jobs from before them keep their names.
    ipython: bool = Field(False, exclude_if=lambda is_set: not is_set)
    """Makes the code agent Agent S4's own. Its cells run in IPython and point in pixels, the model
    calls a tool through its server's API, and a reply with no call ends the episode as its answer.
    """
    setup_may_fail: bool = Field(False, exclude_if=lambda is_set: not is_set)
    """Goes on if the `setup.sh` of a repository of tools fails, as Agent S4 does. Otherwise the
    episode stops as `interface_broken`.
    """

    @property
    def uses_ipython(self) -> bool:
        return self.ipython and self.mode == "code"

    @property
    def label(self) -> str:
        return self.mode if self.kind == OUR_AGENT else f"{self.kind} {self.mode}"

    def for_task(self, task: Task) -> Self:
        """With the task's own limit on steps, where that is lower."""
        limit = task.max_steps
        is_lower = self.task_steps and limit is not None and limit < self.max_steps
        return self.model_copy(update={"max_steps": limit}) if is_lower else self

    def has_given_up(self, stop: StopReason, *, is_infeasible: bool) -> bool:
        """Whether the grader is told that the agent gave up."""
        if stop == "gave_up":
            return is_infeasible or self.fail_rule != "ignored"
        return stop == "max_steps" and self.fail_rule == "upstream"

    @field_validator("preamble", "placeholder")
    @classmethod
    def _is_shown(cls, words: str | None, given: ValidationInfo) -> str | None:
        if words and given.data.get("layout") == OUR_AGENT:
            raise ValueError("it needs agent.layout=hybridcua or hybridcua-rl")
        return words

    @model_validator(mode="after")
    def _can_use_its_layout(self) -> Self:
        if self.layout != OUR_AGENT and (self.kind != OUR_AGENT or self.mode == "code"):
            raise ValueError(
                f"agent.layout={self.layout} is for agent=hybrid, gui or cli: choose one of those, "
                f"or add agent.layout={OUR_AGENT}"
            )
        return self

    @model_validator(mode="before")
    @classmethod
    def _with_vendor_defaults(cls, fields: Any) -> Any:
        is_vendors = isinstance(fields, dict) and str(fields.get("kind")) in VENDOR_POLICIES
        return _VENDOR_AGENT_DEFAULTS | fields if is_vendors else fields


class Prices(Model):
    """A model's prices, in dollars for a million tokens. None ship with deskfarm, since they
    change, and a model without prices counts as free.
    """

    input: float = Field(0, ge=0)
    """The price of a million prompt tokens, in dollars."""
    cached_input: float | None = Field(None, ge=0)
    """The price of a million prompt tokens that the server had cached. By default, `input`."""
    output: float = Field(0, ge=0)
    """The price of a million reply tokens, thinking included."""
    # It is stored only when set, so that the runs and jobs from before it keep their names.
    cache_write: float | None = Field(None, ge=0, exclude_if=lambda price: price is None)
    """The price of a million prompt tokens that the server writes to its cache, where it counts
    those. By default, 1.25 times `input`.
    """

    @property
    def of_cache_write(self) -> float:
        return self.input * _CACHE_WRITE_FACTOR if self.cache_write is None else self.cache_write


class PolicySpec(Model):
    """The policy answers the agent's prompts. It is a model, or a replay that checks the farm."""

    kind: Name = "reference"
    """A provider such as `openai`, `vllm`, `anthropic` or `openai-responses`, `reference` to replay
    each task's solution, or `noop` to stop at once. A desktop from `Farm.lease` has the kind
    `client`.
    """
    model: str | None = None
    """The model's name on its server. With `vllm`, it is the model that the farm serves."""
    weights: WeightsRef | None = None
    """For `vllm`: published weights for `model`, as `NAME@VERSION`, or `NAME` for the newest.
    `NAME@0` is the base model. On one machine, the farm's vLLM takes full weights, and adapters up
    to rank 64, or 16 on a CPU. Raise that with `policy.server_args=[--max-lora-rank,128]`, or pass
    `--no-enable-lora` there for a model that vLLM cannot adapt.
    """
    url: BaseUrl | None = None
    """The server's base URL, such as `http://127.0.0.1:8000/v1`. With `vllm`, the farm fills it in.
    With `anthropic` and `openai-responses`, it is the vendor's own by default. A shared farm takes
    only a public host, or one in `DESKFARM_ALLOWED_HOSTS`.
    """
    credential: Name | None = None
    """The name under which the operator bound a key to `url`, so that no key is sent or stored with
    a run. On one machine, `OPENAI_API_KEY` or `ANTHROPIC_API_KEY` is enough.
    """
    temperature: float | None = Field(None, ge=0)
    """The sampling temperature. A value that you set is always sent, and the run stops if the model
    refuses it, since leaving it out would change the experiment.
    """
    top_p: float = Field(1, gt=0, le=1)
    """The probability mass for nucleus sampling. A value of 1 is left out if the model refuses it,
    and any other is always sent.
    """
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens in one reply. A value that you set is always sent. Nothing runs from a reply
    that this limit cuts short, so raise it if that is common.
    """
    default_sampling: Sampling = Sampling()
    """These values are sent where `temperature` or `max_tokens` is not set, and are left out if the
    model refuses them. `anthropic` and `openai-responses` send no temperature but your own, because
    their models refuse one while they reason.
    """
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, as in `extra_body.top_k=20`. A field that is `null` leaves out
    one that deskfarm would send.
    """
    prices: Prices = Prices()
    timeout: float = Field(600, gt=0)
    """The seconds to wait for one reply. The third time-out of one request stops the run, so set
    this above the time that `max_tokens` takes to generate.
    """
    patience: float = Field(300, ge=0)
    """The seconds for which an episode keeps its desktop through an outage of the server. It then
    goes back to the queue, with no attempt spent.
    """
    solution: str | None = None
    """For `reference`: the name of the solution to replay. By default it is the first that exists
    of the agent's mode, `hybrid`, `cli`, `gui` and any other.
    """
    server_args: list[str] = Field(default_factory=list)
    """For `vllm` on one machine: more arguments for `vllm serve`, as in
    `[--tensor-parallel-size,2]`. A flag here replaces the farm's own.
    """

    @property
    def is_model(self) -> bool:
        return not self.is_check and self.kind != "client"

    @property
    def is_check(self) -> bool:
        """Whether this policy's scores only check the tasks and the farm, and are no model's."""
        return self.kind in ("reference", "noop")

    @model_validator(mode="before")
    @classmethod
    def _with_vendors_url(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("url") is None:
            url = VENDOR_URLS.get(str(fields.get("kind")))
            return fields | {"url": url} if url else fields
        return fields

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.is_model and not self.model:
            if self.kind in ("openai", "vllm", *VENDOR_URLS):
                raise ValueError(f"policy={self.kind} needs policy.model")
            raise ValueError(
                f"policy.kind={self.kind} is not reference or noop, so it needs policy.model"
            )
        if self.kind == "openai" and not self.url:
            raise ValueError("policy=openai needs policy.url, such as http://127.0.0.1:8000/v1")
        if self.weights and self.kind != "vllm":
            raise ValueError("policy.weights needs policy=vllm: the farm loads them itself")
        if not self.is_model and (self.model or self.url):
            raise ValueError(
                f"policy={self.kind} calls no model, so policy.model and policy.url would be "
                "ignored: add policy=openai or policy=vllm, or for a vendor's own API "
                "policy=anthropic or policy=openai-responses"
            )
        return self


class JudgeSpec(Model):
    """The model that a task's own code may call, as a grader or as the simulated user, whichever
    model the task names. The worker makes the calls, so the task's code holds no key.
    """

    url: BaseUrl
    """The base URL of an OpenAI-compatible server, which ends in `/v1`."""
    model: str = Field(min_length=1)
    """The model's name on that server."""
    credential: Name | None = None
    """The name under which the operator bound a key to `url`. On one machine, `OPENAI_API_KEY` is
    enough for a judge at the policy's origin, or for any judge if the policy does not use that key.
    """
    temperature: float | None = Field(None, ge=0)
    """The sampling temperature. A value that you set is always sent."""
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens in one reply. A reply that is cut short leaves the attempt with no score."""
    default_sampling: Sampling = Sampling(max_tokens=4096)
    """These values are sent where `temperature` or `max_tokens` is not set, and are left out if the
    model refuses them.
    """
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request."""
    prices: Prices = Prices()
    max_calls: int = Field(1000, ge=1)
    """The most calls to the judge in one attempt."""

    def as_policy(self) -> PolicySpec:
        return PolicySpec(kind="openai", **self.model_dump(exclude={"max_calls"}))


class DesktopSpec(Model):
    """The desktop that each attempt gets to itself."""

    backend: Name | None = None
    """What runs the desktop: `sandbox`, `pod`, `vm`, `attach`, or a backend that a package
    registers. By default, a sandbox on one machine and a pod on a cluster.
    """
    image: Name = "base"
    """`base`, `osworld`, an image from a recipe of your own, or an imported `NAME-disk`. With
    `attach`, it names the pool of machines.
    """
    width: int = Field(1920, ge=640, le=7680)
    """The screen's width in pixels."""
    height: int = Field(1080, ge=480, le=4320)
    """The screen's height in pixels."""
    network: bool = False
    """Lets the desktop reach public addresses. A task's downloads and hosted sites do not need it,
    because the worker carries those.
    """
    memory_mb: int = Field(4096, ge=256)
    """The cap on memory. A sandbox counts its processes and files together, and has the cap only
    where the worker may make a cgroup. At the cap, the agent's processes are killed first. For a
    VM, it is the size of its memory.
    """
    disk_mb: int = Field(2048, ge=64)
    """The cap on all that the desktop writes, which a sandbox holds in memory. At the cap, writes
    fail while steps and grading go on.
    """
    processes: int = Field(1024, ge=64)
    """The cap on processes and threads together. At the cap, a sandbox's forks fail while the
    episode goes on.
    """
    cpus: int | None = Field(None, ge=1, le=64)
    """The cores of a VM under KVM. By default, `DESKFARM_VM_CPUS`."""
    kvm: bool = False
    """Refuses the run if its VMs would be emulated, which is too slow for evaluation."""
    image_digest: Digest | None = None
    """The digest of the imported disk that `image` names. The scheduler fills this in."""


class Waits(Model):
    """Fixed sleeps, for matching a benchmark's own runner. They come on top of waiting for the
    screen to settle, and do not count as the agent's time.
    """

    after_setup: float = Field(0, ge=0, le=3600)
    """The seconds to sleep after the task's set-up."""
    after_action: float = Field(0, ge=0, le=3600)
    """The seconds to sleep after each action."""
    before_grading: float = Field(0, ge=0, le=3600)
    """The seconds to sleep before the grader runs."""


class RunSpec(Model):
    """The settings of a run. Its fields are the keys of `deskfarm run`."""

    name: Name | None = None
    """The run's name, of ASCII letters, digits, `.`, `_` and `-`. By default, one is made up. The
    same name again resumes the run, and only these may then change: `concurrency`, `max_attempts`,
    `priority`, `max_cost`, `approval_seconds`, and the policy's `url`, `credential`, `timeout` and
    `patience`. `samples` may rise.
    """
    sweep: Name | None = None
    """The name of the sweep that the run belongs to. `-m` fills this in."""
    tasks: TasksSpec = TasksSpec()
    samples: int = Field(1, ge=1, le=limits.EPISODES_PER_RUN)
    """The number of episodes for each task. Raising it under the same `name` adds episodes, and
    keeps those that are there.
    """
    concurrency: int | None = Field(None, ge=1)
    """The most episodes at once. Runs that set none share `DESKFARM_CONCURRENCY`, which on one
    machine is two for each core. A slow model leaves the cores idle, so raise it then, up to the
    workers' slots.
    """
    max_attempts: int = Field(3, ge=1)
    """How many faults of the farm an episode may meet before it is `failed`, with no score. An
    outage spends no attempt.
    """
    priority: Priority = "normal"
    """The run's weight among its owner's runs when slots are shared out: 1, 4 or 16. Priority does
    not reach across owners, and preempts no episode.
    """
    max_cost: float | None = Field(None, gt=0)
    """The cap in dollars on all that the run ever costs, at the policy's and the judge's `prices`.
    Requests that were already sent are awaited, so the cost can pass the cap by one request for
    each running episode.
    """
    rules: list[Rule] = Field(default_factory=list, max_length=200)
    """Rules that allow a command, deny it, or hold it for a person's approval. The first rule whose
    fields all fit decides, and a command that fits none is allowed. Rules guard against accidents,
    and are no security boundary.
    """
    approval_seconds: float = Field(300, gt=0, le=7 * 24 * 3600)
    """How long a held command waits for a person before it is rejected."""
    agent: AgentSpec = AgentSpec()
    policy: PolicySpec = PolicySpec()
    judge: JudgeSpec | None = None
    desktop: DesktopSpec = DesktopSpec()
    waits: Waits = Waits()
    assets: dict[Name, Digest | None] = Field(default_factory=dict)
    """The digests of the imported checkouts and downloads that the tasks use. The scheduler fills
    this in, so that a later import changes no run that has begun. A submission may only ask, under
    `BENCHMARK-own-checkout`, for a checkout that an admin has stored.
    """

    @model_validator(mode="after")
    def _has_its_vendors_api(self) -> Self:
        agent, policy = self.agent.kind, self.policy.kind
        if (needed := VENDOR_POLICIES.get(agent, policy)) != policy and self.policy.is_model:
            raise ValueError(
                f"agent={agent} uses a computer tool that policy={policy} lacks: give "
                f"policy={needed}, or another agent, such as agent=hybrid"
            )
        return self

    @model_validator(mode="after")
    def _can_reach_its_cap(self) -> Self:
        prices = self.policy.prices
        if self.max_cost and self.policy.is_model and not (prices.input or prices.output):
            raise ValueError("max_cost needs policy.prices.input and policy.prices.output")
        return self
