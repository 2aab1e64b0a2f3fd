"""Makes this process the holder of a job, and keeps it so until the job ends."""

import os
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deskfarm.actions.reply_protocol import storable
from deskfarm.client.connection import Connection
from deskfarm.client.job import Job
from deskfarm.core.errors import BadInput, DeskfarmError, JobStopped, Outage
from deskfarm.core.jobs import LINE_CHARACTERS, Closing, Holder, JobInfo, Opening
from deskfarm.runtime.packages import Say

_HEARTBEATS_PER_TIMEOUT = 15
_ACQUIRE_POLL_SECONDS = 0.2


def this_process() -> Holder:
    boot = Path("/proc/sys/kernel/random/boot_id")
    space = ""
    with suppress(OSError):
        space = f"{boot.read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    return Holder(host=socket.gethostname(), pid=os.getpid(), pid_space=space)


def acquire_job(connection: Connection, opening: Opening, say: Say, *, queue: bool) -> JobInfo:
    """Become the job's holder, waiting for an earlier holder's heartbeat to time out.

    If the earlier holder is alive, this raises `BadInput`, unless this process is to `queue`.
    """
    left = None
    while True:
        info = connection.call(JobInfo, "POST", "/jobs", json=opening.model_dump(mode="json"))
        holder = info.holder
        if holder == opening.holder:
            return info
        if holder is None or info.lapses_in is None:
            continue
        if _is_dead(holder, opening.holder):
            opening = opening.model_copy(update={"replaces": holder.id})
            continue
        where = f"process {holder.pid} on {holder.host}"
        if left is None:
            say(f"Waiting to see if {where} still holds {info.name}.")
        elif info.lapses_in > left and info.is_active and not queue:
            raise BadInput(
                f"the job {info.name} is running, as {where}: `deskfarm attach {info.name}` "
                f"follows it, and `deskfarm cancel {info.name}` stops it"
            )
        left = info.lapses_in
        time.sleep(_ACQUIRE_POLL_SECONDS)


@contextmanager
def hold_job(job: Job, timeout: float) -> Iterator[None]:
    """Send heartbeats during the block, and then record how the block ended.

    If the job was cancelled, `JobStopped` replaces whatever the block raised.
    """
    stop = threading.Event()
    heartbeats = threading.Thread(target=_send_heartbeats, args=(job, timeout, stop), daemon=True)
    heartbeats.start()
    try:
        try:
            yield
            job.check()
        except BaseException as error:
            ended = None
            with suppress(DeskfarmError):
                if isinstance(error, Exception) and not isinstance(error, DeskfarmError):
                    job.write_log(traceback.format_exc()[-LINE_CHARACTERS:])
                ended = job.close(_closing(error))
            if ended and ended.state == "cancelled":
                raise JobStopped(f"the job {job.name} was {ended.detail}") from error
            raise
        job.close(Closing(state="interrupted" if job.is_handed_over else "done"))
    finally:
        stop.set()
        heartbeats.join(timeout=5)


def _send_heartbeats(job: Job, timeout: float, stop: threading.Event) -> None:
    while not stop.wait(timeout / _HEARTBEATS_PER_TIMEOUT):
        with suppress(DeskfarmError):  # The job's own next call meets the same error.
            job.beat()


def _closing(error: BaseException) -> Closing:
    if not isinstance(error, Exception):
        return Closing(state="interrupted")
    cause = str(error) if isinstance(error, DeskfarmError) else f"{type(error).__name__}: {error}"
    state = "interrupted" if isinstance(error, Outage) else "failed"
    return Closing.model_validate({"state": state, "detail": storable(cause)[:LINE_CHARACTERS]})


def _is_dead(holder: Holder, this: Holder) -> bool:
    if not this.pid_space or holder.pid_space != this.pid_space:
        return False
    try:
        os.kill(holder.pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
