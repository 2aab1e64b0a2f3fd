"""Reading JSON from a server, which may be of any shape. What is absent or absurd reads as None."""

import json
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from deskfarm.actions.reply_protocol import storable


def read_json(text: str) -> Any:
    with suppress(ValueError, TypeError):
        return from_json(text)  # Faster by far on token ids, but strict.
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def as_text(value: Any) -> str | None:
    return storable(value) if isinstance(value, str) else None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
