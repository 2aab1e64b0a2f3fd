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
    """Its `JobSpec`."""
    run: str
    """`run(spec, farm, job)`, which returns a summary."""
    summary: str
    """That summary's `Model`."""
    show: str
    """`show(summary)`, which prints it."""
    profile: Literal["light", "trainer"] = "light"
    """Which of the chart's images and resources it gets on a cluster."""
    gpus: int | None = None
    """What it gets there without `--gpus`. By default, its profile's."""
    models: tuple[str, ...] = ()
    """The keys that name a model which its own process loads."""


def resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"deskfarm.{name}")


KINDS: dict[str, Kind] = {
    "evolve": Kind(
        "evolve an agent's tools while its model stays frozen",
        "evolution.spec:EvolveSpec",
        "evolution.evolve:evolve",
        "evolution.evolve:EvolveSummary",
        "cli.evolve:show",
    ),
    "label": Kind(
        "find out for each task whether the shell is the better interface",
        "training.label:LabelSpec",
        "training.label:label",
        "training.label:LabelSummary",
        "cli.teaching:show_labels",
    ),
    "dataset": Kind(
        "make supervised data from a teacher's successes and recorded trajectories",
        "training.dataset:DatasetSpec",
        "training.dataset:dataset",
        "training.dataset:DatasetSummary",
        "cli.teaching:show_dataset",
    ),
    "synthesize": Kind(
        "have a model write training tasks that overlap no held-out task",
        "evolution.synthesis:SynthesizeSpec",
        "evolution.synthesis:synthesize",
        "evolution.synthesis:SynthesizeSummary",
        "cli.synthesize:show",
        profile="trainer",
        gpus=0,
        models=("overlap.model",),
    ),
    "sft": Kind(
        "fine-tune a vision-language model on a data set of chats",
        "training.spec:SftSpec",
        "training.sft:sft",
        "training.sft:SftSummary",
        "cli.training:show_sft",
        profile="trainer",
        models=("model",),
    ),
    "train": Kind(
        "improve a model with GRPO on its own rollouts",
        "training.spec:TrainSpec",
        "training.train:train",
        "training.train:TrainSummary",
        "cli.training:show_train",
        profile="trainer",
        models=("policy.model",),
    ),
}
