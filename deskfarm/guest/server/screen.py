"""The guest's view of the X server, over connections that it opens once and reopens if cut."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import mss
from Xlib.display import Display
from Xlib.error import ConnectionClosedError
from Xlib.ext import damage

from .. import idle
from ..input.pointer import release_input
from . import png

_T = TypeVar("_T")
_CARET_WIDTH = 2


class Screen:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsettled = 0
        self._connect()
        screen = self._display.screen()
        self.size: tuple[int, int] = screen.width_in_pixels, screen.height_in_pixels
        self._encoder = png.Encoder(*self.size)

    def with_display(self, function: Callable[[Any], _T]) -> _T:
        """Call `function` with the X display, under a lock. It reconnects once if cut off."""
        with self._lock:
            try:
                return function(self._display)
            except (ConnectionClosedError, mss.ScreenShotError):
                for connection in (self._display, self._grabber):
                    with suppress(Exception):
                        connection.close()
                self._connect()
                return function(self._display)

    def capture(self) -> bytes:
        def grab(top: int, rows: int) -> bytearray:
            area = {"left": 0, "top": top, "width": self.size[0], "height": rows}
            pixels: bytearray = self._grabber.grab(area).raw
            return pixels

        return self.with_display(lambda _: self._encoder.encode(grab))

    def settle(self, quiet: float = idle.QUIET) -> bool:
        cap = idle.cap_after(self._unsettled)
        settled = idle.wait(lambda: self.with_display(self._drew), cap, quiet)
        self._unsettled = 0 if settled else self._unsettled + 1
        return settled

    def pointer(self) -> tuple[int, int]:
        pointer = self.with_display(lambda display: display.screen().root.query_pointer())
        return pointer.root_x, pointer.root_y

    def release_input(self) -> None:
        self.with_display(release_input)

    def _connect(self) -> None:
        self._display = Display()
        self._grabber = mss.MSS(with_cursor=True)
        self._display.damage_query_version()
        self._damage = self._display.screen().root.damage_create(damage.DamageReportBoundingBox)

    def _drew(self, display: Any) -> bool:
        """The X server reports what is drawn, so watching costs no pixels."""
        display.sync()
        events = [display.next_event() for _ in range(display.pending_events())]
        widths = [e.area.width for e in events if e.type == display.extension_event.DamageNotify]
        if widths:
            display.damage_subtract(self._damage)
            display.flush()
        return any(width > _CARET_WIDTH for width in widths)
