"""HybridCUA's turns and images.

The first turn in the window is a screenshot and the task. Each later one is a `<tool_response>`
that holds the commands' output and the screenshot. The labels and the line breaks are those that a
model trained on HybridCUA's rows has seen, and its two sentences are the user's to supply.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents.base import Observation
from deskfarm.agents.history import (
    IMAGE_PLACEHOLDER,
    INSTRUCTION,
    View,
    escape_special_tokens,
    first_image,
    first_turn,
    response_to,
)
from deskfarm.agents.hybridcua import parser
from deskfarm.agents.replies import Reply
from deskfarm.agents.screens import Size, resize, shown_size, within
from deskfarm.agents.slips import ParsedReply
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall
from deskfarm.core.references import Reference
from deskfarm.core.spec import AgentSpec

_PREAMBLE = "Decide on your next action from the task, the screen and what you have done."
_PATCH = 32
_EVALUATION_PIXELS = 12_800 * _PATCH**2
_RL_PIXELS, _RL_PAST_PIXELS = 1920 * 1088, 548_800


class HybridCuaLayout:
    def __init__(self, spec: AgentSpec, store: Callable[[bytes], Reference], screen: Size) -> None:
        self._spec = spec
        self._store = store
        self._size = shown_size(screen, spec.image_size)
        self._is_rl = spec.layout == "hybridcua-rl"
        self._views: list[View] = []
        self._last_screenshot: bytes | None = None

    def prompt(
        self, system: str, instruction: str, replies: Sequence[Reply], observation: Observation
    ) -> list[Message]:
        if self._is_rl and self._last_screenshot and self._spec.max_images > 1:
            smaller = self._image(self._last_screenshot, _RL_PAST_PIXELS)
            self._views[-1] = replace(self._views[-1], image=smaller)
        self._last_screenshot = png = observation.screenshot
        pixels = _RL_PIXELS if self._is_rl else _EVALUATION_PIXELS
        self._views.append(
            View(self._output(observation), self._image(png, pixels) if png else None)
        )
        return _messages(self._spec, system, instruction, self._views, replies)

    def read(self, answer: ModelCall) -> ParsedReply:
        return parser.read(answer, self._spec)

    def _image(self, png: bytes, pixels: int) -> Image:
        size = within(self._size, pixels, _PATCH)
        return Image(image=self._store(resize(png, size, is_bicubic=True)))

    def _output(self, observation: Observation) -> str:
        if not observation.results:  # Upstream has stopped by now, as `max_slips=1` does.
            return observation.slip or ""
        chars = self._spec.output_chars
        streams = [_streams(each) for each in observation.results if each.name != "wait"]
        if self._is_rl:
            return _cut("\n".join(f"{out}\n{err}" for out, err in streams), chars)
        texts = (f"{out}\n[stderr]\n{err}" if err.strip() else out for out, err in streams)
        return "\n".join(_cut(text, chars) for text in texts)


def _streams(result: ActionRecord) -> tuple[str, str]:
    """Upstream prints each stream again, which adds a line break. No exit code is shown."""
    out, err = result.output, result.stderr
    if result.refusal:
        err = result.refusal
    elif result.name == "ask":
        out = response_to(result, 0)
    elif result.timed_out:
        err += f"Stopped at its time limit of {result.time_limit:g} s."
    return f"{out}\n", f"{err}\n"


def _cut(text: str, chars: int) -> str:
    return f"{text[:chars]}\n...(truncated)..." if len(text) > chars else text


def _messages(
    spec: AgentSpec, system: str, instruction: str, views: Sequence[View], replies: Sequence[Reply]
) -> list[Message]:
    """`replies[n]` answered `views[n]`, and the last view awaits its reply."""
    first, first_shown = first_turn(len(replies), spec), first_image(len(views), spec)
    if INSTRUCTION in system:
        messages, task = [], system.replace(INSTRUCTION, instruction)
    else:
        messages = [Message(role="system", parts=[system])]
        task = f"\n{spec.preamble or _PREAMBLE}\n\nInstruction: {instruction}"
    steps = "\n".join(f"Step {n}: {reply.sentence}" for n, reply in enumerate(replies[:first], 1))
    for turn, view in enumerate(views[first:], first):
        image = view.image if turn >= first_shown else None
        if turn == first:
            parts = [image, f"{task}\n\nPrevious actions:\n{steps or 'None'}"]
        else:
            output = view.responses and f"CLI output:\n{view.responses}\n"
            screen = image or (view.image and (spec.placeholder or IMAGE_PLACEHOLDER))
            parts = ["<tool_response>\n", output, screen, "\n</tool_response>"]
        messages.append(Message(role="user", parts=_joined(parts)))
        if turn < len(replies):
            messages.append(Message(role="assistant", parts=_joined([replies[turn].text])))
    return messages


def _joined(parts: Iterable[str | Image | None]) -> list[str | Image]:
    """Neighbouring texts become one, since some servers would put a line break between them."""
    joined: list[str | Image] = []
    for is_text, run in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        some = list(run)
        joined += [escape_special_tokens(storable("".join(map(str, some))))] if is_text else some
    return joined
