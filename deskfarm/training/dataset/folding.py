"""Folds opening a terminal, typing and pressing Enter into direct commands.

Only the actions and their sentences are read, so a fold is a guess until a replay has scored it.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from deskfarm.core.actions import ActionRecord
from deskfarm.core.task import SolutionStep
from deskfarm.training.dataset.conversion import UnusableTrajectory, parse, pyautogui_call
from deskfarm.training.dataset.trajectory import TrajectoryStep

_EventKind = Literal["open", "type", "pause", "close", "other"]

_HEREDOC = re.compile(r"python3? +(?:- +)?<<\s*(['\"])(\w+)\1\n(?P<code>.*)\n\2\s*", re.DOTALL)
_OPENS = re.compile(r"\b(open|launch|start|focus|click)\w*\b.*\bterminal\b", re.IGNORECASE)
_WORD = r"""(?:[^\s;&|'"]|'[^']*'|"[^"]*")+"""
_STATE = re.compile(rf"(?:cd(?: +{_WORD})?|(?:export +)?\w+={_WORD})(?= *(?:&&|;|$))")
"""Matches a leading `cd` or assignment, which later lines in the same shell rely on."""
_KEYS = {"enter": "\n", "return": "\n", "space": " "}
_HOTKEYS: dict[frozenset[str], _EventKind] = {
    frozenset({"ctrl", "alt", "t"}): "open",
    frozenset({"ctrl", "d"}): "close",
    frozenset({"alt", "f4"}): "close",
}
_ABOUT_TYPING = re.compile(r"\b(terminal|typ(e|ing)|press|enter)\b|^$", re.IGNORECASE)
_DEFAULT_SENTENCE = "Run the command in a shell."


@dataclass(frozen=True)
class _Event:
    """One statement of a step's pyautogui code, or one whole action of another sort."""

    step: int
    """The index of the trajectory's step that the event belongs to."""
    kind: _EventKind
    solution: SolutionStep
    text: str = ""
    """The text that the event types."""


def fold(steps: Sequence[TrajectoryStep]) -> list[SolutionStep] | None:
    """Returns a solution that runs what was typed into terminals, or None if nothing was."""
    events = [event for number, step in enumerate(steps) for event in _events(number, step)]
    folded: list[_Event] = []
    at = 0
    while at < len(events):
        end = _session_end(events, at)
        folded += _commands(events[at:end]) or events[at:end]
        at = end
    return None if folded == events else list(_solution_steps(folded))


def _session_end(events: Sequence[_Event], start: int) -> int:
    """The index at which the terminal that `events[start]` opens stops receiving keys."""
    end = start + 1
    if events[start].kind == "open":
        while end < len(events) and events[end].kind in ("open", "type", "pause"):
            end += 1
        end += end < len(events) and events[end].kind == "close"
    return end


def _commands(session: Sequence[_Event]) -> list[_Event]:
    """Returns a command for each step that pressed Enter, or none if a line was left half typed."""
    commands, typed, sentence, state = [], "", "", list[str]()
    for step, events in groupby(session, lambda event: event.step):
        of_step = list(events)
        sentence = sentence if typed else of_step[0].solution.say
        entered, _, typed = (typed + "".join(event.text for event in of_step)).rpartition("\n")
        lines = [line for line in entered.split("\n") if line.strip() not in ("clear", "exit")]
        if any(line.strip() and not _STATE.fullmatch(line.strip()) for line in lines):
            say = _DEFAULT_SENTENCE if _ABOUT_TYPING.search(sentence) else sentence
            solution = SolutionStep(say=say, bash="\n".join(state + lines).strip())
            commands.append(_Event(step, "other", solution))
        # Each direct command gets a new shell.
        state += [found[0] for line in lines if (found := _STATE.match(line.strip()))]
    return commands if session[0].kind == "open" and not typed else []


def _events(number: int, step: TrajectoryStep) -> Iterator[_Event]:
    for action in step.actions:
        if (statements := _statements(action)) is None:
            kind: _EventKind = "pause" if action.name == "wait" else "other"
            yield _Event(number, kind, _unchanged(step.sentence, action))
            continue
        for statement in statements:
            kind, text = _classify(statement, step.sentence)
            solution = SolutionStep(say=step.sentence, gui=ast.unparse(statement))
            yield _Event(number, kind, solution, text)


def _statements(action: ActionRecord) -> list[ast.stmt] | None:
    heredoc = _HEREDOC.fullmatch(action.command) if action.kind == "gui" else None
    try:
        body = parse(heredoc["code"]) if heredoc else None
    except UnusableTrajectory:
        return None
    return body and [s for s in body if ast.unparse(s) not in ("import pyautogui", "import time")]


def _classify(statement: ast.stmt, sentence: str) -> tuple[_EventKind, str]:
    if re.match(r"(time|pyautogui)\.sleep\(", ast.unparse(statement)):
        return "pause", ""
    found = pyautogui_call(statement.value) if isinstance(statement, ast.Expr) else None
    if found is None:
        return "other", ""
    name, call = found
    match name, _literals(call):
        case "write" | "typewrite", [str(text), *_] if "\t" not in text:
            return "type", text
        case "press" | "hotkey", [str(key)] | [[str(key)]] if key.lower() in _KEYS:
            return "type", _KEYS[key.lower()]
        case "hotkey", keys:
            return _HOTKEYS.get(frozenset(str(key).lower() for key in keys), "other"), ""
        case "click" | "doubleClick", _ if _OPENS.search(sentence):
            return "open", ""
    return "other", ""


def _literals(call: ast.Call) -> list[Any]:
    named = [keyword.value for keyword in call.keywords if keyword.arg in ("message", "keys")]
    try:
        return [ast.literal_eval(node) for node in (*call.args, *named)]
    except (ValueError, TypeError):
        return []


def _unchanged(say: str, action: ActionRecord) -> SolutionStep:
    value = action.time_limit if action.name == "wait" else action.command
    return SolutionStep.model_validate({"say": say, action.name: value})


def _solution_steps(events: Sequence[_Event]) -> Iterator[SolutionStep]:
    """Joins the statements that came from one step into one step again."""
    for (_, is_code), group in groupby(events, lambda e: (e.step, e.solution.gui is not None)):
        steps = [event.solution for event in group]
        if not is_code:
            yield from steps
            continue
        code = "\n".join(step.gui or "" for step in steps)
        yield SolutionStep(say=steps[0].say, gui="import time\n" * ("time." in code) + code)
