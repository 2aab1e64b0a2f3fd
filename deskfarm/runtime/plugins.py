"""Finding what installed packages register by entry point: agents, backends, providers, formats.

A run only names one. Which code that name means is up to whoever installed the farm.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from deskfarm.core.errors import BadInput


@dataclass(frozen=True)
class Registry:
    group: str
    noun: str
    """What messages call one of its entries, such as `task format`."""

    def names(self) -> list[str]:
        return sorted(entry_points(group=self.group).names)

    def load(self, name: str) -> Any:
        """What the entry point refers to. Raises `BadInput` with the package to blame."""
        return _load(self, name)

    def faulty(self, name: str, how: str) -> BadInput:
        entry = next(iter(entry_points(group=self.group, name=name)))
        return BadInput(
            f'the {self.noun} "{name}" of {_package(entry)} ({entry.value}) {how}: '
            "mend that package, or uninstall it"
        )


@cache  # Each search reads the metadata of every installed package.
def _load(registry: Registry, name: str) -> Any:
    entries = list(entry_points(group=registry.group, name=name))
    if not entries:
        known = ", ".join(registry.names())
        raise BadInput(
            f'this farm knows no {registry.noun} "{name}": install the package that adds it, '
            f"or upgrade deskfarm{f'. Installed: {known}' if known else ''}"
        )
    if len(entries) > 1:
        raise registry.faulty(name, f"has the same name as one of {_package(entries[1])}")
    try:
        return entries[0].load()
    except (Exception, SystemExit) as error:
        raise registry.faulty(name, f"does not load: {type(error).__name__}: {error}") from error


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
