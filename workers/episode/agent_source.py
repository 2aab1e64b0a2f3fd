"""Where an attempt's agents come from: a policy, which is a model or a replay, or a client."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from deskfarm import agents, inference
from deskfarm.agents.recalling import recall
from deskfarm.core import interfaces
from deskfarm.core.records import Step
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.credentials import key_for
from deskfarm.runtime.egress import Egress
from deskfarm.workers.episode.environment import Environment
from deskfarm.workers.episode.loop import Phase

NewAgent = Callable[[Phase], agents.Agent]
"""Makes the agent for one phase, with its history if it has one."""


class AgentSource(Protocol):
    @property
    def is_repeatable(self) -> bool:
        """Whether another attempt could still take the place of this one."""

    def check(self) -> object:
        """Raise, before a desktop is spent, if there will be no agent."""

    def open(self, env: Environment, past: Sequence[Step]) -> AbstractContextManager[NewAgent]:
        """Install the agent's tools in `env`, and supply agents while the block runs.

        `past` are the steps that come before the first agent's own.
        """


class PolicySource:
    """The run's kind of agent, on the run's policy."""

    is_repeatable = True

    def check(self) -> None:
        """The scheduler checked the policy when the run was submitted."""

    @contextmanager
    def open(self, env: Environment, past: Sequence[Step]) -> Iterator[NewAgent]:
        context, spec = env.context, env.context.agent_spec
        # A regrade asks nothing of its policy, which may be long gone.
        asked = PolicySpec(kind="noop") if context.group.regraded else context.spec.policy
        with inference.open_policy(
            asked,
            task=context.task,
            mode=spec.mode,
            blobs=context.blobs,
            cancel_token=context.cancel_token,
            key=key_for(asked, context.settings),
            pools=context.settings.pools,
            catalog=context.catalog,
            egress=Egress.for_farm(context.settings),
        ) as policy:
            policy.start_after(past)
            context.recorder.take_calls = policy.take_calls
            digest = spec.interface_digest
            repository = interfaces.unpack(context.blobs.get(digest)) if digest else {}
            env.install_tools(repository, policy)

            def new_agent(phase: Phase) -> agents.Agent:
                agent = agents.create(
                    spec,
                    phase.instruction,
                    policy=policy,
                    blobs=context.blobs,
                    screen_size=env.desktop.size,
                    compaction=interfaces.compaction(repository),
                    platform=env.desktop.platform,
                )
                if phase.history:
                    recall(agent, policy, phase.history)
                return agent

            yield new_agent
