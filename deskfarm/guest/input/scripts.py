"""Recognising a command that is nothing but a Python script. When in doubt, the shell gets it."""

import re

_PYTHON = r"\s*python3?[ \t]+"
_HEREDOC = re.compile(
    r"\s*python3?(?:[ \t]+-)?[ \t]*<<[ \t]*(?P<quote>['\"])(?P<word>\w+)(?P=quote)[ \t]*\n"
    r"(?P<code>.*\n)(?P=word)(?:\n\s*)?",
    re.S | re.A,
)
_SINGLE_QUOTED = re.compile(_PYTHON + r"-c[ \t]+'(?P<code>[^']*)'\s*", re.A)
_DOUBLE_QUOTED = re.compile(_PYTHON + r'-c[ \t]+"(?P<code>[^"$`\\]*)"\s*', re.A)


def gui_script(command: str) -> str | None:
    code = python_script(command)
    return code if code and "pyautogui" in code else None


def python_script(command: str) -> str | None:
    """The very text that bash would hand to Python, or None."""
    if match := _HEREDOC.fullmatch(command):
        if match["word"] in match["code"].split("\n"):
            return None
    else:
        match = _SINGLE_QUOTED.fullmatch(command) or _DOUBLE_QUOTED.fullmatch(command)
    return match["code"] if match else None
