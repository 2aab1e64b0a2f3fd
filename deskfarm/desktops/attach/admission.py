"""What a run may ask of the operator's machines."""

from deskfarm.core.desktop import Platform
from deskfarm.core.errors import BadInput
from deskfarm.core.machines import MachinePool
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec


def is_attached(desktop: DesktopSpec, settings: Settings) -> bool:
    return (desktop.backend or settings.backends[0]) == "attach"


def platform_of(desktop: DesktopSpec, settings: Settings) -> Platform:
    return pool_of(desktop, settings).platform if is_attached(desktop, settings) else "linux"


def pool_of(desktop: DesktopSpec, settings: Settings) -> MachinePool:
    pools = settings.machines
    if not pools:
        raise BadInput(
            "desktop=attach: this farm has no machines: list them in DESKFARM_MACHINES, or in the "
            "chart's desktops.attach.pools"
        )
    if (pool := pools.get(desktop.image)) is None:
        raise BadInput(
            f"desktop.image={desktop.image}: for desktop=attach it names a pool of machines, and "
            f"this farm has {', '.join(sorted(pools))}{suggest(desktop.image, pools)}"
        )
    if (desktop.width, desktop.height) != (pool.width, pool.height):
        raise BadInput(
            f"desktop.image={desktop.image}: the screens of these machines are fixed: set "
            f"desktop.width={pool.width} desktop.height={pool.height}"
        )
    return pool


def check(spec: RunSpec, settings: Settings) -> None:
    """Raise `BadInput` unless the pool that the run names can serve it."""
    if pool_of(spec.desktop, settings).platform == "linux":
        return
    for_linux = {
        "agent=code": spec.agent.mode == "code",
        "agent.interface": spec.agent.interface or spec.agent.interface_digest,
        "rules": spec.rules,  # They read commands as bash does, and would misread PowerShell.
    }
    if asked := [key for key, is_asked in for_linux.items() if is_asked]:
        raise BadInput(f"{asked[0]}: only for Linux, and {spec.desktop.image} runs Windows")
