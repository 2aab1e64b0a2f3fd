"""The workers' side of the ledger. Only the holder of a live lease can end an episode.

A commit has three parts: seal the result under the lease, write it to the store, announce it.
Once sealed it belongs to the ledger, so if its worker dies the reaper finishes the other two.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from deskfarm.core.costs import Cap
from deskfarm.core.errors import Revoked
from deskfarm.core.records import Group, Result
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.scripts import Scripts, for_feed, present
from deskfarm.store.archive import Archive

MAX_LOSSES = 10
"""An episode that has lost this many workers or desktops is taken to be what kills them."""

PAUSE_SECONDS = 5

STALL_SECONDS = 900
"""A run stops when outages have put its episodes back for this long, and none has ended."""

HeartbeatReply = Literal["revoked", "given_back", "watched"]
"""The lease is lost, a client has given its desktop back, or someone is watching the attempt."""


@dataclass(frozen=True)
class Lease:
    """One attempt's hold on an episode. It expires unless the worker's heartbeat renews it."""

    run: str
    episode: str
    attempt: str

    @property
    def ticket(self) -> str:
        return f"{self.run}/{self.episode}"


@dataclass(frozen=True)
class Claim:
    """What a worker gets with a lease: the episode's settings, and its history so far."""

    lease: Lease
    spec: RunSpec
    group: Group
    attempts: int
    """How many attempts have begun, this one included."""
    faults: int = 0
    """How many attempts count against `max_attempts`."""
    losses: int = 0
    """How many attempts lost their worker, or were evicted."""
    retry_cost: float = 0

    @property
    def may_be_lost_again(self) -> bool:
        return self.losses + 1 < MAX_LOSSES


@dataclass(frozen=True)
class Heartbeat:
    """What a worker's heartbeat reports of one attempt."""

    step: int = 0
    waiting: str | None = None
    cost: float = 0


@lru_cache(maxsize=64)
def _spec_from(text: str) -> RunSpec:
    return RunSpec.model_validate_json(text)


class Leases:
    def __init__(self, scripts: Scripts, archive: Archive, seconds: float) -> None:
        self._scripts = scripts
        self._archive = archive
        self.seconds = seconds

    def claim(self, ticket: str) -> Claim | None:
        """Lease an offered episode. None if the offer was withdrawn, or another worker took it."""
        attempt = secrets.token_hex(12)
        reply = self._scripts.call("claim", ticket=ticket, attempt=attempt, seconds=self.seconds)
        if reply is None:
            return None
        run, episode = ticket.split("/")
        spec = _spec_from(reply.pop("spec"))
        group = Group.model_validate_json(reply.pop("group"))
        return Claim(Lease(run, episode, attempt), spec, group, **reply)

    def beat(
        self,
        worker: str,
        slots: int,
        heartbeats: Mapping[Lease, Heartbeat],
        *,
        draining: bool = False,
    ) -> dict[Lease, HeartbeatReply]:
        """Renew a worker and all its leases."""
        leases = [
            present(ticket=lease.ticket, attempt=lease.attempt, **vars(heartbeat))
            for lease, heartbeat in heartbeats.items()
        ]
        worker_args = {"worker": worker, "slots": slots, "draining": draining}
        replies = self._scripts.call("beat", leases=leases, seconds=self.seconds, **worker_args)
        return {lease: replies[lease.attempt] for lease in heartbeats if lease.attempt in replies}

    def spend(self, lease: Lease, cost: float) -> Cap | None:
        """Count all that the attempt has spent, and return its nearest cap. Raises `Revoked`."""
        reply = self._scripts.call("spend", ticket=lease.ticket, attempt=lease.attempt, cost=cost)
        if reply is False:
            raise Revoked("the attempt was cancelled, or lost its lease")
        return Cap(**reply) if reply else None

    def park(self, lease: Lease) -> None:
        """Have an episode that has not begun wait, in no slot, until Google Drive is free."""
        self._scripts.call("park", ticket=lease.ticket, attempt=lease.attempt)

    def release(
        self,
        lease: Lease,
        *,
        fault: bool = False,
        loss: bool = False,
        pause: str | None = None,
        unusable: str | None = None,
        cost: float = 0,
    ) -> None:
        """Queue the episode again.

        `fault` spends an attempt. `pause` holds up its run, and `unusable` stops it, with a cause.
        """
        self._scripts.call(
            "release",
            ticket=lease.ticket,
            attempt=lease.attempt,
            fault=fault,
            loss=loss,
            cause=pause,
            unusable=unusable,
            cost=cost,
            seconds=PAUSE_SECONDS,
            stall_seconds=STALL_SECONDS,
        )

    def commit(self, lease: Lease, result: Result) -> bool:
        """Store the result, or return False if the lease has expired. It is safe to repeat."""
        sealed = {"result": result.model_dump_json(), "cost": result.usage.cost}
        if not self._scripts.call("seal", ticket=lease.ticket, attempt=lease.attempt, **sealed):
            return False
        self._publish(lease, result)
        return True

    def reap(self) -> None:
        """Take back the leases and offers that have expired."""
        for orphan in self._scripts.call("reap", max_losses=MAX_LOSSES, seconds=self.seconds):
            if "result" in orphan:
                result = Result.model_validate_json(orphan["result"])
            else:
                result = Group.model_validate_json(orphan["group"]).result(
                    orphan["id"],
                    "failed",
                    error=f"worker: {MAX_LOSSES} workers were lost while they ran this episode",
                    attempts=orphan["attempts"],
                    retry_cost=orphan["cost"],
                )
            self._publish(Lease(orphan["run"], orphan["id"], orphan["attempt"]), result)

    def _publish(self, lease: Lease, result: Result) -> None:
        stored = for_feed(self._archive.commit(lease.run, result))
        holder = {"ticket": lease.ticket, "attempt": lease.attempt}
        is_announced = self._scripts.call("announce", result=stored, **holder)
        # A write can come so late that its run was deleted, and the next of that name would own it.
        if not is_announced and not self._archive.has(lease.run):
            self._archive.delete(lease.run)
