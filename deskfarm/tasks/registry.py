"""The formats that this farm knows: its own, and those of the packages installed beside it."""

from importlib.metadata import EntryPoint, entry_points

from deskfarm.core.errors import BadInput
from deskfarm.tasks.base import Format
from deskfarm.tasks.formats.bundle import BundleFormat
from deskfarm.tasks.formats.mattoolbench import MatToolBenchFormat
from deskfarm.tasks.formats.osworld import OSWorldFormat
from deskfarm.tasks.formats.osworld_v2 import OSWorldV2Format
from deskfarm.tasks.formats.scienceboard import ScienceBoardFormat

GROUP = "deskfarm.formats"

# The first to claim a file loads it, so a format comes before those that it resembles.
FORMATS: tuple[Format, ...] = (
    BundleFormat(),
    MatToolBenchFormat(),
    OSWorldFormat(),
    OSWorldV2Format(),
    ScienceBoardFormat(),
)


def all_formats() -> list[Format]:
    """Users' own come first, since they often add to one of ours."""
    names = sorted(entry_points(group=GROUP).names)
    return [*map(_installed, names), *FORMATS]


def format_named(name: str) -> Format:
    """A task only names its format. What code that means is up to whoever installed the farm."""
    return next((format_ for format_ in FORMATS if format_.name == name), None) or _installed(name)


def _installed(name: str) -> Format:
    entries = list(entry_points(group=GROUP, name=name))
    if not entries:
        raise BadInput(
            f'this farm knows no task format "{name}": install the package that adds it, '
            "or upgrade deskfarm"
        )
    if len(entries) > 1 or any(format_.name == name for format_ in FORMATS):
        rival = _package(entries[1]) if entries[1:] else "deskfarm"
        raise _faulty(entries[0], f"has the same name as one of {rival}")
    try:
        format_ = entries[0].load()()
    except Exception as error:
        raise _faulty(entries[0], f"does not load: {type(error).__name__}: {error}") from error
    if not isinstance(format_, Format) or getattr(format_, "name", None) != name:
        raise _faulty(entries[0], f'must be a subclass of deskfarm.tasks.Format, named "{name}"')
    return format_


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def _faulty(entry: EntryPoint, how: str) -> BadInput:
    return BadInput(
        f'the task format "{entry.name}" of {_package(entry)} ({entry.value}) {how}: '
        "mend that package, or uninstall it"
    )
