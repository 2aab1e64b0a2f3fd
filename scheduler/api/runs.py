"""The routes of runs, and of their approval requests.

Any user may read every run, and change only their own. Every route is safe to repeat.
"""

from datetime import UTC, datetime
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, Query

from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.names import EpisodeId, Name
from deskfarm.core.permissions import Decision
from deskfarm.core.records import Attempt, Episode, Explanation, Group
from deskfarm.protocol.runs import (
    EXPLANATIONS_PER_BATCH,
    ApprovalAnswer,
    ApprovalRequest,
    Deletion,
    FeedPage,
    Progress,
    Receipt,
    RunInfo,
    Submission,
)
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.plans import expected_groups
from deskfarm.scheduler.runs import FEED_START
from deskfarm.scheduler.services import Services

Cursor = Annotated[str, Query(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")]

Wait = Annotated[float, Query(ge=0, le=20)]

_FOLLOWERS = 1024
"""A follower holds a thread while it waits. On the API's own 40, followers would crowd out every
other request."""


def run_reading_routes(services: Services) -> APIRouter:
    router, runs, followers = APIRouter(), services.runs, CapacityLimiter(_FOLLOWERS)

    @router.get("")
    def list_runs() -> list[RunInfo]:
        """List every run, oldest first."""
        return runs.all()

    @router.get("/{name}")
    def describe(name: Name) -> RunInfo:
        """Describe a run's settings, owner and progress."""
        return runs.info(name)

    @router.get("/{name}/feed")
    async def feed(name: Name, after: Cursor = FEED_START, wait: Wait = 0) -> FeedPage:
        """Read the results after the cursor `after`, waiting up to `wait` seconds for new ones.

        If Redis is lost, the feed repeats what it has announced, so keep results by `id`.
        """
        return await to_thread.run_sync(runs.page, name, after, wait, limiter=followers)

    @router.get("/{name}/groups")
    def read_groups(name: Name) -> list[Group]:
        """List a run's groups, whether or not their episodes have ended.

        What is left of a leased run's plan comes last, as a group under each task's own id.
        """
        return expected_groups(runs.archive, runs.archive.record(name))

    @router.get("/{name}/groups/{key}")
    def read_group(name: Name, key: Name) -> Group:
        """Read one group of a run."""
        return runs.group(name, key)

    @router.get("/{name}/episodes/{episode}")
    def read_episode(name: Name, episode: EpisodeId) -> Episode:
        """Read an episode that has ended, with its steps."""
        return runs.episode(name, episode)

    @router.get("/{name}/episodes/{episode}/attempts")
    def read_attempts(name: Name, episode: EpisodeId) -> list[Attempt]:
        """List an episode's attempts, oldest first.

        An attempt that is under way shows from about a second after the first request.
        """
        runs.progress(name)
        live, ended = services.live.watch(name, episode), runs.archive.attempts(name, episode)
        return [*ended, live] if live and all(live.id != a.id for a in ended) else ended

    @router.get("/{name}/explanations")
    def read_explanations(name: Name) -> list[Explanation]:
        """List the newest sentence that a judge has written of each episode."""
        runs.archive.record(name)
        return list(runs.archive.explanations(name).values())

    return router


def run_writing_routes(services: Services) -> APIRouter:
    router, runs, submissions = APIRouter(), services.runs, services.submissions

    @router.post("")
    def submit(submission: Submission, user: Caller, dry_run: bool = False) -> Receipt:
        """Start or resume a run whose tasks are uploaded, or with `dry_run` only check it."""
        return (submissions.plan if dry_run else submissions.submit)(submission, user)

    @router.post("/{name}/groups")
    def add_groups(name: Name, groups: list[Group], user: Caller) -> list[str]:
        """Add groups to an open run, and return warnings of tasks that need what it lacks."""
        return submissions.add(name, groups, user)

    @router.delete("/{name}/groups/{key}/trajectories", status_code=204)
    def discard(name: Name, key: Name, user: Caller) -> None:
        """Delete the trajectories of a group's ended episodes, and keep their results."""
        runs.owned(name, user)
        services.janitor.discard(name, runs.group(name, key))

    @router.post("/{name}/episodes/{episode}/retry")
    def retry(name: Name, episode: EpisodeId, user: Caller) -> bool:
        """Queue a failed episode again, or return false if its run is not open or it is `final`."""
        runs.owned(name, user)
        return runs.retry(name, episode)

    @router.post("/{name}/explanations", status_code=204)
    def add_explanations(
        name: Name,
        explanations: Annotated[
            list[Explanation], Body(min_length=1, max_length=EXPLANATIONS_PER_BATCH)
        ],
        user: Caller,
    ) -> None:
        """Store a judge's sentences on up to 100 episodes that scored below 1."""
        runs.owned(name, user)
        for episode in (each.episode for each in explanations):
            if not ((result := runs.result(name, episode)) and result.fell_short):
                raise BadInput(f"the run {name} has no episode {episode} that scored below 1")
        runs.archive.add_explanations(name, explanations)

    @router.post("/{name}/close", status_code=204)
    def close(name: Name, user: Caller) -> None:
        """Close an open run, so that it finishes once its episodes have ended."""
        submissions.close(name, user)

    @router.post("/{name}/cancel")
    def cancel(name: Name, user: Caller) -> Progress:
        """Cancel every episode of a run that has not ended."""
        runs.owned(name, user)
        return runs.cancel(name, by=user.name)

    @router.delete("/{name}")
    def delete(name: Name, user: Caller) -> Deletion:
        """Delete a finished run, with its trajectories."""
        services.jobs.check_unneeded(runs.owned(name, user))
        runs.prepare_deletion(name)
        return Deletion(freed=services.janitor.delete([name]))

    return router


def approval_routes(services: Services) -> APIRouter:
    router, live = APIRouter(), services.live

    @router.get("")
    def list_approval_requests(run: Name | None = None) -> list[ApprovalRequest]:
        """List the commands that wait for approval, in one run or in all."""
        return live.approval_requests(run)

    @router.post("/{ask_id}")
    def decide(ask_id: Name, answer: ApprovalAnswer, user: Caller) -> Decision:
        """Approve or reject a command that waits, as its run's owner or an admin."""
        if held := next((held for held in live.approval_requests() if held.id == ask_id), None):
            services.runs.owned(held.run, user)
            decision = Decision(
                verdict="approved" if answer.approve else "rejected",
                by=user.name,
                at=datetime.now(UTC),
                note=answer.note,
            )
            if live.decide(held, decision) == decision:
                return decision
        raise NotFound(f"no action waits under {ask_id}: it may have been decided, or timed out")

    return router
