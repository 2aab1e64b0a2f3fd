"""Tasks: loading them from their formats' files, setting up a desktop for one, and grading it.

`base` defines `Format` and `Harness`, and `formats` has the built-in formats. `setup` performs
set-up steps, and `isolation` runs a benchmark's own code in a confined process. `starter` and
`families` are the tasks that come with deskfarm.

A package that adds a format needs only the names in `__all__`. docs/guides/task-formats.md shows
how.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput, GraderFailed, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending, Grade, SolutionStep, Task
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import errands
from deskfarm.tasks.base import (
    Bench,
    Dialogue,
    Format,
    Harness,
    Judge,
    LoadedTask,
    Resumable,
    Source,
    dialogue_of,
    no_judge,
)
from deskfarm.tasks.checks import can_start_warm, check, require_needs
from deskfarm.tasks.errands import errand
from deskfarm.tasks.files import TaskFiles
from deskfarm.tasks.grader_crashes import GraderCrashed
from deskfarm.tasks.loading import TaskSet, load
from deskfarm.tasks.registry import FORMATS, all_formats, format_named

__all__ = [
    "Bench",
    "Dialogue",
    "Ending",
    "Format",
    "Grade",
    "GraderCrashed",
    "GraderFailed",
    "Harness",
    "LoadedTask",
    "Resumable",
    "SetupFailed",
    "SolutionStep",
    "Source",
    "Task",
    "TaskFiles",
    "TaskSet",
    "can_start_warm",
    "check",
    "dialogue_of",
    "errand",
    "findings",
    "harness",
    "load",
    "prepare",
    "require_needs",
]


@contextmanager
def harness(
    task: Task,
    desktop: Desktop,
    blobs: Blobs,
    settings: Settings,
    cancel_token: CancelToken,
    *,
    spec: RunSpec | None = None,
    judge: Judge = no_judge,
) -> Iterator[Harness]:
    """The harness that sets up and grades one attempt. `task.files` must be in `blobs`."""
    bench = Bench(task, desktop, blobs, settings, cancel_token, spec or RunSpec(), judge)
    with bench.stack:
        if task.format == errands.FORMAT:  # An errand comes from no file, so it has no `Format`.
            yield errands.ErrandHarness(bench)
        else:
            yield format_named(task.format).harness(bench)


def prepare(image: str, settings: Settings, say: Say) -> None:
    """Build the graders' environment that goes with an image, if it has one."""
    for format_ in all_formats():
        format_.prepare(image, settings, say)


def findings(settings: Settings) -> list[Finding]:
    """What `deskfarm doctor` reports about the task formats."""
    try:
        known, found = all_formats(), []
    except BadInput as error:
        known, found = list(FORMATS), [Finding("Task formats", False, str(error))]
    return found + [finding for format_ in known for finding in format_.findings(settings)]
