"""Exports a job's curves to TensorBoard and to Weights & Biases. Neither is a dependency."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import Curves, JobInfo, JobSpec, Point
from deskfarm.core.model import digest_of

CurveWriter = Callable[[Point], None]


def check_installed(spec: JobSpec) -> None:
    for package in ("tensorboard", "wandb"):
        if getattr(spec, package):
            _require(package)


@contextmanager
def open_writers(spec: JobSpec, job: JobInfo) -> Iterator[list[CurveWriter]]:
    wanted: list[AbstractContextManager[CurveWriter]] = []
    if spec.tensorboard:
        wanted.append(tensorboard(spec.tensorboard.expanduser() / job.name))
    if spec.wandb:
        wanted.append(wandb(spec.wandb, job))
    with ExitStack() as stack:
        yield [stack.enter_context(writer) for writer in wanted]


def points(curves: Curves) -> list[Point]:
    steps = sorted({step for curve in curves.values() for step in curve})
    return [
        Point(step=step, values={name: c[step] for name, c in curves.items() if step in c})
        for step in steps
    ]


@contextmanager
def tensorboard(folder: Path) -> Iterator[CurveWriter]:
    _require("tensorboard")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def write(point: Point) -> None:
        values = [Summary.Value(tag=name, simple_value=v) for name, v in point.values.items()]
        event = Event(wall_time=time.time(), step=point.step, summary=Summary(value=values))
        writer.add_event(event)
        writer.flush()

    try:
        writer = EventFileWriter(str(folder))
    except OSError as error:
        raise BadInput(f"tensorboard: {folder} cannot be written: {error.strerror}") from error
    try:
        yield write
    finally:
        writer.close()


@contextmanager
def wandb(project: str, job: JobInfo) -> Iterator[CurveWriter]:
    import wandb

    # A resumed job continues its W&B run, and a later job of the same name gets a new one.
    identity = digest_of(f"{job.name} {job.created.isoformat()}".encode())[:16]
    try:
        run = wandb.init(
            project=project, name=job.name, id=identity, resume="allow", config=job.settings
        )
    except wandb.Error as error:
        raise BadInput(f"wandb={project}: {error}") from error
    with run:
        # W&B drops a step lower than its last, and a resumed job repeats some steps.
        # So the job's step is logged as a metric, and used as the x axis.
        run.define_metric("*", step_metric="step")
        yield lambda point: run.log({**point.values, "step": point.step})


def _require(package: str) -> None:
    if not find_spec(package):
        raise BadInput(f"{package} is not installed: pip install {package}")
