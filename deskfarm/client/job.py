"""Handles on a job: `JobView` for anyone, and `Job` for the process that holds it."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from deskfarm.actions.reply_protocol import storable
from deskfarm.client.boards import Board
from deskfarm.client.connection import Connection
from deskfarm.client.job_view import JobView
from deskfarm.client.run import Run
from deskfarm.core.errors import JobStopped
from deskfarm.core.jobs import (
    HOLDER_HEADER,
    LINE_CHARACTERS,
    Closing,
    ClusterAsk,
    JobInfo,
    Launch,
    Line,
    Point,
)
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.packages import Say


class Job(JobView):
    """A job that this process holds, from `Farm.open_job`. Any thread may use it.

    Once the job is cancelled, or another process has taken it, every write raises `JobStopped`,
    except writes to the log.
    """

    def __init__(
        self, connection: Connection, name: str, holder: str, submit: Callable[..., Run], say: Say
    ) -> None:
        super().__init__(connection, name)
        self.boards: Sequence[Board] = ()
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
        if (noted := self.get(path)) is None:
            self.put(path, fingerprint)
        return noted in (None, fingerprint)

    def save_folder(self, path: str, folder: Path) -> None:
        """Store a folder of any size at `path`. The folder at `output` is the job's output.

        Readers find the earlier content until all of the new content is stored. An upload that was
        cut short resumes.
        """
        self._folder(path).send(folder)

    def remove(self, path: str) -> None:
        """Delete a file, a saved folder, or everything under `path`."""
        self._send("DELETE", "files", params=self._at(path))

    def record(self, step: int, values: Mapping[str, float | None]) -> None:
        """Add one step to the job's curves. A value that is None or not finite leaves a gap."""
        finite = {k: float(v) for k, v in values.items() if v is not None and math.isfinite(v)}
        point = Point(step=step, values=finite)
        self._send("POST", "curves", json=point.model_dump(mode="json"))
        for board in self.boards:
            board(point)

    def hand_over(self, ask: ClusterAsk) -> None:
        """Have a Kubernetes Job take over when this process closes the job.

        `Farm.open_job` calls this for you.
        """
        self._send("POST", "launch", json=Launch(**dict(ask)).model_dump())
        self.is_handed_over = True

    def beat(self) -> None:
        """Tell the farm that this process is alive. `Farm.open_job` calls this for you."""
        self._send("POST", "heartbeat", timeout=10)

    def close(self, closing: Closing) -> JobInfo:
        """Record how the job ended, and stop holding it. `Farm.open_job` calls this for you."""
        return JobInfo.model_validate_json(self._send("POST", "close", json=closing.model_dump()))
