"""What the episode loop knows of an agent, and what an agent knows of its episode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents.history import escape_special_tokens
from deskfarm.agents.screens import Size, shown_size, shrink
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall
from deskfarm.core.desktop import Platform
from deskfarm.core.spec import AgentSpec
from deskfarm.inference import Policy
from deskfarm.store.blobs import Blobs


@dataclass(frozen=True)
class Observation:
    screenshot: bytes | None = None
    """A PNG of the screen as it is now."""
    results: list[ActionRecord] = field(default_factory=list)
    """What came of the last turn's actions, those that were refused included."""
    slip: str | None = None
    """What was wrong with the last reply, in words for the model."""
    screens: Mapping[int, bytes] = field(default_factory=dict)
    """The screen after each of the last turn's `looks` that ran."""


@dataclass(frozen=True)
class Turn:
    """What an agent does in one step."""

    text: str
    """What the agent says it is doing."""
    actions: list[Action]
    slip: str | None = None
    """What was wrong with the rest of the reply, if only a part of it could be made actions."""
    stops_at_failure: bool = False
    """Whether nothing more is tried after a refused action, or a gesture that fails."""
    looks: frozenset[int] = frozenset()
    """The indexes of the actions after which the agent must see the screen."""


class Agent(Protocol):
    @property
    def sees_screen(self) -> bool:
        """Whether it has any use for screenshots."""

    def act(self, observation: Observation) -> Turn:
        """Raises `Unparseable` for a slip, and any other `AgentFault` if it cannot go on."""


@dataclass(frozen=True)
class Context:
    """What a user's own agent is given, once for each attempt."""

    instruction: str
    screen_size: Size
    platform: Platform
    spec: AgentSpec
    _policy: Policy = field(repr=False)
    _blobs: Blobs = field(repr=False)

    @property
    def image_size(self) -> Size:
        """What `image` makes of a screenshot, and so the grid of a model that points in pixels."""
        return shown_size(self.screen_size, self.spec.image_size)

    def image(self, png: bytes) -> Image:
        """A part for a message, shrunk to `agent.image_size`."""
        return Image(image=self._blobs.put_image(shrink(png, self.spec.image_size)))

    def complete(self, messages: Sequence[Message]) -> ModelCall:
        """Call the run's policy, and record the call. Let any error pass, for the farm to handle.

        To offer tools, put them in a system message. The reply's `as_message` then repeats its tool
        calls, and a message of role `tool` answers each.
        """
        sendable = [
            message.map_text(lambda text: escape_special_tokens(storable(text)))
            for message in messages
        ]
        return self._policy.complete(sendable)
