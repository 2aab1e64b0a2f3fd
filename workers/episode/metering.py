"""Counts an attempt's cost reply by reply, and ends the attempt when a cap has been reached.

A request that has been sent is never given up for a cap: it would be paid for, and not be counted.
"""

from contextlib import suppress
from dataclasses import dataclass

from deskfarm.core.costs import AttemptCost, is_priced
from deskfarm.core.errors import Outage, PolicyUnusable, Revoked
from deskfarm.ledger.leases import Claim, Leases
from deskfarm.runtime.cancellation import CancelToken, Meter
from deskfarm.store.archive import Archive
from deskfarm.store.retrying import retry_outages
from deskfarm.workers.episode.recorder import Recorder


@dataclass
class AttemptMeter(Meter):
    claim: Claim
    leases: Leases
    archive: Archive
    recorder: Recorder
    cancel_token: CancelToken
    spent: float = 0

    def admit(self) -> None:
        try:
            cap = retry_outages(
                lambda: self.leases.spend(self.claim.lease, self.spent), self.cancel_token
            )
            if cap and cap.is_reached:
                raise Revoked(str(cap))
        except Revoked:
            # Whatever asked may be a task's own code, and catch the error.
            self.cancel_token.revoke()
            raise
        if cap and self._is_blind():
            raise PolicyUnusable(
                "the policy's replies do not say how many tokens they used, so max_cost cannot "
                "hold: have its server send `usage`, or leave max_cost out"
            )

    def charge(self, dollars: float) -> None:
        if not dollars:
            return
        self.spent += dollars
        lease = self.claim.lease
        cost = AttemptCost(episode=lease.episode, dollars=self.spent)
        self.archive.note_cost(lease.run, lease.attempt, cost)
        with suppress(Outage, Revoked):  # The next request meets it too.
            self.leases.spend(lease, self.spent)

    def _is_blind(self) -> bool:
        usage = self.recorder.usage
        if usage.input_tokens or usage.output_tokens or not is_priced(self.claim.spec.policy):
            return False
        return self.recorder.has_called_model
