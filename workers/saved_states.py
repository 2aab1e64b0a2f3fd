"""A worker's saved states. The first attempt that needs one saves it, and the others restore it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deskfarm.desktops import SavedState
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.set_up import SetUp

MAX_AGE_SECONDS = 3600
"""Set-up may have written down the date, and a copy wakes with today's."""


@dataclass(frozen=True)
class Saved:
    state: SavedState
    set_up: SetUp


@dataclass
class _Entry:
    saved: Saved | None = None
    is_decided: threading.Event = field(default_factory=threading.Event)
    """Set once the first attempt has saved the state, or will not."""
    users: int = 0
    made: float = field(default_factory=time.monotonic)
    last_used: float = 0


class Share:
    """One attempt's use of a saved state."""

    def __init__(self, states: "SavedStates", key: str, entry: _Entry, *, is_first: bool) -> None:
        self._states, self._key, self._entry = states, key, entry
        self.is_first = is_first
        """Whether this attempt is to call `keep`, for which the others wait."""

    def wait(self, cancel_token: CancelToken) -> Saved | None:
        """The state to restore, or None if the attempt must reach that state by itself."""
        try:
            while not self.is_first and not self._entry.is_decided.wait(0.2):
                cancel_token.waiting = "another episode is setting up the state that it starts from"
                cancel_token.check()
        finally:
            cancel_token.waiting = None
        return self._entry.saved

    def keep(self, saved: Saved | None) -> None:
        """With None, nobody waits for this state or tries to save it, while it is in use."""
        self._states.keep(self._key, self._entry, saved)

    def discard(self) -> None:
        """The next attempt will save the state anew."""
        self._states.discard(self._key, self._entry)


class SavedStates:
    """Keeps `max_bytes` of states. Those that no attempt uses go first, and then the oldest."""

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes = max_bytes
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        with self._lock:
            return sum(entry.saved.state.size for entry in self._entries.values() if entry.saved)

    @contextmanager
    def share(self, key: str) -> Iterator[Share]:
        """The block lasts as long as the attempt, since the next sample starts when one ends."""
        with self._lock:
            is_first = key not in self._entries
            entry = self._entries.setdefault(key, _Entry())
            entry.users += 1
        try:
            yield Share(self, key, entry, is_first=is_first)
        finally:
            with self._lock:
                entry.users, entry.last_used = entry.users - 1, time.monotonic()
                if is_first and not entry.is_decided.is_set():
                    self.discard(key, entry)

    def keep(self, key: str, entry: _Entry, saved: Saved | None) -> None:
        with self._lock:
            if saved and (saved.state.size > self.max_bytes or self._entries.get(key) is not entry):
                saved.state.close()
            else:
                entry.saved = saved
            entry.is_decided.set()
            others = [item for item in self._entries.items() if item[1].saved and item[0] != key]
            others.sort(key=lambda item: (item[1].users > 0, item[1].made))
            while self.size > self.max_bytes:
                self.discard(*others.pop(0))

    def discard(self, key: str, entry: _Entry) -> None:
        with self._lock:
            if self._entries.get(key) is entry:
                del self._entries[key]
            saved, entry.saved = entry.saved, None
            entry.is_decided.set()
        if saved:
            saved.state.close()

    def trim(self, idle_seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            for key, entry in list(self._entries.items()):
                is_idle = not entry.users and now - entry.last_used >= idle_seconds
                if is_idle or (entry.is_decided.is_set() and now - entry.made > MAX_AGE_SECONDS):
                    self.discard(key, entry)
