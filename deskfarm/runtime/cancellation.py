"""An attempt's link to the farm: how it learns that it must stop, and says why it waits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deskfarm.core.errors import Revoked


class Meter:
    """Is told of every request to a model. Outside an episode there is nothing to count."""

    def admit(self) -> None:
        """Before a request. Raises `Revoked` if its run may spend no more."""

    def charge(self, dollars: float) -> None:
        """After any reply, whether or not it can be used."""


class CancelToken:
    """The attempt's thread writes `step` and `waiting`; the worker's heartbeat reports them."""

    def __init__(self) -> None:
        self.step = 0
        self.waiting: str | None = None
        self.meter = Meter()
        self._revoked = threading.Event()
        self._interrupts: list[Callable[[], object]] = []

    @property
    def revoked(self) -> bool:
        return self._revoked.is_set()

    def revoke(self) -> None:
        self._revoked.set()
        for interrupt in list(self._interrupts):
            interrupt()

    def check(self) -> None:
        if self.revoked:
            raise Revoked("the attempt was cancelled, or lost its lease")

    def sleep(self, seconds: float) -> None:
        """Wait, unless the attempt is revoked first."""
        self._revoked.wait(seconds)
        self.check()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Have `revoke` call `interrupt` while the block runs, to end a call that blocks."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
        finally:
            self._interrupts.remove(interrupt)
