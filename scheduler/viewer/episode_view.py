"""All that the viewer shows of one episode, whether it has ended or not."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from deskfarm.actions.pointer import Mark, marks
from deskfarm.analysis.diagnosis import diagnosed
from deskfarm.core.actions import Action
from deskfarm.core.errors import NotFound
from deskfarm.core.model import Model
from deskfarm.core.names import suggest
from deskfarm.core.origins import BranchPoint
from deskfarm.core.person import is_a_persons
from deskfarm.core.records import Attempt, Explanation, Group, Result, RunRecord
from deskfarm.core.task import Task
from deskfarm.protocol.runs import ApprovalRequest
from deskfarm.scheduler.services import Services
from deskfarm.scheduler.viewer.rows import Outcome, outcome_of
from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs


class Screen(Model):
    width: int
    height: int


class EpisodeView(Model):
    created: datetime
    """When its run was made, which tells that from a later run of the same name."""
    owner: str
    is_a_persons: bool
    """Whether it is a desktop that its owner drives, or drove, from the viewer."""
    is_a_clients: bool
    """Whether a person or a program drove it, so that it has no policy for a branch to keep."""
    task_id: str
    instruction: str
    domain: str
    sample: int
    samples: int
    sweep: str | None
    branch: BranchPoint | None
    screen: Screen
    sees_screen: bool
    outcome: Outcome | Literal["running", "queued"]
    waiting: str | None
    ask: ApprovalRequest | None
    result: Result | None
    explanation: Explanation | None
    attempts: list[Attempt]
    """Oldest first, without their token ids, logprobs and opaque reasoning."""
    marks: dict[str, list[list[Mark]]]
    """By attempt, and then by step."""


_EACH = "__all__"
_UNSHOWN = {"token_ids", "logprobs", "opaque_reasoning"}
OMITTED_FIELDS = {"attempts": {_EACH: {"steps": {_EACH: {"calls": {_EACH: _UNSHOWN}}}}}}


def episode_view(
    services: Services, run: str, episode: str, explanation: Explanation | None
) -> EpisodeView:
    archive = services.runs.archive
    record = archive.record(run)
    group, spec = _group_of(archive, record, episode), record.spec
    # Read in the order that they are written, so that an episode never ends without its attempt.
    progress = services.runs.progress(run)
    live = services.live.watch(run, episode)
    result = services.runs.result(run, episode)
    attempts = archive.attempts(run, episode)
    if live and all(live.id != attempt.id for attempt in attempts):
        attempts.append(live)
    if result:
        steps = next((each.steps for each in attempts if each.id == result.attempt), [])
        result = diagnosed(result, steps)
    held = next((running for running in progress.episodes if running.id == episode), None)
    unended = "cancelled" if progress.finished else "running" if live or held else "queued"
    ask = next(
        (ask for ask in services.live.approval_requests(run) if ask.episode == episode), None
    )
    size = (spec.desktop.width, spec.desktop.height)
    # Some tasks have their instruction only once they are set up.
    told = next((each.instructions for each in reversed(attempts) if each.instructions), None)
    return EpisodeView(
        created=record.created,
        owner=record.owner,
        is_a_persons=is_a_persons(spec),
        is_a_clients=spec.policy.kind == "client",
        task_id=group.task_id,
        instruction=told[0] if told else Blobs(services.store).load(Task, group.task).instruction,
        domain=group.domain,
        sample=int(episode.rpartition(".")[2]),
        samples=group.samples,
        sweep=spec.sweep,
        branch=group.branch,
        screen=Screen(width=size[0], height=size[1]),
        sees_screen=spec.agent.max_images > 0,
        outcome=outcome_of(result) if result else unended,
        waiting=held.waiting if held else progress.paused,
        ask=ask,
        result=result,
        explanation=explanation,
        attempts=attempts,
        marks={attempt.id: marks(_actions(attempt, ask), size) for attempt in attempts},
    )


def _actions(attempt: Attempt, ask: ApprovalRequest | None) -> Iterator[Sequence[Action]]:
    """A held action is drawn too, once the screen that it was chosen on has been published."""
    yield from (step.actions for step in attempt.steps)
    if ask and attempt.running and ask.step == len(attempt.steps) + 1:
        yield [ask.action]


def _group_of(archive: Archive, record: RunRecord, episode: str) -> Group:
    key = episode.rpartition(".")[0]
    group = archive.group(record, key)
    if group is None or episode not in group.episode_ids():
        known = [f"{other.key}.0" for other in record.groups[:5000]]
        raise NotFound(f"the run {record.name} has no episode {episode}{suggest(episode, known)}")
    return group
