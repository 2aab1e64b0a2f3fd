"""What was asked, seen and done in one episode, wherever it was recorded.

It has no place for a prompt or for a model's thinking, so neither can pass from teacher to student.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from deskfarm.actions.reply_protocol import Call, write_reply
from deskfarm.agents.actions import BASH_SECONDS
from deskfarm.core.actions import ActionRecord
from deskfarm.core.model import Digest
from deskfarm.core.records import Episode, Step
from deskfarm.core.spec import OUR_AGENT, AgentSpec, DesktopSpec, Mode
from deskfarm.core.task import Task

Kind = Literal["gui", "cli", "interleaved"]

MODES: dict[Kind, Mode] = {"gui": "gui", "cli": "cli", "interleaved": "hybrid"}
"""The mode in which a teacher makes each kind."""

Shot = Digest | Path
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
class Move:
    """One step."""

    sentence: str
    actions: list[ActionRecord]
    screen: Shot | None
    """After the actions."""
    has_slipped: bool = False

    @property
    def is_taught(self) -> bool:
        """What ran of a slip is history for the later rows, but no reply to imitate."""
        return not self.has_slipped and not any("UnknownKey" in a.stderr for a in self.actions)

    @property
    def reply(self) -> str:
        """In the one form that the student's prompt asks for, whichever form the teacher used."""
        return write_reply(self.sentence, [_call(action) for action in self.actions])


@dataclass(frozen=True)
class Trajectory:
    source: str
    """A run and an episode, or a folder."""
    kind: Kind
    task: Task
    desktop: DesktopSpec
    first_screen: Shot | None
    moves: list[Move]


def from_episode(
    run: str, episode: Episode, task: Task, desktop: DesktopSpec, kind: Kind | None = None
) -> Trajectory:
    """Without a `kind`, it is of the kind that its actions show."""
    first_screen, moves = acting(episode.first_screenshot, map(_move, episode.steps))
    source = f"{run}/{episode.id}"
    return Trajectory(source, kind or kind_shown(moves), task, desktop, first_screen, moves)


def acting(first_screen: Shot | None, steps: Iterable[Move]) -> tuple[Shot | None, list[Move]]:
    """Without the steps that ran nothing. Each other step still follows the screen that it saw."""
    moves: list[Move] = []
    for step in steps:
        if step.actions:
            moves.append(step)
        elif moves:
            moves[-1] = replace(moves[-1], screen=step.screen or moves[-1].screen)
        else:
            first_screen = step.screen or first_screen
    return first_screen, moves


def plain_sentence(actions: Sequence[ActionRecord]) -> str:
    """For a step whose agent did not say what it was doing."""
    match actions:
        case [ActionRecord(name="terminate", command=status), *_]:
            return "The task is done." if status == "success" else "The task cannot be done."
        case [ActionRecord(name="answer"), *_]:
            return "Answer."
        case [ActionRecord(name="bash", kind=kind, command=command), *_] if kind != "control":
            found = (words for sign, words in _SENTENCES.items() if re.search(sign, command))
            return next(found, "Run the command.") if kind != "cli" else "Run the command."
    return "Wait."


def is_plain(agent: AgentSpec) -> bool:
    """Whether it is ours with the shell and the GUI alone: no kernel, and no library of tools."""
    has_tools = agent.interface or agent.interface_digest
    return agent.kind == OUR_AGENT and agent.mode in MODES.values() and not has_tools


def kind_shown(moves: list[Move]) -> Kind:
    used = {action.kind for move in moves for action in move.actions if action.executed}
    return "gui" if used <= {"gui"} else "cli" if used == {"cli"} else "interleaved"


def _move(step: Step) -> Move:
    """A refused action never ran, and a student with other rules would not have been refused."""
    actions = [action for action in step.actions if action.refusal is None]
    if any(call.model.startswith("reference:") for call in step.calls):
        actions = list(map(_unhurried, actions))
    sentence = plain_sentence(actions) if _is_thought(step) else step.text
    return Move(sentence, actions, step.screenshot, has_slipped=step.slip is not None)


def _is_thought(step: Step) -> bool:
    """A call that was found in the model's thinking has that thinking for its prose."""
    reply = step.reply
    if reply is None or not step.text:
        return False
    is_only_thinking = not reply.answer or reply.text == (reply.reasoning or "").strip()
    return is_only_thinking and "Action:" not in reply.text + (reply.reasoning or "")


def _unhurried(action: ActionRecord) -> ActionRecord:
    """A replay gives every command the longest time limit, which is no habit to learn."""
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
        case "answer":
            return {"action": "answer", "text": action.command}
        case other:
            raise ValueError(f"a student has no action {other}")
