"""How a regrade's scores differ from those of its source."""

from collections.abc import Iterable

from deskfarm.core.errors import Diverged
from deskfarm.core.model import Model
from deskfarm.core.records import Result
from deskfarm.core.regrading import NOT_PLAYED_OUT

_OF_A_REPLAY = f"{Diverged.cause}:"


class ScoreChange(Model):
    """An episode that a regrade scored differently."""

    episode: str
    before: float | None
    """None if the old grader failed."""
    after: float | None
    """None if the new grader failed."""


class ScoreChanges(Model):
    """What a regrade has found so far, in the order of task and sample."""

    changed: list[ScoreChange]
    unchanged: int
    diverged: dict[str, str]
    """Why each of these episodes could not be brought to its recorded end. They have no score."""
    unplayed: list[str]
    """The episodes that the source never played to their end. They have no score either."""


def score_changes(source: Iterable[Result], regrade: Iterable[Result]) -> ScoreChanges:
    """An episode that was cancelled, or met a fault of the farm, is only in the run's report."""
    before = {result.id: result.score for result in source}
    results = sorted({r.id: r for r in regrade}.values(), key=lambda r: (r.task_id, r.sample, r.id))
    graded = [r for r in results if r.may_be_regraded]
    changed = [
        ScoreChange(episode=r.id, before=before.get(r.id), after=r.score)
        for r in graded
        if r.score != before.get(r.id)
    ]
    errors = {r.id: r.error for r in results if r.error and r.error.startswith(_OF_A_REPLAY)}
    return ScoreChanges(
        changed=changed,
        unchanged=len(graded) - len(changed),
        diverged={id_: why for id_, why in errors.items() if not why.endswith(NOT_PLAYED_OUT)},
        unplayed=[id_ for id_, why in errors.items() if why.endswith(NOT_PLAYED_OUT)],
    )
