"""Desktops, by backend. Each one keeps `deskfarm.core.desktop.Desktop`."""

import threading
from importlib import import_module
from typing import Any

from deskfarm import images
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.sandbox import host
from deskfarm.desktops.sandbox.desktop import Sandbox
from deskfarm.desktops.sandbox.host import findings, prepare
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress

__all__ = ["check", "findings", "prepare", "start", "tend"]


def start(
    spec: DesktopSpec, settings: Settings, cancel_token: CancelToken | None = None
) -> Desktop:
    """A desktop that is drawn and idle. It ends with this process, however that ends."""
    backend = spec.backend or settings.backends[0]
    if backend == "sandbox":
        return Sandbox(spec, images.require(spec.image, settings), Egress.for_desktops(settings))
    home = _backend("pod" if backend == "vm" and settings.desktop_namespace else backend)
    spec = spec.model_copy(update={"backend": backend})
    desktop: Desktop = home.start(spec, settings, cancel_token or CancelToken())
    return desktop


def check(spec: DesktopSpec, settings: Settings) -> list[str]:
    """Raise if this machine cannot start such a desktop by itself. Otherwise, give warnings."""
    backend = spec.backend or settings.backends[0]
    if backend == "pod":
        raise BadInput("desktop=pod needs a cluster's farm: set DESKFARM_URL and DESKFARM_TOKEN")
    if backend != "sandbox":
        return list(_backend(backend).check(spec, settings))
    host.check(spec, settings)
    return []


def tend(settings: Settings, stop: threading.Event) -> None:
    """Collect the desktops of dead workers until `stop`. Only pods can outlive their worker."""
    if settings.desktop_namespace:
        _backend("pod").tend(settings, stop)


def _backend(name: str) -> Any:
    # On demand: the Kubernetes client alone takes longer to import than the rest of a command.
    return import_module(f"{__name__}.{name}")
