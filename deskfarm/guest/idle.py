"""Waiting for a condition, and for the screen to settle.

Still pixels are not enough, because a dialog can compute for a second before it draws. So the
screen has settled when, for a while, nothing was drawn and no process used or waited for a CPU.
"""

import re
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from . import processes

_T = TypeVar("_T")

POLL = 0.02
BRIEF_QUIET = 0.1
"""The idle time that counts as settled after a click, to which a main window reacts at once."""
QUIET = 0.3
"""The idle time otherwise. GTK acts 250 ms after Enter, or after a click in its file chooser."""
TIMEOUT = 10.0
"""The time-out for settling, which is long enough for an application to start."""
SHORT_TIMEOUT = 2.0
"""The time-out while a video or a busy loop keeps the screen from ever settling."""

PACED = "DESKFARM_PACED"
"""Set for a task's own commands, whose pyautogui calls then wait for the desktop to catch up."""

_MAX_STRETCH = 3
_BUSY_NS = 2_000_000
"""More work than this in one poll is a reaction. Less is timers ticking."""

_SENDS_INPUT = re.compile(r"pyautogui|xdotool")
_ENDS_IN_A_CLICK = re.compile(r"pyautogui\.(click|[a-z]+Click)\([^()]*\)\s*\Z")


def wait_until(probe: Callable[[], _T], *, timeout: float, interval: float) -> _T:
    """The first true value of `probe`, or its last false one once `timeout` seconds have passed."""
    deadline = time.monotonic() + timeout
    while not (value := probe()) and time.monotonic() < deadline:
        time.sleep(interval)
    return value


def quiet_after(code: str, in_dialog: Callable[[], bool]) -> float:
    """How long the desktop must be idle, after this script or command, to count as settled."""
    if _ENDS_IN_A_CLICK.search(code):
        return QUIET if in_dialog() else BRIEF_QUIET
    return QUIET if _SENDS_INPUT.search(code) else BRIEF_QUIET


def cap_after(unsettled: int) -> float:
    """The time-out after this many time-outs in a row. A single one may be just a slow start."""
    return TIMEOUT if unsettled < 2 else SHORT_TIMEOUT


def worked(before: Mapping[int, int], after: Mapping[int, int]) -> bool:
    """Whether anything happened between two readings of each process's CPU time."""
    if before.keys() != after.keys():
        return True
    return sum(after[pid] - before[pid] for pid in after) > _BUSY_NS


def wait(drew: Callable[[], bool], cap: float, quiet: float = QUIET) -> bool:
    """Wait for the screen to settle, and return False after `cap` seconds.

    `drew` says whether any pixel has changed since its last call.
    """
    drew()
    before, queued = processes.cpu_times(), processes.queued_times()
    started = quiet_since = time.monotonic()
    still_polls = 0
    while not _is_past_cap(cap, time.monotonic() - started, queued):
        polled = time.monotonic()
        time.sleep(POLL)
        after = processes.cpu_times()
        still_polls = still_polls + 1 if after == before else 0
        # Asking the X server is most of a poll's cost. If no process has run at all since it last
        # answered, it has nothing new to draw. It still has the last word.
        is_asked = still_polls < 2 or time.monotonic() - quiet_since >= quiet
        changed = is_asked and drew()
        # What held this poll up, such as a starved X server, may have held applications up too.
        quiet_since += max(time.monotonic() - polled - 2 * POLL, 0)
        if changed or worked(before, after):
            quiet_since, still_polls = time.monotonic(), 0
        elif is_asked and time.monotonic() - quiet_since >= quiet:
            if not processes.any_has_work() and not worked(before, processes.cpu_times()):
                return True
            quiet_since, still_polls = time.monotonic(), 0
        before = after
    return False


def catch_up(reach_x: Callable[[], object]) -> bool:
    """Wait until every process has handled its input events. Returns False on a time-out."""
    deadline, idle_polls = time.monotonic() + SHORT_TIMEOUT, 0
    while time.monotonic() < deadline:
        reach_x()  # The X server is not among the processes, and they may be waiting for it.
        idle_polls = 0 if processes.any_has_work() else idle_polls + 1
        if idle_polls == 2:
            return True
        time.sleep(POLL / 4)
    return False


def _is_past_cap(cap: float, elapsed: float, queued_before: Mapping[int, int]) -> bool:
    """Time spent waiting for a core does not count, so a crowded host shows the same screens."""
    if not cap <= elapsed < cap * _MAX_STRETCH:
        return elapsed >= cap
    waits = [ns - queued_before.get(pid, 0) for pid, ns in processes.queued_times().items()]
    return elapsed - max(waits, default=0) / 1e9 >= cap
