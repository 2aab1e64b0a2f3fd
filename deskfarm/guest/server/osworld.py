"""OSWorld's guest API, so that its set-up steps and graders work here unchanged.

Where its own server returns at once and callers sleep, these routes wait for the screen to settle.
"""

import os
import shlex
import shutil
import threading
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..commands import Result, Runner, memory_file
from ..idle import PACED
from ..web import Reply, Request, Routes, as_json, as_text, failure
from .screen import Screen
from .windows import Window, Windows

_COMMAND_SECONDS = 120
_OPEN_SECONDS = 90
_WINDOW_SECONDS = 5


class OSWorldApi:
    def __init__(self, runner: Runner, screen: Screen) -> None:
        self._runner, self._screen = runner, screen
        self._windows = Windows(screen)

    def routes(self) -> Routes:
        width, height = self._screen.size
        return {
            "/execute": self._execute,
            "/setup/execute": self._execute,
            "/run_python": self._run_python,
            "/run_bash_script": self._run_bash_script,
            "/setup/launch": self._launch,
            "/setup/open_file": self._open_file,
            "/setup/activate_window": self._activate_window,
            "/setup/close_window": self._close_window,
            "/setup/change_wallpaper": self._change_wallpaper,
            "/setup/upload": _upload,
            "/file": lambda request: _send(_path(request.form["file_path"].decode())),
            "/list_directory": _list_directory,
            "/desktop_path": lambda _: as_json({"desktop_path": str(_path("Desktop"))}),
            "/wallpaper": self._wallpaper,
            "/screenshot": lambda _: Reply(self._screen.capture(), content_type="image/png"),
            "/accessibility": lambda _: self._accessibility("tree"),
            "/terminal": lambda _: self._accessibility("terminal"),
            "/screen_size": lambda _: as_json({"width": width, "height": height}),
            "/window_size": self._window_size,
            "/cursor_position": lambda _: as_json(self._screen.pointer()),
            "/platform": lambda _: as_text("Linux"),
        }

    def _execute(self, request: Request) -> Reply:
        seconds = request.json.get("timeout", _COMMAND_SECONDS)
        return _report(self._runner.run(argv_of(request.json), seconds, env={PACED: "1"}))

    def _run_python(self, request: Request) -> Reply:
        seconds = request.json.get("timeout", _COMMAND_SECONDS)
        with memory_file(request.json["code"]) as file:
            result = self._runner.run(["python3", f"/dev/fd/{file}"], seconds, pass_fds=[file])
        return _report(result, failed=result.exit_code != 0, message=result.output + result.stderr)

    def _run_bash_script(self, request: Request) -> Reply:
        folder = _path(request.json.get("working_dir") or "~")
        if not folder.is_dir():
            return failure(f"there is no folder {folder}", 400)
        seconds = request.json.get("timeout") or _COMMAND_SECONDS
        result = self._runner.bash(f"exec 2>&1; {request.json['script']}", seconds, cwd=str(folder))
        return _report(result, failed=result.exit_code != 0)

    def _launch(self, request: Request) -> Reply:
        argv = argv_of(request.json)
        if not shutil.which(str(_path(argv[0])) if "/" in argv[0] else argv[0]):
            return failure(f"there is no program {argv[0]}", 500)
        self._leave_running(argv)
        self._screen.settle()
        return as_text(f"{shlex.join(argv)} launched successfully")

    def _open_file(self, request: Request) -> Reply:
        name = request.json["path"]
        path = _path(name)
        earlier = {(window.id, window.title) for window in self._windows.all()}

        def shows_it(window: Window) -> bool:
            if (window.id, window.title) in earlier:
                return window.title == path.name or window.title.startswith(f"{path.name} ")
            # A browser shows a page's own title.
            return window.matches(path.stem) or window.title.endswith(" - Chromium")

        if path.exists():
            opener = ["gio", "open", str(path)]
            if (opened := self._runner.run(opener, _OPEN_SECONDS)).exit_code != 0:
                return failure(f"cannot open {path}: {opened.stderr.strip()}", 500)
        elif shutil.which(name):
            self._leave_running([name])
        else:
            return failure(f"there is no file {path}", 404)
        window = self._windows.find(shows_it, _OPEN_SECONDS)
        if window is None:
            return failure(f"no window for {path} opened in {_OPEN_SECONDS} s", 500)
        self._windows.activate(window)
        self._screen.settle()
        return as_text("File opened and window activated successfully")

    def _activate_window(self, request: Request) -> Reply:
        if window := self._named_window(request, _WINDOW_SECONDS):
            self._windows.activate(window)
            self._screen.settle()
        return _window_reply(window)

    def _close_window(self, request: Request) -> Reply:
        if window := self._named_window(request, 0):
            self._windows.close(window)
            self._screen.settle()
        return _window_reply(window)

    def _named_window(self, request: Request, seconds: float) -> Window | None:
        name = request.json["window_name"]
        rules = {rule: bool(request.json.get(rule)) for rule in ("strict", "by_class")}
        self._screen.settle()  # The application may still be starting.
        seconds = request.json.get("timeout", seconds)
        return self._windows.find(lambda window: window.matches(name, **rules), seconds)

    def _window_size(self, request: Request) -> Reply:
        name = request.form["app_class_name"].decode().lower()
        window = self._windows.find(lambda w: name in map(str.lower, w.classes))
        if window is None:
            return failure(f"no window has the class {name}", 404)
        return as_json({"width": window.size[0], "height": window.size[1]})

    def _wallpaper(self, request: Request) -> Reply:
        query = ["gsettings", "get", "org.gnome.desktop.background", "picture-uri"]
        uri = self._runner.run(query, _COMMAND_SECONDS).output.strip().strip("'")
        return _send(Path(unquote(uri.removeprefix("file://"))))

    def _change_wallpaper(self, request: Request) -> Reply:
        path = _path(request.json["path"])
        if not path.is_file():
            return failure(f"there is no file {path}", 404)
        setting = ["gsettings", "set", "org.gnome.desktop.background", "picture-uri", path.as_uri()]
        for command in (setting, ["pcmanfm", "--wallpaper-mode=crop", f"--set-wallpaper={path}"]):
            self._runner.run(command, _COMMAND_SECONDS)
        return as_text("Wallpaper changed successfully")

    def _accessibility(self, what: str) -> Reply:
        # In a process of its own: AT-SPI is large, rarely wanted, and hangs with an application.
        self._screen.settle()
        argv = ["python3", "-I", "-m", f"{__package__}.accessibility", what]
        result = self._runner.run(argv, _COMMAND_SECONDS)
        if result.exit_code != 0:
            return failure(f"cannot read the accessibility tree: {result.stderr[-500:]}", 500)
        return Reply(result.output.encode(), content_type="application/json")

    def _leave_running(self, argv: list[str]) -> None:
        threading.Thread(target=self._runner.start(argv).wait, daemon=True).start()


def argv_of(fields: dict[str, Any]) -> list[str]:
    command, shell = fields["command"], fields.get("shell", False)
    if isinstance(command, str):
        command = [command] if shell else shlex.split(command)
    if not command:
        raise ValueError("the command is empty")
    home = os.environ["HOME"]
    argv = [home + word[1:] if word.startswith("~/") else word for word in map(str, command)]
    return ["/bin/sh", "-c", *argv] if shell else argv


def _report(result: Result, failed: bool = False, **more: str) -> Reply:
    fields = {
        "status": "error" if failed or result.timed_out else "success",
        "output": result.output,
        "error": result.stderr,
        "returncode": result.exit_code,
        "timed_out": result.timed_out,
    }
    return as_json(fields | more, 500 if result.timed_out else 200)


def _window_reply(window: Window | None) -> Reply:
    """OSWorld answers 200 whether or not there was such a window."""
    return as_json({"status": "success", "found": window is not None})


def _path(text: str) -> Path:
    return Path.home() / Path(os.path.expandvars(text)).expanduser()


def _send(path: Path) -> Reply:
    if not os.access(path, os.R_OK) or not path.is_file():
        return failure("File not found", 404)
    return Reply(path.open("rb"))


def _upload(request: Request) -> Reply:
    path, data = _path(request.form["file_path"].decode()), request.form["file_data"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return as_text(f"File Uploaded: {len(data)} bytes")


def _list_directory(request: Request) -> Reply:
    path = _path(request.json["path"])
    if not path.is_dir():
        return failure(f"there is no folder {path}", 400)
    return as_json({"directory_tree": _tree(path, frozenset())})


def _tree(path: Path, above: frozenset[Path]) -> dict[str, object]:
    try:
        if not path.is_dir():
            return {"type": "file", "name": path.name}
        real = path.resolve()  # A link may lead back up.
        entries = [] if real in above else sorted(path.iterdir())
    except OSError as error:
        return {"error": str(error)}
    children = [_tree(entry, above | {real}) for entry in entries]
    return {"type": "directory", "name": path.name, "children": children}
