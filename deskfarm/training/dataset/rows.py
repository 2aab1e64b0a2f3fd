"""Makes rows by playing a trajectory to the student's own agent, and keeping its prompts."""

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
from deskfarm.training.dataset.trajectory import Kind, Shot, Trajectory


class Part(Model):
    type: Literal["text", "image"]
    text: str | None = None


class Turn(Model):
    role: str
    content: list[Part]


class Row(Model):
    """One step. Its last message is the reply to learn."""

    messages: list[Turn]
    images: list[str]
    """Relative to the data set's folder, in the order of the messages' image parts."""
    task_id: str
    kind: Kind
    source: str
    step: int


def as_seen_by(student: AgentSpec, trajectory: Trajectory) -> Trajectory | None:
    """The trajectory, if it has the screenshots that the student would be shown.

    OSWorld saves none before the first action. The state after that action is as good a start.
    """
    if not student.max_images:
        return trajectory
    if trajectory.first_screen is None and trajectory.moves:
        first, *rest = trajectory.moves
        trajectory = replace(trajectory, first_screen=first.screen, moves=rest)
    screens = [trajectory.first_screen, *(move.screen for move in trajectory.moves[:-1])]
    return trajectory if trajectory.moves and all(screens) else None


def rows_of(
    trajectory: Trajectory, student: AgentSpec, read: Callable[[Shot], bytes], folder: Path
) -> Iterator[Row]:
    """The images that the rows name are written under `folder`."""
    task, size = trajectory.task, (trajectory.desktop.width, trajectory.desktop.height)
    blobs = _Memory()
    prompter = _Prompter(blobs)
    agent = ComputerUseAgent(student, task.instruction, prompter, blobs, size)
    screen, results = trajectory.first_screen, Observation().results
    for number, move in enumerate(trajectory.moves, start=1):
        prompter.reply = move.reply
        agent.act(Observation(read(screen) if screen and agent.sees_screen else None, results))
        screen, results = move.screen, move.actions
        if not move.is_taught:
            continue
        messages = [*prompter.prompt, Message(role="assistant", parts=[move.reply])]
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


class _Memory(Blobs):
    """What an agent stores in the course of one trajectory."""

    def __init__(self) -> None:
        self._held: dict[Digest, bytes] = {}

    def put_all(self, contents: Sequence[bytes]) -> list[Digest]:
        digests = list(map(digest_of, contents))
        self._held.update(zip(digests, contents, strict=True))
        return digests

    def get(self, digest: Digest) -> bytes:
        return self._held[digest]


class _Prompter(Policy):
    """Gives the reply that it is told to, and remembers what it was asked."""

    reply = ""
    prompt: Sequence[Message] = ()

    def _answer(self, messages: Sequence[Message]) -> Completion:
        self.prompt = messages
        return Completion(model="teacher", text=self.reply)
