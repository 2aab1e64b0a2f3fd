"""A handle on a job that some other process holds, or none does."""

import builtins
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from deskfarm.client.connection import Connection
from deskfarm.client.folders import RemoteFolder
from deskfarm.client.run import Run
from deskfarm.core import folders
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.jobs import OUTPUT, Curves, JobInfo, JobPath, Line
from deskfarm.core.model import explain
from deskfarm.protocol.runs import Deletion

_POLL_SECONDS = 0.5
_PATH = TypeAdapter[str](JobPath)


class JobView:
    """A handle that reads, cancels or deletes a job without holding it, from `Farm.job`."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        """The job's name."""
        self._connection = connection
        self._url = f"/jobs/{name}"
        self._headers: dict[str, str] = {}

    def info(self) -> JobInfo:
        """Return the job's kind, settings, owner and state."""
        return self._connection.ask(JobInfo, "GET", self._url)

    def runs(self) -> builtins.list[Run]:
        """List the runs that the job has submitted."""
        names = self._connection.ask(list[str], "GET", f"{self._url}/runs")
        return [Run(self._connection, name) for name in names]

    def curves(self) -> Curves:
        """Return the job's curves, each as its values by step."""
        return self._connection.ask(Curves, "GET", f"{self._url}/curves")

    def log(self, start: int = 0) -> Iterator[Line]:
        """Yield the lines of the job's log so far, from line `start` on."""
        url = f"{self._url}/log"
        while lines := self._connection.ask(list[Line], "GET", url, params={"start": start}):
            yield from lines
            start += len(lines)

    def follow(self, start: int = 0) -> Iterator[tuple[JobInfo, builtins.list[Line]]]:
        """Yield the job's state and its new log lines twice a second, until it has ended."""
        while True:
            info = self.info()  # First, so that no line can come after the last look.
            lines = list(self.log(start))
            yield info, lines
            if not info.is_active:
                return
            start += len(lines)
            time.sleep(_POLL_SECONDS)

    def get(self, path: str) -> bytes | None:
        """Download a file that the job stored with `Job.put`, or return None if there is none."""
        try:
            return self._send("GET", "file", params=self._at(path))
        except NotFound:
            return None

    def list(self, folder: str = "") -> builtins.list[str]:
        """List the names directly under `folder`, sorted. A saved folder counts as one name."""
        params = self._at(folder) if folder else {}
        return self._connection.ask(list[str], "GET", f"{self._url}/files", params=params)

    def load_folder(self, path: str, target: Path) -> bool:
        """Download a saved folder into `target`. Returns False if there is none at `path`."""
        return self._folder(path).fetch(target)

    def download(self, target: Path, path: str = OUTPUT) -> None:
        """Download a file, or a folder's content, into the folder `target`.

        `path` defaults to the job's output, and may lie inside a saved folder. Raises `NotFound` if
        the job has nothing there.
        """
        if self._download_part(PurePosixPath(path), target) or self._download_whole(path, target):
            return
        state, has = self.info().state, ", ".join(self.list()) or "nothing"
        raise NotFound(f"the job {self.name} has no {path}: it is {state}, and has {has}")

    def cancel(self) -> JobInfo:
        """Stop the job and its runs, and keep what they have made. Running it again resumes it."""
        return self._connection.ask(JobInfo, "POST", f"{self._url}/cancel")

    def delete(self) -> Deletion:
        """Delete a job that has ended, with its files and runs. Its published weights stay."""
        return self._connection.ask(Deletion, "DELETE", self._url, timeout=3600)

    def _download_part(self, path: PurePosixPath, target: Path) -> bool:
        """Download part of a saved folder, whose files may have names that no job path can."""
        for above in reversed(path.parents[:-1]):
            folder = self._folder(str(above))
            if manifest := folder.manifest():
                return folders.unpack(manifest, folder.chunk, target, path.relative_to(above))
        return False

    def _download_whole(self, path: str, target: Path) -> bool:
        if (data := self.get(path)) is not None:
            try:
                target.mkdir(parents=True, exist_ok=True)
                (target / PurePosixPath(path).name).write_bytes(data)
            except OSError as error:
                raise BadInput(f"{target} cannot be written: {error.strerror}") from error
            return True
        if self.load_folder(path, target):
            return True
        children = self.list(path)
        for name in children:
            child = f"{path}/{name}"
            is_folder = self.list(child) or self._folder(child).manifest()
            self._download_whole(child, target / name if is_folder else target)
        return bool(children)

    def _folder(self, path: str) -> RemoteFolder:
        url = f"{self._url}/folder"
        return RemoteFolder(self._connection, url, params=self._at(path), headers=self._headers)

    def _at(self, path: str) -> dict[str, str]:
        try:
            return {"path": _PATH.validate_python(path.rstrip("/"))}
        except ValidationError as error:
            raise BadInput(f"{path!r} is not a path in a job: {explain(error)}") from error

    def _send(self, method: str, route: str, **request: Any) -> bytes:
        url = f"{self._url}/{route}"
        return self._connection.send(method, url, headers=self._headers, **request)
