"""Where an attempt's agents come from: a policy, which is a model or a replay, or a client."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from deskfarm import agents, inference
from deskfarm.core import interfaces
from deskfarm.inference.credentials import key_for
from deskfarm.runtime.egress import Egress
from deskfarm.workers.episode.environment import Environment

NewAgent = Callable[[str], agents.Agent]
"""Makes the agent for one instruction."""


class AgentSource(Protocol):
    @property
    def is_repeatable(self) -> bool:
        """Whether another attempt could still take the place of this one."""

    def check(self) -> object:
        """Raise, before a desktop is spent, if there will be no agent."""

    def open(self, env: Environment) -> AbstractContextManager[NewAgent]:
        """Install the agent's tools in `env`, and supply agents while the block runs."""


class PolicySource:
    """The run's kind of agent, on the run's policy."""

    is_repeatable = True

    def check(self) -> None:
        """The scheduler checked the policy when the run was submitted."""

    @contextmanager
    def open(self, env: Environment) -> Iterator[NewAgent]:
        context, spec = env.context, env.context.agent_spec
        with inference.open_policy(
            context.spec.policy,
            task=context.task,
            mode=spec.mode,
            blobs=context.blobs,
            cancel_token=context.cancel_token,
            key=key_for(context.spec.policy, context.settings),
            pools=context.settings.pools,
            catalog=context.catalog,
            egress=Egress.for_farm(context.settings),
        ) as policy:
            context.recorder.take_calls = policy.take_calls
            digest = spec.interface_digest
            repository = interfaces.unpack(context.blobs.get(digest)) if digest else {}
            env.install_tools(repository, policy)
            yield lambda instruction: agents.create(
                spec,
                instruction,
                policy=policy,
                blobs=context.blobs,
                screen_size=env.desktop.size,
                compaction=interfaces.compaction(repository),
                platform=env.desktop.platform,
            )
