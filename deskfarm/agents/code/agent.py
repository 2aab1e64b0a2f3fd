"""Has the model write the next cells, and a summary when the context is nearly full."""

from collections.abc import Sequence

from deskfarm.actions.reply_protocol import GRID, storable
from deskfarm.agents import slips
from deskfarm.agents.base import Observation, Turn
from deskfarm.agents.code.conversation import (
    CHARS_PER_TOKEN,
    Budget,
    Conversation,
    Exchange,
    count_to_drop,
    estimate_tokens,
    window_reached,
)
from deskfarm.agents.history import escape_special_tokens, shortened, tool_responses
from deskfarm.agents.prompts import summary_prompt, system_prompt
from deskfarm.agents.replies import Reply
from deskfarm.agents.screens import Size, shrink
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall
from deskfarm.core.errors import ContextFull, NoReply
from deskfarm.core.interfaces import Compaction
from deskfarm.core.spec import AgentSpec
from deskfarm.inference import Policy
from deskfarm.store.blobs import Blobs


class CodeAgent:
    LEAST_RESERVE = 0
    """The tokens that are left for a reply, even if the repository asks for fewer."""

    def __init__(
        self,
        spec: AgentSpec,
        instruction: str,
        policy: Policy,
        blobs: Blobs,
        screen_size: Size,
        compaction: Compaction,
    ) -> None:
        self._spec = spec
        self._policy = policy
        self._blobs = blobs
        self._compaction = compaction
        self._budget = self._budget_for(spec.context_tokens)
        self._conversation = self._begin(instruction, screen_size)
        self._reply: Reply | None = None
        self._last_call: ModelCall | None = None
        self._scale = 1.0
        """The server's count of tokens, divided by our estimate."""

    @property
    def sees_screen(self) -> bool:
        """Each step's screen is recorded, though the model is shown only those that it asks for."""
        return self._spec.max_images > 0

    def act(self, observation: Observation) -> Turn:
        if self._reply:
            self._conversation = self._conversation.after(self._exchange(self._reply, observation))
        self._reply = slips.NO_REPLY
        parsed = slips.read(self._complete(), self._spec, GRID)
        self._reply = parsed.reply
        return parsed.turn()

    def _begin(self, instruction: str, screen_size: Size) -> Conversation:
        return Conversation(storable(system_prompt(self._spec, screen_size)), storable(instruction))

    def _exchange(self, reply: Reply, observation: Observation) -> Exchange:
        results, remarks = observation.results, [observation.slip, *reply.notes]
        responses = tool_responses(results, self._spec.tool_output_chars, remarks=remarks)
        return Exchange(reply, responses, self._images(results))

    def _images(self, results: Sequence[ActionRecord]) -> list[Image]:
        asked = [digest for result in results for digest in result.images] * self.sees_screen
        pngs = (shrink(self._blobs.get(digest), self._spec.image_size) for digest in asked)
        return [Image(image=self._blobs.put_image(png)) for png in pngs]

    def _budget_for(self, window: float) -> Budget:
        return Budget.of(self._compaction, window, self.LEAST_RESERVE)

    def _complete(self) -> ModelCall:
        if (
            estimate_tokens(self._conversation.prompt(self._spec)) * self._scale
            > self._budget.prompt
        ):
            self._compact()
        while True:
            prompt = self._conversation.prompt(self._spec)
            try:
                answer = self._policy.complete(prompt)
            except ContextFull:  # The window is smaller than we were told: no more than this.
                self._budget = self._budget_for(estimate_tokens(prompt) * self._scale)
                if not self._compact(at_least=1):
                    raise
            else:
                self._scale = answer.usage.input_tokens / estimate_tokens(prompt) or 1
                window, self._last_call = window_reached(answer, self._last_call), answer
                if window:
                    window = min(window, self._spec.context_tokens)
                    self._budget = self._budget_for(window)
                # A reply that had its reserve was too long by the model's own doing.
                lacked_room = window and answer.usage.input_tokens > self._budget.prompt
                if not (lacked_room and self._compact(at_least=1)):
                    return answer

    def _compact(self, at_least: int = 0) -> bool:
        exchanges = self._conversation.exchanges
        count = max(count_to_drop(exchanges, self._budget.kept / self._scale), at_least)
        if not self._compaction.enabled or not 0 < count < len(exchanges):
            return False
        summary = self._summarise(count) or self._conversation.outline(count)
        summary = shortened(summary, self._chars(self._budget.summary))
        self._conversation = self._conversation.compacted(count, summary)
        return True

    def _summarise(self, count: int) -> str:
        """Empty if the model gives none."""
        words = self._chars(self._budget.summary) // 8
        request = summary_prompt(words, self._compaction.summary_instructions)
        room = self._chars(self._budget.prompt - self._budget.summary)
        prompt = [
            Message(role="system", parts=[escape_special_tokens(storable(request))]),
            Message(
                role="user",
                parts=[escape_special_tokens(self._conversation.transcript(count, room))],
            ),
        ]
        try:
            return self._policy.complete(prompt, "summary").answer
        except (ContextFull, NoReply):
            return ""

    def _chars(self, tokens: float) -> int:
        return int(tokens / self._scale * CHARS_PER_TOKEN)
