"""For commands whose desktops another program starts later, and which may swallow the refusal."""

from deskfarm import desktops
from deskfarm.client import Farm
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec


def check_desktop(farm: Farm, desktop: DesktopSpec) -> None:
    """Raise `BadInput` if the farm has no such desktop."""
    if farm.is_local:
        desktops.check(desktop, Settings.load())
    else:
        trial = {"policy": {"kind": "noop"}, "desktop": desktop}
        farm.submit(trial, tasks=[], open=True, dry_run=True)
