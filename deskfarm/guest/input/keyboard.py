"""Makes pyautogui type exactly what it is given.

A character that the keyboard lacks is mapped to a spare key, and stays mapped: an application
looks a key up when it gets to the event, which may be long after the key was pressed.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import idle

_COMMANDS = {
    *(150, 151, 152, 163, 164, 166, 167, 169, *range(171, 177), 179, 180, 181),
    *(209, 212, 215, 216, 225, 232, 233, 235, 239, 240, 241),
}
"""Chromium knows these as Back, Home, Sleep and the like, whatever is mapped to them."""
SPARE_KEYS = tuple(key for key in (*range(149, 203), *range(208, 256)) if key not in _COMMANDS)
"""Unused and multimedia keys. No modifier is among them."""

_UNICODE = 0x01000000
_SHIFTED = {"<": ",", "(": "9", ")": "0"}
"""pyautogui finds these on extra keys, where Shift gives something else."""


def keysym_of(key: object) -> int | None:
    """The keysym of a character that needs a spare key."""
    if not isinstance(key, str) or len(key) != 1 or ord(key) < 0xA0:
        return None
    return ord(key) if ord(key) <= 0xFF else _UNICODE + ord(key)


def is_character(keysym: int) -> bool:
    return 0xA0 <= keysym <= 0xFF or keysym >> 24 == 1


def assign(wanted: Iterable[int], mapped: Mapping[int, int]) -> dict[int, int]:
    """The keysyms to put on spare keys, given what is on them. Characters are replaced last."""
    needed = dict.fromkeys(wanted)
    free = [key for key in mapped if mapped[key] not in needed]
    free.sort(key=lambda key: (is_character(mapped[key]), mapped[key] != 0))
    missing = [keysym for keysym in needed if keysym not in mapped.values()]
    return dict(zip(free, missing, strict=False))


def batches(keys: Sequence[str], room: int) -> Iterator[Sequence[str]]:
    """Split `keys` so that no part needs more than `room` spare keys."""
    start, needed = 0, set[int]()
    for index, key in enumerate(keys):
        if (keysym := keysym_of(key)) and keysym not in needed:
            if len(needed) == room:
                yield keys[start:index]
                start, needed = index, set()
            needed.add(keysym)
    yield keys[start:]


def can_press(pyautogui: Any, key: str) -> bool:
    """pyautogui calls a key valid though the keyboard lacks it, and so its code is 0."""
    return bool(keysym_of(key) or pyautogui.platformModule.keyboardMapping.get(key))


def patch(pyautogui: Any) -> None:
    x11 = pyautogui.platformModule
    typewrite, key_down = pyautogui.typewrite, x11._keyDown
    for character, key in _SHIFTED.items():
        x11.keyboardMapping[character] = x11.keyboardMapping[key]

    @functools.wraps(typewrite)
    def write(message: Iterable[str], *args: Any, **kwargs: Any) -> None:
        for batch in batches(list(message), len(SPARE_KEYS)):
            _provide(x11, batch)
            typewrite(batch, *args, **kwargs)

    def press(key: str) -> None:
        if key not in x11.keyboardMapping:
            _provide(x11, [key])
        key_down(key)

    pyautogui.write = pyautogui.typewrite = write
    x11._keyDown = press


def _provide(x11: Any, keys: Sequence[str]) -> None:
    wanted = {keysym: key for key in keys if (keysym := keysym_of(key))}
    if not wanted:
        return
    first = min(SPARE_KEYS)
    rows = [list(row) for row in x11._display.get_keyboard_mapping(first, 256 - first)]
    changes = assign(wanted, {key: rows[key - first][0] for key in SPARE_KEYS})
    if any(is_character(rows[key - first][0]) for key in changes):
        idle.wait(lambda: False, idle.TIMEOUT)  # Until the keys already typed have been read.
    for key, keysym in changes.items():
        rows[key - first] = [keysym, keysym] + [0] * (len(rows[0]) - 2)
    if changes:
        x11._display.change_keyboard_mapping(first, rows)
        x11._display.sync()
        # Chromium hears of a new map on one connection and of keys on another, in either order.
        idle.wait(lambda: False, idle.SHORT_TIMEOUT)
    for stale in [key for key in x11.keyboardMapping if keysym_of(key)]:
        del x11.keyboardMapping[stale]
    for key in SPARE_KEYS:
        if character := wanted.get(rows[key - first][0]):
            x11.keyboardMapping[character] = key
