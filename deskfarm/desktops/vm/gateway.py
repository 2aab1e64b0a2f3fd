"""A VM behind the pod gateway's two targets, so that the worker need not know what the pod holds.

Our own guest gets its connections as they are. For OSWorld's guest server, this module serves our
guest's routes on its behalf.
"""

import base64
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from deskfarm.core.actions import Action
from deskfarm.core.desktop import GuestReply
from deskfarm.core.errors import DeskfarmError, DesktopBroken
from deskfarm.desktops import channel
from deskfarm.desktops.osworld_guest.linux import OSWorldGuestClient
from deskfarm.desktops.pod.keys import GUEST, INIT
from deskfarm.desktops.vm.desktop import Vm
from deskfarm.guest import web
from deskfarm.guest.init import canary, gateway
from deskfarm.guest.server import tunnel
from deskfarm.guest.web import Reply, Request

Route = Callable[[Request], Reply]

_SECONDS = 300
_GET = ("/accessibility", "/terminal", "/platform", "/cursor_position")
_POST = ("/screen_size", "/window_size", "/list_directory", "/desktop_path", "/wallpaper")
_CALLS = (
    *("/setup/launch", "/setup/open_file", "/setup/activate_window", "/setup/close_window"),
    *("/setup/change_wallpaper", "/run_python", "/run_bash_script"),
)


def targets(vm: Vm) -> gateway.Endpoints:
    def sealed(request: Request) -> Reply:
        files = {name: base64.b64decode(text) for name, text in request.json["files"].items()}
        done = vm.run_sealed(request.json["script"], files, timeout=request.json["seconds"])
        return Reply(done.to_bytes())

    def exits(request: Request) -> Reply:
        """Called only after a failure. The worker reads a kill as the host's doing."""
        is_excused = isinstance(vm, OSWorldGuestClient) and not isinstance(
            vm.fault(""), DesktopBroken
        )
        return web.as_json({"VM": -9 if is_excused or vm.qemu.evidence().hosts_fault else 1})

    def relay(connection: socket.socket) -> None:
        with connection, suppress(OSError):
            tunnel.splice(connection, vm.dial())

    def serving(routes: dict[str, Route]) -> Callable[[socket.socket], None]:
        guarded = {path: _guarded(route, vm) for path, route in routes.items()}
        return lambda connection: web.serve_connection(connection, guarded)

    return {
        GUEST: serving(GuestRoutes(vm).routes()) if isinstance(vm, OSWorldGuestClient) else relay,
        INIT: serving({"/sealed": sealed, "/exits": exits, "/reach": canary.reach}),
    }


def _guarded(route: Route, vm: Vm) -> Route:
    def answer(request: Request) -> Reply:
        try:
            return route(request)
        except DeskfarmError as error:
            if vm.qemu.evidence().hosts_fault:
                raise SystemExit from error  # Hangs up: any reply could be taken for a result.
            return web.failure(str(error), 500)

    return answer


class GuestRoutes:
    """Our guest's routes, on a desktop that has only OSWorld's guest server."""

    def __init__(self, desktop: OSWorldGuestClient) -> None:
        self._desktop = desktop
        self._lock = threading.Lock()
        self._begun: set[str] = set()
        self._latest: dict[str, bytes] = {}

    def routes(self) -> dict[str, Route]:
        return {
            "/health": self._passing("/platform"),
            "/step": self._step,
            "/connect": self._connect,
            "/execute": self._execute,
            "/setup/execute": self._execute,
            "/setup/upload": self._upload,
            "/file": self._file,
            "/screenshot": lambda _: Reply(self._desktop.capture(), content_type="image/png"),
            **{path: self._passing(path) for path in (*_GET, *_POST)},
            **{path: self._calling(path) for path in _CALLS},
        }

    def _step(self, request: Request) -> Reply:
        step = request.json
        with self._lock:
            if step["id"] not in self._begun:
                self._begun.add(step["id"])
                outcome = self._desktop.run(_action(step), screenshot=step["screenshot"])
                result = outcome.completed.to_bytes()
                self._latest = {step["id"]: result + b"\n" + (outcome.screenshot or b"")}
            if step["id"] not in self._latest:
                return web.failure(f"step {step['id']} has run, and has no reply", 410)
            return Reply(self._latest[step["id"]])

    def _connect(self, request: Request) -> Reply:
        try:
            inner = self._desktop.connect(int(request.json["port"]))
        except ConnectionError as error:
            return web.failure(str(error), 502)
        return Reply(b"", then=lambda outer: tunnel.splice(outer, inner))

    def _execute(self, request: Request) -> Reply:
        options = {key: request.json[key] for key in ("shell", "timeout") if key in request.json}
        done = self._desktop.execute(request.json["command"], **options)
        fields = {"output": done.output, "error": done.stderr, "returncode": done.exit_code}
        status = "error" if done.timed_out else "success"
        reply = fields | {"status": status, "timed_out": done.timed_out}
        return web.as_json(reply, 500 if done.timed_out else 200)

    def _upload(self, request: Request) -> Reply:
        self._desktop.upload(request.form["file_path"].decode(), request.form["file_data"])
        return web.as_text("File Uploaded")

    def _file(self, request: Request) -> Reply:
        data = self._desktop.download(request.form["file_path"].decode())
        return web.failure("File not found", 404) if data is None else Reply(data)

    def _calling(self, path: str) -> Route:
        return lambda request: _reply(self._desktop.call(path, request.json, timeout=_SECONDS))

    def _passing(self, path: str) -> Route:
        def route(request: Request) -> Reply:
            dial, headers = self._desktop.dial, {"Content-Type": request.content_type}
            try:
                if path in _GET:
                    return _reply(channel.get(dial, path, _SECONDS))
                return _reply(channel.post(dial, path, request.body, headers, _SECONDS))
            except (OSError, channel.TooLarge) as error:
                raise self._desktop.fault(f"{path} failed: {error!r}") from error

        return route


def _action(step: dict[str, Any]) -> Action:
    if step.get("command") is None:
        return Action(name="wait", kind="control", time_limit=step["seconds"])
    command, seconds, grid = step["command"], step["seconds"], step.get("grid")
    return Action(name="bash", kind="cli", command=command, time_limit=seconds, grid=grid)


def _reply(reply: GuestReply) -> Reply:
    return Reply(reply.body, reply.status)
