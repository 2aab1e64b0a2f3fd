"""`deskfarm sft`: supervised fine-tuning on chats."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pydantic import Field

from deskfarm.client import Farm, Job
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, Model
from deskfarm.training import schedule
from deskfarm.training.chats import read_chats
from deskfarm.training.checkpoints import Checkpoints, Progress
from deskfarm.training.examples import ChatExample, Sft, UpdateResult
from deskfarm.training.learner_group import LearnerGroup, start_learners
from deskfarm.training.learner_spec import LearnerSetup
from deskfarm.training.memory import planned
from deskfarm.training.spec import SftSpec


class SftProgress(Progress):
    data: Digest
    """The data's digest. With the step and the seed, it fixes the position in the data."""
    validation: dict[int, float] = Field(default_factory=dict)
    """The validation loss at each checkpoint so far, by step."""

    @property
    def best(self) -> int | None:
        return min(self.validation, key=self.validation.__getitem__, default=None)


class SftSummary(Model):
    examples: int
    steps: int
    first_loss: float
    last_loss: float
    validation: dict[int, float]
    best_step: int | None


def sft(spec: SftSpec, farm: Farm, job: Job) -> SftSummary:
    setup = LearnerSetup(
        model=spec.model,
        start=spec.start,
        learner=spec.learner,
        optimizer=spec.optimizer,
        objective=Sft(),
        seed=spec.seed,
    )
    read = partial(
        read_chats, turns=spec.turns, images=spec.images, enable_thinking=spec.enable_thinking
    )
    data = read(spec.data, datasets=spec.datasets)
    held_out = read(spec.validation).chats if spec.validation else []
    steps = spec.epochs * schedule.steps_in_epoch(len(data.chats), spec.batch_size)
    if data.failures:
        job.say(f"Leaving out {data.failures} rows whose `score` or `success` says they failed.")
    if data.unread:
        job.say(f"These keys of the rows are not trained on: {', '.join(data.unread):.1000}.")
    if data.unlearnt:
        job.say(f"{data.unlearnt} rows are whole episodes: turns=all learns their earlier replies.")
    job.say(f"Training {spec.model} on {len(data.chats)} examples, in {steps} steps.")

    with (
        planned(spec, farm, job, steps) as fit,
        start_learners(fit.processes, job.check) as learners,
        Checkpoints(job, learners, spec.checkpoints) as checkpoints,
    ):
        learners.load(replace(setup, learner=fit.learner))
        progress = checkpoints.resume(SftProgress) or SftProgress(data=data.digest)
        if progress.data != data.digest:
            raise BadInput(f"data: {spec.data} has changed since {job.name} began: use a new name")

        remaining = range(progress.step + 1, steps + 1)
        for step, batch in zip(remaining, _batches(data.chats, remaining, spec), strict=True):
            job.check()
            checkpoints.check()
            began = time.monotonic()
            lr = schedule.learning_rate(spec.optimizer, step, steps)
            result = learners.update(batch, lr)
            metrics = result.metrics | {"seconds": time.monotonic() - began}
            job.say(result.describe(f"Step {step}/{steps}: loss {metrics['loss']:.4f}"))

            is_due = checkpoints.is_due(step, steps)
            losses = progress.validation
            if is_due and held_out:
                metrics["validation_loss"] = loss = _validate(learners, held_out, spec, job)
                losses = losses | {step: loss}
            job.record(step, metrics)
            if is_due:
                progress = SftProgress(step=step, data=data.digest, validation=losses)
                checkpoints.save(progress, [progress.best] if progress.best else [])
        checkpoints.save_output()

    curve = job.curves()["loss"]
    return SftSummary(
        examples=len(data.chats),
        steps=steps,
        first_loss=curve[1],
        last_loss=curve[steps],
        validation=progress.validation,
        best_step=progress.best,
    )


def _batches(
    chats: Sequence[ChatExample], steps: range, spec: SftSpec
) -> Iterator[list[ChatExample]]:
    indices = (schedule.batch_at(step, len(chats), spec.batch_size, spec.seed) for step in steps)
    return schedule.read_ahead(chats, indices)


def _validate(
    learners: LearnerGroup, chats: Sequence[ChatExample], spec: SftSpec, job: Job
) -> float:
    """Returns the loss over all tokens, as if the examples were one batch."""
    total, weight, skipped = 0.0, 0.0, Counter[str]()
    one_pass = range(1, schedule.steps_in_epoch(len(chats), spec.batch_size) + 1)
    for batch in _batches(chats, one_pass, spec):
        job.check()
        result = learners.evaluate(batch)
        total += result.metrics.get("loss", 0) * result.weight
        weight += result.weight
        skipped += result.skipped
    if not weight:
        raise BadInput(f"validation: no example could be used: {next(iter(skipped))}")
    job.say(UpdateResult({}, skipped).describe(f"Validation loss {total / weight:.4f}"))
    return total / weight
