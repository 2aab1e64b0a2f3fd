"""Waiting until the desktop has finished reacting.

Still pixels are not enough: a dialog can compute for a second before it draws. So the desktop has
settled when nothing was drawn and no process worked for a while, and none is waiting to.
"""

import re
import time
from collections.abc import Callable, Mapping

from . import processes

POLL = 0.02
BRIEF_QUIET = 0.1
"""Enough after a click, to which toolkits react at once."""
QUIET = 0.3
"""Keys and hovering start timers: GTK fires a button 250 ms after Enter, idle until then."""
PATIENT = 10.0
"""The cap, long enough for an application to start."""
IMPATIENT = 2.0
"""The cap while a video or a busy loop keeps the desktop from ever settling."""

PACED = "DESKFARM_PACED"
"""Set for a task's own commands, whose pyautogui calls then wait for the desktop to catch up."""

_MOST_STRETCH = 3
_BUSY_NS = 2_000_000
"""More work than this in one poll is a reaction. Less is timers ticking."""

_SENDS_INPUT = re.compile(r"pyautogui|xdotool")
_ENDS_IN_A_CLICK = re.compile(r"pyautogui\.(click|[a-z]+Click)\([^()]*\)\s*\Z")


def quiet_after(code: str) -> float:
    """How long the desktop must be idle, after this script or command, to count as settled."""
    brief = _ENDS_IN_A_CLICK.search(code) or not _SENDS_INPUT.search(code)
    return BRIEF_QUIET if brief else QUIET


def cap_after(unsettled: int) -> float:
    """The cap after this many waits in a row reached theirs. One may be only a slow start."""
    return PATIENT if unsettled < 2 else IMPATIENT


def worked(before: Mapping[int, int], after: Mapping[int, int]) -> bool:
    """Whether anything happened between two readings of each process's CPU time."""
    if before.keys() != after.keys():
        return True
    return sum(after[pid] - before[pid] for pid in after) > _BUSY_NS


def wait(drew: Callable[[], bool], cap: float, quiet: float = QUIET) -> bool:
    """False if the cap came first. `drew` says whether pixels changed since it was last asked."""
    drew()
    before, queued = processes.cpu_times(), processes.queued_times()
    started = quiet_since = time.monotonic()
    while not _has_had(cap, time.monotonic() - started, queued):
        polled = time.monotonic()
        time.sleep(POLL)
        changed, after = drew(), processes.cpu_times()
        # What held this poll up, such as a starved X server, may have held applications up too.
        quiet_since += max(time.monotonic() - polled - 2 * POLL, 0)
        if changed or worked(before, after):
            quiet_since = time.monotonic()
        elif time.monotonic() - quiet_since >= quiet:
            if not processes.any_has_work():
                return True
            quiet_since = time.monotonic()
        before = after
    return False


def catch_up(reach_x: Callable[[], object]) -> bool:
    """Wait until no process is behind with what it was sent. False if the cap came first."""
    deadline, idle_looks = time.monotonic() + IMPATIENT, 0
    while time.monotonic() < deadline:
        reach_x()  # The X server is not among the processes, and they may be waiting for it.
        idle_looks = 0 if processes.any_has_work() else idle_looks + 1
        if idle_looks == 2:
            return True
        time.sleep(POLL / 4)
    return False


def _has_had(cap: float, elapsed: float, queued_before: Mapping[int, int]) -> bool:
    """Time spent waiting for a core does not count, so a crowded host shows the same screens."""
    if not cap <= elapsed < cap * _MOST_STRETCH:
        return elapsed >= cap
    waits = [ns - queued_before.get(pid, 0) for pid, ns in processes.queued_times().items()]
    return elapsed - max(waits, default=0) / 1e9 >= cap
