"""What tasks ask about a run's desktops."""

from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import backend_for, platform_of

__all__ = ["is_attached", "platform_of"]


def is_attached(desktop: DesktopSpec, settings: Settings) -> bool:
    return not backend_for(desktop, settings).is_managed
