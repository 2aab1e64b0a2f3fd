"""Whether a task gives a held-out one away: by rewording its instruction, or by sharing a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, JsonValue

from deskfarm.core.model import Model, digest_of
from deskfarm.core.task import Task
from deskfarm.evolution.synthesis.encoder import Encode, encoder
from deskfarm.tasks.files import is_remote
from deskfarm.tasks.formats.bundle.plan import is_script

_EMPTY = digest_of(b"")


class OverlapSpec(Model):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """On the Hugging Face hub, or in a folder."""
    threshold: float = Field(0.496, gt=0, le=1)
    """The similarity from which an instruction is a rewording. It was chosen for this model."""


class Match(Model):
    """A task, and the held-out task that is nearest to it."""

    task_id: str
    nearest: str
    similarity: float
    """Of their instructions."""
    overlap: Literal["instruction", "file"] | None
    file: str | None = None
    """The task's own name for the file that they share."""

    def __str__(self) -> str:
        if self.overlap == "file":
            return f"{self.task_id} shares {self.file} with {self.nearest}"
        verb = "rewords" if self.overlap else "is nearest to"
        return f"{self.task_id} {verb} {self.nearest} (similarity {self.similarity:.2f})"


def overlaps(
    tasks: Sequence[Task], held_out: Sequence[Task], spec: OverlapSpec | None = None
) -> list[Match]:
    """Those of `tasks` that overlap a held-out task. Raises `BadInput` if there is no model."""
    spec = spec or OverlapSpec()
    matches = HeldOut(held_out, encoder(spec.model), spec.threshold).nearest(tasks)
    return [match for match in matches if match.overlap]


class HeldOut:
    """At least one task, prepared to be compared with many."""

    def __init__(self, tasks: Sequence[Task], encode: Encode, threshold: float) -> None:
        self._tasks = tasks
        self._encode = encode
        self._threshold = threshold
        self._embeddings = encode([task.instruction for task in tasks])
        self._helpers = _helpers(tasks)
        self._owners = {key: n for n, task in enumerate(tasks) for key in _files(task)}

    def nearest(self, tasks: Sequence[Task]) -> list[Match]:
        embeddings = self._encode([task.instruction for task in tasks])
        helpers, matches = self._helpers | _helpers(tasks), []
        for task, embedding in zip(tasks, embeddings, strict=True):
            files = _files(task)
            shared = min(files.keys() & self._owners.keys() - helpers, default=None)
            index, similarity = embedding.nearest(self._embeddings)
            if shared:
                index = self._owners[shared]
                similarity = embedding.similarity(self._embeddings[index])
            is_rewording = similarity >= self._threshold
            matches.append(
                Match(
                    task_id=task.id,
                    nearest=self._tasks[index].id,
                    similarity=similarity,
                    overlap="file" if shared else "instruction" if is_rewording else None,
                    file=files[shared] if shared else None,
                )
            )
        return matches


def _files(task: Task) -> dict[str, str]:
    """Their names, by content, or by address for those that are fetched."""
    own = {digest: name for name, digest in task.files.items() if digest != _EMPTY}
    return own | {url.partition("#")[0]: url for url in _fetched(task.definition)}


def _helpers(tasks: Sequence[Task]) -> set[str]:
    """A script that several tasks of a suite use is its machinery, and gives none of them away."""
    uses = Counter(key for task in tasks for key, name in _files(task).items() if is_script(name))
    return {key for key, count in uses.items() if count > 1}


def _fetched(node: JsonValue) -> Iterator[str]:
    """What a step downloads, and what OSWorld's graders compare with. Sites are not files."""
    match node:
        case {"url": str(url), "path": _} if is_remote(url):
            yield url
        case {"type": "cloud_file", "path": path}:
            yield from map(str, path if isinstance(path, list) else [path])
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _fetched(child)
