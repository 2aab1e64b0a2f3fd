"""What a scheduler tells `deskfarm doctor` about its farm."""

from typing import Literal

from deskfarm.core.model import Model

CheckState = Literal["ok", "failed", "pending", "skipped"]


class Check(Model):
    """One finding about one part of a farm."""

    part: str
    state: CheckState
    """`pending` may still go either way. `skipped` is not in use, or cannot be checked now."""
    detail: str
    """What was found, or else what is wrong and its fix."""
