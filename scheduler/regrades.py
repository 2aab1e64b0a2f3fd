"""Refuses a regrade whose scores would not be those of the episodes that were played."""

from collections.abc import Iterator, Sequence

from deskfarm import desktops
from deskfarm.core import regrading
from deskfarm.core.assets import AssetPin
from deskfarm.core.errors import BadInput
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.task import Task
from deskfarm.desktops.isolation.survey import WAIVED
from deskfarm.protocol.runs import Submission
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.scheduler.contexts import SHORT
from deskfarm.scheduler.plans import expected_groups
from deskfarm.scheduler.resolution import ResolvedSubmission, resolve
from deskfarm.scheduler.runs import Runs
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import assets
from deskfarm.tasks.mending import changes_beyond_grading

_LISTED = 10
_OF_THE_PLAYING = ("weights", "prompt")
"""The digests of a provenance that a regrade takes from its source."""
_MAY_CHANGE = {"task", "domain", "regraded", "format_version"}


class Regrades:
    def __init__(self, runs: Runs, store: Store, settings: Settings) -> None:
        self._runs = runs
        self._store = store
        self._settings = settings

    def resolve(self, submission: Submission) -> ResolvedSubmission:
        """Raises `BadInput`. The graders and downloads are the newest, and the disk is the same."""
        source = self._source(submission)
        regrading.check_settings(source.name, source.spec, submission.spec)
        played = {group.key: group for group in expected_groups(self._runs.archive, source)}
        for group in submission.groups:
            if group.key not in played or _episodes(played[group.key]) != _episodes(group):
                raise BadInput(f"the run {source.name} has no such group as {group.key}")
        desktop = desktops.admit(submission.spec, self._settings).desktop
        disk = (
            {desktop.image: AssetPin(digest=desktop.image_digest)} if desktop.image_digest else {}
        )
        resolved = resolve(submission, self._store, self._settings, disk.get)
        self._check_tasks(source, played, resolved)
        self._check_trajectories(source, submission)
        provenance = _of_the_playing(source.provenance) | resolved.provenance
        return resolved.model_copy(update={"provenance": provenance})

    def _source(self, submission: Submission) -> RunRecord:
        origin = submission.regraded
        if not origin or submission.open or any(g.regraded != origin for g in submission.groups):
            raise BadInput("a regrade is not open, and all its groups come from one run")
        source = self._runs.archive.record(origin.run)
        if source.created != origin.created:
            raise BadInput(f"the run {origin.run} was deleted, and another has its name")
        if submission.spec.name == source.name:
            raise BadInput(f"name={source.name}: a regrade is a new run, so give it a new name")
        if not self._runs.progress(source.name).finished:
            raise BadInput(f"the run {source.name} is still running: wait for it, or cancel it")
        return source

    def _check_tasks(self, source: RunRecord, played: dict[str, Group], new: Submission) -> None:
        blobs = Blobs(self._store)
        digests = dict.fromkeys((played[group.key].task, group.task) for group in new.groups)
        pairs = [(blobs.load(Task, a), blobs.load(Task, b)) for a, b in digests if a != b]
        tasks = [task for task, _ in pairs]
        before, after = (
            assets.with_checkouts(self._settings, spec, tasks, self._store, CancelToken())
            for spec in (source.spec, new.spec)
        )
        problems = [
            f"task {old.id}: its {' and its '.join(parts)} changed"
            for old, mended in pairs
            if (
                parts := changes_beyond_grading(
                    old, mended, blobs, old_settings=before, new_settings=after
                )
            )
        ]
        if problems:
            raise BadInput(
                f"only graders may change in a regrade, since the agent of {source.name} met all "
                f"the rest:\n{_listed(problems)}\nPut that back, or leave the task out with "
                "tasks.exclude_ids. To mend a file that set-up uses too, give the grader a copy."
            )

    def _check_trajectories(self, source: RunRecord, new: Submission) -> None:
        """An episode that the regrade has already scored needs its trajectory no more."""
        archive, name = self._runs.archive, new.spec.name
        kept = set(archive.trajectories.episodes(source.name))
        for episode in _episode_ids(new.groups):
            result = None if episode in kept else archive.result(source.name, episode)
            if result and result.may_be_regraded:
                regraded = archive.result(name, episode) if name else None
                if not (regraded and regraded.status == "scored"):
                    raise BadInput(
                        f"the trajectory of {episode} of {source.name} was discarded, so it cannot "
                        f"be graded again: add tasks.exclude_ids=[{result.task_id}]"
                    )


def _episodes(group: Group) -> dict[str, object]:
    return group.model_dump(exclude=_MAY_CHANGE)


def _episode_ids(groups: Sequence[Group]) -> Iterator[str]:
    return (episode for group in groups for episode in group.episode_ids())


def _of_the_playing(source: Provenance) -> Provenance:
    return Provenance(
        digests={part: source.digests[part] for part in _OF_THE_PLAYING if part in source.digests},
        deviations=[each for each in source.deviations if each.startswith((WAIVED, SHORT))],
    )


def _listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    return "\n".join(f"  {line}" for line in [*lines[:_LISTED], *more])
