"""Finding, raising and closing windows, matched by the rules of `wmctrl`, which OSWorld uses."""

import functools
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from Xlib import X
from Xlib.error import XError
from Xlib.protocol.event import ClientMessage

from ..idle import wait_until
from .screen import Screen

_POLL = 0.05
_FROM_A_PAGER = 2
"""Window managers obey such a request, where they might only flash a window for an application."""
_IN_OSWORLD = {
    "Chromium": "Google Chrome",
    "thunderbird-default": "thunderbird",
    r"^(\*?)(.+)/(.+) - Mousepad$": r"\1\3 (\2) - gedit",
}
"""Tasks know a window by the title and the class that it has in OSWorld's own image."""


@dataclass(frozen=True)
class Window:
    id: int
    title: str
    classes: tuple[str, ...]
    size: tuple[int, int]

    def matches(self, name: str, *, strict: bool = False, by_class: bool = False) -> bool:
        own = ".".join(self.classes) if by_class else self.title
        texts = (own, *(re.sub(ours, theirs, own) for ours, theirs in _IN_OSWORLD.items()))
        return name in texts if strict else any(name.lower() in text.lower() for text in texts)


class Windows:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def all(self) -> list[Window]:
        return self._screen.with_display(_listed)

    def find(self, wanted: Callable[[Window], bool], seconds: float = 0) -> Window | None:
        return wait_until(
            lambda: next(filter(wanted, self.all()), None), timeout=seconds, interval=_POLL
        )

    def is_dialog_active(self) -> bool:
        return self._screen.with_display(_is_dialog_active)

    def await_manager(self, seconds: float) -> None:
        """Wait until a window manager answers a request. A killed one leaves its properties set."""
        probe = self._screen.with_display(lambda d: d.screen().root.create_window(0, 0, 1, 1, 0, 0))

        def has_answered() -> bool:
            self._request(probe.id, "_NET_REQUEST_FRAME_EXTENTS")
            time.sleep(_POLL)
            return bool(self._screen.with_display(lambda d: _read(d, probe, "_NET_FRAME_EXTENTS")))

        wait_until(has_answered, timeout=seconds, interval=0)
        self._screen.with_display(lambda _: probe.destroy())

    def activate(self, window: Window) -> None:
        self._request(window.id, "_NET_ACTIVE_WINDOW", _FROM_A_PAGER, X.CurrentTime)

    def close(self, window: Window) -> None:
        self._request(window.id, "_NET_CLOSE_WINDOW", X.CurrentTime, _FROM_A_PAGER)

    def _request(self, window: int, kind: str, *data: int) -> None:
        def send(display: Any) -> None:
            padded = [*data, 0, 0, 0, 0, 0][:5]
            message = ClientMessage(
                window=window, client_type=display.get_atom(kind), data=(32, padded)
            )
            mask = X.SubstructureRedirectMask | X.SubstructureNotifyMask
            display.screen().root.send_event(message, event_mask=mask)
            display.sync()

        self._screen.with_display(send)


def _read(display: Any, window: Any, name: str) -> Any:
    found = window.get_full_property(display.get_atom(name), X.AnyPropertyType)
    return found.value if found else b""


def _is_dialog_active(display: Any) -> bool:
    dialog = display.get_atom("_NET_WM_WINDOW_TYPE_DIALOG")
    for window_id in _read(display, display.screen().root, "_NET_ACTIVE_WINDOW"):
        window = display.create_resource_object("window", window_id)
        with suppress(XError):  # No window is active, or it has just closed.
            return dialog in list(_read(display, window, "_NET_WM_WINDOW_TYPE"))
    return False


def _listed(display: Any) -> list[Window]:
    read = functools.partial(_read, display)
    windows, splash = [], display.get_atom("_NET_WM_WINDOW_TYPE_SPLASH")
    for window_id in read(display.screen().root, "_NET_CLIENT_LIST"):
        window = display.create_resource_object("window", window_id)
        with suppress(XError):  # It has closed since it was listed.
            if splash in list(read(window, "_NET_WM_WINDOW_TYPE")):
                continue
            title = bytes(read(window, "_NET_WM_NAME") or read(window, "WM_NAME"))
            geometry = window.get_geometry()
            size, classes = (geometry.width, geometry.height), window.get_wm_class() or ()
            windows.append(Window(window_id, title.decode(errors="replace"), classes, size))
    return windows
