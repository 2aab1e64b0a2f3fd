"""The guest helper for Windows. It takes the same requests as `linux`, with no fork, lock or X.

A job is a folder, supervised by its own Python process. The helper needs Python 3.10, Pillow and
pyautogui, as the guest servers of OSWorld and MatToolBench do.
"""

import ctypes
import json
import locale
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..input import grid, presses, scripts

_FOLDER = Path(__file__).parents[2]
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_WAIT_SECONDS = 30
"""How long one request waits for a job, which is well within the server's own time-out."""
_QUIET_SECONDS = 0.5
_CARET_WIDTH = 2
_NOT_FOUND = 127
_POWERSHELL = ("powershell", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")
# By itself PowerShell exits with 0 after a failed command. The blank line and the semicolon keep a
# script that ends in a backtick, a pipe or a bracket from running on into this statement.
_EXIT = "\n\n;if (-not $?) { exit $(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }) }\n"
# This is a file of its own, because `using` and `param` must come first in the agent's script.
# PowerShell holds a table back to measure its columns, and drops it and all later output at `exit`,
# unless the script has an `Out-Default` of its own.
_LAUNCHER = (
    "[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)\n"
    f'& "$PSScriptRoot/action.ps1" | Out-Default{_EXIT}'
)

Fields = dict[str, Any]


def answer(request: Fields) -> Fields:
    for job in request["forget"]:
        shutil.rmtree(_FOLDER / job, ignore_errors=True)
    operations = {"start": _start, "fetch": _fetch, "settle": _settle}
    return (operations | {"locate": _locate, "remove": _remove})[request["operation"]](request)


def install() -> None:
    """Patch pyautogui. Each Python that an action starts calls this."""
    with suppress(ImportError):
        import pyautogui

        pyautogui.FAILSAFE = False
        grid.patch(pyautogui)
        presses.patch(pyautogui, pyautogui.isValidKey)


def supervise(name: str) -> None:
    folder = _FOLDER / name
    job = json.loads((folder / "job.json").read_text())
    with (folder / "output").open("wb") as output, (folder / "stderr").open("wb") as stderr:
        try:
            command = _action(job, folder) if "script" in job else _command(job)
            exit_code = _wait(_spawn(**command, stdout=output, stderr=stderr), job["seconds"])
        except (OSError, ValueError, IndexError) as error:
            stderr.write(f"cannot start a process: {error}\n".encode())
            exit_code = _NOT_FOUND
    result = {key: _excerpt(folder / key, job["output_bytes"]) for key in ("output", "stderr")}
    fields = {**result, "exit_code": exit_code, "timed_out": exit_code is None}
    (folder / "partial").write_text(json.dumps(fields))
    (folder / "partial").replace(folder / "result.json")


def _start(request: Fields) -> Fields:
    folder, file = _FOLDER / request["job"], _path(request["file"])
    folder.mkdir()
    (folder / "job.json").write_text(json.dumps(request | json.loads(file.read_text())))
    file.unlink()
    code = f"from {__name__} import supervise; supervise({request['job']!r})"
    _spawn([sys.executable, "-c", code], cwd=_FOLDER)
    return _fetch(request)


def _fetch(request: Fields) -> Fields:
    folder, deadline = _FOLDER / request["job"], time.monotonic() + _WAIT_SECONDS
    while folder.exists() and time.monotonic() < deadline:
        with suppress(OSError):
            return {"state": "ended", "result": json.loads((folder / "result.json").read_text())}
        time.sleep(0.02)
    return {"state": "running" if folder.exists() else "unknown"}


def _settle(request: Fields) -> Fields:
    """Wait until the pixels stop changing. Unlike on Linux, CPU use is not checked."""
    from PIL import ImageChops, ImageGrab

    deadline, after = time.monotonic() + request["cap"], ImageGrab.grab()
    while time.monotonic() < deadline:
        time.sleep(_QUIET_SECONDS)
        before, after = after, ImageGrab.grab()
        box = ImageChops.difference(before, after).getbbox()
        if box is None or box[2] - box[0] <= _CARET_WIDTH:
            return {"settled": True}
    return {"settled": False}


def _locate(request: Fields) -> Fields:
    path = _path(request["path"])
    with suppress(OSError):  # The upload will say why.
        if request["to_write"]:
            path.parent.mkdir(parents=True, exist_ok=True)
        return {"path": str(path), "readable": path.is_file()}
    return {"path": str(path)}


def _remove(request: Fields) -> Fields:
    shutil.rmtree(_path(request["path"]), ignore_errors=True)
    return {}


def _path(text: str) -> Path:
    return Path.home() / Path(os.path.expandvars(text)).expanduser()


def _command(job: Fields) -> Fields:
    """A task's own command. On Windows, `python3` is only a link to the app store."""
    argv = job["argv"]
    if not job.get("shell"):
        argv = [str(_path(word)) if word.startswith("~/") else word for word in argv]
        argv[0] = sys.executable if argv[0] in ("python", "python3") else argv[0]
    return {"argv": argv, "shell": job.get("shell", False), "cwd": _path(job.get("folder", ""))}


def _action(job: Fields, folder: Path) -> Fields:
    """An agent's action: Python if the script is nothing but Python, and PowerShell otherwise."""
    paths = os.pathsep.join(filter(None, (str(_FOLDER), os.environ.get("PYTHONPATH"))))
    env = {
        **os.environ,
        "PYTHONPATH": paths,
        "PYTHONIOENCODING": "utf-8",
        **presses.ACTION_ENVIRONMENT,
    }
    if job["grid"]:
        env[grid.VARIABLE] = str(job["grid"])
    if (code := scripts.python_script(job["script"])) is not None:
        argv, files = [sys.executable, str(folder / "action.py")], {"action.py": code}
    else:
        argv = [*_POWERSHELL, str(folder / "launch.ps1")]
        files = {"launch.ps1": _LAUNCHER, "action.ps1": job["script"] + _EXIT}
    for name, text in files.items():
        # Without the byte order mark, Windows PowerShell would read it in the system's code page.
        (folder / name).write_text(text, "utf-8-sig", errors="replace")
    return {"argv": argv, "env": env, "cwd": Path.home()}


def _spawn(argv: str | list[str], **options: Any) -> subprocess.Popen[Any]:
    """Start a process without the server's pipes, since the server waits for those to close."""
    nothing: Fields = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(argv, creationflags=_NO_WINDOW, **nothing | options)


def _wait(process: subprocess.Popen[Any], seconds: float) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        return process.wait(seconds)
    with suppress(OSError, subprocess.TimeoutExpired):
        _spawn(["taskkill", "/F", "/T", "/PID", str(process.pid)]).wait(_WAIT_SECONDS)
    if sys.platform == "win32":
        user32, button_up, key_up = ctypes.windll.user32, {1: 0x04, 2: 0x10, 4: 0x40}, 0x02
        for key in [key for key in range(1, 255) if user32.GetAsyncKeyState(key) & 0x8000]:
            if key in button_up:
                user32.mouse_event(button_up[key], 0, 0, 0, 0)
            else:
                user32.keybd_event(key, 0, key_up, 0)
    return None


def _excerpt(path: Path, limit: int) -> str:
    with path.open("rb") as file:
        excess = os.fstat(file.fileno()).st_size - limit
        if excess <= 0:
            return _decode(file.read(limit))
        start = file.read(limit // 2)
        file.seek(excess, os.SEEK_CUR)
        end = file.read(limit - len(start))
    return f"{_decode(start)}\n[... {excess} bytes cut ...]\n{_decode(end)}"


def _decode(data: bytes) -> str:
    """A cut may fall within a character, so only the middle tells whether it is UTF-8."""
    text = data.decode(errors="replace")
    if "\ufffd" in (text.strip("\ufffd") or text):
        text = data.decode(locale.getpreferredencoding(False), errors="replace")
    return text.replace("\r\n", "\n")
