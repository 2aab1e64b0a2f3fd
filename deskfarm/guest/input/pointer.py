"""Makes pyautogui's moves and clicks arrive as they were sent.

The pointer is frozen from a press until the window manager has seen it, and X queues what follows.
"""

import time
from collections.abc import Callable
from typing import Any

from Xlib import X
from Xlib.ext import xtest

from ..idle import wait_until

_BUTTON_MASKS = {1: X.Button1Mask, 2: X.Button2Mask, 3: X.Button3Mask}
_ANY_BUTTON = sum(_BUTTON_MASKS.values())

_THAW_SECONDS = 3
_POLL = 0.002
_CLICKS_APART = 0.002
"""X dates events by the millisecond, and Chromium takes two presses in one for a single click."""


def patch(pyautogui: Any) -> None:
    x11 = pyautogui.platformModule
    move, release = x11._moveTo, x11._mouseUp

    def held() -> int:
        return int(x11._display.screen().root.query_pointer().mask)

    def move_and_wait(x: int, y: int) -> None:
        """Without the wait, pyautogui reads the old position, and ends a drag where it began."""
        target = tuple(
            min(max(int(v), 0), size - 1) for v, size in zip((x, y), x11._size(), strict=True)
        )
        before = x11._position()
        # pyautogui moves by nothing before each release, and GTK would end a drag in a new menu.
        if target == before and held() & _ANY_BUTTON:
            return
        move(x, y)
        _wait_while(lambda: target != before == x11._position())

    def release_and_wait(x: int, y: int, button: str | int) -> None:
        """X drops a queued release if the button is down again by then: two clicks become one."""
        release(x, y, button)
        if mask := _BUTTON_MASKS.get(x11.BUTTON_NAME_MAPPING[button]):
            _wait_while(lambda: bool(held() & mask))
            time.sleep(_CLICKS_APART)

    x11._moveTo, x11._mouseUp = move_and_wait, release_and_wait


def release_input(display: Any) -> None:
    """Release every key and button, which an action that was killed can no longer do."""
    keymap = display.query_keymap()
    for key in range(8, 256):
        if keymap[key // 8] >> key % 8 & 1:
            xtest.fake_input(display, X.KeyRelease, key)
    held = display.screen().root.query_pointer().mask
    for button, mask in _BUTTON_MASKS.items():
        if held & mask:
            xtest.fake_input(display, X.ButtonRelease, button)
    display.sync()


def _wait_while(is_frozen: Callable[[], bool]) -> None:
    wait_until(lambda: not is_frozen(), timeout=_THAW_SECONDS, interval=_POLL)
