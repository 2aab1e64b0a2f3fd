"""The paths in a job's settings: on this machine, or `job:NAME[/SUB]` in another job's output."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from deskfarm.client import Farm, Job
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.jobs import INPUTS, OUTPUT, POD_CACHE, JobSpec
from deskfarm.core.model import Model, flatten
from deskfarm.core.names import name_for, suggest
from deskfarm.core.paths import path_problem
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, TasksSpec
from deskfarm.tasks import LoadedTask
from deskfarm.tasks.base import MANIFESTS
from deskfarm.tasks.choosing import index_within
from deskfarm.tasks.loading import MINIWOB, path_of

S = TypeVar("S", bound=JobSpec)
T = TypeVar("T")

_ANOTHER_JOB = "job:"


def check(spec: JobSpec, farm: Farm) -> None:
    for key, path in _paths(spec).items():
        if source := _source(path):
            try:
                job = farm.job(source[0])
            except NotFound as error:
                raise BadInput(f"{key}: {error}") from error
            if OUTPUT not in job.list():
                raise BadInput(f"{key}: the job {job.name} is {job.info().state}, with no output")
        elif not path.expanduser().exists():
            nearby = [entry.name for entry in path.expanduser().parent.glob("*")]
            raise BadInput(f"{key}: {path} does not exist{suggest(path.name, nearby)}")


def check_model_folders(spec: JobSpec, keys: Iterable[str], *, in_pod: bool) -> None:
    """A model that is written as a path would otherwise be looked for on a hub, minutes later."""
    settings = flatten(spec.model_dump())
    for key in keys:
        model = settings[key] or ""
        is_here = bool(model) and not path_problem(model) and Path(model).expanduser().is_dir()
        if not in_pod and model.startswith(("/", ".", "~")) and not is_here:
            raise BadInput(f"{key}: {model} is not a folder")
        is_mine = is_here or model.startswith((".", "~"))
        if in_pod and is_mine and not Path(model).is_relative_to(POD_CACHE):
            raise BadInput(
                f"{key}: a pod cannot read this machine's {model}. Name a model on the hub, or "
                f"copy it to the chart's jobs.cacheClaim and name its folder under {POD_CACHE}"
            )


def with_interfaces_stored(spec: S, farm: Farm) -> S:
    """Stores each agent's tools, so that a pod can reach them and a resumed job compare them."""
    return _changed(spec, AgentSpec, lambda _, agent: farm.pin_interface(agent))


def upload(spec: JobSpec, farm: Farm, job: Job) -> None:
    """Store this machine's paths with the job, each under its own name in a folder of its own."""
    parcels = {key: [path] for key, path in _paths(spec).items() if not _source(path)}
    for key, tasks in _values(spec, TasksSpec).items():
        parcels |= _task_parcels(key, tasks, farm)
    for key, paths in parcels.items():
        if paths:
            job.say(f"Uploading {key} from {paths[0]}.")
            _send(job, key, paths)
        else:
            job.remove(_upload_path(key))  # An earlier start may have sent one.


def _send(job: Job, key: str, paths: Sequence[Path]) -> None:
    """Send the first path, and the others in their places around it."""
    outermost = _outermost(paths)
    above = Path(os.path.commonpath(outermost)).parent
    with tempfile.TemporaryDirectory() as wrapper:
        for path in outermost:
            link = wrapper / path.relative_to(above)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        job.save_folder(_upload_path(key), Path(wrapper))
    job.put(_place_path(key), bytes(_absolute(paths[0]).relative_to(above)))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (a link keeps its own name)


def _task_parcels(key: str, spec: TasksSpec, farm: Farm) -> dict[str, list[Path]]:
    """What loading these tasks takes from this machine."""
    path = spec.path.expanduser() if spec.path else None
    folder = path or farm.assets.suite_folder(spec, key) or path_of(spec, key)
    parcels = {
        f"{key}.{field}": [Path(name)] if _is_elsewhere(name, folder) else []
        for field, name in _indexes(spec).items()
    }
    if not any(_source(Path(name)) for name in (path or "", *_indexes(spec).values())):
        tasks = farm.assets.load(spec, key=key)  # A mistake should not wait for a pod.
        if path or spec.suite == MINIWOB:  # A pod may have no way to download its pages.
            parcels[f"{key}.path"] = [folder, *_files_of(tasks)]
    return parcels


def _is_elsewhere(index: str, folder: Path) -> bool:
    return not index_within(folder, index) and os.path.exists(os.path.expanduser(index))  # noqa: PTH110, PTH111


def _files_of(tasks: Iterable[LoadedTask]) -> Iterator[Path]:
    """An index's folder may hold much else, and some of that private."""
    for each in tasks:
        yield each.source.parent if each.source.name in MANIFESTS else each.source
        yield from each.files.values()


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths, in order, without those that lie in another of them."""
    distinct = dict.fromkeys(map(_absolute, paths))
    return [path for path in distinct if distinct.keys().isdisjoint(path.parents)]


def _indexes(spec: TasksSpec) -> dict[str, str]:
    return {field: name for field in ("index", "exclude") if (name := getattr(spec, field))}


@contextmanager
def fetched(spec: S, farm: Farm, job: Job, *, was_uploaded: bool) -> Iterator[S]:
    """The spec with every path on this machine's disk, until the block ends."""
    root = Settings.load().home / INPUTS / job.name

    def fetch(key: str, path: Path) -> Path:
        if source := _source(path):
            name, part = source
            if not (output := root / "jobs" / name).exists():
                farm.job(name).download(output)
            if ".." in part.parts or not (output / part).exists():
                has = ", ".join(sorted(entry.name for entry in output.iterdir())[:10])
                raise BadInput(f"{key}: the output of {name} has no {part}. It has {has}")
            return output / part
        if not was_uploaded:
            return path.expanduser()
        if not (found := download(key)):
            raise BadInput(f"{key}: {path} was not uploaded with the job")
        return found

    def download(key: str) -> Path | None:
        if not job.load_folder(_upload_path(key), folder := root / _upload_path(key)):
            return None
        place = job.get(_place_path(key))
        return folder / os.fsdecode(place) if place else next(folder.iterdir())

    def fetch_index(key: str, name: str) -> str:
        """An index that was not uploaded lies among its tasks."""
        if _source(Path(name)):
            return str(fetch(key, Path(name)))
        return str((was_uploaded and download(key)) or name)

    def with_task_files(key: str, tasks: TasksSpec) -> TasksSpec:
        if was_uploaded and tasks.suite == MINIWOB and not tasks.path:
            tasks = tasks.model_copy(update={"path": download(f"{key}.path")})
        names = _indexes(tasks).items()
        return tasks.model_copy(update={f: fetch_index(f"{key}.{f}", name) for f, name in names})

    shutil.rmtree(root, ignore_errors=True)  # What a killed process left may be out of date.
    try:
        yield _changed(_with_paths(spec, fetch), TasksSpec, with_task_files)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _source(path: Path) -> tuple[str, Path] | None:
    if not str(path).startswith(_ANOTHER_JOB):
        return None
    return path.parts[0].removeprefix(_ANOTHER_JOB), Path(*path.parts[1:])


def _upload_path(key: str) -> str:
    return f"{INPUTS}/{name_for(key)}"


def _place_path(key: str) -> str:
    """The file that says where in its upload a path lies."""
    return f"{_upload_path(key)}.place"


def _paths(spec: JobSpec) -> dict[str, Path]:
    found: dict[str, Path] = {}
    _with_paths(spec, found.setdefault)
    return found


def _values(spec: JobSpec, kind: type[T]) -> dict[str, T]:
    found: dict[str, T] = {}
    _changed(spec, kind, found.setdefault)
    return found


def _with_paths(spec: S, change: Callable[[str, Path], Path]) -> S:
    """The paths in `JobSpec` itself are left alone, since a job writes to those."""
    return _changed(spec, Path, lambda key, p: p if key in JobSpec.model_fields else change(key, p))


def _changed(spec: S, kind: type[T], change: Callable[[str, T], T]) -> S:
    """With `change(dotted key, value)` in place of every value of one kind, however deep."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, kind):
            return change(key, value)
        if isinstance(value, list):
            return [visit(f"{key}.{index}", item) for index, item in enumerate(value)]
        if isinstance(value, Model):
            fields = {name: visit(f"{key}.{name}".lstrip("."), item) for name, item in value}
            return value.model_copy(update=fields)
        return value

    changed: S = visit("", spec)
    return changed
