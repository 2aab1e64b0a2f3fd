"""The run's judge, which a task's code asks through the worker, so that it never holds a key."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from deskfarm.agents.history import inert
from deskfarm.core.calls import CUT, Message, ModelCall
from deskfarm.core.errors import (
    ContextFull,
    GraderFailed,
    GraderUnavailable,
    PolicyFailed,
    PolicyUnusable,
)
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.inference import Policy
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.credentials import key_for
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs
from deskfarm.tasks.base import Judge, no_judge


@dataclass
class _Asker:
    policy: Policy
    max_calls: int
    record: Callable[[ModelCall], None]
    calls: int = 0

    def __call__(self, messages: Sequence[Message]) -> str:
        """A plain `GraderFailed` may be the agent's doing, as when it left too much to read."""
        if self.calls == self.max_calls:
            raise GraderFailed(f"the task needs more than judge.max_calls={self.max_calls}")
        self.calls += 1
        try:
            call = self.policy.complete(list(map(_defused, messages)), "judge")
        except ContextFull as error:
            raise GraderFailed(f"the prompt is too long for the judge: {error}") from error
        except PolicyUnusable:
            raise
        except PolicyFailed as error:
            raise GraderUnavailable(f"the judge: {error}") from error
        finally:
            for made in self.policy.take_calls():
                self.record(made)
        if call.finish_reason == CUT:
            raise GraderUnavailable("the judge's reply was cut short: raise judge.max_tokens")
        if not call.answer:
            raise GraderUnavailable("the judge's reply was empty")
        return call.answer


def _defused(message: Message) -> Message:
    """A question often quotes what the agent wrote."""
    parts = [inert(part) if isinstance(part, str) else part for part in message.parts]
    return Message(role=message.role, parts=parts)


@contextmanager
def open_judge(
    spec: RunSpec,
    blobs: Blobs,
    settings: Settings,
    cancel_token: CancelToken,
    record: Callable[[ModelCall], None],
) -> Iterator[Judge]:
    if spec.judge is None:
        yield no_judge
        return
    model = spec.judge.as_policy()
    key, egress = key_for(model, settings), Egress.for_farm(settings)
    with closing(ChatPolicy(model, blobs, cancel_token, key, None, egress)) as policy:
        yield _Asker(policy, spec.judge.max_calls, record)
