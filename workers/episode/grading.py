"""From a grader's failures to a verdict. None of them gives the agent another try."""

import traceback
from collections.abc import Callable

from deskfarm.core.errors import (
    DeskfarmError,
    DesktopBroken,
    GraderFailed,
    GraderUnavailable,
    Unscorable,
)
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks import Harness, crashes
from deskfarm.tasks.crashes import Crash, GraderCrashed

Failure = GraderFailed | DesktopBroken


class Ungraded(Unscorable):
    """The agent has played, and the grader can give it no score."""

    cause = "grader"


class Unfinished(Unscorable):
    """The agent has played, and then a bug of ours ended the attempt."""

    cause = "farm"


def try_to_grade(harness: Harness, ending: Ending) -> Grade | Failure:
    try:
        return harness.grade(ending)
    except Unscorable:
        raise
    except (GraderFailed, DesktopBroken) as failure:
        return failure
    except DeskfarmError:
        raise
    except Exception as error:
        if type(harness).__module__.startswith("deskfarm."):
            raise  # It is no grader's crash, since our own formats run those elsewhere.
        line = traceback.extract_tb(error.__traceback__)[-1].line or ""
        kinds = [kind.__name__ for kind in type(error).__mro__]
        crash = Crash(kinds=kinds, message=str(error), line=line, looked=True)
        return crashes.blame(crash)(f"{kinds[0]}: {error}")


def require_agents_fault(failure: Failure, control: Callable[[], Grade | Failure]) -> None:
    """Raise `Ungraded` unless the failure earns a 0. `control` grades an untouched desktop."""
    if isinstance(failure, GraderCrashed):
        return
    if isinstance(failure, GraderUnavailable):
        raise Ungraded(str(failure)) from failure
    # A grader that misses the agent's output there is in working order too.
    if not isinstance(control(), Grade | GraderCrashed):
        raise Ungraded(str(failure)) from failure
