"""What would make a job fit. Each suggestion is one that the planner has found to fit."""

import json
import sys
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, TypeVar

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model, flatten
from deskfarm.training.memory.budgets import Budget, MemoryPlan, gib
from deskfarm.training.memory.inputs import Gpu, Situation
from deskfarm.training.memory.planner import plan_memory
from deskfarm.training.spec import SftSpec, TrainSpec

M = TypeVar("M", bound=Model)
Changes = dict[str, Any]

_LEANER: Changes = {
    "learner.processes": None,
    "learner.recompute": None,
    "learner.micro_batch": None,
    "learner.fsdp": True,
    "policy.server_args": [],
    "checkpoints.keep": 1,
    "learner.precision": "bf16",
    "learner.train_vision": False,
    "learner.method": "lora",
    "agent.max_images": 1,
    "policy.max_tokens": 1024,
    "kl": 0,
}
"""Settings that take less room. Those that leave the result as it is come first."""
_MOST_CHANGES, _MOST_SUGGESTIONS, _MOST_GPUS = 3, 3, 16

MORE_DISK = {
    "the store": "For the store, delete old jobs, move DESKFARM_STORE, or on a cluster have "
    "MinIO's volume enlarged (the chart's minio.storage.size).",
    "TMPDIR": "Set TMPDIR to a larger disk, or on a cluster the chart's jobs.trainer.scratch.size.",
    "HF_HOME": "Set HF_HOME to a larger disk, or on a cluster the chart's jobs.cacheClaim.",
    "DESKFARM_HOME": "Set DESKFARM_HOME to a larger disk.",
}


def refusal(spec: SftSpec | TrainSpec, situation: Situation, nearest: MemoryPlan) -> BadInput:
    short = [budget for budget in nearest.budgets if budget.shortage]
    options = [" ".join(map(_override, each.items())) for each in leaner(spec, situation)]
    if any(each.resource == "gpu" for each in short) and (gpus := gpus_for(spec, situation)):
        options.append(f"{gpus} idle GPUs like these (on a cluster, --gpus {gpus})")
    if all(each.resource != "gpu" for each in short):
        options.append(" and ".join(map(_more_room, short)))
    lines = [
        "the job does not fit this machine.",
        *(f"  {budget}" for budget in short),
        "It would fit with any one of:" if options else "It needs a smaller model, or larger GPUs.",
        *(f"  {option}" for option in options),
        *(text for name, text in MORE_DISK.items() if any(name in each.place for each in short)),
        "These are estimates: learner.check_memory=false tries all the same.",
    ]
    return BadInput("\n".join(lines))


def leaner(spec: SftSpec | TrainSpec, situation: Situation) -> list[Changes]:
    """The smallest sets of changes with which the job fits."""
    possible, found = dict(_possible_changes(spec, situation)), list[Changes]()
    for count in range(1, _MOST_CHANGES + 1):
        for keys in combinations(possible, count):
            changes = {key: possible[key] for key in keys}
            is_new = not any(earlier.keys() <= changes.keys() for earlier in found)
            if is_new and _fits(changed(spec, changes), situation):
                found.append(changes)
    return found[:_MOST_SUGGESTIONS]


def gpus_for(spec: SftSpec | TrainSpec, situation: Situation) -> int | None:
    """The fewest idle GPUs of the machine's kind that hold the job, given room for all else."""
    machine = situation.machine
    total = max(gpu.total for gpu in machine.gpus)
    gpus = [Gpu(uuid=gpu.uuid, total=total, free=total) for gpu in machine.gpus]
    for count in range(len(gpus), _MOST_GPUS + 1):
        more = {"machine.gpus": (gpus * count)[:count], "machine.memory": sys.maxsize}
        budgets = plan_memory(spec, changed(situation, more)).budgets
        if not any(budget.shortage for budget in budgets if budget.resource == "gpu"):
            return count
    return None


def changed(settings: M, changes: Mapping[str, Any]) -> M:
    """A copy of `settings` with new values under dotted keys."""
    for key, value in changes.items():
        name, _, rest = key.partition(".")
        new = changed(getattr(settings, name), {rest: value}) if rest else value
        settings = settings.model_copy(update={name: new})
    return settings


def _possible_changes(spec: SftSpec | TrainSpec, situation: Situation) -> Iterator[tuple[str, Any]]:
    now = flatten(spec.model_dump()) | {"learner.micro_batch": spec.learner.micro_batch}
    if situation.machine.gpus:
        now["learner.precision"] = spec.learner.precision or "bf16"
    if spec.start and not situation.shape.start_rank:  # LoRA cannot start from a whole model.
        del now["learner.method"]
    for key, value in _LEANER.items():
        if now.get(key, value) != value:
            yield key, value


def _fits(spec: SftSpec | TrainSpec, situation: Situation) -> bool:
    try:
        return plan_memory(spec, situation).fits
    except BadInput:
        return False


def _override(change: tuple[str, Any]) -> str:
    key, value = change
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def _more_room(budget: Budget) -> str:
    place = (
        "of host memory"
        if budget.resource == "host"
        else budget.place.replace("Disk", "on the disk")
    )
    return f"{gib(budget.shortage)} GiB more {place}"
