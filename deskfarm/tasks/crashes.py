"""What a grader's crash says about whose fault it is. No I/O happens here.

- `GraderUnavailable`: it could not have graded any work. There is no score.
- `GraderCrashed`: the agent's output is missing or malformed. That is a 0.
- A plain `GraderFailed`: the crash does not say, so an untouched desktop decides.
"""

import re

from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.model import Model

_OF_THE_SURROUNDINGS = {"MemoryError", "TimeoutError", "Timeout", "TimeoutExpired", "gaierror"}
_UNREACHABLE = re.compile(
    r"name resolution|Network is unreachable|Can't connect to display|connect_over_cdp"
    r"|Too many open files|No space left|cannot allocate",
    re.IGNORECASE,
)
_WRONG_CALL = re.compile(
    r"unexpected keyword argument|required (positional|keyword-only) argument"
    r"|positional arguments? but"
)
_NO_ATTRIBUTE = re.compile(
    r"^module '.*' has no attribute"
    r"|^'(?!NoneType|MergedCell|EmptyCell)[A-Z]\w*' object has no attribute"
)
_REFERENCE = r"(?<![a-z])(expected|gold|golden|ground_?truth|answer_?key)(?![a-z])"
_WORK = re.compile(r"result|pred|actual|output", re.IGNORECASE)
_SETTING = r"\b(rules?|options|config|kwargs|expected\w*)\[\s*[\"']{}[\"']"


class GraderCrashed(GraderFailed):
    """The grader crashed over output that the agent should have made. That is a flagged 0."""


class Crash(Model):
    """An exception that ended a grader."""

    kinds: list[str]
    """The names of its class, and of that class's bases."""
    message: str = ""
    line: str = ""
    """The grader's own line of source that was running."""
    looked: bool = False
    """Whether the grader had looked at the desktop by then."""


def blame(crash: Crash) -> type[GraderFailed]:
    kinds = set(crash.kinds)
    # A variable that a loop over missing rows never set is no typing error.
    if "ImportError" in kinds or ("NameError" in kinds and "UnboundLocalError" not in kinds):
        return GraderUnavailable
    if "'Absent' object" in crash.message:  # A confined process's name for a missing library.
        return GraderUnavailable
    is_unclear = (
        not crash.looked
        or kinds & _OF_THE_SURROUNDINGS
        or _UNREACHABLE.search(crash.message)
        or is_wrong_call(crash)
        or _NO_ATTRIBUTE.search(crash.message)
        or "NotImplementedError" in kinds
        or _is_about_the_task(crash)
    )
    return GraderFailed if is_unclear else GraderCrashed


def is_wrong_call(crash: Crash) -> bool:
    return "TypeError" in crash.kinds and bool(_WRONG_CALL.search(crash.message))


def is_reference(text: str) -> bool:
    """Whether a name or a line speaks of the right answer alone, and not of the agent's."""
    return bool(re.search(_REFERENCE, text, re.IGNORECASE)) and not _WORK.search(text)


def _is_about_the_task(crash: Crash) -> bool:
    """It lacks a key of its own settings, or cannot load the right answer."""
    if "KeyError" in crash.kinds:
        return bool(re.search(_SETTING.format(re.escape(crash.message.strip("'\""))), crash.line))
    loading = re.search(r"(?:open|load\w*|read\w*|Document|Presentation)\((.*)", crash.line)
    return bool(loading and is_reference(loading[1]))
