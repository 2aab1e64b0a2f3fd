"""What another agent's action format consists of, and what their readers share."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskfarm.actions.reply_protocol import Call, gui_command
from deskfarm.agents.actions import given, left_out, name_of
from deskfarm.agents.replies import NoAction, Reply
from deskfarm.agents.screens import Size, shown_size
from deskfarm.core.calls import ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec

SUCCESS: Call = {"action": "terminate", "status": "success"}
FAILURE: Call = {"action": "terminate", "status": "failure"}

NOTCHES = 5
"""How far a scroll goes that gives only its direction."""

_WHEEL = {
    "up": ("scroll", 1),
    "down": ("scroll", -1),
    "right": ("hscroll", 1),
    "left": ("hscroll", -1),
}
_CHANGES = frozenset(
    ("button", "clicks", "click_count", "count", "repeat", "presses", "x", "y", "key", "modifiers")
)
_LARGEST = 1_000_000


@dataclass(frozen=True)
class ActionFormat:
    read: Callable[[str, Sequence[ToolCall], AgentSpec], Reply]
    """Puts a reply's actions as calls of our own protocol. Its time is linear in the text."""
    instructions: Callable[[AgentSpec], str]
    """Tells the model how to reply."""
    shell: str
    """A reply's action that lists the documents, as an example of a shell command."""
    grid: int | None = None
    """The model points from 0 to this on both axes, or else in pixels of what it is shown."""
    patch: int | None = None
    """The side of the squares in which such a model sees, if its server would resize to them."""
    in_user_turn: bool = False
    """Whether the model expects the instructions beside the task, not in a system prompt."""

    def shown_size(self, screen: Size, spec: AgentSpec) -> Size:
        return shown_size(screen, spec.image_size, self.patch)


def gesture(*statements: str) -> Call:
    """The call that runs these calls of pyautogui's."""
    code = "\n".join(f"pyautogui.{statement}" for statement in statements)
    return {"action": "bash", "command": gui_command(code)}


def number(value: object) -> float:
    try:
        result = float(str(value))
    except ValueError:
        result = math.nan
    if not abs(result) < _LARGEST:
        raise Unparseable(f"{value!r:.40} is no coordinate or amount")
    return result


def point(values: Sequence[object]) -> str:
    """A point, or the middle of a box, as pyautogui's `x` and `y`."""
    if len(values) not in (2, 4):
        raise Unparseable(f"a position has {len(values)} numbers, not 2 or 4")
    middle = (sum(map(number, axis)) / len(axis) for axis in (values[::2], values[1::2]))
    return ", ".join(f"{value:g}" for value in middle)


def hotkey(keys: Sequence[str]) -> Call:
    return gesture(f"hotkey({', '.join(map(repr, keys))})")


def wheel(direction: str, notches: int, at: str) -> str:
    """pyautogui's call that shows more of what lies in that direction."""
    if (turn := _WHEEL.get(direction.strip().lower())) is None:
        raise Unparseable(f"the direction {direction!r:.40} is not up, down, left or right")
    function, sign = turn
    return f"{function}({sign * notches}{at and ', '}{at})"


def leaving_out(call: Call, used: Collection[str]) -> list[str]:
    """Notes for the model about the parameters that are not `used`, which upstream just ignores.

    Raises `Unparseable` if the gesture would be a different one without them.
    """
    if changes := _CHANGES.intersection(given(call)).difference(used):
        raise Unparseable(f"{name_of(call)} has no parameter {min(changes)}")
    return left_out(call, used)


def past_thinking(text: str, read: Callable[[str], Reply]) -> Reply:
    """Actions in the thinking are drafts, unless there are no others.

    A chat template may have opened the block, and the model may never have closed it.
    """
    thought, closed, rest = text.strip().partition("</think>")
    if closed:
        with suppress(NoAction):
            return read(rest.strip())
    return read(thought.removeprefix("<think>").strip())
