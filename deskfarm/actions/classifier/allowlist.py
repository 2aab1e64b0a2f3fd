"""The Python names that a GUI action may use. No chain of them reaches a file or a process."""

import builtins
import math
import re
import sys


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MODULES = _words("pyautogui time math random string itertools pyperclip")

_ATTRIBUTES = _words(
    # pyautogui
    "click leftClick rightClick middleClick doubleClick tripleClick mouseDown mouseUp move moveTo "
    "moveRel drag dragTo dragRel scroll hscroll vscroll press hotkey shortcut keyDown keyUp hold "
    "write typewrite position size resolution onScreen isValidKey sleep countdown Point x y left "
    "top width height PAUSE FAILSAFE MINIMUM_DURATION MINIMUM_SLEEP KEYBOARD_KEYS KEY_NAMES LEFT "
    "MIDDLE RIGHT PRIMARY SECONDARY FailSafeException PyAutoGUIException linear easeInQuad "
    "easeOutQuad easeInOutQuad "
    # The other modules
    "time monotonic perf_counter strftime random randint uniform choice ascii_letters "
    "ascii_lowercase ascii_uppercase digits product repeat chain cycle pairwise copy paste"
).union(
    name
    for owner in (math, str, list, dict, set, float)
    for name in dir(owner)
    if not name.startswith("_")
)

_BUILTINS = _words(
    "abs all any bin bool chr dict dir divmod enumerate exit filter float format hex id int "
    "isinstance iter len list map max min next ord pow print quit range repr reversed round set "
    "slice sorted str sum tuple type zip __name__"
)
_OTHER_BUILTINS = {
    name for name in [*dir(builtins), "help", "license"] if name.islower() and name not in _BUILTINS
}

# What pyautogui has that reaches past the screen.
_PYAUTOGUI_OTHER = re.compile(
    r"_\w*|os|sys|platform(Module)?|functools|re|collections|datetime|py(screeze|msgbox|tweening)"
    r"|mouse[iI]nfo|screenshot|grab|alert|confirm|prompt|password|run|LOG_\w+"
)

# Importing one of these does nothing, so only a use of it counts.
_QUIET_MODULES = {*sys.stdlib_module_names, "PIL", "numpy", "cv2", "pyscreeze"} - _words(
    "antigravity idlelib this turtledemo"
)


def is_attribute(name: str) -> bool:
    """Whether the attribute is harmless, on whatever object."""
    return name in _ATTRIBUTES


def is_on_pyautogui(name: str) -> bool:
    """A name that pyautogui lacks, such as `double_click`, is a gesture that fails."""
    return _PYAUTOGUI_OTHER.fullmatch(name) is None


def is_builtin(name: str) -> bool:
    """Whether the name is a harmless builtin, or no builtin at all."""
    return name in _BUILTINS or not (name.startswith("__") or name in _OTHER_BUILTINS)


def is_quiet_import(dotted: str) -> bool:
    parts = dotted.split(".")
    return parts[0] in _QUIET_MODULES and not any(part.startswith(("_", "*")) for part in parts)
