"""Stretches pyautogui's pauses. Scripts pause for an idle VM, and a crowded host needs longer."""

import os
from typing import Any

from .. import idle


class _Script:
    """What is known of the script that is running."""

    has_paused = False
    can_settle = True


_script = _Script()


def start_script() -> None:
    """Forget the previous script, in a process that runs several."""
    _script.has_paused, _script.can_settle = False, True


def patch(pyautogui: Any) -> None:
    x11 = pyautogui.platformModule
    pause, key_down, key_up = pyautogui._handlePause, x11._keyDown, x11._keyUp
    mouse_down, mouse_up = x11._mouseDown, x11._mouseUp
    pressed_at: dict[object, tuple[int, int]] = {}

    def pause_and_settle(wanted: bool) -> None:
        pause(wanted)
        _script.has_paused |= bool(wanted and pyautogui.PAUSE)
        if wanted and idle.PACED in os.environ:
            idle.wait(lambda: False, idle.SHORT_TIMEOUT)

    def catch_up_and_press(key: str) -> None:
        """Wait first, or keys would overtake the click or shortcut that gives them the focus."""
        if _script.has_paused and _script.can_settle:
            _script.has_paused, _script.can_settle = False, idle.catch_up(x11._display.sync)
        key_down(key)

    def catch_up_and_release(key: str) -> None:
        """The window switcher stays open if Alt is released before it has grabbed the keyboard."""
        if key.startswith("alt"):
            idle.catch_up(x11._display.sync)
        key_up(key)

    def note_and_press(x: int, y: int, button: object) -> None:
        pressed_at[button] = x, y
        mouse_down(x, y, button)

    def catch_up_and_drop(x: int, y: int, button: object) -> None:
        """A drop is lost if the button is released before its target has accepted the drag."""
        if pressed_at.pop(button, (x, y)) != (x, y):
            idle.catch_up(x11._display.sync)
        mouse_up(x, y, button)

    x11._mouseDown, x11._mouseUp = note_and_press, catch_up_and_drop
    pyautogui._handlePause = pause_and_settle
    x11._keyDown, x11._keyUp = catch_up_and_press, catch_up_and_release
