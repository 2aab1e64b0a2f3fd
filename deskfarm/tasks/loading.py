"""Finding the tasks at a path, in an order that depends only on their ids."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.model import explain
from deskfarm.core.names import suggest
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks.base import MANIFESTS, Format, LoadedTask, Source
from deskfarm.tasks.files import composed, entries
from deskfarm.tasks.formats.bundle.loading import FORMAT as BUNDLE
from deskfarm.tasks.reading import read_json
from deskfarm.tasks.registry import all_formats, format_named

SUITES = Path(__file__).parent

_MAX_NAMED = 20

_INDEXED = (
    "examples/{domain}/{id}.json",
    "examples/{domain}/{id}/task.json",
    "{domain}/{id}.json",
    "{domain}/{id}/task.json",
    "task_class/task_{id}.py",
    "task_class/{id}.py",
)


@dataclass(frozen=True)
class _Found:
    source: Source
    format: Format | None
    """None for what looks like a task, but lacks the keys by which a format would know it."""

    @property
    def is_bundle(self) -> bool:
        return self.source.path.name in MANIFESTS and self.format in (None, format_named(BUNDLE))

    def load(self) -> LoadedTask:
        path = self.source.path
        if self.format is None:
            raise BadInput(
                f'{path}: the task needs a reward.py beside it, or an "evaluator" whose "func" '
                "names one of OSWorld's metrics"
            )
        try:
            return self.format.load(self.source)
        except ValidationError as error:
            raise BadInput(f"{path}: {explain(error)}") from error


@dataclass(frozen=True)
class LoadResult:
    tasks: list[LoadedTask]
    problems: list[str]
    """A message for each broken task or file."""


def load(spec: TasksSpec) -> list[LoadedTask]:
    """The tasks at `spec.path`, or of `spec.suite`, sorted by id."""
    found = load_leniently(spec)
    if found.problems:
        raise broken_tasks_error(found.problems, most=_MAX_NAMED)
    return found.tasks


def broken_tasks_error(problems: Sequence[str], most: int | None = None) -> BadInput:
    if len(problems) == 1:
        return BadInput(problems[0])
    lines = [f"{len(problems):,} tasks are broken:", *problems[:most]]
    if most and problems[most:]:
        lines.append("`deskfarm tasks list PATH` names the rest")
    return BadInput("\n  ".join(lines))


def load_leniently(spec: TasksSpec) -> LoadResult:
    """Like `load`, but a broken task is listed in `problems` and does not stop the search."""
    if spec.path is None and spec.suite != TasksSpec().suite:
        raise BadInput(
            f"tasks={spec.suite} was imported into the farm, and only `deskfarm run` loads it "
            "from there: give tasks.path"
        )
    path = spec.path.expanduser() if spec.path else SUITES / spec.suite
    search = _Search(all_formats())
    with search.collecting_errors():
        search.start(path)
    found = search.found
    if not found and not search.problems:
        raise BadInput(f"tasks.path: {path} holds no task, in any format that is installed here")
    wanted = sorted(found if spec.ids is None else set(map(composed, spec.ids)))
    if not search.problems and (unknown := [id_ for id_ in wanted if id_ not in found]):
        longer = [id_ for id_ in found if id_.startswith(unknown[0])]
        hint = f"; did you mean {longer[0]}?" if longer else suggest(unknown[0], found)
        raise BadInput(f"tasks.ids: {path} has no task {', '.join(unknown)}{hint}")
    tasks = []
    for id_ in filter(found.__contains__, wanted):
        with search.collecting_errors():
            tasks.append(found[id_].load())
    return LoadResult(tasks, list(dict.fromkeys(search.problems)))


@dataclass
class _Search:
    formats: Sequence[Format]
    found: dict[str, _Found] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)

    @contextmanager
    def collecting_errors(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.problems.append(str(error))
        except OSError as error:
            self.problems.append(f"tasks.path: {error.filename} cannot be read: {error.strerror}")

    def start(self, path: Path) -> None:
        if path.is_dir():
            self._folder(path, path)
        elif not path.exists():
            nearby = [entry.name for entry in entries(path.parent)] if path.parent.is_dir() else []
            raise BadInput(f"tasks.path: {path} does not exist{suggest(path.name, nearby)}")
        elif found := _recognise(path, path.parent, self.formats):
            self._add(found)
        else:
            self._index(path)

    def _folder(self, folder: Path, root: Path) -> None:
        if folder.resolve() in self._seen:
            return
        self._seen.add(folder.resolve())
        children, before = entries(folder), len(self.found) + len(self.problems)
        for path in sorted(children, key=lambda path: [path.name != name for name in MANIFESTS]):
            is_bundle = path.name == "task.json"  # If it cannot even be read.
            with self.collecting_errors():
                found = _recognise(path, root, self.formats) if path.is_file() else None
                is_bundle = bool(found and found.is_bundle)
                if found:
                    self._add(found)
            if is_bundle:
                return  # The rest of a bundle is its data.
        for child in filter(Path.is_dir, children):
            with self.collecting_errors():
                self._folder(child, root)
        is_empty = len(self.found) + len(self.problems) == before
        if is_empty and (folder / "reward.py").exists() and not folder.name.startswith("_"):
            raise BadInput(f"{folder} has a reward.py, but no task.json")

    def _index(self, index: Path) -> None:
        """Add the tasks of an index of ids by domain, such as OSWorld's `test_all.json`."""
        domains = read_json(index) if index.suffix.lower() == ".json" else None
        if not isinstance(domains, dict) or not all(isinstance(v, list) for v in domains.values()):
            raise BadInput(
                f"{index} is neither a task, in any format that is installed here, "
                'nor an index such as {"chrome": ["ID", ...]}'
            )
        for domain, items in domains.items():
            for number, item in enumerate(items):
                with self.collecting_errors():
                    self._add(self._entry(index, domain, number, item))

    def _entry(self, index: Path, domain: str, number: int, item: object) -> _Found:
        entry = f"{index}: {domain}[{number}]"
        id_ = item.get("id") if isinstance(item, dict) else item
        if not isinstance(id_, str):
            raise BadInput(f'{entry} must be an id, or have an "id"')
        places = [index.parent / place.format(domain=domain, id=id_) for place in _INDEXED]
        if (path := next(filter(Path.is_file, places), None)) is None:
            raise BadInput(f"{entry} is {id_}, but there is no {places[0]}")
        if (found := _recognise(path, index.parent, self.formats)) is None:
            raise BadInput(f"{entry} is {id_}, but {path} is no task")
        return found

    def _add(self, found: _Found) -> None:
        id_, path = found.source.fields["id"], found.source.path
        if (first := self.found.setdefault(id_, found).source.path) != path:
            raise BadInput(
                f'{first} and {path} both have the id "{id_}": change one, or point '
                "tasks.path at a folder or an index that holds only one of them"
            )


def _recognise(path: Path, root: Path, formats: Sequence[Format]) -> _Found | None:
    contents: dict[object, Any] = {}  # By reader, since most formats share one.
    for format_ in formats:
        if fnmatchcase(path.name.lower(), format_.pattern):
            if (reader := type(format_).read) not in contents:
                contents[reader] = format_.read(path)
            source = Source(path, contents[reader], root)
            if isinstance(source.fields, dict) and _is_claimed(source, format_):
                return _Found(_with_id(source, format_), format_)
    if path.suffix.lower() != ".json" or not _looks_like_task(path, contents[Format.read]):
        return None
    if not isinstance(fields := contents[Format.read], dict):
        raise BadInput(f"{path}: a task is one JSON object")
    return _Found(_with_id(Source(path, fields, root), format_named(BUNDLE)), None)


def _is_claimed(source: Source, format_: Format) -> bool:
    """Whether the format claims the file. A JSON file beside `reward.py` may be only data."""
    is_data = format_.name == BUNDLE and not _looks_like_task(source.path, source.fields)
    return not is_data and format_.claims(source)


def _looks_like_task(path: Path, fields: Any) -> bool:
    """Whether a file resembles a task. It is lenient, so that a broken task is reported."""
    if path.name == "task.json":
        return True
    if path.name == "config.json" and path.with_name("reward.py").exists():
        return True
    return isinstance(fields, dict) and bool({"instruction", "evaluator"} & fields.keys())


def _with_id(source: Source, format_: Format) -> Source:
    id_ = source.fields["id"] if "id" in source.fields else format_.default_id(source)
    if isinstance(id_, bool) or not isinstance(id_, str | int) or not str(id_).strip():
        raise BadInput(f"{source.path}: id must be a string that is not empty")
    return replace(source, fields={**source.fields, "id": composed(str(id_))})
