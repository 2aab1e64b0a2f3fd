"""The scheduler's side of a leased desktop: it adds an episode to a run, and relays the steps.

The run is never open. It counts as finished whenever its episodes have ended, and the next lease
takes it up again. So any number of clients can share one run, and a client that vanishes leaves
nothing running.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from deskfarm.agents.actions import checked
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, Forbidden, NotFound, Unparseable
from deskfarm.core.records import Group, RunRecord
from deskfarm.ledger.inbox import Inbox, InboxState
from deskfarm.protocol.leased_desktops import (
    DesktopGlance,
    DesktopId,
    DesktopRequest,
    DesktopState,
    Query,
    StepRequest,
)
from deskfarm.protocol.runs import Receipt, Submission, User
from deskfarm.scheduler import admission, plans
from deskfarm.scheduler.services import Services
from deskfarm.store.archive import ActiveRuns

_POLL_SECONDS = 1
_RESULT_POLL_SECONDS = 0.05
_QUERY_SECONDS = 180

_RENEWED = (
    "concurrency",
    "priority",
    "max_attempts",
    "max_cost",
    "approval_seconds",
    "policy",
    "judge",
)
"""As on resuming, the latest lease sets whatever cannot change a score."""


class LeasedDesktops:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._archive = services.runs.archive

    def lease(self, request: DesktopRequest, user: User) -> Receipt:
        spec, group, archive = request.spec, request.group, self._archive
        if not spec.name or spec.policy.kind != "client" or group.samples != 1:
            raise BadInput("a lease needs a run's name, policy.kind=client, and one sample")
        if archive.has(spec.name):
            _check_owner(spec.name, archive.record(spec.name).owner, user)
        if group.regraded or (group.branch and (request.plan or archive.plan(spec.name))):
            raise BadInput("a lease cannot be regraded, nor restored in a run that has a plan")
        [episode] = group.episode_ids()
        # Before the episode exists, since an attempt that finds no inbox fails.
        self._services.live.inbox(spec.name, episode).open(user.name, request.patience)
        if not archive.has(spec.name):
            submission = Submission(
                spec=spec, groups=[group], left_out=request.left_out, versions=request.versions
            )
            try:
                receipt = self._services.submissions.submit(submission, user)
            except BadInput:
                if not archive.has(spec.name):  # Or else another client has just made the run.
                    raise
            else:
                plans.admit(archive, archive.record(spec.name), request.plan, group)
                return receipt
        return self._add_episode(archive.record(spec.name), request, user)

    def state(self, run: str, episode: str, user: User, wait: float) -> DesktopState:
        """The desktop's state, after up to `wait` seconds for it to be ready or to end."""
        inbox = self._inbox(run, episode, user)
        state = _wait_for(inbox, user, wait, lambda state: state.status in ("ready", "ended"))
        if state.status != "ended":
            return DesktopState(phase=state.status, waiting=state.waiting, sight=state.response)
        response, result = state.response, self._archive.result(run, episode)
        if result is None and state.episode_state == "cancelled":
            cause = self._services.runs.progress(run).stopped
            result = self._group(run, episode).result(episode, "cancelled", error=cause)
        # An attempt responds only when it wants another step, so the last step is only stored.
        if result and response and (steps := self._archive.episode(run, result).steps):
            last = steps[-1]
            seen = {"screenshot": last.screenshot, "results": last.actions, "slip": last.slip}
            response = response.model_copy(update={"step": len(steps), **seen})
        return DesktopState(phase="ended", sight=response, result=result)

    def heartbeat(self, desktops: Sequence[DesktopId], user: User) -> list[DesktopGlance]:
        """The desktops' phases. Another user's desktop is neither kept nor told of."""
        return [
            DesktopGlance(phase=state.status, waiting=state.waiting)
            if state.owner in (None, user.name)
            else DesktopGlance(phase="ended")
            for state in self._services.live.glance(desktops, user.name)
        ]

    def send(self, run: str, episode: str, request: StepRequest, user: User) -> None:
        """Pass a step to the attempt. A step for an ended desktop is dropped, as its state
        shows.
        """
        inbox, agent = self._inbox(run, episode, user), self._archive.record(run).spec.agent
        # A client has a shell even beside a kernel. The gate keeps it to the run's mode.
        shell = agent.model_copy(update={"mode": "hybrid"})
        try:
            actions = [checked(a, shell if a.name == "bash" else agent) for a in request.actions]
        except Unparseable as error:
            raise BadInput(f"step {request.step}: {error}") from error
        if inbox.send(request.model_copy(update={"actions": actions})):
            return
        state = inbox.read()
        if state.status == "starting":
            raise BadInput(f"the desktop of {episode} is still starting")
        if state.status != "ended" and state.owner:
            raise BadInput(
                f"step {request.step} was not run: the next step of {episode} is "
                f"{state.requested_step + 1}. Does something else drive it too?"
            )

    def query(self, run: str, episode: str, query: Query, user: User) -> bytes | None:
        """What the attempt finds, or None if that is nothing, or the desktop is not ready."""
        inbox, query_id = self._inbox(run, episode, user), secrets.token_hex(8)
        if query.about == "file" and self._archive.record(run).spec.agent.mode == "gui":
            raise BadInput("agent.mode=gui lets a client read no files")
        inbox.post_query(query_id, query)
        state = _wait_for(
            inbox,
            user,
            _QUERY_SECONDS,
            lambda state: query_id not in state.queries or state.status != "ready",
        )
        answer = inbox.take_answer(query_id)
        if answer is None and state.status == "ready":
            raise BadInput(f"{episode} did not show its {query.about} in {_QUERY_SECONDS} s")
        if answer and answer.error:
            raise BadInput(f"{episode}: {answer.error}")
        if answer and answer.data is None and query.about == "file":
            raise NotFound(f"{episode} has no file {query.path}")
        return answer.data if answer else None

    def release(self, run: str, episode: str, user: User) -> None:
        self._inbox(run, episode, user).release()

    def _add_episode(self, record: RunRecord, request: DesktopRequest, user: User) -> Receipt:
        services, name, spec, group = self._services, record.name, request.spec, request.group
        _check_owner(name, record.owner, user)
        if record.regraded:
            raise BadInput(f"the run {name} is a regrade, and takes no more episodes")
        receipt = services.submissions.plan(Submission(spec=spec, groups=record.groups), user)
        limits.check_episodes(receipt.kept + receipt.remaining + 1)
        if spec.judge != record.spec.judge:
            admission.check_judge(spec, services.settings)
        admission.check_cap(name, spec, services.runs.progress(name).cost)
        resolved = services.submissions.admit(record, [group])
        with services.ledger.locked(name) if spec.samples > record.spec.samples else nullcontext():
            plans.admit(self._archive, record, request.plan, group)
        known = self._archive.group(record, group.key) or self._archive.add_group(name, group)
        if known != group:
            raise BadInput(f"the run {name} has another group with the key {group.key}")

        def renewal(record: RunRecord) -> dict[str, object]:
            renewed = {key: getattr(spec, key) for key in _RENEWED}
            renewed["samples"] = max(spec.samples, record.spec.samples)  # Another may raise them.
            return {
                "spec": record.spec.model_copy(update=renewed),
                "provenance": record.provenance | resolved.provenance,
                "has_branches": record.has_branches or group.branch is not None,
            }

        if record.model_copy(update=renewal(record)) != record:
            record = services.runs.rewrite(name, renewal)
        if self._archive.result(name, group.episode_ids()[0]) is None:
            self._archive.forget_progress(name)
            services.runs.load(name)  # The ledger must have the run's other episodes.
            services.ledger.start(record, [group], [])
            ActiveRuns(services.store, services.settings.farm).add(name)
        return receipt.model_copy(update={"warnings": list(resolved.warnings)})

    def _inbox(self, run: str, episode: str, user: User) -> Inbox:
        """The store is read only if there is no inbox, so that its outage times out no client."""
        inbox = self._services.live.inbox(run, episode)
        owner = inbox.read().owner
        if owner is None:
            self._group(run, episode)
            owner = self._archive.record(run).owner
        _check_owner(run, owner, user)
        return inbox

    def _group(self, run: str, episode: str) -> Group:
        record = self._archive.record(run)
        group = self._archive.group(record, episode.removesuffix(".0"))
        if record.spec.policy.kind != "client" or not group or [episode] != group.episode_ids():
            raise NotFound(f"the run {run} has no leased desktop {episode}")
        return group


def _check_owner(run: str, owner: str, user: User) -> None:
    """Not even an admin may drive a desktop, since its steps are recorded as the owner's."""
    if user.name != owner:
        raise Forbidden(f"the run {run} is {owner}'s: only they may drive its desktops")


def _wait_for(
    inbox: Inbox, user: User, seconds: float, condition: Callable[[InboxState], bool]
) -> InboxState:
    deadline = time.monotonic() + seconds
    while (
        not condition(state := inbox.read(user.name)) and (left := deadline - time.monotonic()) > 0
    ):
        inbox.wait(state, min(left, _RESULT_POLL_SECONDS if state.is_finished else _POLL_SECONDS))
    return state
