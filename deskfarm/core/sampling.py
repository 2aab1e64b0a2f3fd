"""Sampling settings that the user did not choose, and that a model may therefore refuse."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from deskfarm.core.model import Model

_DEFAULTS = "default_sampling."


class Sampling(Model):
    temperature: float = Field(0.0, ge=0)
    """The temperature that is sent when none is set."""
    max_tokens: int = Field(8192, ge=1)
    """The limit on a reply's tokens that is sent when none is set."""


def with_default_sampling(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flat settings, in which a default equals the same value set by the user or stored earlier."""
    filled = dict(settings)
    for key in settings:
        policy, found, name = key.rpartition(_DEFAULTS)
        if found and filled.get(policy + name, 0) is None:
            filled[policy + name] = settings[key]
        if found:
            del filled[key]
    return filled
