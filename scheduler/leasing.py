"""Leased desktops: an episode is added to a run, and its owner's moves go to its inbox.

The run is never open. It has finished whenever its episodes have, and the next lease takes it up
again, so any number of clients can share one, and a client that vanishes leaves nothing running.
"""

import time
from collections.abc import Callable

from deskfarm.agents.actions import checked
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, Forbidden, NotFound, Unparseable
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.inbox import Inbox, InboxState
from deskfarm.protocol.leases import DesktopRequest, DesktopState, StepRequest
from deskfarm.protocol.runs import Receipt, Submission, User
from deskfarm.scheduler import admission
from deskfarm.scheduler.services import Services
from deskfarm.store.archive import ActiveRuns

_LOOK_SECONDS = 1
_LAST_LOOK_SECONDS = 0.05
_SCREEN_SECONDS = 10


class Leasing:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._archive = services.runs.archive

    def lease(self, request: DesktopRequest, user: User) -> Receipt:
        spec, group, archive = request.spec, request.group, self._archive
        if not spec.name or spec.policy.kind != "client" or group.samples != 1:
            raise BadInput("a lease needs a run's name, policy.kind=client, and one sample")
        if archive.has(spec.name):
            _check_owner(spec.name, archive.record(spec.name).owner, user)
        [episode] = group.episode_ids()
        # Before the episode exists, since an attempt that finds no inbox fails.
        self._services.watching.inbox(spec.name, episode).open(user.name, request.patience)
        if not archive.has(spec.name):
            submission = Submission(spec=spec, groups=[group], versions=request.versions)
            try:
                return self._services.submissions.submit(submission, user)
            except BadInput:
                if not archive.has(spec.name):  # Or else another client has just made the run.
                    raise
        return self._extend(archive.record(spec.name), spec, group, user)

    def state(self, run: str, episode: str, user: User, wait: float) -> DesktopState:
        """Waits that long for the desktop to be ready, or to have ended."""
        inbox = self._inbox(run, episode, user)
        mail = _until(inbox, user, wait, lambda mail: mail.phase in ("ready", "ended"))
        if mail.phase != "ended":
            return DesktopState(phase=mail.phase, waiting=mail.waiting, sight=mail.sight)
        sight, result = mail.sight, self._archive.result(run, episode)
        if result is None and mail.state == "cancelled":
            cause = self._services.runs.progress(run).stopped
            result = self._group(run, episode).result(episode, "cancelled", error=cause)
        # An attempt shows a sight only to ask for a move, so the last is in its record alone.
        if result and sight and (steps := self._archive.episode(run, result).steps):
            last = {"screenshot": steps[-1].screenshot, "results": steps[-1].actions}
            sight = sight.model_copy(update={"step": len(steps), **last})
        return DesktopState(phase="ended", sight=sight, result=result)

    def send(self, run: str, episode: str, move: StepRequest, user: User) -> None:
        """A move for a desktop that has ended is dropped: its state says so."""
        inbox, agent = self._inbox(run, episode, user), self._archive.record(run).spec.agent
        # A client has a shell even beside a kernel. The gate keeps it to the run's mode.
        shell = agent.model_copy(update={"mode": "hybrid"})
        try:
            actions = [checked(a, shell if a.name == "bash" else agent) for a in move.actions]
        except Unparseable as error:
            raise BadInput(f"step {move.step}: {error}") from error
        if inbox.send(move.model_copy(update={"actions": actions})):
            return
        mail = inbox.read()
        if mail.phase == "starting":
            raise BadInput(f"the desktop of {episode} is still starting")
        if mail.phase != "ended" and mail.owner:
            raise BadInput(
                f"step {move.step} was not run: the next step of {episode} is {mail.sent + 1}. "
                "Does something else drive it too?"
            )

    def screen(self, run: str, episode: str, user: User) -> bytes | None:
        """As it is now. None if the desktop is not ready."""
        inbox = self._inbox(run, episode, user)
        inbox.ask_for_screen()
        mail = _until(
            inbox, user, _SCREEN_SECONDS, lambda m: not m.wants_screen or m.phase != "ready"
        )
        return inbox.screen() if mail.phase == "ready" and not mail.wants_screen else None

    def release(self, run: str, episode: str, user: User) -> None:
        self._inbox(run, episode, user).give_back()

    def _extend(self, record: RunRecord, spec: RunSpec, group: Group, user: User) -> Receipt:
        services, name = self._services, record.name
        _check_owner(name, record.owner, user)
        same = services.submissions.plan(Submission(spec=spec, groups=record.groups), user)
        limits.check_episodes(same.kept + same.remaining + 1)
        if spec.judge != record.spec.judge:
            admission.check_judge(spec, services.settings)
        admission.check_cap(name, spec, services.runs.progress(name).cost)
        settled = services.submissions.admit(record, [group])
        known = self._archive.group(record, group.key) or self._archive.add_group(name, group)
        if known != group:
            raise BadInput(f"the run {name} has another group with the key {group.key}")
        changes = {
            # As on resuming: its address and credential may have gone with an earlier farm.
            "spec": record.spec.model_copy(update={"judge": spec.judge, "max_cost": spec.max_cost}),
            "provenance": record.provenance | settled.provenance,
        }
        if (updated := record.model_copy(update=changes)) != record:
            self._archive.update(record := updated)
        if self._archive.result(name, group.episode_ids()[0]) is None:
            services.runs.progress(name)  # The ledger must have the run's other episodes.
            services.ledger.start(record, [group], [])
            ActiveRuns(services.store, services.settings.farm).add(name)
        return same.model_copy(update={"warnings": list(settled.warnings)})

    def _inbox(self, run: str, episode: str, user: User) -> Inbox:
        """While there is an inbox the store is not asked, so its outage silences no client."""
        inbox = self._services.watching.inbox(run, episode)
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
    """Not even an admin: an episode's steps are its owner's work."""
    if user.name != owner:
        raise Forbidden(f"the run {run} is {owner}'s: only they may drive its desktops")


def _until(
    inbox: Inbox, user: User, seconds: float, holds: Callable[[InboxState], bool]
) -> InboxState:
    deadline = time.monotonic() + seconds
    while not holds(mail := inbox.read(user.name)) and (left := deadline - time.monotonic()) > 0:
        inbox.wait(mail, min(left, _LAST_LOOK_SECONDS if mail.is_over else _LOOK_SECONDS))
    return mail
