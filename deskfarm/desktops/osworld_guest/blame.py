"""Whether the agent may be why a guest server that is not ours has failed.

Such a server has faults of its own, and no init of ours that could tell them from the agent's.
"""

import re
from dataclasses import dataclass

from deskfarm.core.actions import Action
from deskfarm.core.errors import DeskfarmError, DesktopBroken, Unscorable

_INERT = re.compile(r"\s*(echo|printf|ls|cat|pwd|true|sleep|date)\b[^\n;&|<>`$(]*\s*")
_OUTLASTS = re.compile(
    r"(?<![&>|])&(?![&>])|\b(nohup|setsid|at|crontab|systemd-run|tmux|screen|Popen|fork"
    r"|shutdown|reboot|poweroff|systemctl|prlimit|p?kill(all)?)\b"
)
_SHUTS_DOWN = re.compile(
    r"(^|[;&|('\"]|sudo( -\w+)*|systemctl)\s*"
    r"(shutdown|reboot|poweroff|halt|(Stop|Restart)-Computer)\b|sysrq-trigger",
    re.MULTILINE,
)
_CUTS_OFF = re.compile(r"\b(p?kill(all)?|taskkill|Stop-Process|systemctl|ip link|nmcli|iptables)\b")


class ServerFailed(Unscorable):
    """The episode is not retried, since the agent may have had a hand in it after all."""

    cause = "desktop"


@dataclass
class AgentActivity:
    """What the agent's commands so far could have done to the server."""

    is_acting: bool = False
    """An action that could do harm has begun, and the server has not been seen to work since."""
    has_background_work: bool = False
    """An earlier action may take effect at any time."""
    has_shut_down: bool = False
    latest_command: str = ""

    @property
    def explains_silence(self) -> bool:
        """Whether a machine that no longer answers was told to stop."""
        return self.has_shut_down or (
            self.is_acting and bool(_CUTS_OFF.search(self.latest_command))
        )

    def begin(self, action: Action) -> None:
        self.latest_command = action.command or ""
        self.is_acting = not _INERT.fullmatch(self.latest_command)
        self.has_background_work |= bool(_OUTLASTS.search(self.latest_command))
        self.has_shut_down |= self.is_acting and bool(_SHUTS_DOWN.search(self.latest_command))

    def review(self, fault: DeskfarmError) -> DeskfarmError:
        """The agent is blamed only if one of its actions could explain the fault."""
        if not isinstance(fault, DesktopBroken) or self.is_acting or self.has_background_work:
            return fault
        return ServerFailed(f"its guest server failed, and no action explains that: {fault}")
