"""Plays two starter tasks in two ways each, and makes a sample of every step."""

import random
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from deskfarm.client import Farm
from deskfarm.core.settings import Settings
from deskfarm.training.chats import read_chats
from deskfarm.training.dataset.job import dataset
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.examples import ChatExample
from deskfarm.training.spec import TrainAgentSpec

_TASKS = ["browser-approve-claims", "browser-pick-desk"]


@dataclass(frozen=True)
class Sample:
    chat: ChatExample
    prompt: list[int]
    reply: list[int]
    advantage: float


def record(folder: Path) -> list[ChatExample]:
    """The prompts are those of `deskfarm train`'s default agent."""
    spec = DatasetSpec(
        name="episodes",
        tasks={"ids": _TASKS},
        agent=TrainAgentSpec().model_dump(),
        policy={"kind": "reference"},
        mix={"gui": 1, "cli": 0, "interleaved": 1},
        fold=False,
    )
    with Farm(Settings(home=folder / "farm")) as farm, farm.open_job("dataset", spec) as job:
        dataset(spec, farm, job)
        job.download(folder / "rows")
    return list(read_chats(folder / "rows").chats)


def tokenised(chats: list[ChatExample], model: str, options: dict[str, object]) -> list[Sample]:
    """The advantages are random, with a mean of 0, which TRL would subtract."""
    import transformers

    from deskfarm.training.learner.encoding import Encoder

    processor = transformers.AutoProcessor.from_pretrained(model)
    encoder = Encoder(processor, transformers.AutoConfig.from_pretrained(model), options)
    dice = random.Random(0)
    rewards = [dice.gauss() for _ in chats]
    samples = []
    for chat, reward in zip(chats, rewards, strict=True):
        encoded = encoder.encode(chat)
        tokens, length = list(encoded.tokens), encoded.reply_length
        samples.append(Sample(chat, tokens[:-length], tokens[-length:], reward - fmean(rewards)))
    return samples
