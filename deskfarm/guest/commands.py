"""Starting programs in the desktop, each in a session of its own and under the desktop's caps."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from .output import Output
from .processes import kill_tree

_CANNOT_START = 126


@dataclass
class Result:
    output: str = ""
    stderr: str = ""
    exit_code: int | None = None
    timed_out: bool = False

    @classmethod
    def of(cls, output: Output, status: int | None) -> "Result":
        """`status` is as `subprocess` gives it, or None after a time-out."""
        exit_code = 128 - status if status and status < 0 else status
        return cls(output.stdout.text(), output.stderr.text(), exit_code, status is None)


@dataclass(frozen=True)
class Runner:
    processes: int | None = None
    """The cap on processes and threads. The guest is exempt, so it can answer at the cap."""

    def start(
        self,
        argv: Sequence[str],
        *,
        streams: Sequence[int] = (subprocess.DEVNULL, subprocess.DEVNULL),
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        pass_fds: Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        # When memory runs out, the kernel must choose these before the guest or the X server.
        caps = "echo 1000 > /proc/self/oom_score_adj;"
        if self.processes:
            caps += f"ulimit -p {self.processes};"
        home = os.environ["HOME"]
        return subprocess.Popen(
            ["/bin/sh", "-c", f'{caps} exec "$@"', "sh", *argv],
            stdin=subprocess.DEVNULL,
            stdout=streams[0],
            stderr=streams[1],
            env={**os.environ, **(env or {})},
            cwd=cwd or (home if os.access(home, os.X_OK) else "/"),
            pass_fds=pass_fds,
            start_new_session=True,
        )

    def run(
        self,
        argv: Sequence[str],
        seconds: float,
        output_bytes: int = 64 << 20,
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        pass_fds: Sequence[int] = (),
    ) -> Result:
        """Return when the command exits. What it left in the background goes on."""
        with Output(output_bytes) as output:
            try:
                child = self.start(
                    argv, streams=output.writers, env=env, cwd=cwd, pass_fds=pass_fds
                )
            except (OSError, ValueError) as error:
                return Result(stderr=f"cannot start a process: {error}\n", exit_code=_CANNOT_START)
            with closing_descriptor(os.pidfd_open(child.pid)) as ended:
                in_time = output.read_until(ended, seconds)
            if not in_time:
                kill_tree(child.pid)
            status = child.wait()
        return Result.of(output, status if in_time else None)

    def bash(
        self,
        script: str,
        seconds: float,
        output_bytes: int = 64 << 20,
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
    ) -> Result:
        # As an argument the script could not pass 128 kB, and its `pkill -f` would match itself.
        with memory_file(script) as file:
            argv = ["bash", "-c", f'eval "$(</dev/fd/{file})"']
            return self.run(argv, seconds, output_bytes, env=env, cwd=cwd, pass_fds=[file])


@contextmanager
def closing_descriptor(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def memory_file(text: str) -> Iterator[int]:
    """A file that needs no room on the desktop's disk."""
    with closing_descriptor(os.memfd_create("script")) as descriptor:
        os.pwrite(descriptor, text.encode(errors="replace"), 0)
        yield descriptor
