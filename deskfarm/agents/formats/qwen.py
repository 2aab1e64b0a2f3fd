"""Qwen-VL's `computer_use`: a function whose `action` is one gesture, in JSON or in XML."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from deskfarm.actions.reply_protocol import FUNCTION, GRID, Call, write_call
from deskfarm.agents.actions import given, name_of
from deskfarm.agents.formats.base import (
    NOTCHES,
    ActionFormat,
    gesture,
    hotkey,
    leaving_out,
    number,
    point,
    wheel,
)
from deskfarm.agents.formats.chords import chord, names_a_modifier
from deskfarm.agents.replies import Reply, parse_reply, try_each, with_calls
from deskfarm.core.calls import ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec

_POINTING = {
    "left_click": "click",
    "right_click": "rightClick",
    "middle_click": "middleClick",
    "double_click": "doubleClick",
    "triple_click": "tripleClick",
}
_BUTTONS = {"right_click": "right", "middle_click": "middle"}
_DRAG_SECONDS = 0.5
_LONGEST_DRAG_SECONDS = 30

_STARTS = ("start_coordinate", "start_point", "start", "from")
_ENDS = ("end_coordinate", "coordinate2", "end_point", "end", "to")
_A_PLACE = re.compile(r"coord|point|pos|start|end|from|source|target|path|^[xy]\d?$", re.IGNORECASE)
_AMOUNTS = ("pixels", "scroll_amount", "amount", "clicks")
_DIRECTIONS = ("direction", "scroll_direction")
_KEYS = ("keys", "key", "modifiers", "modifier")
_FILLERS = ("time", "status")
"""The function's own parameters that can be ignored without changing any gesture."""

_ACTIONS = {
    "left_click": "Click at `coordinate`.",
    "right_click": "The same, with the right button.",
    "middle_click": "The same, with the middle button.",
    "double_click": "Click twice at `coordinate`.",
    "triple_click": "Click three times at `coordinate`.",
    "mouse_move": "Put the pointer at `coordinate`.",
    "left_click_drag": "Drag from where the pointer is to `coordinate`.",
    "scroll": "Turn the wheel by `pixels` notches, upwards if positive.",
    "hscroll": "The same sideways, to the right if positive.",
    "key": "Press `keys` together.",
    "type": "Type `text`.",
    "wait": "Let `time` seconds pass.",
    "answer": "End the task with `text`, if it asks a question.",
    "terminate": "End the task with `status`: failure means that it cannot be done.",
}
_PARAMETERS: dict[str, object] = {
    "coordinate": {"type": "array", "description": "[x, y]"},
    "keys": {"type": "array"},
    "text": {"type": "string"},
    "pixels": {"type": "number"},
    "time": {"type": "number"},
    "status": {"type": "string", "enum": ["success", "failure"]},
}

_Writer = Callable[[Mapping[str, object]], str]


class _Arguments:
    """A call's parameters, which remembers those that a gesture has used."""

    def __init__(self, call: Call) -> None:
        self.given = given(call)
        self.used = {"action", *_FILLERS}

    def take(self, *names: str) -> str:
        """The first of these that is given."""
        name = next((name for name in names if name in self.given), "")
        self.used.add(name)
        return self.given.get(name, "")

    def point(self, *names: str) -> str:
        if "coordinate" in names and "coordinate" not in self.given and "x" in self.given:
            return point([self.take("x"), self.take("y")])
        return point(_numbers(where)) if (where := self.take(*names)) else ""

    @property
    def unused(self) -> list[str]:
        return sorted(self.given.keys() - self.used)


def read(text: str, native: Sequence[ToolCall], _spec: AgentSpec) -> Reply:
    reply = parse_reply(text, native)
    translated, skipped = try_each(_translate, reply.calls)
    calls, notes = [call for call, _ in translated], [n for _, some in translated for n in some]
    reply = replace(reply, calls=calls, skipped=[*reply.skipped, *skipped], notes=notes)
    return with_calls(reply, "the reply has no tool call")


def _translate(call: Call) -> tuple[Call, list[str]]:
    """The call in our protocol, and what the model is told of parameters that it leaves out."""
    arguments = _Arguments(call)
    match action := name_of(call):
        case _ if action in _POINTING:
            ours = _click(action, arguments)
        case "scroll" | "hscroll":
            ours = _holding(arguments, _scroll(action, arguments))
        case "mouse_move":
            ours = gesture(f"moveTo({_needed(arguments.point('coordinate'), action)})")
        case "left_click_drag":
            ours = _holding(arguments, *_drag(arguments))
        case "key":
            ours = _key(arguments, call)
        case "type" if "text" in call:
            arguments.take("text")
            ours = gesture(f"write({call['text']!r})")
        case "type":
            raise Unparseable("type lacks the parameter text")
        case "wait":
            ours = {"action": action, "time": arguments.take("time", "duration", "seconds")}
        case _:
            return call, []  # The rest are ours too.
    if ends := {*_STARTS, *_ENDS}.intersection(arguments.unused):
        raise Unparseable(f"{action} has no parameter {min(ends)}")
    return ours, leaving_out(call, arguments.used)


def _click(action: str, arguments: _Arguments) -> Call:
    at = arguments.point("coordinate")
    if arguments.given.get("button", "").strip().lower() == _BUTTONS.get(action, "left"):
        arguments.take("button")
    call = _holding(arguments, f"{_POINTING[action]}({at})")
    if not at and set(arguments.unused) - {"text"}:  # Its position may be under another name.
        _needed(at, action)
    return call


def _scroll(action: str, arguments: _Arguments) -> str:
    at, amount = arguments.point("coordinate"), arguments.take(*_AMOUNTS)
    if direction := arguments.take(*_DIRECTIONS):
        return wheel(direction, abs(round(number(amount or NOTCHES))), at)
    if not amount:
        raise Unparseable(f"{action} lacks the parameter pixels")
    return wheel("up" if action == "scroll" else "right", round(number(amount)), at)


def _drag(arguments: _Arguments) -> list[str]:
    """`coordinate` is its end, unless that is given by name."""
    if len(_numbers(arguments.given.get("coordinate", ""))) > 2:
        raise Unparseable("left_click_drag's coordinate is one point, and start_coordinate another")
    if end := arguments.point(*_ENDS):
        start = arguments.point(*_STARTS, "coordinate")
    else:
        start, end = arguments.point(*_STARTS), arguments.point("coordinate")
    if name := next(filter(_A_PLACE.search, arguments.unused), None):
        raise Unparseable(f"left_click_drag has no parameter {name:.40}")
    seconds = min(abs(number(arguments.take("duration") or _DRAG_SECONDS)), _LONGEST_DRAG_SECONDS)
    drag = f"dragTo({_needed(end, 'left_click_drag')}, duration={seconds:g})"
    return [f"moveTo({start})", drag] if start else [drag]


def _key(arguments: _Arguments, call: Call) -> Call:
    held = arguments.take("modifiers", "modifier")
    if not held and arguments.given.keys() & {"keys", "key"}:
        held = _held_by_text(arguments)
    keys = chord(arguments.take("keys", "key", "text") or call.get("keys", ""))
    return hotkey([key for key in chord(held) if key not in keys] + keys if held else keys)


def _holding(arguments: _Arguments, *statements: str) -> Call:
    names = [arguments.take(*_KEYS), _held_by_text(arguments)]
    held = dict.fromkeys(key for some in names if some for key in chord(some))
    down, up = ([f"{verb}({key!r})" for key in held] for verb in ("keyDown", "keyUp"))
    return gesture(*down, *statements, *reversed(up))


def _held_by_text(arguments: _Arguments) -> str:
    """`text` names keys to hold down, though some models put a button's label there."""
    return arguments.take("text") if names_a_modifier(arguments.given.get("text", "")) else ""


def _needed(at: str, action: str) -> str:
    if not at:
        raise Unparseable(f"{action} lacks the parameter coordinate")
    return at


def _numbers(text: str) -> list[str]:
    return [value.strip("'\"") for value in re.split(r"[\s,]+", text.strip("[]() \n"))]


def _as_json(arguments: Mapping[str, object]) -> str:
    return f"<tool_call>\n{json.dumps({'name': FUNCTION, 'arguments': arguments})}\n</tool_call>"


def _as_xml(arguments: Mapping[str, object]) -> str:
    return write_call({name: str(value) for name, value in arguments.items()})


def _instructions(write: _Writer, spec: AgentSpec) -> str:
    actions, parameters = dict(_ACTIONS), dict(_PARAMETERS)
    if spec.ask_user:
        actions["ask"] = "Put the question in `text` to the user."
    if spec.mode != "gui":
        actions["bash"] = "Run `command` in a shell."
        parameters["command"] = {"type": "string"}
    meanings = "\n".join(f"{name}: {meaning}" for name, meaning in actions.items())
    action = {"type": "string", "enum": list(actions), "description": meanings}
    schema = {"type": "object", "properties": {"action": action} | parameters}
    function = {
        "name": FUNCTION,
        "description": "Work the desktop.",
        "parameters": schema | {"required": ["action"]},
    }
    return (
        "You have one function:\n"
        f"<tools>\n{json.dumps({'type': 'function', 'function': function})}\n</tools>\n\n"
        'Reply with one sentence that starts with "Action:", and then a call. For example:\n\n'
        f"Action: Open the File menu.\n{write({'action': 'left_click', 'coordinate': [12, 40]})}"
    )


def _format(write: _Writer) -> ActionFormat:
    shell = write({"action": "bash", "command": "ls ~/Documents"})
    return ActionFormat(read, partial(_instructions, write), shell, grid=GRID)


QWEN3_5 = _format(_as_xml)
QWEN3_VL = _format(_as_json)
QWEN2_5_VL = replace(QWEN3_VL, grid=None, patch=28)
