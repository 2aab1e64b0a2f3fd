"""What a task format provides: recognising and loading its files, then running its tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import TypeAdapter

from deskfarm.core.calls import Message
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import GraderUnavailable
from deskfarm.core.model import Digest
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending, Grade, Task
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import reading

T = TypeVar("T")

MANIFESTS = ("task.json", "config.json")
NO_JUDGE = "it asks a model, and the run names none: set judge.url and judge.model"

Judge = Callable[[Sequence[Message]], str]
"""Asks the run's `judge`. Its failures are the farm's, so let them pass."""


@dataclass(frozen=True)
class Source:
    """A file that describes a task."""

    path: Path
    fields: dict[str, Any]
    """What `Format.read` found in it. By the time of `Format.load`, it has an `id`."""
    root: Path
    """The folder that was loaded. The task may use no file outside it."""

    def parse(self, kind: type[T]) -> T:
        """The fields as a dataclass or a pydantic model, or `BadInput` that names the key."""
        return reading.parse(TypeAdapter(kind), self.fields, self.path)


@dataclass(frozen=True)
class LoadedTask:
    task: Task
    source: Path
    files: Mapping[Digest, Path] = field(default_factory=dict)
    """Where the bytes of `task.files` lie."""
    contents: Mapping[Digest, bytes] = field(default_factory=dict)
    """The bytes themselves, of those that lie in no file."""


def no_judge(messages: Sequence[Message]) -> str:
    raise GraderUnavailable(NO_JUDGE)


@dataclass(frozen=True)
class Bench:
    """Everything that one attempt's harness works with."""

    task: Task
    desktop: Desktop
    blobs: Blobs
    settings: Settings
    cancel_token: CancelToken
    spec: RunSpec = field(default_factory=RunSpec)
    judge: Judge = no_judge
    stack: ExitStack = field(default_factory=ExitStack)
    """Closed when the attempt ends, however it does."""


class Harness(Protocol):
    def set_up(self) -> str:
        """Make the task's starting state, and return a log. Raises `SetupFailed`."""

    def grade(self, ending: Ending) -> Grade:
        """Score the desktop as it stands. Raises `GraderFailed`, and may then be called again."""


class Format(ABC):
    """The client loads tasks with it, and workers run them, so both have it installed."""

    name: ClassVar[str]
    """The `Task.format` of what it loads, and the name of its entry point."""
    pattern: ClassVar[str] = "*.json"
    """The names of its task files, as a glob in lower case."""
    code: ClassVar[tuple[str, ...]] = ()
    """The paths in its benchmark's checkout that `deskfarm import` takes, and no others."""
    has_default_code: ClassVar[bool] = False
    """Whether its tasks are graded even when no checkout has been imported."""

    def read(self, path: Path) -> Any:
        """The fields of a file that matches `pattern`: by default, as YAML or as JSON."""
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        return reading.read_yaml(path) if is_yaml else reading.read_json(path)

    @abstractmethod
    def claims(self, source: Source) -> bool:
        """Whether a file that matches `pattern` is one of its tasks."""

    def default_id(self, source: Source) -> str:
        """For a file with no `id`."""
        path = source.path
        return path.absolute().parent.resolve().name if path.name in MANIFESTS else path.stem

    @abstractmethod
    def load(self, source: Source) -> LoadedTask:
        """Raises `BadInput`, naming the file and the key."""

    def further_needs(self, task: Task) -> set[str]:
        """Those that are not in `task.needs`, where a new one would change the task's digest."""
        return set()

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        """Raise `BadInput` if these tasks cannot run here, or else return warnings."""
        return []

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        """What a report must say of these tasks, for its scores to stand beside published ones."""
        return Provenance()

    @abstractmethod
    def harness(self, bench: Bench) -> Harness: ...

    def prepare(self, image: str, settings: Settings, say: Say) -> None:  # noqa: B027
        """For `deskfarm setup`: install what its graders need, if its tasks run on `image`."""

    def findings(self, settings: Settings) -> list[Finding]:
        """For `deskfarm doctor`."""
        return []
