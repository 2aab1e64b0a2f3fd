"""Names that are safe as a file name, an object key, a Redis key and a URL segment."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import AfterValidator, StringConstraints, WithJsonSchema

from deskfarm.core.model import digest_of

SETTINGS_SINCE_FORMAT_1 = ("agent.max_slips",)
"""The settings that are newer than format 1 of the store.

A default name holds a hash of the settings. While these have their defaults they stay out of that
hash, so that a run, sweep or job that was stored before they existed is found again and resumes.
"""

TEMPORARY_CREDENTIAL_PREFIX = "environment-"
"""How the name of a credential starts if it vanishes with its farm."""

_SAFE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_SCHEMA = {"type": "string", "pattern": f"^{_SAFE.pattern}$"}


def is_name(text: str) -> bool:
    return _SAFE.fullmatch(text) is not None


def _checked(text: str) -> str:
    if not is_name(text):
        raise ValueError(
            "use up to 100 ASCII letters, digits, '.', '_' and '-', starting with a letter or digit"
        )
    return text


Name = Annotated[str, AfterValidator(_checked), WithJsonSchema(_SCHEMA)]
EpisodeId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,120}$")]


def name_for(text: str) -> Name:
    """`text` itself if it is a name, or else a readable name that no other text gets."""
    if is_name(text):
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:80]
    return f"{readable}-{digest_of(text.encode())[:12]}".lstrip("-")


def numbered_name(stem: str, exists: Callable[[str], bool], resumes: Callable[[str], bool]) -> str:
    """The last `STEM-N` that exists, if that is to be resumed, or else the next free one."""
    free = next(number for number in itertools.count(1) if not exists(f"{stem}-{number}"))
    last = f"{stem}-{free - 1}"
    return last if free > 1 and resumes(last) else f"{stem}-{free}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A clause to end an error with, naming the nearest known words, or nothing."""
    nearest = difflib.get_close_matches(word, list(known), n=3)
    return f"; did you mean {' or '.join(nearest)}?" if nearest else ""
