"""Shows a model that points in pixels a screenshot which its server will not shrink.

Such a model points in the picture that it saw, and no server says what size that was. So the
picture starts at a size that no known host shrinks, and the first reply's count of tokens tells
whether this one did after all.
"""

from collections.abc import Callable, Sequence

from deskfarm.agents.base import Agent, Observation, Turn
from deskfarm.agents.screens import (
    FEWEST_TOKENS,
    Size,
    first_size,
    image_tokens,
    resize,
    resized_to,
    tokens_at_least,
)
from deskfarm.core.calls import CallPurpose, Image, Message, ModelCall, Prompt
from deskfarm.inference import Policy
from deskfarm.inference.policy import Completion
from deskfarm.store.blobs import Blobs

_TINY: Size = (56, 56)
_TINY_TOKENS = 4
_MOST_BYTES_A_TOKEN = 5


class _Resized(Exception):
    def __init__(self, size: Size) -> None:
        self.size = size
        """The size of a picture that the server would leave alone."""


class SizeCheckedAgent:
    def __init__(
        self,
        make: Callable[[Size, Policy], Agent],
        policy: Policy,
        blobs: Blobs,
        screen: Size,
        *,
        longest_side: int | None,
        patch: int | None,
    ) -> None:
        """`make` gives an agent that shows its model every screenshot at the size given."""
        size = first_size(screen, longest_side, patch, has_ids=policy.gives_token_ids)
        self._make, self._policy = make, policy
        self._agent = make(size, _ResizeDetector(policy, blobs, size, patch))

    @property
    def sees_screen(self) -> bool:
        return self._agent.sees_screen

    def act(self, observation: Observation) -> Turn:
        try:
            return self._agent.act(observation)
        except _Resized as resized:  # Only ever at the first step, so no history is lost.
            self._agent = self._make(resized.size, self._policy)
            return self._agent.act(observation)


class _ResizeDetector(Policy):
    """Raises `_Resized` in place of a first reply that was about another picture than ours."""

    def __init__(self, policy: Policy, blobs: Blobs, size: Size, patch: int | None) -> None:
        super().__init__(blobs)
        self._policy, self._size, self._patch = policy, size, patch
        self._is_first = True

    def complete(self, messages: Sequence[Message], purpose: CallPurpose = "act") -> ModelCall:
        call = self._policy.complete(messages, purpose)
        tokens, self._is_first = self._is_first and self._image_tokens(messages, call), False
        if tokens and (size := resized_to(self._size, tokens, self._patch)):
            raise _Resized(size)
        return call

    def _answer(self, messages: Sequence[Message]) -> Completion:
        raise NotImplementedError("the policy behind this one answers")

    def _image_tokens(self, messages: Sequence[Message], call: ModelCall) -> int | None:
        """What the server made of the screenshot, unless that is unknown or is clearly enough."""
        images = [image for message in messages for image in message.images]
        if len(images) != 1:
            return None
        if ids := self._blobs.load(Prompt, call.prompt).token_ids:
            return image_tokens(ids)
        parts = (part for message in messages for part in message.parts)
        text = sum(len(p.encode()) for p in parts if isinstance(p, str)) / _MOST_BYTES_A_TOKEN
        at_most = call.usage.input_tokens - text
        is_suspect = FEWEST_TOKENS <= at_most < tokens_at_least(self._size, self._patch)
        return self._count(messages, images[0], call) if is_suspect else None

    def _count(self, messages: Sequence[Message], image: Image, call: ModelCall) -> int:
        """The same prompt with a tiny picture shows how many tokens were the screenshot's."""
        tiny = Image(image=self._blobs.put_image(resize(self._blobs.get(image.image), _TINY)))
        swapped = [
            Message(role=m.role, parts=[tiny if part == image else part for part in m.parts])
            for m in messages
        ]
        without = self._policy.complete(swapped, "sizing").usage.input_tokens
        return call.usage.input_tokens - without + _TINY_TOKENS if without else 0
