"""`deskfarm train`: GRPO, on the client's stream of samples and `Farm.publish` alone.

The job publishes under its own name. A checkpoint is saved before its version is published, and
holds the position in the rollouts, so no group goes into the weights twice.
"""

import time
from collections.abc import Sequence

from deskfarm.client import Farm, Job, Sample
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.model import Model
from deskfarm.core.weights import Ref
from deskfarm.tasks import LoadedTask, load
from deskfarm.training import schedule
from deskfarm.training.checkpoints import Checkpoints, Progress
from deskfarm.training.evaluations import Evaluation, Evaluations, best_of
from deskfarm.training.examples import Grpo, Played
from deskfarm.training.learner_group import LearnerGroup, assemble
from deskfarm.training.plan import Plan
from deskfarm.training.rollouts import Batch, Position, Rollouts
from deskfarm.training.spec import TrainSpec
from deskfarm.training.versions import Versions


class TrainProgress(Progress):
    version: int
    position: Position | None = None


class TrainSummary(Model):
    steps: int
    model: str
    weights: str
    """The last step's, as `policy.weights` takes them."""
    evaluations: list[Evaluation]
    best_step: int | None


def train(spec: TrainSpec, farm: Farm, job: Job) -> TrainSummary:
    model, objective = spec.policy.model or "", Grpo(spec.clip, spec.kl, spec.policy.temperature)
    plan = Plan(model, spec.start, spec.learner, spec.optimizer, objective, spec.seed)
    tasks = load(spec.tasks)
    held_out = load(spec.evaluation.tasks) if spec.evaluation.is_on else []
    _check_apart(tasks, held_out)
    versions = Versions(farm, job, model)
    # What the farm would refuse, it should refuse before the model takes minutes to load.
    trial = spec.run_spec(job.name, spec.tasks)
    farm.submit(trial, tasks=[*tasks, *held_out], open=True, dry_run=True)

    with assemble(spec.learner.processes, job.check) as team:
        team.begin(plan)
        training = _Training(spec, job, team, versions, held_out)
        if training.progress.step < spec.steps:
            training.learn_from(tasks)
        return training.finish()


def played(sample: Sample) -> Played:
    return Played(
        sample.prompt_token_ids, sample.token_ids, sample.logprobs, sample.advantage, sample.images
    )


class _Training:
    def __init__(
        self,
        spec: TrainSpec,
        job: Job,
        team: LearnerGroup,
        versions: Versions,
        held_out: list[LoadedTask],
    ) -> None:
        if held_out and not job.has_same_tasks("held-out", [each.task for each in held_out]):
            raise BadInput(
                f"evaluation.tasks: the job {job.name} began with other tasks or graders, so its "
                "evaluations could not be compared: put those back, or give it a new name"
            )
        self._spec = spec
        self._job = job
        self._team = team
        self._versions = versions
        self._checkpoints = Checkpoints(job, team, spec.checkpoints)
        first = TrainProgress(version=1 if spec.start else 0)
        resumed = self._checkpoints.resume(TrainProgress) or first
        version = versions.catch_up(resumed.version, self._checkpoints.exported)
        self.progress = resumed.model_copy(update={"version": version})
        self._evaluations = Evaluations(spec, held_out, job, resumed.step)
        if self._evaluations.is_due(resumed.step):
            self._evaluations.start(resumed.step, version)

    def learn_from(self, tasks: Sequence[LoadedTask]) -> None:
        spec, job = self._spec, self._job
        run = job.submit("rollouts", spec.run_spec(job.name, spec.tasks), tasks=[], open=True)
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
                batch = rollouts.batch(self.progress.version)
                self._update(batch)
                if self._publish():
                    rollouts.settle(batch.position)
                self._tidy()
        run.cancel()

    def finish(self) -> TrainSummary:
        with self._checkpoints.exported() as folder:
            self._job.save_folder(OUTPUT, folder)
        self._evaluations.collect(wait=True)
        self._tidy()
        best = best_of(self._evaluations.all)
        return TrainSummary(
            steps=self.progress.step,
            model=self._spec.policy.model or "",
            weights=str(Ref(self._job.name, self.progress.version)),
            evaluations=self._evaluations.all,
            best_step=best.step if best else None,
        )

    def _update(self, batch: Batch) -> None:
        step, began = self.progress.step + 1, time.monotonic()
        lr = schedule.learning_rate(self._spec.optimizer, step, self._spec.steps)
        outcome = self._team.update([played(sample) for sample in batch.samples], lr)
        version = self.progress.version + 1
        self.progress = TrainProgress(step=step, version=version, position=batch.position)
        seconds = time.monotonic() - began
        figures = {"samples": len(batch.samples), "seconds": seconds, "version": version}
        self._job.record(step, batch.figures.points() | outcome.figures | figures)
        kl = f", KL {outcome.figures['kl']:.4f}" if self._spec.kl else ""
        line = f"Step {step}/{self._spec.steps}: reward {batch.figures.reward:.3f}{kl}"
        self._job.say(outcome.describe(f"{line}, from {', '.join(g.key for g in batch.groups)}"))

    def _publish(self) -> bool:
        """Says whether the step has a checkpoint. One that is evaluated does, as it may be best."""
        step, version = self.progress.step, self.progress.version
        is_evaluated = self._evaluations.is_due(step)
        is_saved = is_evaluated or self._checkpoints.is_due(step, self._spec.steps)
        with self._checkpoints.exported() as folder:
            if is_saved:
                self._checkpoints.save(self.progress, folder)
            if self._spec.learner.method == "full":
                # A replica holds one whole model, and would swap between the two versions.
                self._evaluations.collect(wait=True)
            self._versions.publish(folder, version)
        if version == 1:  # The rollouts were submitted before there were any weights to try.
            self._job.probe(self._spec.run_spec(self._job.name, self._spec.tasks))
        if is_evaluated:
            self._evaluations.start(step, version)
        return is_saved

    def _tidy(self) -> None:
        self._evaluations.collect()
        contenders = self._evaluations.contenders()
        self._checkpoints.prune([each.step for each in contenders])
        oldest = self.progress.version - self._spec.rollouts.staleness
        self._versions.withdraw_before(oldest, [each.version for each in contenders])

    def _while_waiting(self) -> None:
        self._job.check()
        self._evaluations.collect()

    def _check_tokens(self, sample: Sample) -> None:
        shown = [part for m in sample.messages if m.role == "user" for part in m.parts]
        self._team.check(played(sample), next(part for part in shown if isinstance(part, str)))


def _check_apart(tasks: Sequence[LoadedTask], held_out: Sequence[LoadedTask]) -> None:
    if shared := {each.task.id for each in tasks} & {each.task.id for each in held_out}:
        raise BadInput(
            f"evaluation.tasks: {min(shared)} is also among the training tasks ({len(shared)} "
            "are), so its score would not be a held-out one"
        )
