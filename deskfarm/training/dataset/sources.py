"""Where trajectories come from: a teacher, stored runs, result folders, and replays of folds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskfarm.client import Farm, Job, Run
from deskfarm.client.waiting import play_each, wait_for
from deskfarm.core.driving import REPLAY_STEPS
from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, RunSpec
from deskfarm.core.task import Task
from deskfarm.tasks import LoadedTask
from deskfarm.training.dataset.collector import Collector
from deskfarm.training.dataset.conversion import Unusable
from deskfarm.training.dataset.folding import fold
from deskfarm.training.dataset.results import read_result, result_folders
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.dataset.teacher_notes import Notes
from deskfarm.training.dataset.trajectory import MODES, Kind, from_episode, is_plain


@dataclass(frozen=True)
class Lesson:
    """One run of the teacher."""

    kind: Kind
    part: str
    run: RunSpec
    tasks: list[LoadedTask]


def lessons(spec: DatasetSpec, tasks: Sequence[LoadedTask], notes: Notes) -> Iterator[Lesson]:
    """A run for each kind. Notes are in a run's prompt, so the CLI kind has one for each set."""
    for kind in spec.weights if spec.samples else ():
        mode, policy = MODES[kind], spec.policy
        if policy.kind == "reference":
            policy = policy.model_copy(update={"solution": policy.solution or mode})
        is_briefed = kind == "cli" and policy.is_model
        classes = defaultdict(list)
        for loaded in tasks:
            if policy.kind != "reference" or policy.solution in loaded.task.solutions:
                classes[notes.applications(loaded.task) if is_briefed else ()].append(loaded)
        # The student's own prompt would not tell the teacher the rules of its mode.
        teacher = spec.agent.model_copy(update={"mode": mode, "prompt": None})
        for names, some in sorted(classes.items()):
            agent = notes.brief(teacher, spec.desktop, names)
            run = spec.run(agent=agent, policy=policy, samples=spec.samples)
            yield Lesson(kind, name_for("-".join([kind, *names])), run, some)


@dataclass(frozen=True)
class Gatherer:
    spec: DatasetSpec
    tasks: Sequence[LoadedTask]
    farm: Farm
    job: Job
    harvest: Collector

    def from_teacher(self, run: Run, kind: Kind) -> None:
        self._from_run(run, wait_for(self.job, run), kind, "it")

    def from_stored_runs(self) -> None:
        for run in self.farm.find(self.spec.runs):
            if not is_plain(run.info().spec.agent):
                raise BadInput(
                    f"runs: {run.name} had a kernel or tools that the student lacks, "
                    "or another agent.kind"
                )
            results = sorted(run.results(wait=False), key=lambda result: result.id)
            self._from_run(run, results, None, "it")

    def from_result_folders(self) -> None:
        if self.spec.results is None:
            return
        tasks = [loaded.task for loaded in self.tasks]
        for folder, task in result_folders(self.spec.results, tasks).items():
            self.job.check()
            try:
                if task is None:
                    raise Unusable("its task is not among the tasks")
                self.harvest.add(read_result(folder, task, self.spec.desktop))
            except Unusable as why:
                self.harvest.leave(f"{folder.parent.name}/{folder.name}", None, str(why))

    def from_folds(self) -> None:
        """Only the replay is kept, with the screens and output that its commands really gave."""
        files = {digest: path for loaded in self.tasks for digest, path in loaded.files.items()}
        by_desktop = defaultdict[DesktopSpec, dict[str, LoadedTask]](dict)
        for trajectory in self.harvest.foldable:
            if solution := fold(trajectory.moves):
                task = trajectory.task.model_copy(update={"solutions": {"folded": solution}})
                key = f"{name_for(task.id):.80}-{digest_of(task.to_bytes()):.8}"
                own = {digest: files[digest] for digest in task.files.values() if digest in files}
                by_desktop[trajectory.desktop][key] = LoadedTask(task, Path(), own)
        for desktop, folds in by_desktop.items():
            run, results = self._replay(desktop, folds)
            self._from_run(run, results, "interleaved", "its fold's replay")

    def _replay(
        self, desktop: DesktopSpec, folds: dict[str, LoadedTask]
    ) -> tuple[Run, list[Result]]:
        agent = AgentSpec(max_steps=REPLAY_STEPS, max_images=self.spec.agent.max_images)
        spec = self.spec.run(agent=agent, policy=PolicySpec(kind="reference"), desktop=desktop)
        return play_each(self.job, f"fold-{digest_of(desktop.to_bytes()):.6}", spec, folds)

    def _from_run(self, run: Run, results: list[Result], kind: Kind | None, subject: str) -> None:
        desktop, digests = run.info().spec.desktop, {g.key: g.task for g in run.groups()}
        for result in results:
            self.job.check()
            if not result.succeeded:
                self.harvest.leave_failure(run.name, result, kind, subject)
                continue
            task = Task.from_bytes(self.farm.blob(digests[result.group]), result.task_id)
            self.harvest.add(from_episode(run.name, run.with_steps(result), task, desktop, kind))
