"""Reading the keys of a shortcut, in the many ways that models write them."""

import json
import re

from deskfarm.core.errors import Unparseable
from deskfarm.guest.input.keys import MODIFIERS, UnknownKey, key_named

_MOST_CHARS = 300
# A sign is a separator between two keys, and else the key itself, as in `ctrl++` and `ctrl -`.
_WORD = re.compile(r"(\w++|\S)(\s*+[+,-]\s*+(?=\S)|\s++|\Z)?")
_WRAPPING = re.compile(r"""\A(?:keys=)?[\[(]?['"]?(?=.)|(?<=.)['"]?[\])]?\Z""")
_QUOTED_COMMA = re.compile(r"""['"]\s*,\s*['"]""")


def chord(text: str) -> list[str]:
    """pyautogui's names for `ctrl+s`, `ctrl s`, `page down`, `["Control_L", "a"]` and the like."""
    if len(text) > _MOST_CHARS:
        raise Unparseable(f"the keys are over {_MOST_CHARS} characters long")
    try:
        keys = _listed(text)
    except UnknownKey as error:
        raise Unparseable(str(error)) from error
    # `Ctrl+S` is how menus write it, and pyautogui would add Shift.
    is_shortcut = not MODIFIERS.isdisjoint(keys)
    return [key.lower() if is_shortcut and key.isascii() else key for key in keys]


def names_a_modifier(text: str) -> bool:
    return any(key_named(word) in MODIFIERS for word in re.findall(r"\w+", text[:_MOST_CHARS]))


def _listed(value: object) -> list[str]:
    if value in ("", []):
        raise Unparseable("the name of a key is missing")
    if isinstance(value, list):
        items = list(map(_listed, value))
        keys = [key for item in items for key in item]
        has_a_shortcut = any(
            _count_plain(item) and _count_plain(item) < len(item) for item in items
        )
        if has_a_shortcut and sum(bool(_count_plain(item)) for item in items) > 1:
            raise _several(value)
        return keys
    if type(value) not in (str, int):
        raise UnknownKey(value)
    text = str(value)
    try:
        inner = json.loads(text)
    except ValueError:
        inner = None
    if isinstance(inner, list | str):
        return _listed(inner)
    try:
        return _spelled(text)
    except UnknownKey:
        # A list that was written as Python's, or cut up at its commas: `"['ctrl", "a']"`.
        names = _QUOTED_COMMA.split(_WRAPPING.sub("", text.strip()))
        return [key for name in names for key in _spelled(name)]


def _spelled(text: str) -> list[str]:
    if key := key_named(text):
        return [key]
    found = list(_WORD.finditer(text.strip()))
    if not found or any(word[2] is None for word in found):
        raise UnknownKey(text)
    words, keys = [word[1] for word in found], []
    while words:
        count = 2 if len(words[0]) > 1 and key_named(" ".join(words[:2])) else 1
        if not (key := key_named(" ".join(words[:count]))):
            raise UnknownKey(words[0])
        keys.append(key)
        del words[:count]
    if re.search(r"\w\+\w++,?\s++\w", text) and _count_plain(keys) > 1:
        raise _several(text)
    return keys


def _count_plain(keys: list[str]) -> int:
    """How many of the keys are not modifiers."""
    return sum(key not in MODIFIERS for key in keys)


def _several(keys: object) -> Unparseable:
    """Pressed together, `ctrl+a` and then `delete` would be Ctrl+Delete."""
    return Unparseable(f"{keys!r:.40} is several shortcuts: give each its own action")
