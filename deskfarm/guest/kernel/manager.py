"""The kernel manager: runs one job at a time, a cell or a script, and reports on it to the worker.

A message is `{"job": ID}`, with `start` to begin that job or `response` to answer its model
request. With neither, the message only polls, so repeating it does no harm. The last message is
`{"shut_down": true}`.
"""

import json
import os
import socket
import threading
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..input import grid
from . import cleanup, model_proxy
from .call_log import LIBRARY
from .execution import Fields, Kernel, PausableClock, run_script

_FOLDER = Path(__file__).parents[2]
_CALLS = _FOLDER / "calls"
_LAST_CELL = {
    "code": f"__import__('importlib').import_module('{cleanup.__name__}').end_idle_kernel()",
    "is_shell": False,
    "grid": None,
    "output_bytes": 1024,
}


class Job:
    def __init__(self, start: Fields, run: Callable[[Fields, PausableClock], Fields]) -> None:
        self._clock = PausableClock(start["seconds"])
        self._requests_left: int = start["requests"]
        self._changed = threading.Condition()
        self._pending: dict[str, Any] = {}
        self._responses: dict[str, Fields] = {}
        self._result: Fields | None = None
        self._thread = threading.Thread(target=self._run, args=(start, run), daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return self._result is not None

    def request_model(self, messages: Any) -> Fields:
        """Wait for the worker's response to a model request. The proxy's threads call this."""
        name = uuid.uuid4().hex
        with self._changed:
            if not self._requests_left:
                return {"error": "no requests are left: see agent.max_tool_requests"}
            self._requests_left -= 1
            self._pending[name] = messages
            self._changed.notify_all()
            self._changed.wait_for(lambda: name in self._responses or self._result)
            return self._responses.pop(name, {"error": "the model answers only during an action"})

    def respond(self, request_id: str, response: Fields) -> None:
        with self._changed:
            self._pending.pop(request_id, None)
            self._responses[request_id] = response
            self._clock.resume()
            self._changed.notify_all()

    def report(self, seconds: float) -> Fields:
        with self._changed:
            self._changed.wait_for(lambda: self._result or self._pending, seconds)
            if self._result:
                return {"state": "ended", **self._result}
            for request_id, messages in self._pending.items():
                self._clock.pause()
                return {"state": "requesting", "request_id": request_id, "messages": messages}
            return {"state": "running"}

    def _run(self, start: Fields, run: Callable[[Fields, PausableClock], Fields]) -> None:
        try:
            result = run(start, self._clock)
        except Exception as error:  # As at the cap on processes. The worker must hear of it.
            result = {"completed": {"stderr": f"it could not be run: {error}\n", "exit_code": 126}}
        result["tools"] = _take_tool_calls()
        with self._changed:
            self._result = result
            self._changed.notify_all()


class KernelManager:
    def __init__(self) -> None:
        self._kernel = Kernel(_FOLDER)
        self._has_run_a_cell = False
        self._name = ""
        self._job: Job | None = None

    def request_model(self, messages: Any) -> Fields:
        return self._job.request_model(messages) if self._job else {"error": "no action has begun"}

    def handle(self, message: Fields) -> Fields:
        if "shut_down" in message:
            return self._shut_down()
        if start := message.get("start"):
            self._has_run_a_cell |= start["is_cell"]
            if self._job and not self._job.has_ended:  # The worker gave up on it.
                self._kernel.kill()
                self._kernel = Kernel(_FOLDER)
            self._name = message["job"]
            self._job = Job(start, self._kernel.run if start["is_cell"] else run_script)
            self._job.start()
        if self._job is None or self._name != message["job"]:
            return {"state": "lost"}
        if "response" in message:
            self._job.respond(message["request_id"], message["response"])
        return self._job.report(message["wait_seconds"])

    def _shut_down(self) -> Fields:
        """Clean up and exit. This returns only if the kernel is still working for the agent."""
        is_busy = self._job is not None and not self._job.has_ended
        if is_busy or (
            self._has_run_a_cell and not self._kernel.run(_LAST_CELL, PausableClock(5))["died"]
        ):
            return {"state": "running"}
        cleanup.clear(_FOLDER)
        os._exit(0)


def _take_tool_calls() -> Fields:
    """The tool calls that `call_log` has recorded since the last call of this function."""
    lines: Counter[str] = Counter()
    with suppress(OSError):
        taken = _CALLS.replace(_CALLS.with_suffix(".taken"))
        lines.update(taken.read_text(errors="replace").splitlines())
        taken.unlink()
    begun = {line[1:]: count for line, count in lines.items() if line.startswith(">")}
    return {
        tool: {"calls": count, "errors": max(count - lines[f"<{tool}"], 0)}
        for tool, count in begun.items()
    }


def main() -> None:
    with suppress(OSError):
        Path("/proc/self/comm").write_text("kernel-manager")  # `pkill python` then spares it.
    manager, environ = KernelManager(), os.environ
    environ.pop(grid.VARIABLE, None)
    environ.update(model_proxy.serve(manager.request_model), DESKFARM_TOOL_CALLS=str(_CALLS))
    environ["PATH"] += f":{_FOLDER}/bin"
    imports = [f"{_FOLDER}/site", LIBRARY, environ.get("PYTHONPATH")]
    environ["PYTHONPATH"] = ":".join(filter(None, imports))
    listener = socket.socket(fileno=0)
    while True:
        client, _ = listener.accept()
        with client, client.makefile("rb") as stream, suppress(OSError, ValueError):
            client.sendall(json.dumps(manager.handle(json.load(stream))).encode())


if __name__ == "__main__":
    main()
