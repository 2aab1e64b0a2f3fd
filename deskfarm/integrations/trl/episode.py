"""One of TRL's rollouts on one leased desktop: a step for each reply, and then a reward."""

import asyncio
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from deskfarm.actions.reply_protocol import GRID, storable
from deskfarm.agents.actions import terminate
from deskfarm.agents.history import shortened
from deskfarm.client import AsyncLeasedDesktop, DesktopView
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.advantages import RewardSpec, episode_reward, step_advantage
from deskfarm.core.errors import EpisodeLost, FarmFault, Unparseable
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec
from deskfarm.integrations.tools import Tool, action_of, outcome_text
from deskfarm.integrations.trl.content import ENDED, Content, Message, opening, with_screenshot
from deskfarm.tasks import LoadedTask

log = logging.getLogger("deskfarm")

_RECORDED_CHARS = limits.COMMAND_BYTES // 2
_CUT = "TRL's max_completion_length or max_tool_calling_iterations, or the model's context, ran out"


@dataclass(frozen=True)
class Call:
    tool: Tool
    arguments: Mapping[str, object]


def actions_of(calls: Sequence[Call]) -> list[Action]:
    """Raises `Unparseable` if any call is wrong, since the later ones may rely on it."""
    if len(calls) > limits.ACTIONS_PER_STEP:
        raise Unparseable(f"a reply may hold at most {limits.ACTIONS_PER_STEP} calls")
    return [action_of(call.tool, call.arguments, GRID) for call in calls]


def outcomes(view: DesktopView, calls: int, agent: AgentSpec) -> list[str]:
    """What the model is told of each of a step's calls."""
    told = [outcome_text([result], None, agent) for result in view.results]
    return told + [outcome_text([], view.slip, agent)] * (calls - len(told))


@dataclass
class Episode:
    desktop: AsyncLeasedDesktop
    task: LoadedTask
    agent: AgentSpec
    reward_spec: RewardSpec
    first_turn: Content = field(default="The desktop did not start.", init=False)
    completion: Sequence[Message] = field(default=(), init=False)
    """The replies and the tools' results so far, in the list that TRL appends them to."""
    result: Result | None = field(default=None, init=False)
    is_lost: bool = field(default=False, init=False)
    """Whether a fault of the farm has left the episode with no score."""
    penalties: dict[int, float] = field(default_factory=dict, init=False)
    """What is taken from the advantage of each reply, by its index. It is known once graded."""
    _instruction: str = field(default="", init=False)
    _stepped: list[int] = field(default_factory=list, init=False)
    """The reply behind each step. A reply that calls none of the desktop's tools is no step."""

    @property
    def reward(self) -> float | None:
        if self.is_lost or self.result is None:
            return None
        return episode_reward(self.result, self.task.task.cli_preferred, self.reward_spec)

    @property
    def is_over(self) -> bool:
        return self.is_lost or self.result is not None

    async def start(self) -> None:
        with self._losing_to_faults():
            view, _ = await self.desktop.reset(self.task)
            self._instruction = view.instruction
            text = opening(self.agent, view.instruction, view.platform)
            self.first_turn = await self._shown(text, view)

    async def step(self, calls: Sequence[Call]) -> list[Content]:
        """Run the latest reply's calls as one step, and give a result for each."""
        if not self.is_over:
            with self._losing_to_faults():
                view = await self._send(calls)
                if not self.is_over:
                    return await self._results(view, len(calls))
        return [ENDED] * len(calls)

    async def grade(self, *, is_cut: bool) -> None:
        """Grade the desktop as it stands, if the episode has not ended by itself.

        Its last reply then either called no tool, or `is_cut` off from going on by TRL's limits.
        """
        with self._losing_to_faults():
            if is_cut and not self._stepped and not self.is_over:
                # With no step, the farm would take it that the first prompt did not fit.
                self._stepped.append(self._latest_reply)
                *_, info = await self.desktop.step([], text=self._said, slip=_CUT)
                self.result = info["result"]
            text = "" if self._latest_reply in self._stepped else self._said
            actions, why = ([], _CUT) if is_cut else ([terminate()], None)
            while not self.is_over:  # A task may have several phases.
                *_, info = await self.desktop.step(actions, text=text, context_full=why)
                self.result, text = info["result"], ""
            if self.result and self.result.failed_cli_steps:
                # Only the record has the last step of each phase.
                record = await asyncio.to_thread(self.desktop.run.with_steps, self.result)
                self.penalties = {
                    reply: -step_advantage(0, step, self.reward_spec)
                    for reply, step in zip(self._stepped, record.steps, strict=False)
                }

    async def _send(self, calls: Sequence[Call]) -> DesktopView:
        try:
            actions, slip = actions_of(calls), None
        except Unparseable as error:
            actions, slip = [], str(error)
        self._stepped.append(self._latest_reply)
        view, *_, info = await self.desktop.step(actions, text=self._said, slip=slip)
        self.result = info["result"]
        return view

    async def _results(self, view: DesktopView, calls: int) -> list[Content]:
        *earlier, last = outcomes(view, calls, self.agent)
        if view.instruction != self._instruction:
            self._instruction = view.instruction
            last += f"\n\nNext task: {view.instruction}"
        return [*earlier, await self._shown(last, view)]

    async def _shown(self, text: str, view: DesktopView) -> Content:
        return await asyncio.to_thread(with_screenshot, text, view.screenshot, self.agent)

    @property
    def _replies(self) -> list[Message]:
        return [message for message in self.completion if message["role"] == "assistant"]

    @property
    def _latest_reply(self) -> int:
        return len(self._replies) - 1

    @property
    def _said(self) -> str:
        return storable(shortened(self._replies[-1]["content"].strip(), _RECORDED_CHARS))

    @contextmanager
    def _losing_to_faults(self) -> Iterator[None]:
        try:
            yield
        except (EpisodeLost, FarmFault) as fault:
            self.is_lost = True
            log.warning("An episode of %s is left out: %s", self.task.task.id, fault)
