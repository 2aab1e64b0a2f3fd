"""Finds the record of an episode, to start from it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deskfarm.client.run import Run
from deskfarm.core.errors import Damaged, NotFound
from deskfarm.core.names import suggest
from deskfarm.core.records import Attempt, Group
from deskfarm.core.task import Task
from deskfarm.tasks import LoadedTask


@dataclass(frozen=True)
class RecordedEpisode:
    id: str
    group: Group
    attempt: Attempt


def find_recorded(run: Run, episode: str) -> RecordedEpisode:
    """Raises `NotFound` or `Damaged`. A task's id stands for its first sample."""
    known = {each: group for group in run.groups() for each in group.episode_ids()}
    found = next((each for each in (episode, f"{episode}.0") if each in known), None)
    if found is None:
        hint = suggest(episode, list(known)[:5000])
        raise NotFound(f"the run {run.name} has no episode {episode}{hint}")
    # The attempt that was scored, or else the last that took a step.
    attempts = sorted(run.attempts(found), key=lambda a: (a.grade is not None, bool(a.steps)))
    with suppress(NotFound):  # It has not ended.
        if (ended := run.episode(found)).damage:
            raise Damaged(f"{found} of {run.name} cannot be replayed: {ended.damage}")
        if ended.status == "scored":
            attempts = [attempt for attempt in attempts if attempt.id == ended.attempt]
    if not attempts:
        raise NotFound(f"{found} of {run.name} has no trajectory: it never ran, or was discarded")
    return RecordedEpisode(found, known[found], attempts[-1])


def stored_task(run: Run, group: Group) -> LoadedTask:
    """A group's task as the farm stored it, whose files are there already."""
    return LoadedTask(Task.from_bytes(run.blob(group.task), group.task), Path(group.key))
