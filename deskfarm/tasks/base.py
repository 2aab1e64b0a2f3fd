"""The interfaces of a task format: `Format` loads tasks, and `Harness` runs one attempt at a task.

A harness that is also a `Dialogue` plays the user, who answers the agent and may give further
instructions. One that is `Resumable` can take over a desktop that another has set up.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar, runtime_checkable

from pydantic import JsonValue, TypeAdapter

from deskfarm.core.calls import Message
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import GraderUnavailable
from deskfarm.core.model import Digest
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending, Grade, Task
from deskfarm.images.software import Software
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.packages import Finding, Say
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import reading

T = TypeVar("T")

MANIFESTS = ("task.json", "config.json")
NO_JUDGE = "it asks a model, and the run names none: set judge.url and judge.model"

Judge = Callable[[Sequence[Message]], str]
"""Sends messages to the run's `judge` model. Its errors are the farm's, so do not catch them."""

NO_REPLY = "Nobody is there to answer. Carry on with what you know."


@dataclass(frozen=True)
class Source:
    """A file that describes a task."""

    path: Path
    fields: dict[str, Any]
    """The fields that `Format.read` returned. They include `id` by the time of `Format.load`."""
    root: Path
    """The folder that was loaded. The task may use no file outside it."""

    def parse(self, kind: type[T]) -> T:
        """The fields as a dataclass or a pydantic model, or `BadInput` that names the key."""
        return reading.parse(TypeAdapter(kind), self.fields, self.path)


@dataclass(frozen=True)
class LoadedTask:
    """A task, with what is needed to upload its files."""

    task: Task
    source: Path
    files: Mapping[Digest, Path] = field(default_factory=dict)
    """The local path of each of `task.files`."""
    contents: Mapping[Digest, bytes] = field(default_factory=dict)
    """The contents of the task's files that exist only in memory."""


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
    """Closed when the attempt ends, whether or not it succeeds."""


class Harness(Protocol):
    """Sets up and grades one attempt at a task."""

    def set_up(self) -> str:
        """Make the task's starting state, and return a log. Raises `SetupFailed`."""

    def grade(self, ending: Ending) -> Grade:
        """Score the desktop as it stands. Raises `GraderFailed`, and may then be called again."""


@runtime_checkable
class Resumable(Protocol):
    """A harness with these methods can take over from another, which set the desktop up."""

    def suspend(self) -> JsonValue:
        """What `grade` needs from `set_up`, besides the desktop. This harness may go on."""

    def resume(self, state: JsonValue) -> None:
        """Called in place of `set_up`, with the result of the other harness's `suspend`."""


class Format(ABC):
    """A task format. The client loads tasks with it and workers run them, so both install it."""

    name: ClassVar[str]
    """The `Task.format` of the tasks that it loads, and the name of its entry point."""
    pattern: ClassVar[str] = "*.json"
    """The names of its task files, as a glob in lower case."""
    code: ClassVar[tuple[str, ...]] = ()
    """The paths in its benchmark's checkout that `deskfarm import` takes, and no others."""
    has_default_code: ClassVar[bool] = False
    """Whether its tasks are graded even when no checkout has been imported."""

    def default_code_digest(self, settings: Settings) -> Digest | None:
        """With `has_default_code`, the digest that an import of that code would have."""
        return None

    def read(self, path: Path) -> Any:
        """The fields of a file that matches `pattern`: by default, as YAML or as JSON."""
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        return reading.read_yaml(path) if is_yaml else reading.read_json(path)

    @abstractmethod
    def claims(self, source: Source) -> bool:
        """Whether a file that matches `pattern` is one of its tasks."""

    def default_id(self, source: Source) -> str:
        """The id of a task whose file has no `id`."""
        path = source.path
        return path.absolute().parent.resolve().name if path.name in MANIFESTS else path.stem

    @abstractmethod
    def load(self, source: Source) -> LoadedTask:
        """Turn a claimed file into a task, or raise `BadInput` that names the file and the key."""

    def further_needs(self, task: Task) -> set[str]:
        """Needs that are left out of `task.needs`, because adding one would change the digest."""
        return set()

    def can_start_warm(self, task: Task) -> bool:
        """Whether its set-up may be done early, or once for many episodes.

        That set-up must change only the desktop, and leave nothing on `Bench.stack` that the
        episode needs. Its harness must be `Resumable`.
        """
        return False

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        """All that decides the task's starting state, by a name for each part.

        A regrade refuses a task in which any of it has changed. By default that is the whole of
        the definition and the files, so leave out what only the grader uses.
        """
        return {"definition": task.definition} | set_up_files(task, task.files)

    def as_sent(self, name: str, data: bytes) -> bytes:
        """A task's file as its set-up gets it. A regrade allows changes that leave this alone."""
        return data

    def missing_software(self, task: Task, present: Software, blobs: Blobs) -> Software:
        """The programs and Python modules that the task surely needs, beyond those `present`."""
        return Software()

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        """Raise `BadInput` if these tasks cannot run here, or else return warnings."""
        return []

    def provenance(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Provenance:
        """What a report must disclose to set these tasks' scores beside published ones."""
        return Provenance()

    @abstractmethod
    def harness(self, bench: Bench) -> Harness: ...

    def prepare(self, image: str, settings: Settings, say: Say) -> None:  # noqa: B027
        """For `deskfarm setup`: install what its graders need, if its tasks run on `image`."""

    def findings(self, settings: Settings) -> list[Finding]:
        """What `deskfarm doctor` reports about this format."""
        return []


def set_up_files(task: Task, names: Iterable[str]) -> dict[str, object]:
    """For `Format.set_up_of`: the digest of each of these that is one of the task's files."""
    return {f"set-up file {name}": task.files[name] for name in names if name in task.files}


class SeededFormat(Format):
    """A format whose one file holds kinds of task, each of which makes a task from any seed."""

    @abstractmethod
    def instances(self, source: Source, seeds: range) -> Iterator[Source]:
        """A source for each kind and seed. Its fields have an `id`, and the `kind`'s name."""


@runtime_checkable
class Dialogue(Protocol):
    """A harness with these methods speaks for the user. They are called after `set_up`."""

    def instruction(self) -> str:
        """What the agent is to do now."""

    def reply(self, question: str) -> str:
        """What the user says to the agent's `ask`."""

    def advance(self, ending: Ending) -> bool:
        """Called when the agent stops. If True, a new agent starts on the next instruction."""


@dataclass(frozen=True)
class _SingleInstruction:
    task: Task

    def instruction(self) -> str:
        return self.task.instruction

    def reply(self, question: str) -> str:
        return NO_REPLY

    def advance(self, ending: Ending) -> bool:
        return False


def dialogue_of(task: Task, harness: Harness) -> Dialogue:
    """The harness itself if it plays the user, and otherwise a user who says nothing more."""
    return harness if isinstance(harness, Dialogue) else _SingleInstruction(task)
