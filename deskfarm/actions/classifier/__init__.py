"""Whether a command uses the GUI, the command line or both, or only waits, found by parsing it.

A command is `gui` only if every part of it is known to be harmless, so whatever cannot be read
counts as use of the command line.
"""

from typing import Literal

from deskfarm.actions.classifier.shell import shell_effects
from deskfarm.core.actions import Kind


def kind_of(command: str, rule: Literal["parsed", "upstream"] = "parsed") -> Kind:
    if rule == "upstream":
        return "gui" if "pyautogui" in command else "cli"
    return shell_effects(command).kind


def beyond_gui(command: str) -> str | None:
    """The first thing that a command does besides driving mouse and keyboard, in a few words."""
    return shell_effects(command).beyond_gui
