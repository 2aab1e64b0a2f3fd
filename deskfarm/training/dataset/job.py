"""`deskfarm dataset`: gather successes, mix them, and write their rows."""

import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from deskfarm.client import Farm, Job, Run
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.spec import AgentSpec
from deskfarm.tasks import load
from deskfarm.training.dataset.collector import Collector
from deskfarm.training.dataset.mixing import choose, quotas
from deskfarm.training.dataset.rows import rows_of
from deskfarm.training.dataset.sources import Gatherer, Lesson, lessons
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.dataset.teacher_notes import Notes, as_begun
from deskfarm.training.dataset.trajectory import Kind, Shot, Trajectory


class Share(Model):
    """Of one kind."""

    available: int
    trajectories: int
    rows: int
    cli_rows: int
    """Rows whose reply uses the shell."""


class DatasetSummary(Model):
    kinds: dict[Kind, Share]
    left_out: dict[str, int]
    """By reason."""


def dataset(spec: DatasetSpec, farm: Farm, job: Job) -> DatasetSummary:
    tasks, notes = load(spec.tasks), Notes.read(spec.notes)
    plan = list(lessons(spec, tasks, notes))
    _check_sources(spec, plan)
    harvest = Collector(spec.agent, notes)
    gatherer = Gatherer(spec, tasks, farm, job, harvest)
    gatherer.from_stored_runs()
    gatherer.from_result_folders()
    earlier = [run.info().spec.agent for run in job.runs()]
    runs = [(lesson.kind, _start(lesson, earlier, job)) for lesson in plan]
    for kind in spec.weights:
        for run in (run for taught, run in runs if taught == kind):
            gatherer.from_teacher(run, kind)
        if kind == "interleaved" and spec.fold:
            gatherer.from_folds()
        job.put("left-out.jsonl", b"".join(each.to_bytes() + b"\n" for each in harvest.left_out))
        if not harvest.kept[kind]:
            way_out = f". mix.{kind}=0 goes on without it" if len(spec.weights) > 1 else ""
            why = harvest.why_none(kind)
            raise DeskfarmError(f"there is no successful {kind} trajectory: {why}{way_out}")
    counts = quotas(spec.weights, {k: len(harvest.kept[k]) for k in spec.weights}, spec.size)
    chosen = {kind: choose(harvest.kept[kind], n, spec.seed) for kind, n in counts.items()}
    mixed = [trajectory for some in chosen.values() for trajectory in some]
    random.Random(spec.seed).shuffle(mixed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_rows(mixed, spec.agent, farm, job, folder)
        job.save_folder(OUTPUT, folder)
    return DatasetSummary(
        kinds={kind: _share(len(harvest.kept[kind]), some) for kind, some in chosen.items()},
        left_out=Counter(each.reason for each in harvest.left_out),
    )


def _start(lesson: Lesson, earlier: Sequence[AgentSpec], job: Job) -> Run:
    spec = lesson.run.model_copy(update={"agent": as_begun(lesson.run.agent, earlier)})
    return job.submit(lesson.part, spec, tasks=lesson.tasks)


def _check_sources(spec: DatasetSpec, plan: Sequence[Lesson]) -> None:
    """Only the reference can lack a kind before it has tried."""
    offered = {lesson.kind for lesson in plan}
    if spec.fold and "gui" in offered:
        offered.add("interleaved")
    lacking = [kind for kind in spec.weights if kind not in offered]
    if lacking and not (spec.runs or spec.results):
        raise BadInput(
            f"policy=reference replays solutions, and no task has one of the {' or '.join(lacking)}"
            f" kind: choose other tasks, or add {' '.join(f'mix.{kind}=0' for kind in lacking)}"
        )


def _write_rows(
    trajectories: Sequence[Trajectory], student: AgentSpec, farm: Farm, job: Job, folder: Path
) -> None:
    def read(shot: Shot) -> bytes:
        return shot.read_bytes() if isinstance(shot, Path) else farm.blob(shot)

    job.say(f"Writing the rows of {len(trajectories):,} trajectories.")
    with (folder / "data.jsonl").open("w", encoding="utf-8") as file:
        for trajectory in trajectories:
            job.check()
            for row in rows_of(trajectory, student, read, folder):
                print(row.model_dump_json(exclude_none=True), file=file)


def _share(available: int, chosen: Sequence[Trajectory]) -> Share:
    moves = [move for trajectory in chosen for move in trajectory.moves if move.is_taught]
    cli_rows = sum(any(action.used_cli for action in move.actions) for move in moves)
    return Share(available=available, trajectories=len(chosen), rows=len(moves), cli_rows=cli_rows)
