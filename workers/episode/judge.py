"""The run's judge, a model that a task's code calls through the worker, and so without a key."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from deskfarm.agents.history import escape_special_tokens
from deskfarm.core.calls import Message, ModelCall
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
class _ModelJudge:
    policy: Policy
    max_calls: int
    record: Callable[[ModelCall], None]
    calls: int = 0

    def __call__(self, messages: Sequence[Message]) -> str:
        """A plain `GraderFailed` may be the agent's doing, as when it left too much to read."""
        if self.calls == self.max_calls:
            raise GraderFailed(f"the task needs more than judge.max_calls={self.max_calls}")
        self.calls += 1
        # A grader's prompt often quotes what the agent wrote.
        prompt = [message.map_text(escape_special_tokens) for message in messages]
        try:
            call = self.policy.complete(prompt, "judge")
        except ContextFull as error:
            raise GraderFailed(f"the prompt is too long for the judge: {error}") from error
        except PolicyUnusable:
            raise
        except PolicyFailed as error:
            raise GraderUnavailable(f"the judge: {error}") from error
        finally:
            for made in self.policy.take_calls():
                self.record(made)
        if call.is_cut:
            raise GraderUnavailable("the judge's reply was cut short: raise judge.max_tokens")
        if not call.answer:
            raise GraderUnavailable("the judge's reply was empty")
        return call.answer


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
    with closing(ChatPolicy(model, blobs, cancel_token, key=key, egress=egress)) as policy:
        yield _ModelJudge(policy=policy, max_calls=spec.judge.max_calls, record=record)
