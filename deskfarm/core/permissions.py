"""A run's rules on what an agent may do, and the record of what was decided."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from deskfarm.core.model import Model


class Rule(Model):
    """A rule applies to a command that fits all of its fields. The first that applies decides."""

    decision: Literal["allow", "deny", "ask"]
    """Whether the command runs, is refused, or waits for a person's approval. `allow` needs every
    part of a script to fit, and the others only one part.
    """
    kind: Literal["gui", "cli", "mixed"] | None = None
    """The kind of command. For `deny` and `ask`, a mixed command is also both of the others."""
    command: str | None = Field(None, min_length=1, max_length=1000)
    """A shell-style pattern such as `rm -rf *`, matched in any case against each simple command in
    the script.
    """
    application: str | None = Field(None, min_length=1, max_length=1000)
    """A pattern for a program that the script runs. For mouse and keyboard, it is matched against
    the class of the window that has the focus before the action.
    """
    reason: str = ""
    """The reason that is given to the model, and to the person who decides."""


class Decision(Model):
    """What was decided about one action, by whom and when."""

    verdict: Literal["allowed", "denied", "approved", "rejected", "timed_out"]
    by: str
    """A user's name, or else the key that decided: `agent.mode`, `rules[N]` or `approval_seconds`.
    """
    at: datetime
    note: str = ""

    @property
    def permits(self) -> bool:
        return self.verdict in ("allowed", "approved")
