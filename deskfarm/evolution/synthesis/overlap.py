"""Detects contamination: a task that rewords a held-out task's instruction or shares its file."""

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
    """The sentence encoder, on the Hugging Face Hub or in a folder. The default is downloaded on
    first use, and reads the first 256 tokens of English.
    """
    threshold: float = Field(0.496, gt=0, le=1)
    """The similarity from which an instruction counts as a rewording. It was chosen for the default
    model, and another model needs its own. Similarity is the mean of two scores: the cosine of the
    sentence embeddings, and how well each instruction's words are matched in the other.
    """


class Match(Model):
    """A task, and the held-out task that is nearest to it."""

    task_id: str
    nearest: str
    similarity: float
    """The similarity of the two instructions."""
    overlap: Literal["instruction", "file"] | None
    file: str | None = None
    """The task's own name for the shared file."""

    def __str__(self) -> str:
        if self.overlap == "file":
            return f"{self.task_id} shares {self.file} with {self.nearest}"
        verb = "rewords" if self.overlap else "is nearest to"
        return f"{self.task_id} {verb} {self.nearest} (similarity {self.similarity:.2f})"


def overlaps(
    tasks: Sequence[Task], held_out: Sequence[Task], spec: OverlapSpec | None = None
) -> list[Match]:
    """Find the tasks that overlap a held-out task. Raises `BadInput` if no model can be loaded.

    Empty files, a suite's shared scripts and files that set-up generates are not compared, nor is a
    file that one task includes and the other downloads.
    """
    spec = spec or OverlapSpec()
    matches = HeldOut(held_out, encoder(spec.model), spec.threshold).nearest(tasks)
    return [match for match in matches if match.overlap]


class HeldOut:
    """An index of one or more held-out tasks, for comparing many new tasks with them."""

    def __init__(self, tasks: Sequence[Task], encode: Encode, threshold: float) -> None:
        self._tasks = tasks
        self._encode = encode
        self._threshold = threshold
        self._embeddings = encode([task.instruction for task in tasks])
        self._common_scripts = _common_scripts(tasks)
        self._owners = {key: n for n, task in enumerate(tasks) for key in _files(task)}

    def nearest(self, tasks: Sequence[Task]) -> list[Match]:
        embeddings = self._encode([task.instruction for task in tasks])
        common, matches = self._common_scripts | _common_scripts(tasks), []
        for task, embedding in zip(tasks, embeddings, strict=True):
            files = _files(task)
            shared = min(files.keys() & self._owners.keys() - common, default=None)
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
    """Map each file's digest, or its URL if the task downloads it, to the file's name."""
    own = {digest: name for name, digest in task.files.items() if digest != _EMPTY}
    return own | {url.partition("#")[0]: url for url in _fetched(task.definition)}


def _common_scripts(tasks: Sequence[Task]) -> set[str]:
    """A script that several tasks of a suite share is infrastructure, and leaks none of them."""
    uses = Counter(key for task in tasks for key, name in _files(task).items() if is_script(name))
    return {key for key, count in uses.items() if count > 1}


def _fetched(node: JsonValue) -> Iterator[str]:
    """Yield the URLs of set-up downloads and of OSWorld's expected files, but not of sites."""
    match node:
        case {"url": str(url), "path": _} if is_remote(url):
            yield url
        case {"type": "cloud_file", "path": path}:
            yield from map(str, path if isinstance(path, list) else [path])
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _fetched(child)
