"""Makes pyautogui's moves and clicks arrive as they were sent.

The pointer is frozen from a press until the window manager has seen it, and X queues what follows.
"""

import time
from collections.abc import Callable
from typing import Any

from Xlib import X

BUTTON_MASKS = {1: X.Button1Mask, 2: X.Button2Mask, 3: X.Button3Mask}

_THAW_SECONDS = 3
_POLL = 0.002


def mend(pyautogui: Any) -> None:
    x11 = pyautogui.platformModule
    move, release = x11._moveTo, x11._mouseUp

    def move_and_wait(x: int, y: int) -> None:
        """Or pyautogui would read the old position, and end a drag where it began."""
        target = tuple(
            min(max(int(v), 0), size - 1) for v, size in zip((x, y), x11._size(), strict=True)
        )
        before = x11._position()
        move(x, y)
        _wait_while(lambda: target != before == x11._position())

    def release_and_wait(x: int, y: int, button: str | int) -> None:
        """X drops a queued release if the button is down again by then: two clicks become one."""
        release(x, y, button)
        if mask := BUTTON_MASKS.get(x11.BUTTON_NAME_MAPPING[button]):
            _wait_while(lambda: x11._display.screen().root.query_pointer().mask & mask)

    x11._moveTo, x11._mouseUp = move_and_wait, release_and_wait


def _wait_while(is_frozen: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _THAW_SECONDS
    while is_frozen() and time.monotonic() < deadline:
        time.sleep(_POLL)
