"""The table of long jobs. Each entry, with its conf/KIND.yaml, is a command.

Code is named as `module:attribute` under `deskfarm`, so that `--help` imports none of it. Only the
kind's name ever crosses the API.
"""

import pkgutil
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Kind:
    help: str
    spec: str
    """The job's subclass of `JobSpec`."""
    run: str
    """`run(spec, farm, job)`, which returns a summary."""
    summary: str
    """That summary's `Model`."""
    show: str
    """`show(summary)`, which prints it."""
    profile: Literal["light", "trainer"] = "light"
    """Which of the chart's images and resources the job gets on a cluster."""
    gpus: int | None = None
    """The GPUs that the job gets there without `--gpus`. By default, its profile's."""
    models: tuple[str, ...] = ()
    """The keys that name a model which the job's own process loads."""
    plan: str | None = None
    """`plan(spec, farm, say)`, which `--plan` calls in place of the job."""


def resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"deskfarm.{name}")


KINDS: dict[str, Kind] = {
    "evolve": Kind(
        help="Evolve an agent's tools while its model stays frozen.",
        spec="evolution.spec:EvolveSpec",
        run="evolution.evolve:evolve",
        summary="evolution.evolve:EvolveSummary",
        show="cli.jobs.summaries:show_evolution",
    ),
    "label": Kind(
        help="Find out for each task whether the shell is the better interface.",
        spec="training.label:LabelSpec",
        run="training.label:label",
        summary="training.label:LabelSummary",
        show="cli.jobs.summaries:show_labels",
    ),
    "dataset": Kind(
        help="Make supervised data from a teacher's successes and recorded trajectories.",
        spec="training.dataset:DatasetSpec",
        run="training.dataset:dataset",
        summary="training.dataset:DatasetSummary",
        show="cli.jobs.summaries:show_dataset",
    ),
    "synthesize": Kind(
        help="Have a model write training tasks that overlap no held-out task.",
        spec="evolution.synthesis:SynthesizeSpec",
        run="evolution.synthesis:synthesize",
        summary="evolution.synthesis:SynthesizeSummary",
        show="cli.jobs.summaries:show_synthesis",
        profile="trainer",
        gpus=0,
        models=("overlap.model",),
    ),
    "sft": Kind(
        help="Fine-tune a vision-language model on a data set of chats.",
        spec="training.spec:SftSpec",
        run="training.sft:sft",
        summary="training.sft:SftSummary",
        show="cli.jobs.summaries:show_sft",
        profile="trainer",
        models=("model",),
        plan="training.memory:preview",
    ),
    "train": Kind(
        help="Improve a model with GRPO on its own rollouts.",
        spec="training.spec:TrainSpec",
        run="training.train:train",
        summary="training.train:TrainSummary",
        show="cli.jobs.summaries:show_train",
        profile="trainer",
        models=("policy.model",),
        plan="training.memory:preview",
    ),
}
