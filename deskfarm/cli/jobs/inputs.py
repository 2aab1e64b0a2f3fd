"""The paths in a job's settings: on this machine, or `job:NAME[/SUB]` in another job's output."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from deskfarm.client import Farm, Job
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.jobs import INPUTS, OUTPUT, JobSpec
from deskfarm.core.model import Model, flatten
from deskfarm.core.names import name_for, suggest
from deskfarm.core.paths import path_problem
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec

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


def check_model_folders(spec: JobSpec, keys: Iterable[str]) -> None:
    """A model that is written as a path would otherwise be looked for on a hub, minutes later."""
    settings = flatten(spec.model_dump())
    for key in keys:
        model = settings[key] or ""
        if model.startswith(("/", ".", "~")) and (
            path_problem(model) or not Path(model).expanduser().is_dir()
        ):
            raise BadInput(f"{key}: {model} is not a folder")


def with_interfaces_stored(spec: S, farm: Farm) -> S:
    """Stores each agent's tools, so that a pod can reach them and a resumed job compare them."""
    return _changed(spec, AgentSpec, lambda _, agent: farm.pin_interface(agent))


def upload(spec: JobSpec, job: Job) -> None:
    """Store this machine's paths with the job, each under its own name in a folder of its own."""
    for key, path in _paths(spec).items():
        if not _source(path):
            job.say(f"Uploading {key} from {path}.")
            real = path.expanduser().resolve()
            with tempfile.TemporaryDirectory() as wrapper:
                Path(wrapper, real.name).symlink_to(real)
                job.save_folder(_upload_path(key), Path(wrapper))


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
        if not job.load_folder(_upload_path(key), root / _upload_path(key)):
            raise BadInput(f"{key}: {path} was not uploaded with the job")
        return next((root / _upload_path(key)).iterdir())

    shutil.rmtree(root, ignore_errors=True)  # What a killed process left may be out of date.
    try:
        yield _with_paths(spec, fetch)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _source(path: Path) -> tuple[str, Path] | None:
    if not str(path).startswith(_ANOTHER_JOB):
        return None
    return path.parts[0].removeprefix(_ANOTHER_JOB), Path(*path.parts[1:])


def _upload_path(key: str) -> str:
    return f"{INPUTS}/{name_for(key)}"


def _paths(spec: JobSpec) -> dict[str, Path]:
    found: dict[str, Path] = {}
    _with_paths(spec, found.setdefault)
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
