"""What a piece of a command does. The pieces' effects add up to the command's."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskfarm.core.actions import Kind


@dataclass(frozen=True)
class Effects:
    uses_gui: bool = False
    """Whether the code drives the mouse or the keyboard."""
    beyond_gui: str | None = None
    """The first other thing that the code does, or that could not be read."""
    waits: bool = False
    queries: bool = False
    """Whether the code computes or looks something up, which is harmless only in a gesture."""

    def __or__(self, other: "Effects") -> "Effects":
        return Effects(
            uses_gui=self.uses_gui or other.uses_gui,
            beyond_gui=self.beyond_gui or other.beyond_gui,
            waits=self.waits or other.waits,
            queries=self.queries or other.queries,
        )

    @property
    def kind(self) -> Kind:
        if self.uses_gui:
            return "mixed" if self.beyond_gui else "gui"
        return "control" if self.waits and not (self.beyond_gui or self.queries) else "cli"


NOTHING = Effects()
USES_GUI = Effects(uses_gui=True)
WAITS = Effects(waits=True)
QUERIES = Effects(queries=True)


def uses(what: str) -> Effects:
    """The effect of something that is no part of a GUI action, given as it was written."""
    line = what.strip().partition("\n")[0]
    return Effects(beyond_gui=f"`{line[:60]}`")


def total(parts: Iterable[Effects]) -> Effects:
    effects = NOTHING
    for part in parts:
        effects |= part
    return effects
