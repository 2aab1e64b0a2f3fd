"""`Backend`, which starts desktops of one kind, and how the farm finds one by its name."""

import threading
from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from deskfarm.core.desktop import Desktop, Platform
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say
from deskfarm.runtime.plugins import Registry

BACKENDS = Registry("deskfarm.backends", "desktop backend")


class SavedState(Protocol):
    """A desktop's memory and disk at one moment. It does not outlive this process."""

    @property
    def size(self) -> int:
        """The bytes that it takes up."""

    def restore(self, cancel_token: CancelToken) -> Desktop:
        """A copy with its own disk, clock and random seed. Raises `DesktopLost`.

        Many threads call this at once.
        """

    def close(self) -> None:
        """Delete the state. Copies that are running go on."""


class Backend(ABC):
    """Starts desktops of one kind. Only `check` and `start` have to be written.

    Register the subclass in the entry-point group `deskfarm.backends`. The farm makes an instance,
    with no arguments, whenever it needs one, in the client, the scheduler and the workers. So keep
    no state in the instance, and import slow libraries inside the methods that use them.
    """

    can_be_warmed: ClassVar[bool] = True
    """A worker may start a desktop before any episode needs it."""
    is_exclusive: ClassVar[bool] = False
    """Each desktop takes up one of the machines that `DESKFARM_MACHINES` lists, in the pool that
    `desktop.image` names. The scheduler starts no more episodes than the pool has machines."""
    can_save_state: ClassVar[bool] = False
    """A running desktop, with its memory and its disk, can be saved by `save_state`."""
    is_managed: ClassVar[bool] = True
    """The backend builds each desktop as the run's spec says. If not, the operator has chosen the
    desktop's system, hardware and network, and the desktop counts as having the internet."""
    is_always_offered: ClassVar[bool] = False
    """`DESKFARM_BACKENDS` need not list the backend, because another setting turns it on."""
    deviations: ClassVar[tuple[str, ...]] = ()
    """How its desktops differ from a benchmark's own machines, for a run's provenance."""

    @abstractmethod
    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        """Raise `BadInput` if this machine cannot start such a desktop. Otherwise, give warnings.

        A client calls this before a run on one machine, so that a mistake costs no episode.
        """

    @abstractmethod
    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        """A fresh desktop that is drawn and idle, and that does not outlive this process.

        Raise `DesktopLost` if the start failed, which spends an attempt, or `Outage` if waiting
        may help, which spends none. Wait with `cancel_token.sleep`. Many threads call this at once.
        """

    def save_state(
        self, desktop: Desktop, spec: DesktopSpec, settings: Settings
    ) -> SavedState | None:
        """With `can_save_state`, save one of its desktops, which then runs on.

        None if it could not be saved, as on a full disk. Raises `DesktopLost` if that ended it.
        """
        return None

    def admit(self, spec: RunSpec, settings: Settings) -> None:
        """In the scheduler, raise `BadInput` if the farm's settings cannot serve the run."""
        return

    def platform(self, spec: DesktopSpec, settings: Settings) -> Platform:
        """The system that such a desktop runs, which decides the prompt and the tasks that fit."""
        return "linux"

    def has_custom_image(self, spec: DesktopSpec, settings: Settings) -> bool:
        """Whether the operator brought the system, so that no recipe says what is installed."""
        return not self.is_managed

    def imported_disk(self, spec: DesktopSpec, settings: Settings) -> str | None:
        """The imported asset that such a desktop boots. The scheduler pins its digest."""
        return None

    def image_version(self, spec: DesktopSpec, settings: Settings) -> str | None:
        """Which build of the image this machine would use, for a run's provenance."""
        return None

    def runs_in_pod(self, settings: Settings) -> bool:
        """Whether its desktops are pods of the chart's, whose network isolation must be checked."""
        return False

    def prepare(self, settings: Settings, say: Say) -> None:
        """Install what the backend needs on this machine, for `deskfarm setup`."""
        return

    def findings(self, settings: Settings) -> list[Finding]:
        """The backend's lines in `deskfarm doctor`."""
        return []

    def tend(self, settings: Settings, stop: threading.Event) -> None:
        """In each worker, destroy the desktops that dead workers left behind, until `stop`."""
        return


def backend_named(name: str) -> Backend:
    """Raises `BadInput`, with the names that are installed, if no package registers this one."""
    found = BACKENDS.load(name)
    if not (isinstance(found, type) and issubclass(found, Backend)):
        raise BACKENDS.faulty(name, "is not a subclass of deskfarm.desktops.Backend")
    try:
        return found()
    except TypeError as error:
        raise BACKENDS.faulty(name, f"cannot be made: {error}") from error


def backend_for(spec: DesktopSpec, settings: Settings) -> Backend:
    return backend_named(backend_name(spec, settings))


def backend_name(spec: DesktopSpec, settings: Settings) -> str:
    """A spec that names no backend gets the farm's first."""
    return spec.backend or settings.backends[0]
