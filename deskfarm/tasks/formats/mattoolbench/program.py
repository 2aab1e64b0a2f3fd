"""In the confined process: MatToolBench's `DesktopEnv`, on a desktop that we supply."""

import os
import sys
from pathlib import Path
from typing import Any

from deskfarm.tasks.isolation.inside import channel, importing, judge_client, monitoring

TASK = "attempt"
"""The id that upstream is told, after which it names its folders."""
CACHE = f"/tmp/cache/{TASK}"
SCREENSHOTS = f"/tmp/results/{TASK}"
"""MatToolBench's getters read the agent's whole trajectory from this folder."""
OCR_FOLDER = "ocr"
"""The folder of EasyOCR and its weights in the venv, off other benchmarks' import path."""

_MUST_SUCCEED = ("/setup/upload", "/setup/open_file")


def set_up(task: dict[str, Any]) -> dict[str, str]:
    """Set the task up. Returns the commands' output that was cached for a getter to read."""
    env, monitor, given = _env(task), _monitor(), set(Path(CACHE).iterdir())
    env.cleanup_code_outputs()  # Upstream does this after each task, which a crash would skip.
    env.reset(task_config=task)
    monitor.check()
    return {p.name: p.read_text(errors="replace") for p in set(Path(CACHE).iterdir()) - given}


def grade(task: dict[str, Any], gave_up: bool, ocr: bool) -> dict[str, Any]:
    judge_client.install()
    if ocr:
        _use_ocr()
    env = _env(task)
    env.action_history = ["FAIL" if gave_up else "DONE"]
    full = len(env.metric) if isinstance(env.metric, list) else 1
    total = _monitor().grade(env.evaluate, full)
    parts = getattr(env, "evaluation_details", {}).get("subtasks", [])
    return {"score": total / full, "parts": [part["score"] for part in parts]}


def _monitor() -> monitoring.GuestMonitor:
    def is_failure(route: str, status: int) -> bool:
        if route == "/execute_windows":  # Only its own guest has this route.
            return status >= 500
        is_fatal = route in _MUST_SUCCEED or not route.startswith("/setup/")
        return is_fatal and monitoring.is_failure(route, status)

    return monitoring.GuestMonitor(is_failure, optional=("/setup/close_all", "/setup/clear_task"))


@channel.abort_on_error()
def _env(task: dict[str, Any]) -> Any:
    """A `DesktopEnv` without its constructor, which would connect to QEMU's monitor."""
    packages = [f"desktop_env.evaluators.{package}" for package in ("getters", "metrics")]
    upstream = importing.import_upstream("desktop_env.envs.desktop_env", lazily=packages)
    env = object.__new__(upstream.DesktopEnv)
    vars(env).update(
        vm_ip=channel.HOST,
        remote_vm=True,
        snapshot_name=None,
        cache_dir_base=str(Path(CACHE).parent),
        result_dir=str(Path(SCREENSHOTS).parent),
        controller=upstream.PythonController(vm_ip=channel.HOST),
        setup_controller=upstream.SetupController(vm_ip=channel.HOST, cache_dir=CACHE),
        action_history=[],
        a11y_backend="uia",
        _traj_no=0,
        _wait_emulator=lambda: True,
        _get_obs=dict,
    )
    env._set_task_info(task)
    return env


@channel.abort_on_error()
def _use_ocr() -> None:
    """Getters score any exception as a miss, even one from a reader that never started."""
    folder = Path(sys.prefix, OCR_FOLDER)
    sys.path.append(str(folder))
    os.environ["EASYOCR_MODULE_PATH"] = str(folder / "weights")
    reader = importing.import_upstream("easyocr").Reader
    for method in ("__init__", "readtext"):
        setattr(reader, method, channel.abort_on_error()(getattr(reader, method)))


CALLS = {"set_up": set_up, "grade": grade}
