"""Makes a job's memory plan from this machine, and holds the learner and vLLM to it."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from deskfarm import inference
from deskfarm.client import Farm, Job
from deskfarm.core.jobs import StoreRoom
from deskfarm.core.weights import ADAPTER_CONFIG
from deskfarm.inference.serving.server import is_on_cpu
from deskfarm.local.farm import LocalFarm, ServerPlacement
from deskfarm.runtime.packages import Say
from deskfarm.store import folder_of
from deskfarm.training import kernels
from deskfarm.training.learner_group import require_libraries
from deskfarm.training.learner_spec import LearnerSpec
from deskfarm.training.memory import advice, shortages
from deskfarm.training.memory.budgets import MemoryPlan
from deskfarm.training.memory.inputs import Disk, Machine, Situation
from deskfarm.training.memory.machine import disk_of, free_memory
from deskfarm.training.memory.planner import plan_memory
from deskfarm.training.memory.server_flags import ServerFlags
from deskfarm.training.memory.survey import Request, Survey, survey, survey_apart
from deskfarm.training.spec import SftSpec, TrainSpec

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_ALLOCATOR = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
_SFT_SCREEN = (1920, 1080)


@dataclass(frozen=True)
class Fitted:
    """The learner's settings, with the plan's choices in place of those that were left open."""

    learner: LearnerSpec
    processes: int


@contextmanager
def planned(spec: SftSpec | TrainSpec, farm: Farm, job: Job, steps: int) -> Iterator[Fitted]:
    """Logs the plan, or raises `BadInput` if the job does not fit. Start the learners and submit
    the runs inside the block, where each gets the GPUs that the plan gives it.

    The choices enter no stored settings, so the job can resume on another machine.
    """
    if farm.local:
        farm.local.stop_unused_servers(farm.runs)
    host = _server_host(spec, farm)
    processor, processor_flags = _image_settings(spec, is_served_here=host is not None)
    stored = len(job.list("checkpoints"))
    plan = _checked_plan(spec, farm, processor, job.say, steps=steps, stored_checkpoints=stored)
    chosen = {
        "processes": plan.layout.processes,
        "recompute": plan.passes.recompute,
        "micro_batch": plan.passes.micro_batch,
        "processor": processor,
    }
    with ExitStack() as stack:
        if host and isinstance(spec, TrainSpec):
            arguments = [*plan.server_arguments, *processor_flags]
            placement = ServerPlacement(arguments, environment=dict(os.environ))
            stack.enter_context(host.placing(spec.policy.model or "", placement))
        stack.enter_context(_environment(learner_variables(plan, os.environ)))
        stack.enter_context(shortages.explained())
        stack.enter_context(shortages.watching_memory(job.say))
        yield Fitted(spec.learner.model_copy(update=chosen), plan.layout.processes)


def preview(spec: SftSpec | TrainSpec, farm: Farm, say: Say) -> None:
    """Says the plan that a new job would have on this machine, and raises if it does not fit."""
    processor, _ = _image_settings(spec, is_served_here=_server_host(spec, farm) is not None)
    steps = spec.steps if isinstance(spec, TrainSpec) else None
    _checked_plan(spec, farm, processor, say, steps=steps, stored_checkpoints=0)


def learner_variables(plan: MemoryPlan, inherited: Mapping[str, str]) -> dict[str, str]:
    """The environment in which learner N finds its GPU as CUDA's device N."""
    if not plan.layout.learner:
        return {}
    names = inherited[_VISIBLE].split(",") if _VISIBLE in inherited else None
    visible = ",".join(names[gpu].strip() if names else str(gpu) for gpu in plan.layout.learner)
    if any(name in inherited for name in _ALLOCATOR):
        return {_VISIBLE: visible}
    # Micro-batches differ in length, which would leave gaps between blocks of a fixed size.
    options = ["expandable_segments:True"]
    options += [f"per_process_memory_fraction:{plan.learner_share}"] if plan.learner_share else []
    return {_VISIBLE: visible, _ALLOCATOR[0]: ",".join(options)}


def _checked_plan(
    spec: SftSpec | TrainSpec,
    farm: Farm,
    processor: dict[str, JsonValue],
    say: Say,
    *,
    steps: int | None,
    stored_checkpoints: int,
) -> MemoryPlan:
    require_libraries()
    request = _request(spec, processor)
    found = survey(request) if is_on_cpu() else survey_apart(request)
    shape, host = found.shape, _server_host(spec, farm)
    machine = Machine(
        gpus=found.gpus,
        memory=free_memory(),
        scratch=disk_of(Path(tempfile.gettempdir())),
        downloads=disk_of(found.downloads),
        store=_store(farm),
        server_home=disk_of(host.settings.home) if host else None,
        has_fast_kernels=bool(found.gpus) and kernels.are_installed(),
    )
    situation = Situation(
        shape=shape, machine=machine, steps=steps, stored_checkpoints=stored_checkpoints
    )
    plan = plan_memory(spec, situation)
    heading = f"Memory plan for {request.model}, which has {shape.parameters:,} parameters:"
    say("\n  ".join([heading, *plan.lines(), *_warnings(found)]))
    if not plan.fits and spec.learner.check_memory:
        raise advice.refusal(spec, situation, plan)
    if shape.linear_attention_layers and machine.has_fast_kernels:
        kernels.require_compiler()
    return plan


def _warnings(found: Survey) -> Iterator[str]:
    if not found.gpus and not is_on_cpu():
        yield (
            "This machine has an accelerator that PyTorch does not see. Check "
            f"{_VISIBLE}, and that PyTorch is built for the driver's CUDA version."
        )
    if found.gpus and found.shape.linear_attention_layers and not kernels.are_installed():
        yield "The layers with linear attention will be very slow: run `pip install fla-core`."


def _request(spec: SftSpec | TrainSpec, processor: dict[str, JsonValue]) -> Request:
    start = spec.start
    if isinstance(spec, SftSpec):
        model, screen = spec.model, _SFT_SCREEN
    else:
        model, (width, height) = spec.policy.model or "", (spec.desktop.width, spec.desktop.height)
        scale = min(1, (spec.agent.image_size or width + height) / max(width, height))
        screen = round(width * scale), round(height * scale)
    return Request(
        model=str(start) if start and (start / "config.json").is_file() else model,
        adapter=start if start and (start / ADAPTER_CONFIG).is_file() else None,
        screen=screen,
        processor=processor,
        lora_layers=spec.learner.lora.layers,
    )


def _server_host(spec: SftSpec | TrainSpec, farm: Farm) -> LocalFarm | None:
    """This machine's farm, if it starts a vLLM for the job."""
    is_served_here = (
        isinstance(spec, TrainSpec) and farm.local and farm.local.starts_server(spec.policy)
    )
    return farm.local if is_served_here else None


def _image_settings(
    spec: SftSpec | TrainSpec, *, is_served_here: bool
) -> tuple[dict[str, JsonValue], list[str]]:
    """The learner's `processor`, and any flag that gives it to this machine's vLLM too.

    Both must prepare images alike, so whichever has no settings takes those of the other.
    """
    own = spec.learner.processor
    if not (is_served_here and isinstance(spec, TrainSpec)):
        return own, []
    servers = ServerFlags.of(inference.server_command(spec.policy, spec.agent)).mm_processor_kwargs
    if not own or own == servers:
        return servers or {}, []
    return own, ServerFlags.of(spec.policy.server_args).completed_by({"mm_processor_kwargs": own})


def _store(farm: Farm) -> Disk | None:
    if farm.local and (folder := folder_of(farm.local.settings)):
        return disk_of(folder)
    free = farm.connection.call(StoreRoom, "GET", "/store").free
    return None if free is None else Disk(device=None, free=free)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """A single learner runs in the job's own process, so its variables have to be set there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
