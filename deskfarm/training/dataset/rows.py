"""Makes rows by replaying a trajectory to the student's own agent, and keeping its prompts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from deskfarm.agents import Observation
from deskfarm.agents.computer_use import ComputerUseAgent
from deskfarm.core.calls import Image, Message
from deskfarm.core.model import Digest, Model, digest_of
from deskfarm.core.spec import AgentSpec
from deskfarm.inference.policy import Completion, Policy
from deskfarm.store.blobs import Blobs
from deskfarm.training.dataset.trajectory import Kind, Screenshot, Trajectory


class Part(Model):
    type: Literal["text", "image"]
    text: str | None = None


class Turn(Model):
    role: str
    content: list[Part]


class Row(Model):
    """One step of a trajectory. The last message is the reply to train on."""

    messages: list[Turn]
    images: list[str]
    """The paths are relative to the data set's folder, in the order of the messages' image parts.
    """
    task_id: str
    kind: Kind
    source: str
    step: int


def with_screenshots_for(student: AgentSpec, trajectory: Trajectory) -> Trajectory | None:
    """Returns the trajectory if it has every screenshot that the student would be shown.

    OSWorld saves no screenshot before the first action, so such a trajectory starts after that
    action.
    """
    if not student.max_images:
        return trajectory
    if trajectory.first_screen is None and trajectory.steps:
        first, *rest = trajectory.steps
        trajectory = replace(trajectory, first_screen=first.screen, steps=rest)
    screens = [trajectory.first_screen, *(step.screen for step in trajectory.steps[:-1])]
    return trajectory if trajectory.steps and all(screens) else None


def rows_of(
    trajectory: Trajectory, student: AgentSpec, read: Callable[[Screenshot], bytes], folder: Path
) -> Iterator[Row]:
    """Yields a row for each step that is a target, and writes the rows' images under `folder`."""
    task, size = trajectory.task, (trajectory.desktop.width, trajectory.desktop.height)
    blobs = _MemoryBlobs()
    policy = _ReplayPolicy(blobs)
    agent = ComputerUseAgent(student, task.instruction, policy, blobs, size)
    screen, results = trajectory.first_screen, Observation().results
    for number, step in enumerate(trajectory.steps, start=1):
        policy.reply = step.reply
        agent.act(Observation(read(screen) if screen and agent.sees_screen else None, results))
        screen, results = step.screen, step.actions
        if not step.is_target:
            continue
        messages = [*policy.prompt, Message(role="assistant", parts=[step.reply])]
        images = [p.image for message in messages for p in message.parts if isinstance(p, Image)]
        yield Row(
            messages=[Turn(role=m.role, content=list(map(_part, m.parts))) for m in messages],
            images=[_save(digest, blobs, folder) for digest in images],
            task_id=task.id,
            kind=trajectory.kind,
            source=trajectory.source,
            step=number,
        )


def _part(part: str | Image) -> Part:
    return Part(type="image") if isinstance(part, Image) else Part(type="text", text=part)


def _save(digest: Digest, blobs: Blobs, folder: Path) -> str:
    name = f"images/{digest}.png"
    if not (path := folder / name).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(blobs.get(digest))
    return name


class _MemoryBlobs(Blobs):
    """Holds in memory what the agent stores during one trajectory."""

    def __init__(self) -> None:
        self._held: dict[Digest, bytes] = {}

    def put(self, data: bytes) -> Digest:
        self._held[digest := digest_of(data)] = data
        return digest

    def get(self, digest: Digest) -> bytes:
        return self._held[digest]


class _ReplayPolicy(Policy):
    """Answers with whatever `reply` is set to, and keeps the last prompt."""

    reply = ""
    prompt: Sequence[Message] = ()

    def _answer(self, messages: Sequence[Message]) -> Completion:
        self.prompt = messages
        return Completion(model="teacher", text=self.reply)
