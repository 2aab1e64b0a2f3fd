"""Desktops started ahead of need. Each is handed out once, and destroyed afterwards.

A spare is blank, or it is prepared: a queued episode's task has been set up on it.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache

from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import backend_named
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers import metrics
from deskfarm.workers.saved_states import SavedStates
from deskfarm.workers.set_up import SetUp

log = logging.getLogger(__name__)

Start = Callable[[DesktopSpec, CancelToken], Desktop]
Admit = Callable[[DesktopSpec, CancelToken], None]
Prepare = Callable[[Desktop, CancelToken], SetUp]

_UNFIT_SECONDS = 600
"""For how long a task is set up on demand, after a desktop that was prepared for it was no use."""


@dataclass(frozen=True)
class Purpose:
    """What a desktop is prepared for."""

    ticket: str
    set_up_key: str


@dataclass(frozen=True)
class _Spare:
    spec: DesktopSpec
    desktop: Future[Desktop]
    cancel_token: CancelToken
    since: float = field(default_factory=time.monotonic)
    purpose: Purpose | None = None
    set_up: Future[SetUp] | None = None


class WarmPool:
    """Keeps `size` spares: the prepared ones, and blank ones of the kinds most recently taken."""

    def __init__(
        self,
        start: Start,
        size: int,
        admit: Admit = lambda spec, cancel_token: None,
        saved_bytes: float = 0,
    ) -> None:
        """`admit` may wait or raise before any desktop is started or handed out."""
        self.saved_states = SavedStates(saved_bytes)
        self._start = start
        self._admit = admit
        self._size = size
        self._spares: list[_Spare] = []
        self._unfit: TTLCache[str, bool] = TTLCache(4096, _UNFIT_SECONDS)
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(3 * size + 1, thread_name_prefix="warm")

    def __len__(self) -> int:
        return len(self._spares)

    @contextmanager
    def take(self, spec: DesktopSpec, cancel_token: CancelToken) -> Iterator[Desktop]:
        """A desktop on which nothing has been set up."""
        self._admit(spec, cancel_token)
        spare = self._take_blank(spec, cancel_token)
        metrics.CLAIMS.labels("warm" if spare else "cold").inc()
        with in_use(spare or self._start(spec, cancel_token)) as desktop:
            self._add_blank(spec)
            yield desktop

    @contextmanager
    def take_prepared(
        self, spec: DesktopSpec, purpose: Purpose, cancel_token: CancelToken
    ) -> Iterator[tuple[Desktop, SetUp] | None]:
        """None if there is none, or it is no use. The attempt's own set-up then says what fails."""
        spare = self._remove(lambda spare: spare.purpose == purpose)
        if spare is None or (set_up := self._check_prepared(spare, cancel_token)) is None:
            yield None
            return
        metrics.CLAIMS.labels("prepared").inc()
        with in_use(spare.desktop.result()) as desktop:
            self._add_blank(spec)
            yield desktop, set_up

    def prepare(self, spec: DesktopSpec, purpose: Purpose, prepare: Prepare) -> None:
        """Begin to set a task up on a spare, if there is room among the prepared ones."""
        with self._lock:
            blanks = [spare for spare in self._spares if not spare.purpose]
            is_full = len(self._spares) - len(blanks) >= self._size
            if is_full or purpose.set_up_key in self._unfit or not _can_be_warmed(spec):
                return
            if blank := next((spare for spare in blanks if spare.spec == spec), None):
                self._spares.remove(blank)
            else:
                self._make_room()
                blank = self._start_blank(spec)
            set_up = self._background.submit(self._set_up, blank, prepare)
            self._spares.append(
                _Spare(spec, blank.desktop, blank.cancel_token, purpose=purpose, set_up=set_up)
            )

    def withdraw(self, ticket: str) -> None:
        """Destroy what was prepared for an episode that will not start here."""
        if spare := self._remove(lambda s: s.purpose is not None and s.purpose.ticket == ticket):
            self._discard(spare)

    def trim(self, idle_seconds: float) -> None:
        self.saved_states.trim(idle_seconds)
        with self._lock:
            while self._spares and time.monotonic() - self._spares[0].since >= idle_seconds:
                self._discard(self._spares.pop(0))

    def close(self) -> None:
        self._size = 0
        self.trim(idle_seconds=0)
        self._background.shutdown()

    def _remove(self, matches: Callable[[_Spare], bool]) -> _Spare | None:
        with self._lock:
            if spare := next(filter(matches, self._spares), None):
                self._spares.remove(spare)
            return spare

    def _take_blank(self, spec: DesktopSpec, cancel_token: CancelToken) -> Desktop | None:
        spare = self._remove(lambda spare: spare.spec == spec and not spare.purpose)
        if spare is None:
            return None
        with self._awaiting(spare, cancel_token) as unless_taken, suppress(DeskfarmError):
            # A spare that failed or died while it waited must not cost the episode an attempt.
            spare.desktop.result().execute(["true"], timeout=30)
            unless_taken.pop_all()
            return spare.desktop.result()
        return None

    def _check_prepared(self, spare: _Spare, cancel_token: CancelToken) -> SetUp | None:
        """A screen that has changed since set-up shows something that the agent was to see."""
        assert spare.purpose is not None
        assert spare.set_up is not None
        with self._awaiting(spare, cancel_token) as unless_taken:
            self._admit(spare.spec, cancel_token)
            if (why := spare.set_up.exception()) is None:
                try:
                    is_unchanged = _shows(spare.desktop.result(), spare.set_up.result().screenshot)
                except DeskfarmError:
                    return None
                if is_unchanged:
                    unless_taken.pop_all()
                    return spare.set_up.result()
            log.info("A prepared desktop is no use: %s", why or "its screen changed as it waited")
            with self._lock:
                self._unfit[spare.purpose.set_up_key] = True
        return None

    @contextmanager
    def _awaiting(self, spare: _Spare, cancel_token: CancelToken) -> Iterator[ExitStack]:
        """Wait until the spare is ready. It is discarded, unless the block empties the stack."""
        with ExitStack() as unless_taken:
            unless_taken.callback(self._discard, spare)
            last: Future[Any] = spare.set_up or spare.desktop
            try:
                while not wait([last], timeout=0.2).done:
                    cancel_token.waiting = spare.cancel_token.waiting
                    cancel_token.check()
            finally:
                cancel_token.waiting = None
            yield unless_taken

    def _add_blank(self, spec: DesktopSpec) -> None:
        if not _can_be_warmed(spec):
            return
        with self._lock:
            if len(self._spares) >= self._size:
                kinds = [spare.spec for spare in self._spares if not spare.purpose]
                if not kinds or spec in kinds:
                    return
                self._make_room()
            self._spares.append(self._start_blank(spec))

    def _make_room(self) -> None:
        if len(self._spares) >= self._size:
            oldest = next(spare for spare in self._spares if not spare.purpose)
            self._spares.remove(oldest)
            self._discard(oldest)

    def _start_blank(self, spec: DesktopSpec) -> _Spare:
        cancel_token = CancelToken()
        return _Spare(spec, self._background.submit(self._start, spec, cancel_token), cancel_token)

    def _set_up(self, spare: _Spare, prepare: Prepare) -> SetUp:
        self._admit(spare.spec, spare.cancel_token)  # Set-up runs the task's own code.
        desktop = spare.desktop.result()
        with spare.cancel_token.interrupting(desktop.close):
            return prepare(desktop, spare.cancel_token)

    def _discard(self, spare: _Spare) -> None:
        def discard() -> None:
            spare.cancel_token.revoke()
            _destroy(spare.desktop.result())

        self._background.submit(discard)


@contextmanager
def in_use(desktop: Desktop) -> Iterator[Desktop]:
    """The desktop counts as busy in the block, and is destroyed after it."""
    try:
        with metrics.DESKTOPS.labels("busy").track_inprogress():
            yield desktop
    finally:
        _destroy(desktop)


def _shows(desktop: Desktop, screenshot: bytes) -> bool:
    """A quick look usually tells, and spares the wait for a settled screen to settle again."""
    return screenshot == desktop.call("/screenshot", {}).body or screenshot == desktop.observe()


def _can_be_warmed(spec: DesktopSpec) -> bool:
    return not spec.backend or backend_named(spec.backend).can_be_warmed


def _destroy(desktop: Desktop) -> None:
    """A failed clean-up must not undo the score that came before it."""
    try:
        desktop.close()
    except Exception:
        log.exception("Could not destroy a desktop")
