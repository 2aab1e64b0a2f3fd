"""In the confined process: MatToolBench's `DesktopEnv`, on a desktop that we supply."""

import os
import sys
from pathlib import Path
from typing import Any

from deskfarm.tasks.isolation.inside import channel, judging, libraries, watching

TASK = "attempt"
"""The id that upstream is told, after which it names its folders."""
CACHE = f"/tmp/cache/{TASK}"
SCREENSHOTS = f"/tmp/results/{TASK}"
"""Its getters read the agent's whole trajectory from here."""
OCR_FOLDER = "ocr"
"""In the environment: EasyOCR and its weights, off the path of other benchmarks."""

_MUST_SUCCEED = ("/setup/upload", "/setup/open_file")


def set_up(task: dict[str, Any]) -> dict[str, str]:
    """Returns what its commands printed into the cache, for a getter to read."""
    env, watcher, given = _env(task), _watcher(), set(Path(CACHE).iterdir())
    env.cleanup_code_outputs()  # Upstream does this after each task, which a crash would skip.
    env.reset(task_config=task)
    watcher.check()
    return {p.name: p.read_text(errors="replace") for p in set(Path(CACHE).iterdir()) - given}


def grade(task: dict[str, Any], gave_up: bool, ocr: bool) -> dict[str, Any]:
    judging.install()
    if ocr:
        _use_ocr()
    env = _env(task)
    env.action_history = ["FAIL" if gave_up else "DONE"]
    full = len(env.metric) if isinstance(env.metric, list) else 1
    total = _watcher().grade(env.evaluate, full)
    parts = getattr(env, "evaluation_details", {}).get("subtasks", [])
    return {"score": total / full, "parts": [part["score"] for part in parts]}


def _watcher() -> watching.GuestWatcher:
    def is_refusal(route: str, status: int) -> bool:
        if route == "/execute_windows":  # Only its own guest has this route.
            return status >= 500
        is_fatal = route in _MUST_SUCCEED or not route.startswith("/setup/")
        return is_fatal and watching.is_refusal(route, status)

    return watching.GuestWatcher(is_refusal, optional=("/setup/close_all", "/setup/clear_task"))


@channel.indispensable()
def _env(task: dict[str, Any]) -> Any:
    """A `DesktopEnv` without its constructor, which would connect to QEMU's monitor."""
    gatherers = [f"desktop_env.evaluators.{package}" for package in ("getters", "metrics")]
    upstream = libraries.import_upstream("desktop_env.envs.desktop_env", lazily=gatherers)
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


@channel.indispensable()
def _use_ocr() -> None:
    """Getters score any exception as a miss, even one from a reader that never started."""
    folder = Path(sys.prefix, OCR_FOLDER)
    sys.path.append(str(folder))
    os.environ["EASYOCR_MODULE_PATH"] = str(folder / "weights")
    reader = libraries.import_upstream("easyocr").Reader
    for method in ("__init__", "readtext"):
        setattr(reader, method, channel.indispensable()(getattr(reader, method)))


CALLS = {"set_up": set_up, "grade": grade}
