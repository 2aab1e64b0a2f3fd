"""Digests of the files in a desktop's home, by which a replay can tell what no screen shows."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import accumulate

from pydantic import TypeAdapter, ValidationError

from deskfarm.analysis.divergence import TRANSIENT
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.core.records import FileCensus, Step, WrittenFile
from deskfarm.workers.episode.environment import Environment

_SCRIPT = (files("deskfarm.guest") / "census.py").read_text()
_FOUND = TypeAdapter(dict[str, tuple[float, str]])
_CLOCK_TICK = 0.02
"""A file's time may be this many seconds early."""
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def record_census(env: Environment) -> None:
    """Note the files as they are now, unless no step has run a command."""
    desktop, recorder = env.desktop, env.context.recorder
    steps = recorder.steps
    is_taken = any(census.step == len(steps) for census in recorder.censuses)
    if is_taken or not any(action.executed for step in steps for action in step.actions):
        return
    with suppress(DesktopBroken, DesktopLost):  # The next use of the desktop will say so.
        if (found := _read(desktop, [])) is not None:
            # Every error is on the late side, so no file is held against too early a step.
            now, starts = datetime.now(UTC) + timedelta(seconds=_CLOCK_TICK), _starts(steps)
            ages = [(now - start).total_seconds() for start in starts]
            written = {
                path: WrittenFile(step=sum(began >= age for began in ages), digest=digest)
                for path, (age, digest) in found.items()
            }
            recorder.censuses.append(FileCensus(step=len(steps), files=written))


def digests(desktop: Desktop, paths: Sequence[str]) -> dict[str, str]:
    """The digest of each of these files that exists."""
    return {path: digest for path, (_, digest) in (_read(desktop, paths) or {}).items()}


def _read(desktop: Desktop, paths: Sequence[str]) -> dict[str, tuple[float, str]] | None:
    """The age and digest of each file. The agent may have tampered with what reports them."""
    if desktop.platform != "linux":
        return None
    command = ["python3", "-I", "-S", "-c", _SCRIPT, TRANSIENT, json.dumps(list(paths))]
    with suppress(ValidationError):
        return _FOUND.validate_json(desktop.execute(command, timeout=10).output)
    return None


def _starts(steps: Sequence[Step]) -> list[datetime]:
    """When each step began to act. One that did not act counts with the step before it."""
    starts = ((step.actions[0].at if step.actions else None) or _LONG_AGO for step in steps)
    return list(accumulate(starts, max))
