"""Gives a new agent the history of a recorded one.

The agent takes its first turns again, against the recorded observations and replies. So any agent,
a package's own included, comes to remember what it would have, and no model is called.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskfarm.actions.reply_protocol import GRID, Call, write_reply
from deskfarm.agents import installed, vendors
from deskfarm.agents.base import Agent, Observation
from deskfarm.core.actions import Action
from deskfarm.core.calls import ModelCall
from deskfarm.core.errors import BadInput, ContextFull, Unparseable, Unreplayable
from deskfarm.core.records import Step
from deskfarm.core.references import owner_of
from deskfarm.core.spec import OUR_AGENT, RunSpec
from deskfarm.inference import Policy
from deskfarm.inference.recital import Recital
from deskfarm.store.blobs import Blobs

_LIMITS = {"max_steps", "max_slips", "max_seconds", "task_steps"}


@dataclass(frozen=True)
class History:
    """The steps of one phase that come before a branch's own."""

    first_screenshot: bytes
    steps: Sequence[Step]
    blobs: Blobs
    is_same_agent: bool
    """Whether the new agent's settings make it send the very prompts that are recorded."""

    def observation(self, after: int, *, sees_screen: bool) -> Observation:
        """What the agent observed once it had taken `after` steps."""
        if not after:
            return Observation(self.first_screenshot if sees_screen else None)
        step = self.steps[after - 1]
        if not (sees_screen and step.screenshot):
            return Observation(None, step.actions, step.slip)
        screen = self.blobs.get(step.screenshot)
        earlier = enumerate(step.actions[:-1])
        looks = {at: self.blobs.get(action.images[-1]) for at, action in earlier if action.images}
        last = {len(step.actions) - 1: screen} if step.actions else {}
        return Observation(screen, step.actions, step.slip, looks | last)


def recall(agent: Agent, policy: Policy, history: History) -> None:
    """Take the agent through its history. Raises `Unreplayable` if it cannot follow the record."""
    for index, step in enumerate(history.steps):
        calls = [call for call in step.calls if call.purpose != "tool"]
        recital = Recital(calls, stand_in=_retold(step), is_exact=history.is_same_agent)
        seen = history.observation(index, sees_screen=agent.sees_screen)
        try:
            with policy.reciting(recital), suppress(Unparseable):
                looks = agent.act(seen).looks
                _require_looks(step, looks if agent.sees_screen else frozenset())
        except ContextFull as error:
            raise Unreplayable(f"the agent cannot hold its history: {error}") from error
        if recital.has_replies_left:
            raise Unreplayable(
                "the agent asks for fewer replies than a step of the record holds, so its history "
                "would not be what happened: keep the source's agent settings"
            )


def is_same_agent(source: RunSpec, new: RunSpec) -> bool:
    return source.agent.model_dump(exclude=_LIMITS) == new.agent.model_dump(exclude=_LIMITS)


def readable(step: Step, source: RunSpec, new: RunSpec) -> Step:
    """The step without what the new run's agent or provider would misread."""
    calls: list[ModelCall] = step.calls
    if _dialect(source) != _dialect(new):
        calls = [call for call in calls if call.purpose == "tool"]
    if not _keeps_reasoning(step, source, new):
        calls = [call.model_copy(update={"opaque_reasoning": None}) for call in calls]
    return step.model_copy(update={"calls": calls})


def check(steps: Sequence[Step], source: RunSpec, new: RunSpec) -> None:
    """Raises `BadInput` unless the new run's agent can be given these steps as its history."""
    if not steps or not new.policy.is_model:
        return
    if new.agent.max_images and not source.agent.max_images:
        raise BadInput("the episode has no screenshots to show again: give agent.max_images=0")
    is_same = _dialect(source) == _dialect(new)
    if is_same and _is_installed(new):  # It may call no model.
        return
    retold = [step for step in steps if not (is_same and step.reply)]
    whose = "a client" if source.policy.kind == "client" else "another agent"
    if retold and (new.agent.kind != OUR_AGENT or new.agent.uses_ipython):
        raise BadInput(
            f"the agent {new.agent.label} cannot read the steps of {whose} as its own: keep the "
            "source's agent settings, or use agent.kind=deskfarm"
        )
    for action in (action for step in retold for action in step.actions):
        is_off_grid = action.kind in ("gui", "mixed") and action.extent != (GRID, GRID)
        if is_off_grid or (action.name == "bash" and new.agent.mode == "code"):
            raise BadInput(
                f"{whose} took an action that this agent could not have, since it points from 0 "
                f"to {GRID} and in code mode writes only cells: {action.command!r:.100}"
            )


def _keeps_reasoning(step: Step, source: RunSpec, new: RunSpec) -> bool:
    """Only its own model takes signed reasoning back, and Claude only after the very same prompt.

    Format 1 sent Claude its screenshots in other bytes.
    """
    is_format_1 = any(owner_of(call.prompt) is None for call in step.calls)
    is_same_model = (source.policy.kind, source.policy.model) == (new.policy.kind, new.policy.model)
    is_same_prompt = is_same_agent(source, new) and not (is_format_1 and new.agent.kind == "claude")
    return is_same_model and is_same_prompt


def _dialect(spec: RunSpec) -> object:
    """Agents with the same one read the same reply as the same actions."""
    agent = spec.agent
    if spec.policy.kind == "client":
        return None
    if spec.policy.is_check and not _is_installed(spec):  # Solutions are in our protocol.
        return OUR_AGENT, agent.layout, False
    if agent.kind == OUR_AGENT:
        return OUR_AGENT, agent.layout, agent.uses_ipython
    tools = (agent.mode, agent.ask_user) if agent.kind in vendors.TOOLBOXES else None
    return agent.kind, agent.image_size, tools


def _is_installed(spec: RunSpec) -> bool:
    return spec.agent.kind not in (*installed.BUILT_IN, *vendors.TOOLBOXES)


def _require_looks(step: Step, looks: frozenset[int]) -> None:
    if any(at in looks and not each.images for at, each in enumerate(step.actions[:-1])):
        raise Unreplayable(
            "the agent looked at the screen in the middle of a step, and the record is too old to "
            "hold what it saw: branch before that step"
        )


def _retold(step: Step) -> str:
    """The reply in our protocol that would have led to the step's actions."""
    return write_reply(step.text, list(map(_call, step.actions))) if step.actions else step.text


def _call(action: Action) -> Call:
    if action.name == "wait":
        return {"action": "wait", "time": f"{action.time_limit:g}"}
    parameter = {"bash": "command", "python": "code", "terminate": "status"}.get(action.name)
    return {"action": action.name, parameter or "text": action.command}
