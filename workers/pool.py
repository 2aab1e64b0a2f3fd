"""Desktops started ahead of need. Each is handed out once, and destroyed afterwards."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import backend_named
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers import metrics

log = logging.getLogger(__name__)

Start = Callable[[DesktopSpec, CancelToken], Desktop]
Admit = Callable[[DesktopSpec, CancelToken], None]


@dataclass(frozen=True)
class _Spare:
    spec: DesktopSpec
    desktop: Future[Desktop]
    cancel_token: CancelToken
    since: float


class WarmPool:
    """Keeps `size` spares, of the kinds that were most recently taken."""

    def __init__(
        self, start: Start, size: int, admit: Admit = lambda spec, cancel_token: None
    ) -> None:
        """`admit` may wait or raise before any desktop is started or handed out."""
        self._start = start
        self._admit = admit
        self._size = size
        self._spares: list[_Spare] = []
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(2 * size + 1, thread_name_prefix="warm")

    def __len__(self) -> int:
        return len(self._spares)

    @contextmanager
    def take(self, spec: DesktopSpec, cancel_token: CancelToken) -> Iterator[Desktop]:
        self._admit(spec, cancel_token)
        spare = self._take_spare(spec, cancel_token)
        metrics.CLAIMS.labels("warm" if spare else "cold").inc()
        desktop = spare or self._start(spec, cancel_token)
        try:
            self._add_spare(spec)
            with metrics.DESKTOPS.labels("busy").track_inprogress():
                yield desktop
        finally:
            _destroy(desktop)

    def trim(self, idle_seconds: float) -> None:
        with self._lock:
            while self._spares and time.monotonic() - self._spares[0].since >= idle_seconds:
                self._discard(self._spares.pop(0))

    def close(self) -> None:
        self._size = 0
        self.trim(idle_seconds=0)
        self._background.shutdown()

    def _take_spare(self, spec: DesktopSpec, cancel_token: CancelToken) -> Desktop | None:
        with self._lock:
            spare = next((spare for spare in self._spares if spare.spec == spec), None)
            if spare is None:
                return None
            self._spares.remove(spare)
        try:
            while not wait([spare.desktop], timeout=0.2).done:
                cancel_token.waiting = spare.cancel_token.waiting
                cancel_token.check()
            # A spare that failed or died while it waited must not cost the episode an attempt.
            with suppress(DeskfarmError):
                spare.desktop.result().execute(["true"], timeout=30)
                return spare.desktop.result()
        except BaseException:
            self._discard(spare)
            raise
        finally:
            cancel_token.waiting = None
        self._discard(spare)
        return None

    def _add_spare(self, spec: DesktopSpec) -> None:
        if spec.backend and not backend_named(spec.backend).can_be_warmed:
            return
        with self._lock:
            if len(self._spares) >= self._size:
                if not self._size or any(spare.spec == spec for spare in self._spares):
                    return
                self._discard(self._spares.pop(0))
            cancel_token = CancelToken()
            starting = self._background.submit(self._start, spec, cancel_token)
            self._spares.append(_Spare(spec, starting, cancel_token, time.monotonic()))

    def _discard(self, spare: _Spare) -> None:
        def discard() -> None:
            spare.cancel_token.revoke()
            _destroy(spare.desktop.result())

        self._background.submit(discard)


def _destroy(desktop: Desktop) -> None:
    """A failed clean-up must not undo the score that came before it."""
    try:
        desktop.close()
    except Exception:
        log.exception("Could not destroy a desktop")
