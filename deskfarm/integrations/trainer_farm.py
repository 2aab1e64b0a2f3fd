"""The farm as another project's trainer uses it: its settings, runs, retries and rewards."""

import asyncio
import logging
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from pydantic import Field, model_validator
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from deskfarm.agents.formats import FORMATS
from deskfarm.client import AsyncFarm, AsyncLeasedDesktop, connect, connect_async
from deskfarm.core.advantages import RewardSpec, StepReward, episode_reward, step_penalty
from deskfarm.core.errors import BadInput, EpisodeLost, FarmFault, NotFound
from deskfarm.core.model import Model, digest_of
from deskfarm.core.names import suggest
from deskfarm.core.records import Episode
from deskfarm.core.spec import OUR_AGENT, AgentSpec, PolicySpec, RunSpec
from deskfarm.integrations.rollout import Sampler, play
from deskfarm.tasks import LoadedTask

log = logging.getLogger("deskfarm")

T = TypeVar("T")

_DEFAULT_NAME = f"training-{secrets.token_hex(3)}"
_NAME_CHARS = 80
_REPLY_SECONDS = 3600
"""The default of `policy.timeout`. A trainer's server answers nobody while the weights change."""


class TrainerSpec(Model):
    """The settings under the key `deskfarm`, in the configuration of verl or slime.

    In either trainer:

    - A reply that cannot be parsed, or is cut short, costs a step and is trained on.
    - A reply that is empty, or holds an image's token, is played but not trained on.
    - A reply that the server aborts is sampled again, up to twice.
    - If a prompt is too long, the desktop is graded as it stands. For a first prompt, that is an
      error.
    """

    run: RunSpec = RunSpec()
    """The tasks, agent, desktop, rules and `concurrency`, as for `Farm.lease`. Each training step
    is recorded as the run `NAME-STEP`, and each evaluation as `NAME-eval-STEP`.
    """
    reward: RewardSpec = RewardSpec()
    retries: int = Field(2, ge=0)
    """How many times an episode with no score is played again before it is left out."""
    keep: float = Field(0.05, ge=0, le=1)
    """The share of scored training episodes whose trajectories stay in the store. Every result
    stays, and so does every trajectory of an evaluation.
    """

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        agent, policy = self.run.agent, self.run.policy
        if agent.kind not in (kinds := [OUR_AGENT, *FORMATS]):
            raise ValueError(
                f"run.agent.kind: {agent.kind} calls its model itself: use one of "
                f"{', '.join(kinds)}"
            )
        if agent.mode == "code":
            raise ValueError("run.agent.mode: the code agent calls its model itself")
        if ignored := sorted(policy.model_fields_set - {"timeout"}):
            raise ValueError(f"run.policy.{ignored[0]}: the trainer samples, so set that there")
        if self.run.max_cost or self.run.sweep or self.run.samples > 1:
            raise ValueError(
                "run.max_cost, run.sweep and run.samples cannot be set: each training step is a "
                "run of its own, whose episodes the trainer asks for"
            )
        if len(self.name) > _NAME_CHARS:
            raise ValueError(f"run.name: over {_NAME_CHARS} characters leave no room for a step")
        return self

    @classmethod
    def under_key(cls, fields: object) -> Self:
        """Raises `BadInput` that says where these settings are. None gives the defaults."""
        try:
            return cls.checked({} if fields is None else fields)
        except BadInput as error:
            raise BadInput(f"under the key deskfarm: {error}") from error

    @property
    def name(self) -> str:
        """That of `run`, or else one that is made up for this process."""
        return self.run.name or _DEFAULT_NAME

    def run_at(self, step: int, *, evaluation: bool) -> RunSpec:
        """A run for each step, so that no training is too long for a run's limit on episodes."""
        sweep = f"{self.name}-eval" if evaluation else self.name
        policy = {"timeout": _REPLY_SECONDS} | self.run.policy.model_dump(exclude_unset=True)
        names = {"name": f"{sweep}-{step:05d}", "sweep": sweep}
        return RunSpec.checked({**dict(self.run), **names, "policy": policy})

    def keeps(self, episode: str) -> bool:
        return int(digest_of(episode.encode()), 16) < self.keep * 2**256


@dataclass(frozen=True)
class Rollout(Generic[T]):
    """A scored episode."""

    run: str
    episode: str
    score: float
    reward: float
    """The score, with the CLI bonus if the episode earned it."""
    steps: list[tuple[T, StepReward]]
    """The sample of each step that can be trained on. There is at least one."""


class _FinalLoss(EpisodeLost):
    """The agent's own work may have cost the score, so another try would be a second chance."""


def check_farm(spec: TrainerSpec, task_ids: Iterable[object]) -> None:
    """Raise `BadInput` if the farm could not play these tasks. No episode starts."""
    with connect() as farm:
        tasks = {loaded.task.id: loaded for loaded in farm.assets.load(spec.run.tasks)}
        used = [_find_task(tasks, task_id) for task_id in dict.fromkeys(task_ids)]
        trial = spec.run.model_copy(update={"name": None, "policy": PolicySpec(kind="noop")})
        farm.submit(trial, tasks=used, dry_run=True)


def _find_task(tasks: Mapping[str, LoadedTask], task_id: object) -> LoadedTask:
    if not isinstance(task_id, str) or task_id not in tasks:
        raise BadInput(
            f"a row of the dataset has the task_id {task_id!r}, which deskfarm.run.tasks does not "
            f"have{suggest(str(task_id), tasks)}"
        )
    return tasks[task_id]


async def roll_out(
    spec: TrainerSpec, task_id: object, sampler: Sampler[T], *, step: int, evaluation: bool
) -> Rollout[T]:
    """Play a task for the trainer's `step`. Raises `EpisodeLost` if no try of it has a score."""
    connected = await _connected(spec.run)
    task = _find_task(connected.tasks, task_id)
    run = spec.run_at(step, evaluation=evaluation).model_copy(update={"agent": connected.agent})
    retrying = AsyncRetrying(
        retry=retry_if_exception(_may_retry),
        stop=stop_after_attempt(spec.retries + 1),
        before_sleep=lambda tried: log.warning(
            "Playing %s again: %s", task_id, tried.outcome and tried.outcome.exception()
        ),
        reraise=True,
    )
    async with connected.farm.lease(run) as desktop:
        samples, episode = await retrying.wraps(_try)(desktop, task, run.agent, sampler)
    if not evaluation and not spec.keeps(episode.id):
        with suppress(FarmFault):  # A trajectory too many is no reason to lose a score.
            await asyncio.to_thread(desktop.run.discard, episode.group)
    reward = episode_reward(episode, task.task.cli_preferred, spec.reward)
    # The record has every step's results, whereas a view lacks those of a phase's last step.
    rewards = [
        StepReward(episode=episode.id, reward=reward, penalty=step_penalty(each, spec.reward))
        for each in episode.steps
    ]
    if not (steps := [(samples[n], each) for n, each in enumerate(rewards) if n in samples]):
        raise EpisodeLost(f"{episode.id} of {run.name} has no reply that can be trained on")
    assert episode.score is not None
    return Rollout(desktop.run.name, episode.id, episode.score, reward, steps)


async def _try(
    desktop: AsyncLeasedDesktop, task: LoadedTask, agent: AgentSpec, sampler: Sampler[T]
) -> tuple[dict[int, T], Episode]:
    try:
        return await play(desktop, task, agent, sampler), await _recorded(desktop)
    except FarmFault as fault:
        raise EpisodeLost(f"an episode of {task.task.id} has no score: {fault}") from fault
    except EpisodeLost as lost:
        with suppress(NotFound, FarmFault):  # The loss may not be recorded yet.
            if (await _recorded(desktop)).final:
                raise _FinalLoss(str(lost)) from lost
        raise


def _may_retry(error: BaseException) -> bool:
    return isinstance(error, EpisodeLost) and not isinstance(error, _FinalLoss)


async def _recorded(desktop: AsyncLeasedDesktop) -> Episode:
    assert desktop.episode
    return await asyncio.to_thread(desktop.run.episode, desktop.episode)


@dataclass(frozen=True)
class _Connected:
    farm: AsyncFarm
    tasks: dict[str, LoadedTask]
    agent: AgentSpec
    """With the digest of its interface repository, which its system prompt depends on."""


_connections: dict[tuple[asyncio.AbstractEventLoop, bytes], asyncio.Future[_Connected]] = {}
_holders: set[asyncio.Task[None]] = set()


async def _connected(run: RunSpec) -> _Connected:
    """A trainer tells its plug-ins of no start or end, so each event loop keeps one connection."""
    key = asyncio.get_running_loop(), run.to_bytes()
    if key not in _connections:
        _connections[key] = asyncio.Future()
        holder = asyncio.create_task(_hold(run, _connections[key]))
        _holders.add(holder)
        holder.add_done_callback(_holders.discard)
        holder.add_done_callback(lambda _: _connections.pop(key))
    return await asyncio.shield(_connections[key])


async def _hold(run: RunSpec, connected: asyncio.Future[_Connected]) -> None:
    """Keep the farm open until the loop ends, which cancels this."""
    try:
        async with connect_async() as farm:
            tasks = {loaded.task.id: loaded for loaded in await farm.load_tasks(run.tasks)}
            agent = await asyncio.to_thread(farm.sync.pin_interface, run.agent)
            connected.set_result(_Connected(farm, tasks, agent))
            await asyncio.Future()
    except Exception as error:
        if connected.done():
            raise
        connected.set_exception(error)
