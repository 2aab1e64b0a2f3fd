"""Collects trajectories from a teacher, stored runs, OSWorld's results and replays of folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from deskfarm.client import Farm, Job, Run
from deskfarm.client.job_runs import play_each, wait_for
from deskfarm.core.driving import REPLAY_STEPS
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, Model, digest_of
from deskfarm.core.names import name_for
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec
from deskfarm.core.task import Task
from deskfarm.tasks import LoadedTask
from deskfarm.training.dataset.conversion import UnusableTrajectory
from deskfarm.training.dataset.folding import fold
from deskfarm.training.dataset.mixing import Kept
from deskfarm.training.dataset.osworld_results import read_result, result_folders
from deskfarm.training.dataset.rows import with_screenshots_for
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.dataset.teacher_notes import TeacherNotes
from deskfarm.training.dataset.trajectory import Kind, Trajectory, can_be_student, from_episode
from deskfarm.training.spool import Spool


class LeftOut(Model):
    """One line of `left-out.jsonl`, which says why a trajectory was not kept."""

    source: str
    kind: Kind | None
    """The kind is None if the trajectory was not read far enough to tell."""
    reason: str
    detail: str | None = None


class Collector:
    def __init__(
        self,
        spec: DatasetSpec,
        tasks: Sequence[LoadedTask],
        notes: TeacherNotes,
        farm: Farm,
        job: Job,
    ) -> None:
        self.kept = defaultdict[Kind, list[Kept]](list)
        self._trajectories = Spool[Trajectory]()
        self._foldable = Spool[Trajectory]()
        """These GUI trajectories keep their first step, since a fold is replayed from the start."""
        self.left_out: list[LeftOut] = []
        self._spec = spec
        self._tasks = tasks
        self._farm = farm
        self._job = job
        self._notes = notes
        self._seen = set[Digest]()

    def load(self, kept: Kept) -> Trajectory:
        return self._trajectories[kept.place]

    def add_teacher_run(self, run: Run, kind: Kind) -> None:
        self._add_run(run, wait_for(self._job, run), kind=kind, subject="it")

    def add_stored_runs(self) -> None:
        for run in self._farm.find(self._spec.runs):
            if not can_be_student(run.info().spec.agent):
                raise BadInput(
                    f"runs: {run.name} had a kernel or tools that the student lacks, "
                    "or another agent.kind"
                )
            results = sorted(run.results(wait=False), key=lambda result: result.id)
            self._add_run(run, results, kind=None, subject="it")

    def add_result_folders(self) -> None:
        if self._spec.results is None:
            return
        tasks = [loaded.task for loaded in self._tasks]
        for folder, task in result_folders(self._spec.results, tasks).items():
            self._job.check()
            try:
                if task is None:
                    raise UnusableTrajectory("its task is not among the tasks")
                self._add(read_result(folder, task, self._spec.desktop))
            except UnusableTrajectory as why:
                self._leave_out(f"{folder.parent.name}/{folder.name}", None, str(why))

    def add_folds(self) -> None:
        """Folds the GUI trajectories so far, and adds the folds that succeed when replayed.

        The replay is what is kept, so its rows show the screens and output that the commands really
        gave.
        """
        files = {digest: path for loaded in self._tasks for digest, path in loaded.files.items()}
        by_desktop = defaultdict[DesktopSpec, dict[str, LoadedTask]](dict)
        for trajectory in self._foldable:
            if solution := fold(trajectory.steps):
                task = trajectory.task.model_copy(update={"solutions": {"folded": solution}})
                key = f"{name_for(task.id):.80}-{digest_of(task.to_bytes()):.8}"
                own = {digest: files[digest] for digest in task.files.values() if digest in files}
                by_desktop[trajectory.desktop][key] = LoadedTask(task, Path(), own)
        for desktop, folds in by_desktop.items():
            run, results = self._replay(desktop, folds)
            self._add_run(run, results, kind="interleaved", subject="its fold's replay")

    def explain_none(self, kind: Kind) -> str:
        """Says why no trajectory of this kind was kept, by the commonest reasons."""
        tried = [each for each in self.left_out if each.kind in (kind, None)]
        causes = []
        for reason, count in Counter(each.reason for each in tried).most_common(3):
            first = next(each for each in tried if each.reason == reason)
            detail = f": {first.detail:.300}" if first.detail else ""
            causes.append(f"{count:,} because {reason} (such as {first.source}{detail})")
        return f"left out were {', '.join(causes)}" if causes else "no source offered one"

    def _replay(
        self, desktop: DesktopSpec, folds: dict[str, LoadedTask]
    ) -> tuple[Run, list[Result]]:
        kept = self._spec.agent.model_dump(include={"max_images", "ask_user"})
        agent = AgentSpec(max_steps=REPLAY_STEPS, **kept)
        spec = self._spec.run(agent=agent, policy=PolicySpec(kind="reference"), desktop=desktop)
        # A stored replay without the user is another experiment, and keeps its name.
        part = f"fold-{digest_of(desktop.to_bytes()):.6}{'-user' * agent.ask_user}"
        return play_each(self._job, part, spec, folds)

    def _add_run(self, run: Run, results: list[Result], kind: Kind | None, subject: str) -> None:
        desktop, digests = run.info().spec.desktop, {g.key: g.task for g in run.groups()}
        for result in results:
            self._job.check()
            if not result.succeeded:
                self._leave_out_failure(run.name, result, kind, subject)
                continue
            if (episode := run.with_steps(result)).damage:
                source = f"{run.name}/{result.id}"
                self._leave_out(source, kind, "its trajectory is damaged", episode.damage)
                continue
            task = Task.from_bytes(self._farm.blob(digests[result.group]), result.task_id)
            # Some tasks make up their instruction as they start.
            task = task.model_copy(update={"instruction": run.instruction(result)})
            self._add(from_episode(run.name, episode, task, desktop, kind))

    def _add(self, whole: Trajectory) -> None:
        """Keeps a successful trajectory, if a student can be trained on it."""
        source, kind = whole.source, whole.kind
        if whole.asks_user and not self._spec.agent.ask_user:
            return self._leave_out(source, kind, "it asks the user, and agent.ask_user is off")
        identity = digest_of(ascii([kind, whole.task.id, *(s.reply for s in whole.steps)]).encode())
        if not whole.steps:
            return self._leave_out(source, kind, "it took no action")
        if identity in self._seen:
            return self._leave_out(source, kind, "it repeats another")
        if words := self._notes.find_leak(whole):
            return self._leave_out(source, kind, "it gives the teacher's notes away", words)
        if kind == "gui" and not whole.asks_user:  # A replay would use an answer unasked.
            self._foldable.extend([whole])
        if not (shown := with_screenshots_for(self._spec.agent, whole)):
            return self._leave_out(source, kind, "it lacks screenshots")
        self._seen.add(identity)
        return self._keep(shown)

    def _keep(self, trajectory: Trajectory) -> None:
        targets = [step for step in trajectory.steps if step.is_target]
        kept = Kept(
            source=trajectory.source,
            task_id=trajectory.task.id,
            place=len(self._trajectories),
            rows=len(targets),
            cli_rows=sum(any(action.used_cli for action in step.actions) for step in targets),
        )
        self.kept[trajectory.kind].append(kept)
        self._trajectories.extend([trajectory])

    def _leave_out(
        self, source: str, kind: Kind | None, reason: str, detail: str | None = None
    ) -> None:
        self.left_out.append(LeftOut(source=source, kind=kind, reason=reason, detail=detail))

    def _leave_out_failure(self, run: str, result: Result, kind: Kind | None, subject: str) -> None:
        source = f"{run}/{result.id}"
        if result.score is None:
            self._leave_out(source, kind, f"{subject} was not scored", result.error)
        else:
            reason = f"{subject} did not succeed, and ended as {result.stop_reason}"
            self._leave_out(source, kind, reason, result.stop_detail)
