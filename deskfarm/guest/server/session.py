"""The programs that make an X server a desktop. One that is killed comes back, as on a real one."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from Xlib import XK, X
from Xlib.ext import xtest

from .. import idle
from ..commands import Runner
from .screen import Screen
from .windows import Windows

_START_SECONDS = 60
_POLL = 0.01
_BUS = "/run/user/1000/bus"


def start(runner: Runner, screen: Screen) -> None:
    """Return when the desktop is drawn."""
    windows = Windows(screen)

    def supervise(*argv: str, after: Callable[[], object] = lambda: None) -> None:
        threading.Thread(target=_keep_running, args=(runner, argv, after), daemon=True).start()

    def services() -> None:
        # A window that is mapped while the window manager starts may never be managed.
        idle.wait_until(_bus_answers, timeout=_START_SECONDS, interval=_POLL)
        windows.await_manager(_START_SECONDS)

    screen.with_display(_claim_keyboard)
    supervise("dbus-daemon", "--session", "--nofork", "--nosyslog", f"--address=unix:path={_BUS}")
    supervise("openbox", "--sm-disable")
    supervise("tint2", after=services)
    supervise("pcmanfm", "--desktop", after=services)
    for name in ("tint2", "pcmanfm"):
        if not windows.find(lambda w, n=name: n in w.classes, 2 * _START_SECONDS):  # type: ignore[misc]
            raise TimeoutError(f"the window manager shows no {name}")
    screen.settle(idle.BRIEF_QUIET)


def _claim_keyboard(display: Any) -> None:
    """Tap Shift, before any program has started.

    The first key that is sent makes X switch keyboards, and every program then reloads its keymap.
    """
    shift = display.keysym_to_keycode(XK.XK_Shift_L)
    for event in (X.KeyPress, X.KeyRelease):
        xtest.fake_input(display, event, shift)
    display.sync()


def _keep_running(runner: Runner, argv: tuple[str, ...], after: Callable[[], object]) -> None:
    delay = 0.0
    while True:
        with suppress(Exception):  # The agent can cut the guest's connection to the X server.
            after()
        started = time.monotonic()
        with suppress(OSError):
            runner.start(argv).wait()
        # Back off from one that cannot start, so that it does not keep the desktop from settling.
        delay = 0 if time.monotonic() - started > 5 else min(2 * delay + 0.05, 60)
        time.sleep(delay)


def _bus_answers() -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(_BUS) == 0
