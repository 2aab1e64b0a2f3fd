"""Agents that packages register. A run only names one: its code is what the operator installed."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents.actions import checked
from deskfarm.agents.base import Context, Observation, Turn
from deskfarm.agents.formats import FORMATS
from deskfarm.agents.replies import as_sentence, check_count
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import OUR_AGENT, AgentSpec

GROUP = "deskfarm.agents"
BUILT_IN = (OUR_AGENT, *FORMATS)


class InstalledAgent:
    """Holds what such an agent returns to the limits of our own."""

    def __init__(self, context: Context) -> None:
        self._spec = spec = context.spec
        with self._staying():
            self._agent = load(spec)(context, **copy.deepcopy(spec.options))

    @property
    def sees_screen(self) -> bool:
        return self._spec.max_images > 0

    def act(self, observation: Observation) -> Turn:
        with self._staying():
            turn = self._agent.act(observation)
        if not isinstance(turn, Turn):
            raise TypeError(f"the agent {self._spec.kind} returned {turn!r:.60}, not a Turn")
        check_count(turn.actions)
        actions = [checked(action, self._spec) for action in turn.actions]
        slip = as_sentence(storable(turn.slip)) if turn.slip else None
        return Turn(as_sentence(storable(turn.text)), actions, slip)

    @contextmanager
    def _staying(self) -> Iterator[None]:
        """An exit would end the worker's thread, with the episode neither settled nor put back."""
        try:
            yield
        except SystemExit as error:
            raise RuntimeError(f"the agent {self._spec.kind} tried to exit") from error


def load(spec: AgentSpec) -> Callable[..., Any]:
    """The class that `agent.kind` names, if it takes `agent.options`."""
    registered = entry_points(group=GROUP)
    entries = list(registered.select(name=spec.kind))
    if not entries:
        known = ", ".join([*BUILT_IN, *sorted(registered.names - set(BUILT_IN))])
        raise BadInput(
            f"agent.kind: this farm has no agent {spec.kind}: install its package on the farm, "
            f"or choose from {known}"
        )
    where = f"agent.kind: {spec.kind} ({' and '.join(entry.value for entry in entries)})"
    if entries[1:]:
        raise BadInput(f"{where} is registered by several packages: uninstall all but one")
    try:
        agent_class: Callable[..., Any] = entries[0].load()
    except (Exception, SystemExit) as error:
        raise BadInput(f"{where} does not load: {type(error).__name__}: {error}") from error
    if not inspect.isclass(agent_class) or not callable(getattr(agent_class, "act", None)):
        raise BadInput(f"{where} must be a class with a method act(observation)")
    try:
        inspect.signature(agent_class).bind(Context, **spec.options)
    except TypeError as error:
        raise BadInput(f"agent.options: {spec.kind} cannot be made with them: {error}") from error
    return agent_class
