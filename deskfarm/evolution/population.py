"""Every variant of an evolution, stored among the job's files.

A variant's record is written after the files that it refers to, so a crash leaves it consistent.
"""

from collections.abc import Iterator, Mapping

from deskfarm.client import Job
from deskfarm.core import interfaces
from deskfarm.core.errors import BadInput
from deskfarm.core.interfaces import Repository
from deskfarm.evolution import builder_notes, git_history
from deskfarm.evolution.variant import Variant, variant_id

GIT = "variants.git"


class Population:
    """A population is thread-safe, provided that one thread at a time changes each variant."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._variants: dict[str, Variant] = {}
        for name in job.list("variants"):
            if data := job.get(path := f"variants/{name}/variant.json"):
                self._variants[name] = Variant.from_bytes(data, path)

    def __iter__(self) -> Iterator[Variant]:
        return iter(sorted(self._variants.copy().values(), key=lambda variant: variant.step))

    def __getitem__(self, name: str) -> Variant:
        return self._variants[name]

    def at(self, step: int) -> Variant | None:
        return self._variants.get(variant_id(step))

    def save(self, variant: Variant) -> Variant:
        self._job.put(f"variants/{variant.id}/variant.json", variant.to_bytes())
        self._variants[variant.id] = variant
        return variant

    def commit(self, variant: Variant, repository: Repository, notes: bytes) -> Variant:
        """Store a variant's files, and return it with its commit id for the caller to `save`."""
        parents = [self[name].commit or "" for name in variant.parents]
        first = next(iter(variant.parents), None)
        parent_files = _tree(self.repository(first), self.notebook(first)) if first else {}
        commit = git_history.make_commit(
            variant, _tree(repository, notes), parents=parents, parent_files=parent_files
        )
        files = {
            "interface.tar": interfaces.pack(repository),
            builder_notes.FILE: notes,
            "diff.patch": commit.diff,
        }
        self._put(f"variants/{variant.id}", files)
        self._put(GIT, commit.files)
        return variant.replace(commit=commit.id)

    def point_head_at(self, name: str) -> None:
        self._put(GIT, git_history.head(name))

    def repository(self, name: str) -> Repository:
        return interfaces.unpack(self._get(name, "interface.tar"), f"the variant {name}")

    def notebook(self, name: str) -> bytes:
        return self._get(name, builder_notes.FILE)

    def _get(self, name: str, file: str) -> bytes:
        data = self._job.get(path := f"variants/{name}/{file}")
        if data is None:
            raise BadInput(f"the job {self._job.name} is damaged: it has no {path}")
        return data

    def _put(self, folder: str, files: Mapping[str, bytes]) -> None:
        for path, data in files.items():
            self._job.put(f"{folder}/{path}", data)


def _tree(repository: Repository, notes: bytes) -> dict[str, bytes]:
    package = {f"{interfaces.PACKAGE}/{path}": data for path, data in repository.items()}
    return package | {builder_notes.FILE: notes}
