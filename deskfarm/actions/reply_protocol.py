"""Writing replies in HybridCUA's protocol, as a model would. `deskfarm.agents` reads them."""

import json
import re
from collections.abc import Mapping, Sequence

FUNCTION = "computer_use"

GRID = 999
"""Coordinates run from 0 to this across the screen, whatever the size of the screenshot."""

Call = Mapping[str, str]
"""The parameters of one call to `FUNCTION`."""

_TAG = re.compile(r"</?(tool_call|function|parameter|think)\b")
_SURROGATE = re.compile("[\ud800-\udfff]")


def write_reply(sentence: str, calls: Sequence[Call]) -> str:
    prose = _TAG.sub(r"\1", sentence)
    return "\n".join([f"Action: {prose}", *map(write_call, calls)])


def write_call(call: Call) -> str:
    if any(_TAG.search(value) for value in call.values()):
        # The XML form has no escapes, so it cannot hold its own tags.
        body = json.dumps({"name": FUNCTION, "arguments": dict(call)}).replace("<", "\\u003c")
    else:
        parameters = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in call.items())
        body = f"<function={FUNCTION}>\n{parameters}</function>"
    return f"<tool_call>\n{body}\n</tool_call>"


def gui_cell(code: str) -> str:
    """Some Python, with `pyautogui` imported."""
    code = code.rstrip("\n")
    return code if "import pyautogui" in code.split("\n") else f"import pyautogui\n{code}"


def gui_command(code: str) -> str:
    """The bash command that runs some Python with `pyautogui` imported."""
    lines = gui_cell(code).split("\n")
    delimiter = "EOF"
    while any(line.lstrip().startswith(delimiter) for line in lines):
        delimiter += "_"
    return "\n".join([f"python3 <<'{delimiter}'", *lines, delimiter])


def storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8, and so no record, can hold."""
    return _SURROGATE.sub("\ufffd", text)
