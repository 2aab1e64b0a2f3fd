"""`Policy`, which answers an agent's prompts and records every call."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import JsonValue

from deskfarm.core.calls import CallPurpose, Message, ModelCall, Prompt, ToolCall, Usage
from deskfarm.core.records import Step
from deskfarm.inference.recital import Recital
from deskfarm.store.blobs import Blobs


@dataclass(frozen=True)
class Completion:
    """A `ModelCall` whose prompt has yet to be stored.

    A provider leaves out `weight_version`, `sampling`, `seconds` and the cost: the farm adds them.
    """

    model: str
    text: str
    weight_version: int | None = None
    reasoning: str | None = None
    opaque_reasoning: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    prompt_token_ids: list[int] | None = None
    token_ids: list[int] | None = None
    logprobs: list[float] | None = None
    finish_reason: str | None = None
    sampling: dict[str, JsonValue] = field(default_factory=dict)
    fault: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    ends_in_thinking: bool = False


class Policy(ABC):
    gives_token_ids = False
    """Whether it is known in advance that each call will record its prompt's tokens."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._calls: list[ModelCall] = []
        self._recital: Recital | None = None

    def complete(self, messages: Sequence[Message], purpose: CallPurpose = "act") -> ModelCall:
        """Request the next reply. The messages' images must be in the store.

        Raises `ContextFull`, `PolicyFailed`, `Outage` or `Revoked`.
        """
        if self._recital:
            return self._recite(self._recital, messages, purpose)
        if purpose == "act":
            return self._record(messages, purpose, self._answer(messages))
        return self._record(messages, purpose, self._answer_for(messages, purpose))

    @contextmanager
    def reciting(self, recital: Recital) -> Iterator[None]:
        """During the block, `recital` answers every call. None is sent, paid for or recorded."""
        self._recital = recital
        try:
            yield
        finally:
            self._recital = None

    def start_after(self, steps: Sequence[Step]) -> None:  # noqa: B027
        """Learn of the steps before a branch's own. A model learns of them from its prompts."""

    def _recite(
        self, recital: Recital, messages: Sequence[Message], purpose: CallPurpose
    ) -> ModelCall:
        if isinstance(answer := recital.answer(purpose), ModelCall):
            return answer
        self._record(messages, purpose, Completion(model="record", text=answer))
        return self._calls.pop()

    def _record(
        self, messages: Sequence[Message], purpose: CallPurpose, completion: Completion
    ) -> ModelCall:
        fields = vars(completion) | {"purpose": purpose}
        stored = [self._blobs.put(message.to_bytes()) for message in messages]
        prompt = Prompt(messages=stored, token_ids=fields.pop("prompt_token_ids"))
        call = ModelCall(prompt=self._blobs.put(prompt.to_bytes()), **fields)
        self._calls.append(call)
        return call

    def take_calls(self) -> list[ModelCall]:
        """The calls made since the last take."""
        calls, self._calls = self._calls, []
        return calls

    @abstractmethod
    def _answer(self, messages: Sequence[Message]) -> Completion:
        """The reply that is the agent's next turn."""

    def _answer_for(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        """The reply to a call with another purpose, such as a summary."""
        return self._answer(messages)
