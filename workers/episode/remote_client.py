"""The agent of a leased desktop, whose turns a client sends through the episode's inbox.

Once the client has seen a desktop, no other can take its place, so the attempt is never repeated.
"""

import time
from collections.abc import Iterator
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
from deskfarm.workers.episode.agent_source import NewAgent, PolicySource
from deskfarm.workers.episode.environment import Environment

_LOOK_SECONDS = 1


@dataclass
class RemoteClient:
    """An `AgentSource` whose agent is the client that leased the desktop."""

    inbox: Inbox
    attempt: str
    spec: RunSpec
    blobs: Blobs
    cancel_token: CancelToken
    is_repeatable: bool = field(default=True, init=False)
    _step: int = field(default=0, init=False)

    def check(self) -> InboxState:
        """Raises unless the client still waits for this attempt."""
        state = retry_outages(self.inbox.read, self.cancel_token)
        if state.owner is None or state.attempt not in (None, self.attempt):
            self.is_repeatable = False
            raise DesktopLost(
                "no client has leased it, or Redis has lost the lease"
                if state.owner is None
                else "the worker that held the leased desktop was lost or stopped"
            )
        if state.given_back:
            raise Abandoned("it gave the desktop back before the episode had ended")
        if state.silence > state.patience:
            raise Abandoned(f"nothing was heard from it for {state.patience:g} s")
        return state

    @contextmanager
    def open(self, env: Environment) -> Iterator[NewAgent]:
        with PolicySource().open(env):  # The client's cells and commands need the same tools.
            self.is_repeatable = False
            try:
                yield partial(ClientAgent, self, env.desktop)
            finally:
                with suppress(Outage):  # It only makes the client look for the result more often.
                    self.inbox.finish(self.attempt)

    def exchange(self, desktop: Desktop, instruction: str, seen: Observation) -> StepRequest:
        """Show the client how things stand, and wait for its next step."""
        response = StepResponse(
            step=self._step,
            instruction=instruction,
            width=desktop.size[0],
            height=desktop.size[1],
            screenshot=self.blobs.put(seen.screenshot) if seen.screenshot else None,
            results=seen.results,
        )
        retry_outages(partial(self.inbox.show, self.attempt, response), self.cancel_token)
        self._step += 1
        deadline = time.monotonic() + self.spec.policy.timeout
        while not ((state := self.check()).move and state.sent == self._step):
            self.cancel_token.check()
            if time.monotonic() > deadline:
                raise Abandoned(f"it sent no step in policy.timeout={self.spec.policy.timeout:g} s")
            if state.wants_screen:
                call = partial(self.inbox.show_screen, self.attempt, desktop.observe())
            else:
                call = partial(self.inbox.wait, state, _LOOK_SECONDS)
            retry_outages(call, self.cancel_token)
        return state.move


@dataclass(frozen=True)
class ClientAgent:
    client: RemoteClient
    desktop: Desktop
    instruction: str

    @property
    def sees_screen(self) -> bool:
        return self.client.spec.agent.max_images > 0

    def act(self, observation: Observation) -> Turn:
        request = self.client.exchange(self.desktop, self.instruction, observation)
        return Turn(request.text, request.actions)
