"""The worker's side of a leased desktop: an agent whose steps a client sends through the inbox.

Once the client has seen a desktop, no other can take its place, so the attempt is never repeated.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from deskfarm.agents import Observation, Turn
from deskfarm.core.errors import Abandoned, ContextFull, DesktopLost, Outage
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Step
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.inbox import Answer, Inbox, InboxState
from deskfarm.protocol.leased_desktops import GIVEN_BACK, Query, StepRequest, StepResponse
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.attempt_blobs import AttemptBlobs
from deskfarm.store.retrying import retry_outages
from deskfarm.workers.episode import home_files, queries
from deskfarm.workers.episode.agent_source import NewAgent, PolicySource
from deskfarm.workers.episode.environment import Environment

_POLL_SECONDS = 1


@dataclass
class RemoteClient:
    """An `AgentSource` whose agent is the client that leased the desktop."""

    inbox: Inbox
    attempt: str
    spec: RunSpec
    blobs: AttemptBlobs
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
        if state.is_released:
            raise Abandoned(GIVEN_BACK)
        if state.idle_seconds > state.idle_timeout:
            raise Abandoned(f"nothing was heard from it for {state.idle_timeout:g} s")
        return state

    @contextmanager
    def open(self, env: Environment, past: Sequence[Step]) -> Iterator[NewAgent]:
        self._step = len(past)
        with PolicySource().open(env, past):  # The client's cells and commands need the same tools.
            try:
                yield lambda phase: ClientAgent(self, env, phase.instruction)
            finally:
                with suppress(Outage):  # It only makes the client look for the result more often.
                    self.inbox.finish(self.attempt)

    def exchange(self, env: Environment, instruction: str, observation: Observation) -> StepRequest:
        """Send the client the observation, and wait for its next step."""
        desktop, self.is_repeatable = env.desktop, False
        screenshot = observation.screenshot and self.blobs.put_image(observation.screenshot)
        attached = [image for result in observation.results for image in result.images]
        self.blobs.show([screenshot, *attached] if screenshot else attached)
        response = StepResponse(
            step=self._step,
            instruction=instruction,
            width=desktop.size[0],
            height=desktop.size[1],
            platform=desktop.platform,
            screenshot=screenshot or None,
            results=observation.results,
            slip=observation.slip,
        )
        retry_outages(partial(self.inbox.respond, self.attempt, response), self.cancel_token)
        self._step += 1
        deadline = time.monotonic() + self.spec.policy.timeout
        while not ((state := self.check()).request and state.requested_step == self._step):
            self.cancel_token.check()
            if time.monotonic() > deadline:
                raise Abandoned(f"it sent no step in policy.timeout={self.spec.policy.timeout:g} s")
            if state.queries:
                query_id, query = next(iter(state.queries.items()))
                call = partial(self.inbox.answer, query_id, self._answer(env, query))
            else:
                call = partial(self.inbox.wait, state, _POLL_SECONDS)
            retry_outages(call, self.cancel_token)
        return state.request

    def _answer(self, env: Environment, query: Query) -> Answer:
        if query.about != "state":
            return queries.answer(env.desktop, query)
        context = env.context
        home_files.record_census(env)
        record = context.recorder.record(running=True)
        self.blobs.show_all()
        retry_outages(partial(context.live.publish, record), self.cancel_token)
        lease = context.lease
        point = BranchPoint(
            run=lease.run, episode=lease.episode, attempt=lease.attempt, step=len(record.steps)
        )
        return Answer(data=point.to_bytes())


@dataclass(frozen=True)
class ClientAgent:
    client: RemoteClient
    env: Environment
    instruction: str

    @property
    def sees_screen(self) -> bool:
        return self.client.spec.agent.max_images > 0

    def act(self, observation: Observation) -> Turn:
        request = self.client.exchange(self.env, self.instruction, observation)
        if request.context_full:
            raise ContextFull(request.context_full)
        return Turn(request.text, request.actions, request.slip)
