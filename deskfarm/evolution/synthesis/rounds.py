"""In one round of synthesis, writers draft tasks and each draft is accepted or rejected."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from deskfarm.client import Job
from deskfarm.client.job_runs import play_each
from deskfarm.core.driving import REPLAY_STEPS
from deskfarm.core.errors import BadInput, Damaged, DeskfarmError
from deskfarm.core.model import Model
from deskfarm.core.names import name_for
from deskfarm.core.spec import AgentSpec
from deskfarm.core.task import Task
from deskfarm.evolution.synthesis.encoder import Encode
from deskfarm.evolution.synthesis.overlap import HeldOut, Match
from deskfarm.evolution.synthesis.spec import SynthesizeSpec
from deskfarm.evolution.synthesis.writer import Files, WriterTask, drafts_in, write_draft
from deskfarm.tasks import LoadedTask, authoring

Reason = Literal["nothing_written", "invalid", "instruction", "file", "trial", "repeat"]


class Verdict(Model):
    id: str
    written_by: str
    """The writer, as `RUN/EPISODE`."""
    instruction: str | None = None
    match: Match | None = None
    """The nearest held-out task, for any draft that could be read."""
    reason: Reason | None = None
    """Why the draft was rejected, or None if it was accepted."""
    detail: str | None = None


@dataclass
class Round:
    spec: SynthesizeSpec
    job: Job
    number: int
    folder: Path
    """When the round ends, this folder holds the accepted bundles."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    _candidates: dict[str, LoadedTask] = field(default_factory=dict)

    def write(self, writer_tasks: Sequence[WriterTask]) -> None:
        by_id = {each.errand.task.id: each for each in writer_tasks}
        errands = {id_: each.errand for id_, each in by_id.items()}
        run, results = play_each(self.job, f"write-{self.number}", self.spec.run(), errands)
        if results and all(result.status == "failed" for result in results):
            # A round that is saved is never played again, and the next would fare no better.
            raise DeskfarmError(
                f"every episode of {run.name} failed, as in: {results[0].error}. "
                "Running the job again retries them"
            )
        for result in results:
            name, episode = by_id[result.group].application, f"{run.name}/{result.id}"
            try:
                drafts, damage = drafts_in(run.outputs(result), name), None
            except Damaged as error:
                drafts, damage = {}, str(error)
            for id_, files in drafts.items():
                self._add_draft(id_, files, name, episode)
            if not drafts:
                grade = run.grade(result)
                why = result.error or (grade and grade.output) or f"ended as {result.stop_reason}"
                self.verdicts[result.id] = Verdict(id=result.id, written_by=episode)
                self._reject(result.id, "nothing_written", damage or why)

    def check_overlap(self, held_out: HeldOut) -> None:
        for match in held_out.nearest([loaded.task for loaded in self._candidates.values()]):
            self._update_verdict(match.task_id, match=match)
            if match.overlap:
                self._reject(match.task_id, match.overlap, str(match))

    def try_on_desktops(self) -> None:
        """Run the trials of `deskfarm tasks check`. A second attempt rules out bad luck."""
        base = self.spec.run(agent=AgentSpec(max_steps=REPLAY_STEPS, max_images=0), max_attempts=2)
        for solution, trial, covered in authoring.validation_runs(
            base, list(self._candidates.values())
        ):
            tasks = {each.task.id: each for each in covered if each.task.id in self._candidates}
            if not tasks:
                continue
            part = f"solve-{self.number}-{solution}" if solution else f"set-up-{self.number}"
            run, results = play_each(self.job, name_for(part), trial, tasks)
            for result in results:
                for problem in authoring.problems([(solution, run.name, result)]):
                    self._reject(result.task_id, "trial", problem)

    def drop_repeats(self, accepted: Sequence[Task], encode: Encode) -> None:
        """Call this last, so that a draft which fails never displaces a similar, sound one."""
        tasks = [*accepted, *(loaded.task for loaded in self._candidates.values())]
        embeddings = encode([task.instruction for task in tasks])
        kept = list(range(len(accepted)))
        for index in range(len(accepted), len(tasks)):
            earlier = [embeddings[n] for n in kept]
            at, similarity = embeddings[index].nearest(earlier) if earlier else (0, 0)
            if similarity >= self.spec.repeat_threshold:
                self._reject(tasks[index].id, "repeat", f"it repeats {tasks[kept[at]].id}")
            else:
                kept.append(index)

    def _add_draft(self, id_: str, files: Files, application: str, episode: str) -> None:
        if id_ in self.verdicts:
            return
        self.verdicts[id_] = Verdict(id=id_, written_by=episode)
        try:
            self._candidates[id_] = loaded = write_draft(files, application, self.folder / id_)
            self._update_verdict(id_, instruction=loaded.task.instruction)
        except BadInput as error:
            self._reject(id_, "invalid", str(error).replace(f"{self.folder}/", ""))

    def _reject(self, id_: str, reason: Reason, detail: str) -> None:
        self._update_verdict(id_, reason=reason, detail=detail)
        self._candidates.pop(id_, None)
        shutil.rmtree(self.folder / id_, ignore_errors=True)

    def _update_verdict(self, id_: str, **changes: object) -> None:
        self.verdicts[id_] = self.verdicts[id_].model_copy(update=changes)
