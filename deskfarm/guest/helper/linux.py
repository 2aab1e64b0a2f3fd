"""The guest helper for a Linux machine that has only OSWorld's guest server.

Each request is one `/execute`. That route has a fixed time-out, waits for whatever a command left
in the background, and loses the result if its connection drops. So a command runs as a detached
job, whose result waits in a file until it is fetched. The helper needs Python 3.10, Pillow and
Xlib, as OSWorld's own server does.
"""

import base64
import fcntl
import json
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import idle
from ..commands import Result, Runner
from ..input import grid, presses

_FOLDER = Path(__file__).parents[2]
_CARET_WIDTH = 2
_WAIT_SECONDS = 30
"""How long one request waits for a job, which is well within the server's own time-out."""

Fields = dict[str, Any]


def answer(request: Fields) -> Fields:
    for job in request["forget"]:
        (_FOLDER / job).unlink(missing_ok=True)
    operations = {"start": _start, "fetch": _fetch, "settle": _settle, "locate": _locate}
    return (operations | {"capture": _capture})[request["operation"]](request)


def _start(request: Fields) -> Fields:
    with (_FOLDER / request["job"]).open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Held until the job has a result, or dies.
        if os.fork() == 0:
            try:
                os.setsid()
                nothing = os.open(os.devnull, os.O_RDWR)
                for stream in range(3):
                    os.dup2(nothing, stream)
                json.dump(asdict(_run(request)), file)
                file.close()
                for reader in set(threading.enumerate()) - {threading.current_thread()}:
                    reader.join()  # What is left in the background would die of a closed pipe.
            finally:
                os._exit(0)
    return _fetch(request)


def _run(request: Fields) -> Result:
    limits = request["seconds"], request["output_bytes"]
    if "argv" in request:
        argv = [os.path.expanduser(w) if w.startswith("~/") else w for w in request["argv"]]  # noqa: PTH111
        return Runner().run(argv, *limits)
    # The folder's sitecustomize.py patches pyautogui, as our own images do.
    paths = [str(_FOLDER), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {"PYTHONPATH": os.pathsep.join(paths), **presses.ACTION_ENVIRONMENT}
    if request["grid"]:
        env[grid.VARIABLE] = str(request["grid"])
    result = Runner().bash(request["script"], *limits, env=env)
    if result.timed_out:
        release_input()
    return result


def _fetch(request: Fields) -> Fields:
    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_WAIT_SECONDS)
    try:
        with (_FOLDER / request["job"]).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            signal.alarm(0)
            return {"state": "ended", "result": json.load(file)}
    except TimeoutError:
        return {"state": "running"}
    except FileNotFoundError:
        return {"state": "unknown"}
    except ValueError:  # The command killed its job, as `pkill python` does.
        return {"state": "ended", "result": asdict(Result(exit_code=128 + signal.SIGKILL))}


def _settle(request: Fields) -> Fields:
    """Wait until the pixels are the same before and after a period in which no process worked."""
    from PIL import ImageChops, ImageGrab

    deadline = time.monotonic() + request["cap"]
    after = ImageGrab.grab(xdisplay="")
    while idle.wait(lambda: False, deadline - time.monotonic()):
        before, after = after, ImageGrab.grab(xdisplay="")
        change = ImageChops.difference(before, after).getbbox()
        if not change or change[2] - change[0] <= _CARET_WIDTH:
            return {"settled": True}
    return {"settled": False}


def _capture(request: Fields) -> Fields:
    from .screenshot import capture  # Pillow is slow to import, and commands do without it.

    return {"png": base64.b64encode(capture()).decode()}


def _locate(request: Fields) -> Fields:
    """The server would take a relative path from its own folder, and hang on a pipe."""
    path = Path.home() / Path(os.path.expandvars(request["path"])).expanduser()
    if request["to_write"]:
        with suppress(OSError):  # The upload will say why.
            path.parent.mkdir(parents=True, exist_ok=True)
    return {"path": str(path), "readable": os.access(path, os.R_OK) and path.is_file()}


def release_input() -> None:
    """Release the keys and buttons that a killed action left down, if the X server answers."""
    with suppress(Exception):  # Reporting the action's result matters more.
        from Xlib.display import Display

        from ..input import pointer

        pointer.release_input(Display())
