"""One episode's task, screens and actions, in one form wherever the episode was recorded.

A trajectory has no field for a prompt or a model's thinking, so neither can pass from the teacher
to the student.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from deskfarm.actions.reply_protocol import Call, write_reply
from deskfarm.agents.actions import BASH_SECONDS
from deskfarm.core.actions import ActionRecord
from deskfarm.core.records import Episode, Step
from deskfarm.core.references import Reference
from deskfarm.core.spec import OUR_AGENT, AgentSpec, DesktopSpec, Mode
from deskfarm.core.task import Task

Kind = Literal["gui", "cli", "interleaved"]

MODES: dict[Kind, Mode] = {"gui": "gui", "cli": "cli", "interleaved": "hybrid"}
"""The mode in which a teacher makes each kind."""

Screenshot = Reference | Path
"""A screenshot in the farm's store, or in a file."""

_SENTENCES = {
    r"\.(write|typewrite)\(": "Type the text.",
    r"\.drag": "Drag.",
    r"[cC]lick\(": "Click.",
    r"scroll\(": "Scroll.",
    r"\.(press|hotkey|key)": "Press the keys.",
    r"pyautogui": "Move the pointer.",
}


@dataclass(frozen=True)
class TrajectoryStep:
    """One reply of the teacher: a sentence, and the actions that ran."""

    sentence: str
    actions: list[ActionRecord]
    screen: Screenshot | None
    """The screenshot after the actions."""
    is_slip: bool = False
    """Whether the reply broke the reply protocol, though some of its actions may have run."""
    is_replayed: bool = False
    """Whether it came before a branch's own steps."""

    @property
    def is_target(self) -> bool:
        """Whether the student should imitate this step. If not, it is history for later rows."""
        is_mistaken = self.is_slip or any("UnknownKey" in a.stderr for a in self.actions)
        return not (is_mistaken or self.is_replayed)

    @property
    def reply(self) -> str:
        """The reply in the form that the student's prompt asks for, whichever the teacher used."""
        return write_reply(self.sentence, [_call(action) for action in self.actions])


@dataclass(frozen=True)
class Trajectory:
    source: str
    """The run and episode, or the folder, that the trajectory came from."""
    kind: Kind
    task: Task
    desktop: DesktopSpec
    first_screen: Screenshot | None
    steps: list[TrajectoryStep]

    @property
    def asks_user(self) -> bool:
        return any(action.name == "ask" for step in self.steps for action in step.actions)


def from_episode(
    run: str, episode: Episode, task: Task, desktop: DesktopSpec, kind: Kind | None = None
) -> Trajectory:
    """Reads a stored episode. Without a `kind`, the episode's actions decide it."""
    first_screen, steps = without_empty_steps(episode.first_screenshot, map(_step, episode.steps))
    source = f"{run}/{episode.id}"
    return Trajectory(source, kind or kind_of_steps(steps), task, desktop, first_screen, steps)


def without_empty_steps(
    first_screen: Screenshot | None, recorded: Iterable[TrajectoryStep]
) -> tuple[Screenshot | None, list[TrajectoryStep]]:
    """Drops the steps that ran nothing, so that each other step still follows the screen it saw."""
    steps: list[TrajectoryStep] = []
    for step in recorded:
        if step.actions:
            steps.append(step)
        elif steps:
            steps[-1] = replace(steps[-1], screen=step.screen or steps[-1].screen)
        else:
            first_screen = step.screen or first_screen
    return first_screen, steps


def default_sentence(actions: Sequence[ActionRecord]) -> str:
    """A sentence for a step whose agent did not say what it was doing."""
    match actions:
        case [ActionRecord(name="terminate", command=status), *_]:
            return "The task is done." if status == "success" else "The task cannot be done."
        case [ActionRecord(name="answer"), *_]:
            return "Answer."
        case [ActionRecord(name="ask"), *_]:
            return "Ask the user."
        case [ActionRecord(name="bash", kind=kind, command=command), *_] if kind != "control":
            found = (words for sign, words in _SENTENCES.items() if re.search(sign, command))
            return next(found, "Run the command.") if kind != "cli" else "Run the command."
    return "Wait."


def can_be_student(agent: AgentSpec) -> bool:
    """Whether this is the built-in agent with the shell and the GUI, but no kernel or tools."""
    has_tools = agent.interface or agent.interface_digest
    return agent.kind == OUR_AGENT and agent.mode in MODES.values() and not has_tools


def kind_of_steps(steps: list[TrajectoryStep]) -> Kind:
    used = {action.kind for step in steps for action in step.actions if action.executed}
    return "gui" if used <= {"gui"} else "cli" if used == {"cli"} else "interleaved"


def _step(step: Step) -> TrajectoryStep:
    """Refused actions are dropped: they never ran, and a student may have other rules."""
    actions = [action for action in step.actions if action.refusal is None]
    if any(call.model.startswith("reference:") for call in step.calls):
        actions = list(map(_with_default_timeout, actions))
    sentence = default_sentence(actions) if _text_is_thinking(step) else step.text
    is_slip = step.slip is not None
    return TrajectoryStep(sentence, actions, step.screenshot, is_slip, is_replayed=step.replayed)


def _text_is_thinking(step: Step) -> bool:
    """When a tool call was found inside the model's thinking, the step's text is that thinking."""
    reply = step.reply
    if reply is None or not step.text:
        return False
    is_only_thinking = not reply.answer or reply.text == (reply.reasoning or "").strip()
    return is_only_thinking and "Action:" not in reply.text + (reply.reasoning or "")


def _with_default_timeout(action: ActionRecord) -> ActionRecord:
    """A replay gives every command the longest time-out, which the student should not learn."""
    is_quick = action.name == "bash" and action.seconds < BASH_SECONDS
    return action.model_copy(update={"time_limit": BASH_SECONDS}) if is_quick else action


def _call(action: ActionRecord) -> Call:
    seconds = f"{action.time_limit:g}"
    match action.name:
        case "bash":
            timeout = {} if action.time_limit == BASH_SECONDS else {"timeout": seconds}
            return {"action": "bash", "command": action.command, **timeout}
        case "wait":
            return {"action": "wait", "time": seconds}
        case "terminate":
            return {"action": "terminate", "status": action.command}
        case "answer" | "ask":
            return {"action": action.name, "text": action.command}
        case other:
            raise ValueError(f"a student has no action {other}")
