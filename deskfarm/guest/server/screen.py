"""The guest's view of the X server, over connections that it opens once and reopens if cut."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import mss
from Xlib import X
from Xlib.display import Display
from Xlib.error import ConnectionClosedError
from Xlib.ext import damage, xtest

from .. import idle
from ..input.pointer import BUTTON_MASKS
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

    def ask(self, question: Callable[[Any], _T]) -> _T:
        """Call `question` with the display, which no other thread is using."""
        with self._lock:
            try:
                return question(self._display)
            except (ConnectionClosedError, mss.ScreenShotError):
                for connection in (self._display, self._camera):
                    with suppress(Exception):
                        connection.close()
                self._connect()
                return question(self._display)

    def capture(self) -> bytes:
        def grab(top: int, rows: int) -> bytearray:
            area = {"left": 0, "top": top, "width": self.size[0], "height": rows}
            pixels: bytearray = self._camera.grab(area).raw
            return pixels

        return self.ask(lambda _: self._encoder.encode(grab))

    def settle(self, quiet: float = idle.QUIET) -> bool:
        cap = idle.cap_after(self._unsettled)
        settled = idle.wait(lambda: self.ask(self._drew), cap, quiet)
        self._unsettled = 0 if settled else self._unsettled + 1
        return settled

    def pointer(self) -> tuple[int, int]:
        pointer = self.ask(lambda display: display.screen().root.query_pointer())
        return pointer.root_x, pointer.root_y

    def release_input(self) -> None:
        """Let go of every key and button, as an action that was killed no longer can."""

        def release(display: Any) -> None:
            keymap = display.query_keymap()
            for key in range(8, 256):
                if keymap[key // 8] >> key % 8 & 1:
                    xtest.fake_input(display, X.KeyRelease, key)
            held = display.screen().root.query_pointer().mask
            for button, mask in BUTTON_MASKS.items():
                if held & mask:
                    xtest.fake_input(display, X.ButtonRelease, button)
            display.sync()

        self.ask(release)

    def _connect(self) -> None:
        self._display = Display()
        self._camera = mss.MSS(with_cursor=True)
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
