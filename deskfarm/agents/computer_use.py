"""An agent that is shown each screen, and replies in our protocol or in another agent's format."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from deskfarm.actions.reply_protocol import GRID, storable
from deskfarm.agents import slips
from deskfarm.agents.base import Observation, Turn
from deskfarm.agents.formats import FORMATS
from deskfarm.agents.history import View, adds_to_screenshot, build_prompt, tool_responses
from deskfarm.agents.hybridcua import HybridCuaLayout
from deskfarm.agents.prompts import system_prompt
from deskfarm.agents.replies import Reply
from deskfarm.agents.screens import Size, resize, shrink
from deskfarm.core.actions import Grid
from deskfarm.core.calls import Image, Message, ModelCall
from deskfarm.core.desktop import Platform
from deskfarm.core.references import Reference
from deskfarm.core.spec import OUR_AGENT, AgentSpec
from deskfarm.inference import Policy
from deskfarm.store.blobs import Blobs


class ComputerUseConversation:
    """The agent without its model: it writes each prompt, and reads each reply."""

    def __init__(
        self,
        spec: AgentSpec,
        instruction: str,
        store: Callable[[bytes], Reference],
        screen_size: Size,
        platform: Platform = "linux",
    ) -> None:
        """`store` keeps a PNG, and returns the reference by which prompts name it."""
        layout = _OurLayout if spec.layout == OUR_AGENT else HybridCuaLayout
        self._layout = layout(spec, store, screen_size)
        self._system = storable(system_prompt(spec, screen_size, platform))
        self._instruction = storable(instruction)
        self._replies: list[Reply] = []
        self.sees_screen = spec.max_images > 0

    def prompt(self, observation: Observation) -> list[Message]:
        """Begin the next turn. It has no reply in later prompts, unless `read` is given one."""
        if not self.sees_screen:
            observation = replace(observation, screenshot=None)
        prompt = self._layout.prompt(self._system, self._instruction, self._replies, observation)
        self._replies.append(slips.NO_REPLY)
        return prompt

    def read(self, answer: ModelCall) -> Turn:
        """Take the reply to the latest prompt. Raises `Unparseable` for a slip."""
        parsed = self._layout.read(answer)
        self._replies[-1] = parsed.reply
        return parsed.turn()


class _OurLayout:
    def __init__(self, spec: AgentSpec, store: Callable[[bytes], Reference], screen: Size) -> None:
        self._spec = spec
        self._format = format_ = FORMATS.get(spec.kind)
        self._grid: Grid = GRID
        """What the model points on. A pair is the size of every screenshot that it is shown."""
        if format_:
            self._grid = format_.grid or format_.shown_size(screen, spec)
        self._store = store
        self._views: list[View] = []

    def prompt(
        self, system: str, instruction: str, replies: Sequence[Reply], observation: Observation
    ) -> list[Message]:
        self._views.append(self._view(observation, replies[-1].notes if replies else ()))
        return build_prompt(self._spec, system, instruction, self._views, replies)

    def read(self, answer: ModelCall) -> slips.ParsedReply:
        return slips.read(answer, self._spec, self._grid)

    def _view(self, observation: Observation, notes: Sequence[str]) -> View:
        spec, results, image = self._spec, observation.results, None
        if observation.screenshot is not None:
            image = Image(image=self._store(self._picture(observation.screenshot)))
            if self._format:  # Those agents know a screenshot as the only answer to a gesture.
                results = list(filter(adds_to_screenshot, results))
        tool_chars = spec.tool_output_chars if spec.interface_digest else 0
        remarks = [observation.slip, *notes]
        return View(tool_responses(results, spec.output_chars, tool_chars, remarks), image)

    def _picture(self, png: bytes) -> bytes:
        if isinstance(self._grid, tuple):
            return resize(png, self._grid)
        return shrink(png, self._spec.image_size)


class ComputerUseAgent:
    def __init__(
        self,
        spec: AgentSpec,
        instruction: str,
        policy: Policy,
        blobs: Blobs,
        screen_size: Size,
        platform: Platform = "linux",
    ) -> None:
        self._conversation = ComputerUseConversation(
            spec, instruction, blobs.put_image, screen_size, platform
        )
        self._policy = policy

    @property
    def sees_screen(self) -> bool:
        return self._conversation.sees_screen

    def act(self, observation: Observation) -> Turn:
        prompt = self._conversation.prompt(observation)
        return self._conversation.read(self._policy.complete(prompt))
