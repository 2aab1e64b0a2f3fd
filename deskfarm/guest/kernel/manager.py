"""Runs one job at a time, a cell or a script, and tells the worker when it ends or has a question.

A message is `{"job": ID}`, with `start` to begin that job or `answer` to reply to its question.
Without either it only asks again, which does no harm twice. `{"leave": true}` is the last.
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
from . import cleanup, relay
from .call_log import LIBRARY
from .running import Clock, Fields, Kernel, run_script

_FOLDER = Path(__file__).parents[2]
_CALLS = _FOLDER / "calls"
_LAST_CELL = {
    "code": f"__import__('importlib').import_module('{cleanup.__name__}').end_idle_kernel()",
    "is_shell": False,
    "grid": None,
    "output_bytes": 1024,
}


class Job:
    def __init__(self, start: Fields, run: Callable[[Fields, Clock], Fields]) -> None:
        self._clock = Clock(start["seconds"])
        self._allowance: int = start["requests"]
        self._changed = threading.Condition()
        self._questions: dict[str, Any] = {}
        self._answers: dict[str, Fields] = {}
        self._result: Fields | None = None
        self._thread = threading.Thread(target=self._run, args=(start, run), daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return self._result is not None

    def ask(self, messages: Any) -> Fields:
        """Wait for the worker's answer. The relay's threads call this."""
        name = uuid.uuid4().hex
        with self._changed:
            if not self._allowance:
                return {"error": "no requests are left: see agent.max_tool_requests"}
            self._allowance -= 1
            self._questions[name] = messages
            self._changed.notify_all()
            self._changed.wait_for(lambda: name in self._answers or self._result)
            return self._answers.pop(name, {"error": "the model answers only during an action"})

    def answer(self, question: str, answer: Fields) -> None:
        with self._changed:
            self._questions.pop(question, None)
            self._answers[question] = answer
            self._clock.resume()
            self._changed.notify_all()

    def report(self, seconds: float) -> Fields:
        with self._changed:
            self._changed.wait_for(lambda: self._result or self._questions, seconds)
            if self._result:
                return {"state": "ended", **self._result}
            for question, messages in self._questions.items():
                self._clock.pause()
                return {"state": "asking", "question": question, "messages": messages}
            return {"state": "running"}

    def _run(self, start: Fields, run: Callable[[Fields, Clock], Fields]) -> None:
        try:
            result = run(start, self._clock)
        except Exception as error:  # As at the cap on processes. The worker must hear of it.
            result = {"completed": {"stderr": f"it could not be run: {error}\n", "exit_code": 126}}
        result["tools"] = _take_tool_calls()
        with self._changed:
            self._result = result
            self._changed.notify_all()


class Steward:
    def __init__(self) -> None:
        self._kernel = Kernel(_FOLDER)
        self._has_run_a_cell = False
        self._name = ""
        self._job: Job | None = None

    def ask(self, messages: Any) -> Fields:
        return self._job.ask(messages) if self._job else {"error": "no action has begun"}

    def handle(self, message: Fields) -> Fields:
        if "leave" in message:
            return self._leave()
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
        if "answer" in message:
            self._job.answer(message["question"], message["answer"])
        return self._job.report(message["patience"])

    def _leave(self) -> Fields:
        """Returns only if the kernel still does something for the agent."""
        is_busy = self._job is not None and not self._job.has_ended
        if is_busy or (self._has_run_a_cell and not self._kernel.run(_LAST_CELL, Clock(5))["died"]):
            return {"state": "running"}
        cleanup.clear(_FOLDER)
        os._exit(0)


def _take_tool_calls() -> Fields:
    """What `tally` has logged since this was last asked."""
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
        Path("/proc/self/comm").write_text("steward")  # `pkill python` then spares it.
    steward, environ = Steward(), os.environ
    environ.pop(grid.VARIABLE, None)
    environ.update(relay.serve(steward.ask), DESKFARM_TOOL_CALLS=str(_CALLS))
    environ["PATH"] += f":{_FOLDER}/bin"
    imports = [f"{_FOLDER}/site", LIBRARY, environ.get("PYTHONPATH")]
    environ["PYTHONPATH"] = ":".join(filter(None, imports))
    door = socket.socket(fileno=0)
    while True:
        client, _ = door.accept()
        with client, client.makefile("rb") as stream, suppress(OSError, ValueError):
            client.sendall(json.dumps(steward.handle(json.load(stream))).encode())


if __name__ == "__main__":
    main()
