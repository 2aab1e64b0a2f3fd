"""The names that models give to keys, and pyautogui's names for the same keys.

The host's reply parsers import this file too. It also runs in desktops, on Python 3.10.
"""

import re

MODIFIERS = frozenset(
    key + side for key in ("ctrl", "shift", "alt", "win") for side in ("", "left", "right")
)

_NAMED = (
    *MODIFIERS,
    *("enter", "return", "tab", "space", "backspace", "delete", "del", "insert", "esc", "escape"),
    *("up", "down", "left", "right", "home", "end", "pageup", "pagedown", "pgup", "pgdn"),
    *("capslock", "numlock", "scrolllock", "pause", "apps", "help", "select", "execute", "clear"),
    *("print", "printscreen", "prtsc", "prtscr", "prntscrn", "sleep", "fn", "yen", "modechange"),
    *("add", "subtract", "multiply", "divide", "decimal", "separator"),
    *("volumeup", "volumedown", "volumemute", "playpause", "nexttrack", "prevtrack", "stop"),
    *("browserback", "browserforward", "browserrefresh", "browserstop", "browserhome"),
    *("browsersearch", "browserfavorites", "launchmail", "launchmediaselect"),
    *("launchapp1", "launchapp2", "accept", "convert", "nonconvert", "final"),
    *("hangul", "hanguel", "hanja", "junja", "kana", "kanji"),
    *(f"f{number}" for number in range(1, 25)),
    *(f"num{digit}" for digit in range(10)),
)
"""pyautogui's own names. A desktop's keyboard may lack some of these keys."""

_OTHER_NAMES = {
    "ctrl": "control ctl",
    "alt": "option opt",
    "win": "super meta cmd command windows",
    "enter": "kpenter numpadenter linefeed",
    "space": "spacebar",
    "backspace": "bksp",
    "delete": "kpdelete",
    "insert": "ins kpinsert",
    "home": "kphome",
    "end": "kpend",
    "pageup": "prior kpprior kppageup",
    "pagedown": "next pgdown pagedn kpnext kppagedown",
    "capslock": "caps",
    "pause": "break",
    "apps": "menu contextmenu",
    "add": "kpadd numpadadd",
    "subtract": "kpsubtract numpadsubtract",
    "multiply": "kpmultiply numpadmultiply",
    "divide": "kpdivide numpaddivide",
    "volumeup": "xf86audioraisevolume audiovolumeup",
    "volumedown": "xf86audiolowervolume audiovolumedown",
    "volumemute": "xf86audiomute audiovolumemute",
    "!": "exclam exclamation",
    '"': "quotedbl doublequote",
    "#": "numbersign hash",
    "$": "dollar",
    "%": "percent",
    "&": "ampersand",
    "'": "apostrophe quoteright quote",
    "(": "parenleft",
    ")": "parenright",
    "*": "asterisk",
    "+": "plus",
    ",": "comma",
    "-": "minus hyphen dash",
    # The keypad's own point and digits depend on Num Lock, which is off.
    ".": "period dot kpdecimal numpaddecimal",
    **{str(digit): f"digit{digit} kp{digit} numpad{digit}" for digit in range(10)},
    "/": "slash forwardslash",
    ":": "colon",
    ";": "semicolon",
    "<": "less",
    "=": "equal equals kpequal",
    ">": "greater",
    "?": "question",
    "@": "at",
    "[": "bracketleft leftbracket",
    "\\": "backslash",
    "]": "bracketright rightbracket",
    "^": "asciicircum caret",
    "_": "underscore",
    "`": "grave quoteleft backquote backtick",
    "{": "braceleft",
    "|": "bar pipe",
    "}": "braceright",
    "~": "asciitilde tilde",
    **{letter: f"key{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"},
    **{way: f"arrow{way} {way}arrow kp{way}" for way in ("up", "down", "left", "right")},
}
"""X11's, the web's and plain English, in lower case and without spaces or underscores."""

_PLAIN = {name: name for name in _NAMED} | {
    name: key for key, names in _OTHER_NAMES.items() for name in names.split()
}
_KEYS = _PLAIN | {
    spelling: key + side
    for name, key in _PLAIN.items()
    if key in ("ctrl", "shift", "alt", "win")
    for side in ("left", "right")
    for spelling in (name + side, name + side[0], side + name, side[0] + name)
}


class UnknownKey(ValueError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f"there is no key {name!r:.40}: name each key by itself, as a character or as in "
            "ctrl, shift, alt, enter, esc, tab, pagedown, left or f5"
        )


def key_named(name: str) -> str | None:
    """pyautogui's name for one key. A character stands for itself, and keeps its case."""
    if len(name) == 1:
        return name if name in "\b\t\n\r" or not _is_control(name) else None
    first, *others = re.split(r"[ -]", name.strip().lower().replace("_", ""))
    if others and _KEYS.get(first) in MODIFIERS:  # `shift left` is two keys.
        return None
    return _KEYS.get("".join([first, *others]))


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character < "\xa0"
