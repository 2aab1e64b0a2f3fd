"""What a piece of a command does. The pieces' effects add up to the command's."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskfarm.core.actions import Kind


@dataclass(frozen=True)
class Effects:
    drives: bool = False
    """Whether it drives the mouse or the keyboard."""
    besides: str | None = None
    """The first other thing that it does, or that could not be read."""
    waits: bool = False
    queries: bool = False
    """Whether it computes or looks something up. That is harmless only as part of a gesture."""

    def __or__(self, other: "Effects") -> "Effects":
        return Effects(
            drives=self.drives or other.drives,
            besides=self.besides or other.besides,
            waits=self.waits or other.waits,
            queries=self.queries or other.queries,
        )

    @property
    def kind(self) -> Kind:
        if self.drives:
            return "mixed" if self.besides else "gui"
        return "control" if self.waits and not (self.besides or self.queries) else "cli"


NOTHING = Effects()
DRIVES = Effects(drives=True)
WAITS = Effects(waits=True)
QUERIES = Effects(queries=True)


def uses(what: str) -> Effects:
    """The effect of something that is no part of a GUI action, given as it was written."""
    line = what.strip().partition("\n")[0]
    return Effects(besides=f"`{line[:60]}`")


def total(parts: Iterable[Effects]) -> Effects:
    effects = NOTHING
    for part in parts:
        effects |= part
    return effects
