"""`deskfarm train`: GRPO, built only on the client's stream of samples and `Farm.publish`.

The job publishes weights under its own name. A checkpoint holds the position in the rollouts, so no
group goes into the weights twice. It is stored while the next step runs, so a job that is killed
may have published versions that it cannot resume from. Their numbers are not used again.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from deskfarm.client import Farm, Job, Sample
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.weights import Ref
from deskfarm.tasks import LoadedTask, TaskSet
from deskfarm.training import schedule
from deskfarm.training.checkpoints import Checkpoints, Progress
from deskfarm.training.evaluations import Evaluation, Evaluations, best_of
from deskfarm.training.examples import Grpo, RolloutExample
from deskfarm.training.learner_group import LearnerGroup, start_learners
from deskfarm.training.learner_spec import LearnerSetup
from deskfarm.training.memory import planned
from deskfarm.training.publisher import WeightPublisher
from deskfarm.training.rollouts import Batch, Position, Rollouts
from deskfarm.training.server_check import ServerCheck
from deskfarm.training.spec import TrainSpec
from deskfarm.training.task_sets import load_graded


class TrainProgress(Progress):
    version: int
    position: Position | None = None


class TrainSummary(Model):
    steps: int
    model: str
    weights: str
    """The last step's weights, in the form that `policy.weights` takes."""
    evaluations: list[Evaluation]
    best_step: int | None
    tasks_left_out: int = 0
    """The number of broken tasks that `skip_broken` left out."""


class _Unsettled(NamedTuple):
    """What waits for the checkpoint that is being stored."""

    position: Position
    """The trajectories before it can then be discarded."""
    versions: set[int]
    """Its own version, and the best so far, which a resumed job would go back to."""


def train(spec: TrainSpec, farm: Farm, job: Job) -> TrainSummary:
    model = spec.policy.model or ""
    objective = Grpo(clip=spec.clip, kl=spec.kl, temperature=spec.policy.temperature)
    setup = LearnerSetup(
        model=model,
        start=spec.start,
        learner=spec.learner,
        optimizer=spec.optimizer,
        objective=objective,
        seed=spec.seed,
    )
    load = partial(load_graded, farm=farm, job=job)
    tasks = load(spec.tasks)
    held_out = (
        load(spec.evaluation.tasks, key="evaluation.tasks") if spec.evaluation.is_on else TaskSet()
    )
    _check_disjoint(tasks, held_out)
    publisher = WeightPublisher(farm, job, model)
    # A dry run finds the farm's refusals before the model takes minutes to load.
    trial = spec.run_spec(job.name, spec.tasks)
    farm.submit(trial, tasks=[*tasks, *held_out], open=True, dry_run=True)

    with (
        planned(spec, farm, job, spec.steps) as fit,
        start_learners(fit.processes, job.check) as learners,
    ):
        learners.load(replace(setup, learner=fit.learner))
        with Checkpoints(job, learners, spec.checkpoints) as checkpoints:
            loop = _GrpoLoop(spec, job, learners, checkpoints, publisher, held_out)
            if loop.progress.step < spec.steps:
                loop.train_on(tasks)
            return loop.finish(len(tasks.left_out) + len(held_out.left_out))


def rollout_example(sample: Sample) -> RolloutExample:
    return RolloutExample(
        prompt_token_ids=sample.prompt_token_ids,
        token_ids=sample.token_ids,
        logprobs=sample.logprobs,
        advantage=sample.advantage,
        images=sample.images,
    )


class _GrpoLoop:
    def __init__(
        self,
        spec: TrainSpec,
        job: Job,
        learners: LearnerGroup,
        checkpoints: Checkpoints,
        publisher: WeightPublisher,
        held_out: list[LoadedTask],
    ) -> None:
        if held_out and not job.has_same_tasks("held-out", [each.task for each in held_out]):
            raise BadInput(
                f"evaluation.tasks: the job {job.name} began with other tasks or graders, so its "
                "evaluations could not be compared: put those back, or give it a new name"
            )
        self._spec = spec
        self._job = job
        self._learners = learners
        self._publisher = publisher
        self._checkpoints = checkpoints
        first = TrainProgress(version=1 if spec.start else 0)
        resumed = checkpoints.resume(TrainProgress) or first
        version = publisher.catch_up(resumed.version, checkpoints.exported)
        self.progress = resumed.model_copy(update={"version": version})
        self._evaluations = Evaluations(spec, held_out, job, resumed.step)
        self._unsettled: _Unsettled | None = None

    def train_on(self, tasks: Sequence[LoadedTask]) -> None:
        spec, job = self._spec, self._job
        run = job.submit("rollouts", spec.run_spec(job.name, spec.tasks), tasks=[], open=True)
        server = ServerCheck(spec, job, run, self._learners)
        server.compare(self.progress.version)
        self._evaluate_if_due()
        with Rollouts(
            run,
            tasks,
            spec.rollouts,
            self.progress.position,
            say=job.say,
            check=self._while_waiting,
            vet=self._check_tokens,
        ) as rollouts:
            while self.progress.step < spec.steps:
                self._step(rollouts, server)
        run.cancel()
        self._settle(rollouts, wait=True)

    def finish(self, tasks_left_out: int) -> TrainSummary:
        self._evaluate_if_due()
        self._checkpoints.save_output()
        self._evaluations.collect(wait=True)
        self._checkpoints.prune([each.step for each in self._evaluations.best_or_pending()])
        self._withdraw()
        best = best_of(self._evaluations.all)
        return TrainSummary(
            steps=self.progress.step,
            model=self._spec.policy.model or "",
            weights=str(Ref(self._job.name, self.progress.version)),
            evaluations=self._evaluations.all,
            best_step=best.step if best else None,
            tasks_left_out=tasks_left_out,
        )

    def _step(self, rollouts: Rollouts, server: ServerCheck) -> None:
        batch = rollouts.batch(self.progress.version)
        metrics = self._update(batch)
        step, version = self.progress.step, self.progress.version
        # An evaluated step always gets a checkpoint, because it may turn out to be the best.
        is_saved = self._evaluations.is_due(step) or self._checkpoints.is_due(
            step, self._spec.steps
        )
        self._settle(rollouts, wait=False)
        # A replica holds one whole model, and would swap between the two versions.
        self._evaluations.collect(wait=self._spec.learner.method == "full")
        began = time.monotonic()
        with self._checkpoints.exported() as folder:
            weights = self._publisher.publish(folder, version)
        metrics["probe_gap"] = server.compare(version)
        self._job.record(step, metrics | {"publish_seconds": time.monotonic() - began})
        if is_saved:
            self._settle(rollouts, wait=True)
            needed = self._evaluations.best_or_pending()
            self._checkpoints.save(self.progress, [each.step for each in needed], weights)
            self._unsettled = _Unsettled(batch.position, {version, *(e.version for e in needed)})
        self._evaluate_if_due()
        self._withdraw()

    def _update(self, batch: Batch) -> dict[str, float | None]:
        """Returns the step's metrics."""
        step, began = self.progress.step + 1, time.monotonic()
        lr = schedule.learning_rate(self._spec.optimizer, step, self._spec.steps)
        result = self._learners.update([rollout_example(sample) for sample in batch.samples], lr)
        version = self.progress.version + 1
        self.progress = TrainProgress(step=step, version=version, position=batch.position)
        seconds = time.monotonic() - began
        kl = f", KL {result.metrics['kl']:.4f}" if self._spec.kl else ""
        line = f"Step {step}/{self._spec.steps}: reward {batch.figures.reward:.3f}{kl}"
        self._job.say(result.describe(f"{line}, from {', '.join(g.key for g in batch.groups)}"))
        metrics = {"samples": len(batch.samples), "seconds": seconds, "version": version}
        return {**batch.figures.points(), **result.metrics, **metrics}

    def _evaluate_if_due(self) -> None:
        if self._evaluations.is_due(self.progress.step):
            self._evaluations.start(self.progress.step, self.progress.version)

    def _settle(self, rollouts: Rollouts, *, wait: bool) -> None:
        """If the latest checkpoint is safe, lets go of what only an earlier one would need."""
        if wait:
            self._checkpoints.wait()
        if self._unsettled and self._checkpoints.is_stored():
            rollouts.settle(self._unsettled.position)
            self._unsettled = None

    def _withdraw(self) -> None:
        kept = {each.version for each in self._evaluations.best_or_pending()}
        kept |= self._unsettled.versions if self._unsettled else set()
        self._publisher.withdraw_before(self.progress.version - self._spec.rollouts.staleness, kept)

    def _while_waiting(self) -> None:
        self._job.check()
        self._checkpoints.check()
        self._evaluations.collect()

    def _check_tokens(self, sample: Sample) -> None:
        shown = [part for m in sample.messages if m.role == "user" for part in m.parts]
        self._learners.check_tokens(
            rollout_example(sample), next(part for part in shown if isinstance(part, str))
        )


def _check_disjoint(tasks: Sequence[LoadedTask], held_out: Sequence[LoadedTask]) -> None:
    if shared := {each.task.id for each in tasks} & {each.task.id for each in held_out}:
        raise BadInput(
            f"evaluation.tasks: {min(shared)} is also among the training tasks ({len(shared)} "
            "are), so its score would not be a held-out one"
        )
