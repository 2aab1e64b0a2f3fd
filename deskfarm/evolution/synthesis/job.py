"""`deskfarm synthesize`: rounds of writing and checking, until there are enough tasks.

The held-out tasks stay in this process. It never sends them to the farm, let alone to a desktop.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from deskfarm.client import Farm, Job
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.spec import TasksSpec
from deskfarm.core.task import Task
from deskfarm.evolution.synthesis.encoder import encoder
from deskfarm.evolution.synthesis.overlap import HeldOut
from deskfarm.evolution.synthesis.rounds import Round, Verdict
from deskfarm.evolution.synthesis.spec import SynthesizeSpec
from deskfarm.evolution.synthesis.writer import descriptions, writer_tasks
from deskfarm.tasks import LoadedTask, load

_VERDICTS = "verdicts.jsonl"


class SynthesizeSummary(Model):
    wanted: int
    accepted: dict[str, int]
    """The number of accepted tasks for each application."""
    rejections: list[Verdict]


def synthesize(spec: SynthesizeSpec, farm: Farm, job: Job) -> SynthesizeSummary:
    pages, held_out = descriptions(spec), _held_out(spec, farm, job)
    encode = encoder(spec.overlap.model)
    index = HeldOut(held_out, encode, spec.overlap.threshold)
    accepted, verdicts = list[LoadedTask](), list[Verdict]()
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(1, spec.rounds + 1):
            folder, tasks = Path(scratch, str(number)), [loaded.task for loaded in accepted]
            if not job.load_folder(f"rounds/{number}", folder):
                folder.mkdir(exist_ok=True)
                round_ = Round(spec, job, number, folder)
                round_.write(list(writer_tasks(spec, pages, tasks, number)))
                round_.check_overlap(index)
                round_.try_on_desktops()
                round_.drop_repeats(tasks, encode)
                _write_verdicts(round_.verdicts.values(), folder / _VERDICTS)
                job.save_folder(f"rounds/{number}", folder)
            latest = _read_verdicts(folder / _VERDICTS)
            verdicts += latest
            accepted += [_load(folder / each.id) for each in latest if not each.reason]
            job.say(f"After round {number}: {len(accepted):,} accepted, of {spec.count:,} wanted.")
            if len(accepted) >= spec.count:
                break
        accepted, rejections = accepted[: spec.count], [each for each in verdicts if each.reason]
        _save(accepted, rejections, Path(scratch, OUTPUT), job)
    if not accepted:
        [(reason, count)] = Counter(each.reason for each in rejections).most_common(1)
        detail = next(each.detail for each in rejections if each.reason == reason)
        raise DeskfarmError(
            f"no task was accepted: {count:,} rejected as {reason}, as in: {detail}"
        )
    domains = Counter(loaded.task.domain for loaded in accepted)
    return SynthesizeSummary(wanted=spec.count, accepted=domains, rejections=rejections)


def _held_out(spec: SynthesizeSpec, farm: Farm, job: Job) -> list[Task]:
    read = partial(farm.assets.load, log=job.write_log)
    splits = [*read(spec.validation, key="validation"), *read(spec.test, key="test")]
    tasks = [loaded.task for loaded in splits]
    if not job.has_same_tasks("held-out", tasks):
        raise BadInput(
            f"the job {job.name} checked its tasks against other validation and test tasks: "
            "give it a new name"
        )
    return tasks


def _load(bundle: Path) -> LoadedTask:
    return load(TasksSpec(path=bundle / "task.json"))[0]


def _save(
    accepted: Sequence[LoadedTask], rejections: Sequence[Verdict], folder: Path, job: Job
) -> None:
    folder.mkdir()
    for loaded in accepted:
        shutil.copytree(loaded.source.parent, folder / "tasks" / loaded.task.id)
    _write_verdicts(rejections, folder / "rejections.jsonl")
    job.save_folder(OUTPUT, folder)


def _write_verdicts(verdicts: Iterable[Verdict], path: Path) -> None:
    path.write_bytes(b"".join(verdict.to_bytes() + b"\n" for verdict in verdicts))


def _read_verdicts(path: Path) -> list[Verdict]:
    return [Verdict.model_validate_json(line) for line in path.read_bytes().splitlines()]
