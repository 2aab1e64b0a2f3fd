"""`deskfarm dataset`: collects successful trajectories, mixes their kinds, and writes the rows."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskfarm.client import Farm, Job, Run
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.names import name_for
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.tasks import LoadedTask
from deskfarm.training.dataset.collector import Collector
from deskfarm.training.dataset.mixing import Kept, choose, quotas
from deskfarm.training.dataset.rows import rows_of
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.dataset.teacher_notes import TeacherNotes, with_original_prompt
from deskfarm.training.dataset.trajectory import MODES, Kind, Screenshot, Trajectory
from deskfarm.training.task_sets import load_graded


class KindSummary(Model):
    """The counts for one kind of trajectory."""

    available: int
    trajectories: int
    rows: int
    cli_rows: int
    """The number of rows whose reply uses the shell."""


class DatasetSummary(Model):
    kinds: dict[Kind, KindSummary]
    left_out: dict[str, int]
    """The number of trajectories that were left out, by reason."""
    tasks_left_out: int = 0
    """The number of broken tasks that `skip_broken` left out."""


@dataclass(frozen=True)
class _TeacherRun:
    """One run in which the teacher plays some tasks, to make one kind of trajectory."""

    kind: Kind
    part: str
    spec: RunSpec
    tasks: list[LoadedTask]


def dataset(spec: DatasetSpec, farm: Farm, job: Job) -> DatasetSummary:
    tasks, notes = load_graded(spec.tasks, farm, job), TeacherNotes.read(spec.notes)
    planned = list(_teacher_runs(spec, tasks, notes))
    _check_sources(spec, planned)
    collector = Collector(spec, tasks=tasks, notes=notes, farm=farm, job=job)
    collector.add_stored_runs()
    collector.add_result_folders()
    earlier = [run.info().spec.agent for run in job.runs()]
    runs = [(teacher_run.kind, _submit(teacher_run, earlier, job)) for teacher_run in planned]
    for kind in spec.weights:
        for run in (run for run_kind, run in runs if run_kind == kind):
            collector.add_teacher_run(run, kind)
        if kind == "interleaved" and spec.fold:
            collector.add_folds()
        job.put("left-out.jsonl", b"".join(each.to_bytes() + b"\n" for each in collector.left_out))
        if not collector.kept[kind]:
            way_out = f". mix.{kind}=0 goes on without it" if len(spec.weights) > 1 else ""
            why = collector.explain_none(kind)
            raise DeskfarmError(f"there is no successful {kind} trajectory: {why}{way_out}")
    counts = quotas(spec.weights, {k: len(collector.kept[k]) for k in spec.weights}, spec.size)
    chosen = {kind: choose(collector.kept[kind], n, spec.seed) for kind, n in counts.items()}
    mixed = [trajectory for some in chosen.values() for trajectory in some]
    random.Random(spec.seed).shuffle(mixed)
    job.say(f"Writing the rows of {len(mixed):,} trajectories.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_rows(map(collector.load, mixed), spec.agent, farm, job, folder)
        job.save_folder(OUTPUT, folder)
    return DatasetSummary(
        kinds={kind: _summarise(len(collector.kept[kind]), some) for kind, some in chosen.items()},
        left_out=Counter(each.reason for each in collector.left_out),
        tasks_left_out=len(tasks.left_out),
    )


def _teacher_runs(
    spec: DatasetSpec, tasks: Sequence[LoadedTask], notes: TeacherNotes
) -> Iterator[_TeacherRun]:
    """Plans a run for each kind. The CLI kind has one for each set of notes in the prompt."""
    for kind in spec.weights if spec.samples else ():
        mode, policy = MODES[kind], spec.policy
        if policy.kind == "reference":
            policy = policy.model_copy(update={"solution": policy.solution or mode})
        gets_notes = kind == "cli" and policy.is_model
        by_notes = defaultdict(list)
        for loaded in tasks:
            if policy.kind != "reference" or policy.solution in loaded.task.solutions:
                by_notes[notes.applications(loaded.task) if gets_notes else ()].append(loaded)
        # The student's own prompt would not tell the teacher the rules of its mode.
        teacher = spec.agent.model_copy(update={"mode": mode, "prompt": None})
        for names, some in sorted(by_notes.items()):
            agent = notes.add_to_prompt(teacher, spec.desktop, names)
            run = spec.run(agent=agent, policy=policy, samples=spec.samples)
            part = name_for("-".join([kind, *names]))
            yield _TeacherRun(kind=kind, part=part, spec=run, tasks=some)


def _submit(teacher_run: _TeacherRun, earlier: Sequence[AgentSpec], job: Job) -> Run:
    agent = with_original_prompt(teacher_run.spec.agent, earlier)
    spec = teacher_run.spec.model_copy(update={"agent": agent})
    return job.submit(teacher_run.part, spec, tasks=teacher_run.tasks)


def _check_sources(spec: DatasetSpec, planned: Sequence[_TeacherRun]) -> None:
    """Refuses a kind that nothing can supply. Only `policy=reference` shows that in advance."""
    offered = {teacher_run.kind for teacher_run in planned}
    if spec.fold and "gui" in offered:
        offered.add("interleaved")
    lacking = [kind for kind in spec.weights if kind not in offered]
    if lacking and not (spec.runs or spec.results):
        raise BadInput(
            f"policy=reference replays solutions, and no task has one of the {' or '.join(lacking)}"
            f" kind: choose other tasks, or add {' '.join(f'mix.{kind}=0' for kind in lacking)}"
        )


def _write_rows(
    trajectories: Iterable[Trajectory], student: AgentSpec, farm: Farm, job: Job, folder: Path
) -> None:
    def read(screenshot: Screenshot) -> bytes:
        return screenshot.read_bytes() if isinstance(screenshot, Path) else farm.blob(screenshot)

    with (folder / "data.jsonl").open("w", encoding="utf-8") as file:
        for trajectory in trajectories:
            job.check()
            for row in rows_of(trajectory, student, read, folder):
                print(row.model_dump_json(exclude_none=True), file=file)


def _summarise(available: int, chosen: Sequence[Kept]) -> KindSummary:
    return KindSummary(
        available=available,
        trajectories=len(chosen),
        rows=sum(each.rows for each in chosen),
        cli_rows=sum(each.cli_rows for each in chosen),
    )
