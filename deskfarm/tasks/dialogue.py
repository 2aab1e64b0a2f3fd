"""The task's user: what they ask for, and what they say when the agent asks back."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from deskfarm.core.task import Ending, Task
from deskfarm.tasks.base import Harness

NO_REPLY = "Nobody is there to answer. Carry on with what you know."


@runtime_checkable
class Dialogue(Protocol):
    """A harness with these methods speaks for the user. They are called after `set_up`."""

    def instruction(self) -> str:
        """What the agent is to do now."""

    def reply(self, question: str) -> str:
        """What the user says to the agent's `ask`."""

    def advance(self, ending: Ending) -> bool:
        """Called when the agent stops. If True, a new agent starts on the next instruction."""


@dataclass(frozen=True)
class _Monologue:
    task: Task

    def instruction(self) -> str:
        return self.task.instruction

    def reply(self, question: str) -> str:
        return NO_REPLY

    def advance(self, ending: Ending) -> bool:
        return False


def dialogue_of(task: Task, harness: Harness) -> Dialogue:
    return harness if isinstance(harness, Dialogue) else _Monologue(task)
