"""The agent of a leased desktop, whose turns a client sends through the episode's inbox.

Once the client has seen a desktop, no other can take its place, so the attempt is never repeated.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from deskfarm.agents import Observation, Turn
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import Abandoned, DesktopLost, Outage
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.inbox import Inbox, InboxState
from deskfarm.protocol.leases import StepRequest, StepResponse
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.blobs import Blobs
from deskfarm.store.retrying import retry_outages
from deskfarm.workers.episode.recorder import Recorder

_LOOK_SECONDS = 1


@dataclass
class RemoteClient:
    """The client, as one attempt knows it."""

    inbox: Inbox
    attempt: str
    spec: RunSpec
    blobs: Blobs
    trajectory: Recorder
    cancel_token: CancelToken
    _step: int = field(default=0, init=False)

    def check(self) -> InboxState:
        """Raises unless the client still waits for this attempt."""
        mail = retry_outages(self.inbox.read, self.cancel_token)
        if mail.owner is None or mail.attempt not in (None, self.attempt):
            self.trajectory.can_repeat = False
            raise DesktopLost(
                "no client has leased it, or Redis has lost the lease"
                if mail.owner is None
                else "the worker that held the leased desktop was lost or stopped"
            )
        if mail.given_back:
            raise Abandoned("it gave the desktop back before the episode had ended")
        if mail.silence > mail.patience:
            raise Abandoned(f"nothing was heard from it for {mail.patience:g} s")
        return mail

    @contextmanager
    def driving(self, desktop: Desktop) -> Iterator[Callable[[str], "ClientAgent"]]:
        """Gives what makes an agent for an instruction."""
        self.trajectory.can_repeat = False
        try:
            yield partial(ClientAgent, self, desktop)
        finally:
            with suppress(Outage):  # It only makes the client look for the result more often.
                self.inbox.finish(self.attempt)

    def exchange(self, desktop: Desktop, instruction: str, seen: Observation) -> StepRequest:
        """Show the client how things stand, and wait for its next move."""
        sight = StepResponse(
            step=self._step,
            instruction=instruction,
            width=desktop.size[0],
            height=desktop.size[1],
            screenshot=self.blobs.put(seen.screenshot) if seen.screenshot else None,
            results=seen.results,
        )
        retry_outages(partial(self.inbox.show, self.attempt, sight), self.cancel_token)
        self._step += 1
        deadline = time.monotonic() + self.spec.policy.timeout
        while not ((mail := self.check()).move and mail.sent == self._step):
            self.cancel_token.check()
            if time.monotonic() > deadline:
                raise Abandoned(f"it sent no step in policy.timeout={self.spec.policy.timeout:g} s")
            if mail.wants_screen:
                call = partial(self.inbox.show_screen, self.attempt, desktop.observe())
            else:
                call = partial(self.inbox.wait, mail, _LOOK_SECONDS)
            retry_outages(call, self.cancel_token)
        return mail.move


@dataclass(frozen=True)
class ClientAgent:
    tenant: RemoteClient
    desktop: Desktop
    instruction: str

    @property
    def sees_screen(self) -> bool:
        return self.tenant.spec.agent.max_images > 0

    def act(self, observation: Observation) -> Turn:
        move = self.tenant.exchange(self.desktop, self.instruction, observation)
        return Turn(move.text, move.actions)
