"""Lets an agent give pyautogui coordinates on a grid, from 0 to `DESKFARM_GRID` across the screen.

Only an agent's action has that variable, which holds one number, or one for each axis. Only the
outermost call scales, because pyautogui's functions call each other.
"""

import functools
import inspect
import os
import re
import threading
from collections.abc import Callable
from typing import Any

VARIABLE = "DESKFARM_GRID"

_FUNCTIONS = (
    *("click", "leftClick", "rightClick", "middleClick", "doubleClick", "tripleClick"),
    *("mouseDown", "mouseUp", "scroll", "hscroll", "vscroll", "moveTo", "dragTo"),
    *("moveRel", "move", "dragRel", "drag", "onScreen", "position", "size", "resolution"),
)
_inside = threading.local()


def to_pixel(value: float, size: int, grid: int) -> int:
    return min(max(round(value * size / grid), 0), size - 1)


def to_offset(value: float, size: int, grid: int) -> int:
    return round(value * size / grid)


def read(text: str) -> tuple[int, int]:
    numbers = re.findall(r"\d+", text)
    return int(numbers[0]), int(numbers[-1])


def scaled(
    arguments: dict[str, Any], size: tuple[int, int], grid: tuple[int, int]
) -> dict[str, Any]:
    """pyautogui's arguments by name, with their coordinates in pixels."""
    result = dict(arguments)
    for names, convert in ((("x", "y"), to_pixel), (("xOffset", "yOffset"), to_offset)):
        for axis, name in enumerate(names):
            value = arguments.get(name)
            if isinstance(value, tuple | list):  # A point, or a box.
                result[name] = tuple(
                    convert(v, size[i % 2], grid[i % 2]) for i, v in enumerate(value)
                )
            elif isinstance(value, int | float):
                result[name] = convert(value, size[axis], grid[axis])
    return result


def patch(pyautogui: Any) -> None:
    for name in _FUNCTIONS:
        setattr(pyautogui, name, _on_grid(pyautogui, getattr(pyautogui, name)))


def _on_grid(pyautogui: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if VARIABLE not in os.environ or getattr(_inside, "call", False):
            return function(*args, **kwargs)
        grid, size = read(os.environ[VARIABLE]), pyautogui.platformModule._size()
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        if function.__name__ == "onScreen":
            point = arguments["x"] if arguments.get("y") is None else arguments.values()
            return all(0 <= value <= end for value, end in zip(point, grid, strict=False))
        _inside.call = True
        try:
            result = function(**scaled(arguments, size, grid))
        finally:
            _inside.call = False
        if isinstance(result, pyautogui.Point | pyautogui.Size):
            # So that `click(*position())`, and half of `size()`, mean what they say.
            return type(result)(*map(to_offset, result, grid, size))
        return result

    return wrapper
