"""Whose doing it is that a desktop stopped answering: the farm's is retried, the agent's scored.

Nothing inside can signal the init, the X server or the guest. So if one was killed, either the
desktop's own memory cap did it, or someone outside. Any other end came from inside, and so does
the silence of a guest that still runs: the agent can lower its limits, or starve it.
"""

import signal
from collections.abc import Mapping
from dataclasses import dataclass

from deskfarm.core.errors import DeskfarmError, DesktopBroken, DesktopLost

_STOPPED_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGSTOP}


@dataclass(frozen=True)
class Evidence:
    agent_has_acted: bool
    exits: Mapping[str, int | None] | None
    """How the X server and the guest ended, or None for each. None if the init is silent.

    It is empty for a machine that has no init of ours, whose silence may be the network's.
    """
    guest_answers: bool
    out_of_memory: bool
    """The desktop's own cap has made the kernel kill something."""


def blame(symptom: str, evidence: Evidence) -> DeskfarmError:
    inside, why = _explain(evidence)
    kind = DesktopBroken if inside and evidence.agent_has_acted else DesktopLost
    return kind(f"{why} ({symptom})")


def _explain(evidence: Evidence) -> tuple[bool, str]:
    ended = {name: code for name, code in (evidence.exits or {}).items() if code is not None}
    killed = [name for name, code in ended.items() if code in _STOPPED_FROM_OUTSIDE]
    if evidence.out_of_memory:
        return True, "the desktop ran out of memory (desktop.memory_mb)"
    if evidence.exits is None:
        return False, "the desktop is gone"
    if killed:
        return False, f"the desktop's {killed[0]} was killed from outside"
    if ended:
        return True, f"the desktop's {next(iter(ended))} crashed or was shut down"
    if evidence.guest_answers or evidence.exits:
        return True, "the desktop runs, but no longer works"
    return False, "the desktop does not answer"
