"""Handles on a job: `JobView` for anyone, and `Job` for the process that holds it."""

import builtins
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from deskfarm.actions.reply_protocol import storable
from deskfarm.client.connection import Connection
from deskfarm.client.curve_export import CurveWriter
from deskfarm.client.files import RemoteFolder
from deskfarm.client.run import Run
from deskfarm.core.errors import BadInput, JobStopped, NotFound
from deskfarm.core.jobs import (
    HOLDER_HEADER,
    LINE_CHARACTERS,
    OUTPUT,
    Closing,
    ClusterRequest,
    Curves,
    JobInfo,
    JobPath,
    Launch,
    Line,
    Point,
)
from deskfarm.core.model import digest_of, explain
from deskfarm.core.names import name_for
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.core.weights import Weights
from deskfarm.protocol.folders import PublishedFolder, SavedFolder
from deskfarm.protocol.runs import Deletion
from deskfarm.runtime.packages import Say
from deskfarm.store import chunking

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
        return self._connection.call(JobInfo, "GET", self._url)

    def runs(self) -> builtins.list[Run]:
        """List the runs that the job has submitted."""
        names = self._connection.call(list[str], "GET", f"{self._url}/runs")
        return [Run(self._connection, name) for name in names]

    def curves(self) -> Curves:
        """Return the job's curves, each as its values by step."""
        return self._connection.call(Curves, "GET", f"{self._url}/curves")

    def log(self, start: int = 0) -> Iterator[Line]:
        """Yield the lines of the job's log so far, from line `start` on."""
        url = f"{self._url}/log"
        while lines := self._connection.call(list[Line], "GET", url, params={"start": start}):
            yield from lines
            start += len(lines)

    def follow(self, start: int = 0) -> Iterator[tuple[JobInfo, builtins.list[Line]]]:
        """Yield the job's state and its new log lines twice a second, until it has ended."""
        while True:
            info = self.info()  # Read first, so that no line can follow the last read.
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
        return self._connection.call(list[str], "GET", f"{self._url}/files", params=params)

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
        return self._connection.call(JobInfo, "POST", f"{self._url}/cancel")

    def delete(self) -> Deletion:
        """Delete a job that has ended, with its files and runs. Its published weights stay."""
        return self._connection.call(Deletion, "DELETE", self._url, timeout=3600)

    def _download_part(self, path: PurePosixPath, target: Path) -> bool:
        """Download part of a saved folder, whose files may have names that no job path can."""
        for above in reversed(path.parents[:-1]):
            folder = self._folder(str(above))
            if manifest := folder.manifest():
                return chunking.unpack(manifest, folder.chunk, target, path.relative_to(above))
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


class Job(JobView):
    """A job that this process holds, from `Farm.open_job`. Any thread may use it.

    Once the job is cancelled, or another process has taken it, every write raises `JobStopped`,
    except writes to the log.
    """

    def __init__(
        self, connection: Connection, name: str, holder: str, submit: Callable[..., Run], say: Say
    ) -> None:
        super().__init__(connection, name)
        self.curve_writers: Sequence[CurveWriter] = ()
        """The exporters, to TensorBoard or W&B, that also get each step of the curves."""
        self.is_handed_over = False
        """Whether `hand_over` has passed the job to the cluster."""
        self._headers = {HOLDER_HEADER: holder}
        self._submit = submit
        self._submitting = threading.Lock()
        self._say = say

    def say(self, line: str) -> None:
        """Show a line on the terminal, and add it to the job's log."""
        self._say(line)
        self.write_log(line)

    def write_log(self, text: str) -> None:
        """Add a line to the job's log without showing it on the terminal."""
        line = Line(at=datetime.now(UTC), text=storable(text)[:LINE_CHARACTERS])
        with suppress(JobStopped):
            self._send("POST", "log", json=line.model_dump(mode="json"))

    def check(self) -> None:
        """Raise `JobStopped` if the job was cancelled, or another process has taken it.

        Call it after reading a run's results, so that a run that was cancelled with the job is not
        taken for a complete one.
        """
        self._send("GET", "hold")

    def submit(self, part: str, spec: RunSpec | Mapping[str, Any], **options: Any) -> Run:
        """Submit the run `JOB-PART` as `Farm.submit` does. The run stops when the job ends."""
        name = name_for(f"{self.name}-{part}")
        ours = RunSpec.checked(spec).model_copy(update={"name": name, "sweep": self.name})
        self._send("PUT", f"runs/{name}")
        with self._submitting:  # On one machine, two threads must not each start a vLLM.
            run = self._submit(ours, **options)
        self.check()
        return run

    def probe(self, spec: RunSpec) -> None:
        """Raise `BadInput` if the policy of `spec` cannot be served. No episode is played."""
        self.submit("probe", spec, tasks=[], open=True).close()

    def put(self, path: str, data: bytes) -> None:
        """Store a file of up to 256 MiB at `path`."""
        self._send("PUT", "file", params=self._at(path), content=data)

    def has_same_tasks(self, path: str, tasks: Sequence[Task]) -> bool:
        """Note the tasks in the file `path` at first, and later say if they are unchanged.

        A task's `cli_preferred` label does not count as a change.
        """
        bare = (task.model_copy(update={"cli_preferred": None}) for task in tasks)
        fingerprint = digest_of(b"".join(task.to_bytes() for task in bare)).encode()
        if (stored := self.get(path)) is None:
            self.put(path, fingerprint)
        return stored in (None, fingerprint)

    def save_folder(self, path: str, folder: Path) -> None:
        """Store a folder of any size at `path`. The folder at `output` is the job's output.

        Readers find the earlier content until all of the new content is stored. An upload that was
        cut short resumes.
        """
        self._folder(path).send(folder)

    def copy_folder(self, path: str, source: str | Weights) -> None:
        """Store at `path` a folder that the farm already has, without uploading it again.

        `source` is the path of one of this job's saved folders, or published weights. In a store
        that is a folder, the copy takes no more room. It outlasts its source.
        """
        self._folder(path).copy(
            PublishedFolder(weights=source.ref)
            if isinstance(source, Weights)
            else SavedFolder(**self._at(source))
        )

    def remove(self, path: str) -> None:
        """Delete a file, a saved folder, or everything under `path`."""
        self._send("DELETE", "files", params=self._at(path))

    def record(self, step: int, values: Mapping[str, float | None]) -> None:
        """Add one step to the job's curves. A value that is None or not finite leaves a gap."""
        finite = {k: float(v) for k, v in values.items() if v is not None and math.isfinite(v)}
        point = Point(step=step, values=finite)
        self._send("POST", "curves", json=point.model_dump(mode="json"))
        for write in self.curve_writers:
            write(point)

    def hand_over(self, needs: ClusterRequest) -> None:
        """Have a Kubernetes Job take over when this process closes the job.

        `Farm.open_job` calls this for you.
        """
        self._send("POST", "launch", json=Launch(**dict(needs)).model_dump())
        self.is_handed_over = True

    def beat(self) -> None:
        """Tell the farm that this process is alive. `Farm.open_job` calls this for you."""
        self._send("POST", "heartbeat", timeout=10)

    def close(self, closing: Closing) -> JobInfo:
        """Record how the job ended, and stop holding it. `Farm.open_job` calls this for you."""
        return JobInfo.model_validate_json(self._send("POST", "close", json=closing.model_dump()))
