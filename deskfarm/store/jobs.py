"""The layout of jobs in a store."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from deskfarm.core.assets import AssetPin
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.jobs import Curves, JobRecord, Line, Point
from deskfarm.core.model import Record
from deskfarm.core.names import is_name, suggest
from deskfarm.core.records import RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.folders import StoredFolder

PAGE = 100
"""Lines of the log, or steps of the curves, in one object."""

_SAVED = "@"
"""Follows a saved folder's path in its keys. No job's path has one."""


class LogPage(Record):
    lines: list[Line]
    """The log from line `start` to the end of that line's page."""


class CurvesPage(Record):
    steps: dict[int, dict[str, float]]


def job_names(store: Store) -> list[str]:
    return [name for name in store.children("jobs") if StoredJob(store, name).exists()]


def job_of(store: Store, spec: RunSpec) -> "StoredJob | None":
    """The job that a run belongs to. The job must list the run, as any run can name a sweep."""
    job = StoredJob(store, spec.sweep or "")
    return job if spec.name and job.exists() and job.has_run(spec.name) else None


class StoredJob:
    """One job's record, files, log and curves.

    It needs one writer at a time, since the log and the curves change by rewriting a page.
    """

    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self._store = store
        self._root = f"jobs/{name}"

    def exists(self) -> bool:
        return is_name(self.name) and self._store.exists(f"{self._root}/job.json")

    def record(self) -> JobRecord:
        key = f"{self._root}/job.json"
        if is_name(self.name) and (data := self._store.get(key)):
            return JobRecord.from_bytes(data, key)
        hint = suggest(self.name, job_names(self._store))
        raise NotFound(f"there is no job named {self.name!r}{hint}")

    def write(self, record: JobRecord) -> None:
        self._store.put(f"{self._root}/job.json", record.to_bytes())

    def delete(self) -> None:
        """The record goes last, so that no later job of this name can inherit a checkpoint."""
        for part in ("files", "chunks", "curves", "log", "runs", "assets"):
            self._store.delete_all(f"{self._root}/{part}")
        self._store.delete_all(self._root)

    def runs(self) -> list[str]:
        """The names of the runs that the job has submitted, or was about to."""
        return list(self._store.children(f"{self._root}/runs"))

    def has_run(self, run: str) -> bool:
        return self._store.exists(f"{self._root}/runs/{run}")

    def records(self) -> list[RunRecord]:
        """The job's runs. A name that it claimed is left out if another experiment had that
        name.
        """
        archive = Archive(self._store)
        asked = map(archive.record, filter(archive.has, self.runs()))
        return [record for record in asked if record.spec.sweep == self.name]

    def find_pin(self, asset: str) -> AssetPin | None:
        data = self._store.get(key := f"{self._root}/assets/{asset}.json")
        return AssetPin.from_bytes(data, key) if data else None

    def pin(self, asset: str, pin: AssetPin) -> AssetPin:
        """Pin an asset, unless it is already pinned. Returns the pin that applies."""
        is_first = self._store.create(f"{self._root}/assets/{asset}.json", pin.to_bytes())
        return pin if is_first else self.find_pin(asset) or pin

    def add_run(self, run: str) -> None:
        self._store.put(f"{self._root}/runs/{run}", b"")

    def get(self, path: str) -> bytes | None:
        return self._store.get(self._key(path))

    def put(self, path: str, data: bytes) -> None:
        self.check_room(path, for_folder=False)
        self._store.put(self._key(path), data)

    def folder(self, path: str) -> StoredFolder:
        chunks = f"{self._root}/chunks/{path}/{_SAVED}"
        return StoredFolder(self._store, self._key(path) + _SAVED, chunks)

    def check_room(self, path: str, *, for_folder: bool) -> None:
        """A bucket would let `a` and `a/b` both be files, which no disk could then hold."""
        above = [self._key(str(parent)) for parent in PurePosixPath(path).parents[:-1]]
        rival = self._key(path) + ("" if for_folder else _SAVED)
        keys = [rival, *above, *(key + _SAVED for key in above)]
        if self.children(path) or any(map(self._store.exists, keys)):
            raise BadInput(f"{path} cannot be written: a file or folder of the job is in its way")

    def children(self, folder: str) -> list[str]:
        names = self._store.children(self._key(folder).rstrip("/"))
        return sorted({name.removesuffix(_SAVED) for name in names})

    def remove(self, path: str) -> None:
        self._store.delete(self._key(path))
        self._store.delete(self._key(path) + _SAVED)
        self._store.delete_all(self._key(path))
        self._store.delete_all(f"{self._root}/chunks/{path}")

    def lines(self, start: int) -> list[Line]:
        """From line `start` to the end of its page."""
        key = self._page_key("log", start)
        data = self._store.get(key)
        return LogPage.from_bytes(data, key).lines[start % PAGE :] if data else []

    def line_count(self) -> int:
        start = max(self._pages("log"), default=0)
        return start + len(self.lines(start))

    def add_line(self, line: Line) -> None:
        """The same line again, at the same time, is a repeated request."""
        start = max(self._pages("log"), default=0)
        lines = self.lines(start)
        if line in lines:
            return
        if len(lines) == PAGE:
            start, lines = start + PAGE, []
        self._store.put(self._page_key("log", start), LogPage(lines=[*lines, line]).to_bytes())

    def add_point(self, point: Point) -> None:
        page = CurvesPage(steps={**self._steps(point.step), point.step: point.values})
        self._store.put(self._page_key("curves", point.step), page.to_bytes())

    def curves(self, *, pages: int | None = None) -> Curves:
        """The job's curves: all of their steps, or only their last `pages`."""
        curves: Curves = {}
        for start in sorted(self._pages("curves"))[-pages if pages else 0 :]:
            for step, values in sorted(self._steps(start).items()):
                for name, value in values.items():
                    curves.setdefault(name, {})[step] = value
        return curves

    def _steps(self, step: int) -> dict[int, dict[str, float]]:
        key = self._page_key("curves", step)
        data = self._store.get(key)
        return CurvesPage.from_bytes(data, key).steps if data else {}

    def _key(self, path: str) -> str:
        return f"{self._root}/files/{path}"

    def _pages(self, part: str) -> Iterator[int]:
        for name in self._store.children(f"{self._root}/{part}"):
            yield int(name.removesuffix(".json"))

    def _page_key(self, part: str, position: int) -> str:
        return f"{self._root}/{part}/{position - position % PAGE}.json"
