"""Deciding from a grader's exception whose fault it is. No I/O happens here.

`GraderUnavailable` means that the grader could not have graded any work, so there is no score.
`GraderCrashed` means that the agent's output is missing or malformed, which scores 0. A plain
`GraderFailed` means that the exception does not tell, so grading an untouched desktop decides.
"""

import re

from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.model import Model

_INFRASTRUCTURE_ERRORS = {"MemoryError", "TimeoutError", "Timeout", "TimeoutExpired", "gaierror"}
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
_OUTPUT = re.compile(r"result|pred|actual|output", re.IGNORECASE)
_SETTING = r"\b(rules?|options|config|kwargs|expected\w*)\[\s*[\"']{}[\"']"


class GraderCrashed(GraderFailed):
    """The grader crashed over output that the agent should have made. That is a flagged 0."""


class Crash(Model):
    """An exception that ended a grader."""

    kinds: list[str]
    """The names of the exception's class and of its bases."""
    message: str = ""
    line: str = ""
    """The grader's own line of source that was running."""
    looked: bool = False
    """Whether the grader had accessed the desktop by then."""


def blame(crash: Crash) -> type[GraderFailed]:
    kinds = set(crash.kinds)
    # A variable that a loop over missing rows never set is not a typo in the grader.
    if "ImportError" in kinds or ("NameError" in kinds and "UnboundLocalError" not in kinds):
        return GraderUnavailable
    if "'MissingName' object" in crash.message:  # A confined process's name for a missing library.
        return GraderUnavailable
    is_unclear = (
        not crash.looked
        or kinds & _INFRASTRUCTURE_ERRORS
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
    """Whether a name or a line refers only to the expected answer, and not to the agent's."""
    return bool(re.search(_REFERENCE, text, re.IGNORECASE)) and not _OUTPUT.search(text)


def _is_about_the_task(crash: Crash) -> bool:
    """Whether the grader misses a key of its own settings, or cannot load the expected answer."""
    if "KeyError" in crash.kinds:
        return bool(re.search(_SETTING.format(re.escape(crash.message.strip("'\""))), crash.line))
    loading = re.search(r"(?:open|load\w*|read\w*|Document|Presentation)\((.*)", crash.line)
    return bool(loading and is_reference(loading[1]))
