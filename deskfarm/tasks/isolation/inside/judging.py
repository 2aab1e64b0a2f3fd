"""A benchmark's calls to OpenAI's client, which go to the run's judge by way of the worker."""

import os
import sys
import types
from types import SimpleNamespace
from typing import Any

from deskfarm.tasks.isolation.inside import channel, libraries


def complete(messages: list[dict[str, Any]]) -> str:
    """The judge's reply. If there is none the worker ends the process: graders would score 0."""
    return str(channel.ask("judge", messages=messages))


class _Client:
    """The model and its settings are the run's, so all that is asked for but `messages` is moot."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.chat = SimpleNamespace(completions=SimpleNamespace(create=self._create))

    def __getattr__(self, name: str) -> Any:
        return libraries.Absent(f"openai.OpenAI().{name}", (), {})

    def _create(self, *, messages: list[dict[str, Any]], **options: Any) -> Any:
        message = SimpleNamespace(role="assistant", content=complete(messages), tool_calls=None)
        choice = SimpleNamespace(index=0, message=message, finish_reason="stop")
        return SimpleNamespace(choices=[choice], usage=None)


def install() -> None:
    """Call it before the benchmark's code is imported."""

    def other(name: str) -> Any:
        if name.endswith("Error"):
            return type(name, (Exception,), {})
        return getattr(libraries.Absent("openai", (), {}), name)

    module = sys.modules["openai"] = types.ModuleType("openai")
    vars(module).update(OpenAI=_Client, AzureOpenAI=_Client, __getattr__=other, __path__=[])
    os.environ["OPENAI_API_KEY"] = "unused"  # Graders give up without one.
