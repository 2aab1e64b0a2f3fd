"""Whose fault it was decides what happens next.

- `BadInput` is the user's: one message, exit 2, nothing starts.
- `FarmFault` is ours, and never a score. The episode is retried on a fresh desktop, unless the
  fault is `Unscorable`.
- `AgentFault` is the agent's: the episode is scored, and never retried.
"""

from typing import ClassVar, Literal

StopReason = Literal[
    "done",
    "gave_up",
    "answered",
    "max_steps",
    "max_seconds",
    "unparseable",
    "context_full",
    "desktop_broken",
    "interface_broken",
    "safety_check",
]


class DeskfarmError(Exception):
    """An error whose message is written for the user, and needs no traceback."""


class BadInput(DeskfarmError):
    """A file or setting is wrong. The message names it, and says what to do."""


class NotFound(BadInput):
    """No run, episode or blob has that name."""


class Damaged(BadInput):
    """An object in the store cannot be read. The message names it."""


class Forbidden(BadInput):
    """The run is another user's."""


class Unreachable(BadInput):
    """No scheduler has answered at that address."""


class JobStopped(DeskfarmError):
    """The job was cancelled, or another process has taken it."""


class FarmFault(DeskfarmError):
    """Something other than the agent failed. It costs the episode one attempt."""

    cause: ClassVar[str] = "farm"


class DesktopLost(FarmFault):
    """The desktop did not start, or vanished through no act of the agent."""

    cause = "desktop"


class Evicted(DesktopLost):
    """The desktop was deleted or preempted from outside. No attempt is spent."""

    cause = "evicted"


class SetupFailed(FarmFault):
    """The task's starting state could not be made. `log` is what set-up had printed by then."""

    cause = "setup"

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class GraderFailed(FarmFault):
    """The grader crashed, timed out or gave no score."""

    cause = "grader"


class Unscorable(FarmFault):
    """The task can give this episode no score, and another try would be a second chance.

    The episode fails at once, with this cause.
    """

    cause = "task"


class Diverged(FarmFault):
    """Recorded actions were run again, and did not lead to the recorded state."""

    cause = "replay"


class Unreplayable(Unscorable):
    """The record that an episode starts from is gone, or cannot be followed."""

    cause = "replay"


class GraderUnavailable(GraderFailed):
    """The grader could not do its work, whatever the agent did. It gives no score."""


class PolicyFailed(FarmFault):
    """The policy server rejected a request in a way that waiting will not mend."""

    cause = "policy"


class PolicyUnusable(PolicyFailed):
    """No episode can go on until the user acts, as with an empty account. The run stops."""


class ContextTooSmall(Unscorable, PolicyFailed):
    """Not even the first prompt fits the model, so the agent has had no turn to be scored on."""

    cause = "policy"


class NoReply(Unscorable, PolicyFailed):
    """The server answered one request again and again, and never with the model's reply."""

    cause = "policy"


class Outage(FarmFault):
    """A shared service is away or overloaded. The run pauses, and no attempt is spent."""

    cause = "outage"


class Revoked(DeskfarmError):
    """The attempt no longer holds its episode: cancelled, expired or evicted."""

    cause = "revoked"


class Abandoned(DeskfarmError):
    """A leased desktop was given back, or its client vanished. The episode is cancelled."""

    cause = "client"


class EpisodeLost(DeskfarmError):
    """A leased desktop's episode has ended without a score. `reset` starts another."""


class AgentFault(DeskfarmError):
    """The agent cannot go on, by its own doing. The desktop is graded as it stands."""

    stop_reason: ClassVar[StopReason]


class Unparseable(AgentFault):
    """The model's reply holds no valid action. One costs a step, and several end the episode."""

    stop_reason = "unparseable"


class ContextFull(AgentFault):
    """The prompt no longer fits the model."""

    stop_reason = "context_full"


class DesktopBroken(AgentFault):
    """The desktop was wrecked from inside, or hit its own limit."""

    stop_reason = "desktop_broken"


class InterfaceBroken(AgentFault):
    """The `setup.sh` of the agent's interface repository failed."""

    stop_reason = "interface_broken"

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log
