"""Answers calls with those of a recorded step, in place of a model."""

from collections import deque
from collections.abc import Iterable

from deskfarm.core.calls import CallPurpose, ModelCall
from deskfarm.core.errors import ContextFull, PolicyFailed


class Recital:
    def __init__(
        self, calls: Iterable[ModelCall], *, stand_in: str = "", is_exact: bool = False
    ) -> None:
        """`stand_in` is the agent's reply if none is recorded. With `is_exact`, the caller is known
        to ask what was asked then, so a call that the record lacks is one that the server refused.
        """
        self._calls = deque(call for call in calls if call.fault is None)
        self._stand_in = stand_in
        self._is_exact = is_exact
        self._last_reply: ModelCall | None = None

    @property
    def has_replies_left(self) -> bool:
        return any(call.purpose == "act" for call in self._calls)

    def answer(self, purpose: CallPurpose) -> ModelCall | str:
        """The next recorded call for this purpose, or else the text to make do with."""
        if purpose == "act" and self._is_exact and self._is_next("summary"):
            raise ContextFull("the record has a summary here")
        while purpose == "act" and self.has_replies_left:
            if (call := self._calls.popleft()).purpose == "act":
                self._last_reply = call
                break
        if purpose == "act":
            return self._last_reply or self._stand_in
        if self._is_next(purpose):
            return self._calls.popleft()
        if purpose == "tool":
            raise PolicyFailed("the record holds no reply to this request")
        return ""

    def _is_next(self, purpose: CallPurpose) -> bool:
        return bool(self._calls) and self._calls[0].purpose == purpose
