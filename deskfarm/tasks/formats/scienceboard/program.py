"""In the confined process: ScienceBoard's task classes, on a desktop that we supply."""

import importlib
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from deskfarm.tasks.isolation.inside import channel, importing, monitoring

APPLICATION_PORT = 8000
PORTS = (monitoring.GUEST_PORT, APPLICATION_PORT)

_LOG = SimpleNamespace(info=print, warning=print, error=print, result_file_path="/tmp/result")


def set_up(config: dict[str, Any]) -> None:
    task, monitor = _task(config), _monitor()
    if not task.init():
        monitor.check()
        raise channel.Failure('a step of "initialize" did not succeed')


def grade(config: dict[str, Any], stop: str, arguments: list[str]) -> float:
    task = _task(config)
    primitive = getattr(importing.import_upstream("sci").Primitive, stop)
    return _monitor().grade(lambda: task.eval(primitive, arguments))


def _monitor() -> monitoring.GuestMonitor:
    def is_failure(route: str, status: int) -> bool:
        return status != 200 and (route, status) != ("/read", 500)  # How it says "no such file".

    return monitoring.GuestMonitor(is_failure, PORTS, optional=())


@channel.abort_on_error()
def _task(config: dict[str, Any]) -> Any:
    sci = importing.import_upstream("sci")
    application = importing.import_upstream(f"sci.{config['type']}")
    importing.import_upstream("sci.base.init").raw_download = _download
    (path := Path("/tmp/task.json")).write_text(json.dumps(config))
    task = application.VMTask(str(path), _manager(application, config), sci.Community())
    task.vlog = _LOG
    # It would revert a snapshot, and again after a failure. The farm takes a fresh desktop.
    task._init, sci.Task.CONFIG_RETRY = lambda: True, 1
    return task


def _manager(application: Any, config: dict[str, Any]) -> Any:
    """The application's own, without the parts that drive VMware."""
    parts = {
        "env": None,
        "path": "",
        "_VManager__vm_path": lambda self, path: None,
        "_vmrun": staticmethod(_vmrun),
    }
    kind = type("VMManager", (application.VMManager,), parts)
    manager = kind(version=config["version"], port=APPLICATION_PORT)
    manager.env = SimpleNamespace(controller=SimpleNamespace(vm_ip=channel.HOST))
    manager.vlog = _LOG
    manager._post__enter__()
    return manager


def _download(url: str, path: str) -> bool:
    Path(path).write_bytes(channel.request_worker("download", url=url))
    return True


def _vmrun(command: str, *arguments: str, **options: Any) -> tuple[str, bool]:
    if command != "CopyFileFromHostToGuest":
        channel.abort(f"it runs `vmrun {command}`, which only VMware has")
    source, target = arguments
    reply = importlib.import_module("requests").post(
        f"http://{channel.HOST}:{monitoring.GUEST_PORT}/setup/upload",
        data={"file_path": target},
        files={"file_data": Path(source).read_bytes()},
    )
    return reply.text, reply.ok


CALLS = {"set_up": set_up, "grade": grade}
