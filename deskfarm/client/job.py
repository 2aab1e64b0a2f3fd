"""A handle on a job that this process holds. Any thread may use it.

Once the job is cancelled, or another process has taken it, all but `say` raise `JobStopped`.
"""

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
    def __init__(
        self, connection: Connection, name: str, holder: str, submit: Callable[..., Run], say: Say
    ) -> None:
        super().__init__(connection, name)
        self.boards: Sequence[Board] = ()
        """What else gets each step of the curves."""
        self.is_handed_over = False
        self._headers = {HOLDER_HEADER: holder}
        self._submit = submit
        self._submitting = threading.Lock()
        self._say = say

    def say(self, line: str) -> None:
        self._say(line)
        self.write_log(line)

    def write_log(self, text: str) -> None:
        """The same as `say`, but not on the terminal."""
        line = Line(at=datetime.now(UTC), text=storable(text)[:LINE_CHARACTERS])
        with suppress(JobStopped):
            self._send("POST", "log", json=line.model_dump(mode="json"))

    def check(self) -> None:
        """It asks the scheduler, so runs that were cancelled with the job never pass for whole."""
        self._send("GET", "hold")

    def submit(self, part: str, spec: RunSpec | Mapping[str, Any], **options: Any) -> Run:
        """`Farm.submit`, for the run NAME-`part`. It ends when the job does."""
        name = name_for(f"{self.name}-{part}")
        ours = RunSpec.checked(spec).model_copy(update={"name": name, "sweep": self.name})
        self._send("PUT", f"runs/{name}")
        with self._submitting:  # On one machine, two threads must not each start a vLLM.
            run = self._submit(ours, **options)
        self.check()
        return run

    def probe(self, spec: RunSpec) -> None:
        """Have the farm try a policy now, as it does only when a run is really submitted."""
        self.submit("probe", spec, tasks=[], open=True).close()

    def put(self, path: str, data: bytes) -> None:
        self._send("PUT", "file", params=self._at(path), content=data)

    def has_same_tasks(self, path: str, tasks: Sequence[Task]) -> bool:
        """Whether these are, but for their labels, the tasks that were first noted at `path`."""
        bare = (task.model_copy(update={"cli_preferred": None}) for task in tasks)
        fingerprint = digest_of(b"".join(task.to_bytes() for task in bare)).encode()
        if (noted := self.get(path)) is None:
            self.put(path, fingerprint)
        return noted in (None, fingerprint)

    def save_folder(self, path: str, folder: Path) -> None:
        """Until all of it is stored, readers find what was there before."""
        self._folder(path).send(folder)

    def remove(self, path: str) -> None:
        """A file, a saved folder, or all that lies under `path`."""
        self._send("DELETE", "files", params=self._at(path))

    def record(self, step: int, values: Mapping[str, float | None]) -> None:
        """One step of the curves. A value that is None or not finite leaves a gap."""
        finite = {k: float(v) for k, v in values.items() if v is not None and math.isfinite(v)}
        point = Point(step=step, values=finite)
        self._send("POST", "curves", json=point.model_dump(mode="json"))
        for board in self.boards:
            board(point)

    def hand_over(self, ask: ClusterAsk) -> None:
        """Have the cluster go on with the job, once this process lets go of it."""
        self._send("POST", "launch", json=Launch(**dict(ask)).model_dump())
        self.is_handed_over = True

    def beat(self) -> None:
        self._send("POST", "heartbeat", timeout=10)

    def close(self, closing: Closing) -> JobInfo:
        return JobInfo.model_validate_json(self._send("POST", "close", json=closing.model_dump()))
