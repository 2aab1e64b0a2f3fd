"""Desktops, and the backends that start them.

The rest of the farm reads a backend's capabilities, and never tests its name. Importing this
package loads no backend: each is found by its entry point when a run names it.
"""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress

from deskfarm.core.actions import Action, Completed
from deskfarm.core.desktop import Desktop, GuestReply, Outcome, Platform
from deskfarm.core.errors import BadInput, DesktopBroken, DesktopLost, Outage
from deskfarm.core.machines import pool_of
from deskfarm.core.names import is_name
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.desktops.backend import (
    BACKENDS,
    Backend,
    SavedState,
    backend_for,
    backend_name,
    backend_named,
)
from deskfarm.desktops.client import GuestClient
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say

__all__ = [
    "Action",
    "Backend",
    "BadInput",
    "CancelToken",
    "Completed",
    "Desktop",
    "DesktopBroken",
    "DesktopLost",
    "DesktopSpec",
    "Finding",
    "GuestClient",
    "GuestReply",
    "Outage",
    "Outcome",
    "Platform",
    "RunSpec",
    "SavedState",
    "Settings",
    "backend_for",
    "backend_named",
    "check",
    "start",
]

log = logging.getLogger(__name__)

_BUILT_IN = ("sandbox", "vm", "pod", "attach")


def start(
    spec: DesktopSpec, settings: Settings, cancel_token: CancelToken | None = None
) -> Desktop:
    """A desktop that is drawn and idle. It ends with this process, however that ends."""
    spec = _with_backend(spec, settings)
    return backend_for(spec, settings).start(spec, settings, cancel_token or CancelToken())


def check(spec: DesktopSpec, settings: Settings) -> list[str]:
    """Raise `BadInput` if this machine cannot start such a desktop. Otherwise, give warnings."""
    spec = _with_backend(spec, settings)
    return backend_for(spec, settings).check(spec, settings)


def admit(spec: RunSpec, settings: Settings) -> RunSpec:
    """The spec with its backend named. Raises `BadInput` if the farm offers no such desktop."""
    spec = spec.model_copy(update={"desktop": _with_backend(spec.desktop, settings)})
    name, backend = spec.desktop.backend, backend_for(spec.desktop, settings)
    if name not in settings.backends and not backend.is_always_offered:
        raise BadInput(f"desktop={name}: this farm offers {' and '.join(settings.backends)}")
    if backend.is_exclusive:  # Or the run would wait for ever for a machine.
        pool_of(spec.desktop, settings.machines)
    backend.admit(spec, settings)
    return spec


def platform_of(spec: DesktopSpec, settings: Settings) -> Platform:
    spec = _with_backend(spec, settings)
    return backend_for(spec, settings).platform(spec, settings)


def machine_pool(spec: DesktopSpec) -> str | None:
    """The pool of machines whose size limits an admitted run, if its backend is exclusive."""
    # A stored run must still open after its backend's package has been uninstalled.
    with suppress(BadInput):
        if spec.backend and backend_named(spec.backend).is_exclusive:
            return spec.image
    return None


def plugin_names() -> list[str]:
    """The backends that other packages have installed."""
    return [name for name in BACKENDS.names() if name not in _BUILT_IN and is_name(name)]


def prepare(settings: Settings, say: Say) -> None:
    """Install what each backend needs on this machine."""
    backends, errors = _load([*_BUILT_IN, *plugin_names()])
    for error in errors.values():
        say(f"Warning: {error}")
    for backend in backends:
        backend.prepare(settings, say)


def findings(settings: Settings) -> list[Finding]:
    backends, errors = _load([*_BUILT_IN, *plugin_names()])
    broken = [Finding(f"backend {name}", False, why, False) for name, why in errors.items()]
    return [*(each for backend in backends for each in backend.findings(settings)), *broken]


def tend(settings: Settings, stop: threading.Event) -> None:
    """Have the farm's backends destroy the desktops of dead workers, until `stop`."""
    # VMs on a cluster are pods too, so the pod backend tends even where no run may name it.
    backends, errors = _load(dict.fromkeys(["pod", *settings.backends]))
    for error in errors.values():
        log.warning("DESKFARM_BACKENDS: %s", error)
    threads = [
        threading.Thread(target=backend.tend, args=(settings, stop), name="tend", daemon=True)
        for backend in backends
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _with_backend(spec: DesktopSpec, settings: Settings) -> DesktopSpec:
    return spec.model_copy(update={"backend": backend_name(spec, settings)})


def _load(names: Iterable[str]) -> tuple[list[Backend], dict[str, str]]:
    """The backends that load, and why each other does not. A broken package stops only its runs."""
    backends, errors = [], {}
    for name in names:
        try:
            backends.append(backend_named(name))
        except BadInput as error:
            errors[name] = str(error)
    return backends, errors
