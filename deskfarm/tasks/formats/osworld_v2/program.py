"""In the confined process: V2's own `DesktopEnv` and task, on a desktop that we supply."""

import base64
import importlib
import json
import mimetypes
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from deskfarm.tasks.formats.osworld_v2 import web_adapter
from deskfarm.tasks.isolation.inside import channel, importing, judge_client, monitoring

_LAZY = ("desktop_env.evaluators.getters", "desktop_env.evaluators.metrics")
_MAY_MISS = ("/setup/activate_window", "/setup/close_window")

# V2's model client will not start without these. Our backend reads none of them.
_VARIABLES = {
    "OSWORLD_EVAL_MODEL_PROVIDER": "openai_compatible",
    "OSWORLD_EVAL_MODEL_NAME": "judge",
    "OSWORLD_EVAL_MODEL_API_KEY": "unused",
    "OSWORLD_USER_SIM_API_KEY": "unused",
}


class _Provider:
    """V2's provider of machines, and their manager. Ours is running, and the farm destroys it."""

    def get_ip_address(self, *args: Any, **options: Any) -> str:
        return f"{channel.HOST}:5000:9222:0:8080"

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **options: None


class _Backend:
    """The model backend for V2's metrics and its simulated user."""

    def chat(self, messages: list[dict[str, Any]], **options: Any) -> str:
        return judge_client.complete(messages)

    def generate(
        self, prompt: str, images: Sequence[str] | None = None, *, system: str | None = None
    ) -> str:
        content = [{"type": "text", "text": prompt}, *map(_image, images or ())]
        opening = [{"role": "system", "content": system}] if system else []
        return self.chat([*opening, {"role": "user", "content": content}])


def _image(path: str) -> dict[str, Any]:
    kind, data = mimetypes.guess_type(path)[0], base64.b64encode(Path(path).read_bytes())
    url = f"data:{kind or 'image/png'};base64,{data.decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


class _Episode:
    def set_up(
        self, file: str, variables: dict[str, str], ports: list[int], options: dict[str, Any]
    ) -> dict[str, Any]:
        os.environ.update(_VARIABLES | variables)
        for path in Path(importing.UPSTREAM).iterdir():
            if path.name != "cache":  # Tasks open files relative to the checkout's root.
                Path(path.name).symlink_to(path)
        web_adapter.install(ports)
        self._commands = _record_commands()
        self._monitor = monitoring.GuestMonitor()
        monitoring.monitor_playwright()
        judge_client.install()
        self._env = _make_env(options)
        task = importing.import_upstream("task_loader").load_task_from_file(file)
        self._use_proxy = options["enable_proxy"]
        with _setting_up():
            self._env.reset(task_config=task)
        self._phases = task.get_phases() or [] if hasattr(task, "get_phases") else []
        return {
            "instruction": task["instruction"],
            "date": str(getattr(task, "task_current_date", None) or ""),
            "has_user": getattr(self._env, "user_simulator", None) is not None,
            "phases": [_describe(phase, n) for n, phase in enumerate(self._phases, start=1)],
        }

    def ping(self) -> None:
        """Do nothing. The worker calls this to check that the process is alive."""

    def take_commands(self) -> list[Any]:
        taken, self._commands[:] = list(self._commands), []
        return taken

    def reply(self, question: str) -> Any:
        return self._env.user_simulator.respond(question)

    def begin(self, phase: int) -> None:
        """Set up a later phase. The task's own `setup` prepared the first."""
        env, chosen = self._env, self._phases[phase]
        env.action_history.clear()
        self._commands.clear()
        with _setting_up():
            chosen["setup"](env.setup_controller, use_proxy=self._use_proxy)
        env.instruction = chosen["instruction"]
        time.sleep(chosen.get("pause_after_setup_seconds", 5) or 0)

    def evaluate(self, phase: int, gave_up: bool) -> Any:
        env, result = self._env, None
        env.action_history[:] = ["FAIL" if gave_up else "DONE"]

        def score() -> Any:
            nonlocal result
            result = self._phases[phase]["evaluate"](env) if self._phases else env.evaluate()
            return result["score"] if isinstance(result, dict) else result

        self._monitor.grade(score)
        if isinstance(result, dict):
            print(json.dumps(result, indent=1, default=str, skipkeys=True, ensure_ascii=False))
            return {key: result.get(key) for key in ("score", "partial_scores")}
        return result


@contextmanager
def _setting_up() -> Iterator[None]:
    """V2's controller only logs most of the steps that fail, and goes on."""

    def is_failure(route: str, status: int) -> bool:
        return route.startswith("/setup/") and route not in _MAY_MISS and status != 200

    monitor = monitoring.GuestMonitor(is_failure, optional=())
    yield
    monitor.check()


def _record_commands() -> list[Any]:
    """A list to which each command that is sent to the desktop is appended."""
    adapter = importlib.import_module("requests.adapters").HTTPAdapter
    send, commands = adapter.send, []

    def recording(self: Any, request: Any, **options: Any) -> Any:
        if request.path_url.rpartition("/")[2].startswith(("execute", "launch", "run_")):
            with suppress(ValueError, TypeError, AttributeError):
                sent = json.loads(request.body)
                code = sent.get("code") and ["python", "-c", sent["code"]]
                commands.append(sent.get("command") or sent.get("script") or code)
        return send(self, request, **options)

    adapter.send = recording
    return commands


def _make_env(options: dict[str, Any]) -> Any:
    # First, since the metrics import its functions by name.
    client = importing.import_upstream("desktop_env.evaluators.model_client")
    client.create_backend = lambda *args, **kwargs: _Backend()
    upstream = importing.import_upstream("desktop_env.desktop_env", lazily=_LAZY)
    upstream.create_vm_manager_and_provider = lambda *args, **kwargs: (_Provider(), _Provider())
    upstream.MAX_RETRIES = 1  # The farm retries, on a desktop that is really fresh.
    env = object.__new__(upstream.DesktopEnv)  # Its base is of an absent library: not callable.
    env.__init__(
        provider_name="docker",
        path_to_vm="deskfarm",
        cache_dir="/tmp/cache",
        require_a11y_tree=False,
        **options,
    )
    env.controller.retry_interval = 0.2  # Five seconds make each missing file cost fifteen.
    type(env.setup_controller)._proxy_setup = lambda *args, **kwargs: None  # Ours is open.
    return env


def _describe(phase: dict[str, Any], number: int) -> dict[str, Any]:
    given = {key: phase.get(key) for key in ("instruction", "weight", "gate_min_score")}
    return given | {"name": phase.get("name") or f"Phase {number}", "gate": bool(phase.get("gate"))}


_episode = _Episode()
_CALLED = ("set_up", "take_commands", "ping", "reply", "begin", "evaluate")
CALLS = {name: getattr(_episode, name) for name in _CALLED}
