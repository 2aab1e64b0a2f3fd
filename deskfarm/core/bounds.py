"""Values that fit a setting's type, and that nobody can have meant.

They are refused on the way in, and not by the specs, since a stored run may hold any of them.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from deskfarm.core import limits
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.paths import path_problem

_LARGEST = {
    "seed": 2**64,
    "concurrency": limits.EPISODES_PER_RUN,
    "max_attempts": 10_000,
    "temperature": 100,
    "lr": 10,
    "memory_mb": 2**24,
    "disk_mb": 2**26,
    "processes": 2**22,  # Linux has no more process ids.
    **dict.fromkeys(("samples", "test_samples", "groups", "group_size"), limits.EPISODES_PER_RUN),
}
_LONGEST = dict.fromkeys(("prompt", "guidance", "server_args"), limits.PROMPT_BYTES)
_MAY_BE_BLANK = ("guidance", "reason", "server_args")


def check(spec: Model) -> None:
    _refuse({key: _problem(re.findall(r"[a-z_]+", key)[-1], v) for key, v in _values(spec)})


def check_as_given(fields: Mapping[str, object], spec: Model) -> None:
    """Refuses what pydantic misreads: `true` as 1, and an empty path as the current folder."""
    taken = dict(_values(spec))
    given = _values(fields, into_mappings=True)
    _refuse({key: _misreading(value, taken.get(key)) for key, value in given})


def _refuse(problems: Mapping[str, str | None]) -> None:
    if found := [f"{key}: {problem}" for key, problem in problems.items() if problem]:
        raise BadInput("; ".join(found))


def _misreading(given: object, taken: object) -> str | None:
    if isinstance(given, bool) and type(taken) in (int, float):
        return f"give a number, not {str(given).lower()}"
    return path_problem(given) if isinstance(given, str) and isinstance(taken, Path) else None


def _problem(name: str, value: object) -> str | None:
    match value:
        case Path():
            return path_problem(str(value))
        case str() if name == "interface":
            return path_problem(value)
        case str() if not value.strip() and name not in _MAY_BE_BLANK:
            return "the value is empty"
        case str() if len(value) > (longest := _LONGEST.get(name, limits.TEXT_CHARACTERS)):
            return f"the value is too long: give at most {longest:,} characters"
        case int() | float() if abs(value) > (largest := _LARGEST.get(name, limits.NUMBER)):
            return f"the value is too large: give at most {largest:,}"
    return None


def _values(
    tree: object, key: str = "", *, into_mappings: bool = False
) -> Iterator[tuple[str, object]]:
    """Each plain value under its dotted key. A spec's own mappings are for other programs."""
    if isinstance(tree, Model) or (isinstance(tree, Mapping) and into_mappings):
        for name, value in dict(tree).items():
            yield from _values(value, f"{key}.{name}".lstrip("."), into_mappings=into_mappings)
    elif isinstance(tree, list | tuple):
        for index, value in enumerate(tree):
            yield from _values(value, f"{key}[{index}]", into_mappings=into_mappings)
    else:
        yield key, tree
