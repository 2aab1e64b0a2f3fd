"""A substitute for OpenAI's client, which sends a benchmark's requests to the run's judge."""

import os
import sys
import types
from types import SimpleNamespace
from typing import Any

from deskfarm.tasks.isolation.inside import channel, importing


def complete(messages: list[dict[str, Any]]) -> str:
    """The judge's reply. If the judge fails the worker ends the process, lest a grader score 0."""
    return str(channel.request_worker("judge", messages=messages))


class _Client:
    """The run chooses the model and its settings, so only `messages` is used."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.chat = SimpleNamespace(completions=SimpleNamespace(create=self._create))

    def __getattr__(self, name: str) -> Any:
        return importing.MissingName(f"openai.OpenAI().{name}", (), {})

    def _create(self, *, messages: list[dict[str, Any]], **options: Any) -> Any:
        message = SimpleNamespace(role="assistant", content=complete(messages), tool_calls=None)
        choice = SimpleNamespace(index=0, message=message, finish_reason="stop")
        return SimpleNamespace(choices=[choice], usage=None)


def install() -> None:
    """Call it before the benchmark's code is imported."""

    def other(name: str) -> Any:
        if name.endswith("Error"):
            return type(name, (Exception,), {})
        return getattr(importing.MissingName("openai", (), {}), name)

    module = sys.modules["openai"] = types.ModuleType("openai")
    vars(module).update(OpenAI=_Client, AzureOpenAI=_Client, __getattr__=other, __path__=[])
    os.environ["OPENAI_API_KEY"] = "unused"  # Graders give up without one.
