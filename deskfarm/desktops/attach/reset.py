"""Running the operator's reset command, and seeing that it left a machine fit for an attempt."""

import io
import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import IO

from PIL import Image

from deskfarm.core.errors import DesktopLost
from deskfarm.desktops.attach.desktop import Attached

_SHOWN_BYTES = 500
_POLL_SECONDS = 0.05


class ResetFailed(Exception):
    """The message is kept as the reason that the machine is out of service."""


def reset_machine(desktop: Attached) -> None:
    """Raises `ResetFailed`, also if the desktop's streams are ended meanwhile."""
    pool = desktop.pool
    # The command outlives a worker that dies or freezes, and must not undo the next one's set-up.
    with desktop.reservation.extended_by(pool.reset_seconds), tempfile.TemporaryFile() as output:
        _run_command(desktop, output)
    try:
        system = desktop.retry(desktop.system, pool.reset_seconds)
    except OSError as error:
        raise ResetFailed(
            f"its guest server did not answer within {pool.reset_seconds:g} s: {error}"
        ) from error
    if system != pool.platform:
        raise ResetFailed(f"it runs {system!r}, and its pool's platform is {pool.platform}")
    try:
        width, height = Image.open(io.BytesIO(desktop.observe())).size
    except (DesktopLost, OSError) as error:
        raise ResetFailed(f"it gives no screenshot: {error}") from error
    if (width, height) != desktop.size:
        raise ResetFailed(
            f"its screen is {width}x{height}, and its pool's is {pool.width}x{pool.height}"
        )


def _run_command(desktop: Attached, output: IO[bytes]) -> None:
    """The output goes to a file, since any daemon that the command starts would hold a pipe."""
    seconds, began = desktop.pool.reset_seconds, time.monotonic()
    command = desktop.pool.reset_command(desktop.reservation.name)
    with subprocess.Popen(
        ["timeout", "--signal=KILL", f"{seconds:f}", *command],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env={key: value for key, value in os.environ.items() if not key.startswith("DESKFARM_")},
        start_new_session=True,
    ) as process:
        while process.poll() is None:
            if desktop.streams.ended.wait(_POLL_SECONDS):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if process.returncode == 0:
        return
    is_late = process.returncode == -signal.SIGKILL and time.monotonic() - began >= seconds
    how = f"did not end within {seconds:g} s" if is_late else f"exited with {process.returncode}"
    output.seek(max(0, output.seek(0, os.SEEK_END) - _SHOWN_BYTES))
    printed = output.read(_SHOWN_BYTES).decode(errors="replace").strip()
    raise ResetFailed(": ".join(filter(None, (f"its reset command {how}", printed))))
