"""The step loop: the agent acts, the guard checks, the environment runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol, Self

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents import Agent, Observation, slips
from deskfarm.agents.recalling import History
from deskfarm.core import branching
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.desktop import Outcome
from deskfarm.core.errors import (
    AgentFault,
    ContextFull,
    ContextTooSmall,
    DesktopBroken,
    StopReason,
    Unparseable,
)
from deskfarm.core.spec import AgentSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.episode.guard import GuardResult
from deskfarm.workers.episode.recorder import OpenStep, Recorder

_NOT_FIRST = GuardResult(refusal="Refused, and nothing was run: only one action runs in a turn.")


@dataclass(frozen=True)
class Stop:
    reason: StopReason
    answer: str | None = None
    detail: str | None = None

    @classmethod
    def after(cls, fault: AgentFault) -> Self:
        return cls(fault.stop_reason, detail=str(fault))


@dataclass
class Phase:
    """One of a task's instructions, which a new agent plays."""

    index: int
    instruction: str
    first_screenshot: bytes
    stop: Stop | None = None
    history: History | None = None
    """In a branch: the steps of this phase that come before the agent's own."""


class SteppedEnvironment(Protocol):
    """As much of an `Environment` as the loop uses."""

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome: ...

    def observe(self) -> bytes: ...

    def ask_user(self, question: str) -> str: ...


@dataclass
class StepLoop:
    env: SteppedEnvironment
    check: Callable[[Action], GuardResult]
    spec: AgentSpec
    recorder: Recorder
    cancel_token: CancelToken
    _screen: bytes | None = field(default=None, init=False)
    """The latest screenshot, or None if an action has run since."""
    _looks: dict[int, bytes] = field(default_factory=dict, init=False)
    """The screenshots that the latest turn asked for along its way."""

    def run_steps(self, agent: Agent, phase: Phase) -> Stop:
        past = phase.history.steps if phase.history else []
        seen, slips_in_a_row = self._first_observation(agent, phase), branching.slips_in_a_row(past)
        try:
            for _ in range(len(past), self.spec.max_steps):
                self.cancel_token.step += 1
                with self.recorder.step(phase.index) as step:
                    try:
                        stop, slips_in_a_row = self._take_turn(agent, seen, step), 0
                    except Unparseable as slip:
                        slips_in_a_row += 1
                        stop = self._slip(slip, step, in_a_row=slips_in_a_row)
                    step.screenshot = self._look(agent)
                if stop:
                    return stop
                seen = Observation(step.screenshot, step.actions, step.slip, self._looks)
        except AgentFault as fault:
            if isinstance(fault, ContextFull) and not self.recorder.steps:
                raise ContextTooSmall(
                    f"the first prompt does not fit, so the model needs a longer context: {fault}"
                ) from fault
            return Stop.after(fault)
        return Stop("max_steps")

    def _first_observation(self, agent: Agent, phase: Phase) -> Observation:
        if history := phase.history:
            self._screen, self.cancel_token.step = None, len(self.recorder.steps)
            seen = history.observation(len(history.steps), sees_screen=agent.sees_screen)
            return replace(seen, screenshot=seen.screenshot or self._look(agent))
        self._screen = phase.first_screenshot
        return Observation(self._look(agent), [])

    def _take_turn(self, agent: Agent, seen: Observation, step: OpenStep) -> Stop | None:
        self._looks = {}
        turn = agent.act(seen)
        step.text, step.slip = turn.text, turn.slip
        if self._was_cut():  # A user's own agent has made actions of half a reply.
            refusal = slips.nothing_ran(slips.WAS_CUT)
            step.actions += [ActionRecord(**dict(a), refusal=refusal) for a in turn.actions]
            raise Unparseable(slips.WAS_CUT)
        if turn.slip and not turn.actions:
            raise Unparseable(turn.slip)
        for index, action in enumerate(turn.actions):
            is_seen = index in turn.looks or index == len(turn.actions) - 1
            self._perform(action, step, screenshot=agent.sees_screen and is_seen)
            if stop := _stop_after(step.actions[-1]) or self._out_of_time():
                return stop
            if turn.stops_at_failure and step.actions[-1].has_failed:
                break
            if index in turn.looks and (screen := self._look(agent)):
                self._looks[index] = screen
                if index < len(turn.actions) - 1:
                    self._record_look(step, screen)
        return None

    def _record_look(self, step: OpenStep, screen: bytes) -> None:
        """A branch shows its agent the same. The step's own screenshot is only its last."""
        images = [*step.actions[-1].images, self.recorder.keep(screen)]
        step.actions[-1] = step.actions[-1].model_copy(update={"images": images})

    def _slip(self, error: Unparseable, step: OpenStep, *, in_a_row: int) -> Stop | None:
        cause = slips.WAS_CUT if self._was_cut() else storable(str(error))
        step.slip = slips.nothing_ran(cause)
        if in_a_row >= self.spec.max_slips:
            return Stop("unparseable", detail=cause)
        self.cancel_token.check()
        self._screen = None  # It may have changed while the model wrote.
        return self._out_of_time()

    def _was_cut(self) -> bool:
        reply = self.recorder.open_reply()
        return reply is not None and reply.is_cut

    def _perform(self, action: Action, step: OpenStep, *, screenshot: bool) -> None:
        """Record the action however it ends: it may have run even if the desktop then broke."""
        self.cancel_token.check()
        guarded = _NOT_FIRST if step.actions and not self.spec.batch else self.check(action)
        fields: dict[str, Any] = {**dict(action), **vars(guarded), "at": datetime.now(UTC)}
        started = time.monotonic()
        try:
            if guarded.refusal is None and action.name == "ask":
                fields["output"] = self.env.ask_user(action.command)
                started = time.monotonic()  # The user's time is not the agent's.
            elif guarded.refusal is None and (action.is_command or action.name == "wait"):
                outcome = self.env.run(action, screenshot=screenshot)
                fields |= dict(outcome.completed)
                self._screen = outcome.screenshot
                started += outcome.waited
        except DesktopBroken as broken:
            fields["stderr"] = str(broken)
            raise
        finally:
            step.actions.append(ActionRecord(**fields, seconds=time.monotonic() - started))

    def _look(self, agent: Agent) -> bytes | None:
        if not agent.sees_screen:
            return None
        self._screen = self._screen or self.env.observe()
        return self._screen

    def _out_of_time(self) -> Stop | None:
        is_over = self.recorder.agent_seconds() >= self.spec.max_seconds
        return Stop("max_seconds") if is_over else None


def _stop_after(action: ActionRecord) -> Stop | None:
    if (reason := action.stop_reason) is None:
        return None
    return Stop(reason, action.command if reason == "answered" else None, action.refusal)
