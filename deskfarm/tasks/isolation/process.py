"""The worker's end of a confined process: calling it, and serving its requests meanwhile.

Whatever the process sends is validated as if the agent had written it.
"""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar

from pydantic import Field, JsonValue, TypeAdapter, ValidationError, validate_call

from deskfarm.core import limits
from deskfarm.core.errors import DeskfarmError, FarmFault, GraderFailed, GraderUnavailable
from deskfarm.core.model import Model, explain
from deskfarm.inference.untrusted_prompts import UntrustedPrompt
from deskfarm.tasks import grader_crashes
from deskfarm.tasks.base import Bench
from deskfarm.tasks.grader_crashes import Crash, GraderCrashed
from deskfarm.tasks.isolation import confinement
from deskfarm.tasks.isolation.forwarding import Connect, Forwarders
from deskfarm.tasks.isolation.inside import wire
from deskfarm.tasks.setup.runner import tail

T = TypeVar("T")

MAX_REQUESTS = 5000
_ANY_JSON: Any = JsonValue
_JUDGED_IMAGES = 64
_JUDGED_PIXELS = 2048
"""An image's longest side, to which OpenAI's server would shrink it too."""

RequestHandler = Callable[..., JsonValue | bytes]
"""Serves `channel.request_worker`, with arguments validated by its annotations.

A `ValueError` is raised again in the process. Any other exception ends the call, so that no grader
can swallow it.
"""


class _Message(Model):
    """A request, or else how a call ended."""

    request: str | None = None
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    result: Any = None
    error: str | None = None
    unavailable: bool = False
    crash: Crash | None = None


class Process:
    """A confined process. Use it in a `with`, on one thread. It survives a call that raises."""

    def __init__(
        self,
        program: confinement.Program,
        bench: Bench,
        requests: Mapping[str, RequestHandler] = {},
        connect: Connect | None = None,
    ) -> None:
        """`connect` opens what each of the program's ports leads to: by default, the desktop's."""
        self._connect = connect or bench.desktop.connect
        self._program = program
        self._bench = bench
        answers = {"judge": self._judge, **requests}
        self._requests = {name: validate_call(answer) for name, answer in answers.items()}
        self._requests_left = MAX_REQUESTS
        self._fault: DeskfarmError | None = None
        """Why the process was terminated."""
        self._log_read = 0
        self._has_accessed_desktop = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._channel, theirs = map(stack.enter_context, socket.socketpair())
            self._incoming = stack.enter_context(self._channel.makefile("rb"))
            try:
                self._process = confinement.start(self._program, theirs.fileno(), self._log)
            except OSError as error:
                raise self._failure(GraderUnavailable, f"could not start: {error}") from error
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            theirs.close()
            with self._waiting(GraderUnavailable):
                _, descriptors, _, _ = socket.recv_fds(self._channel, 1, len(self._program.ports))
                listeners = [socket.socket(fileno=descriptor) for descriptor in descriptors]
                stack.callback(Forwarders(listeners, self._open_port, self._terminate).close)
                wire.receive(self._incoming, 1024)  # It has imported our module.
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def put(self, path: str, data: bytes) -> None:
        """Write a file in its `/tmp`, with its folders."""
        self._exchange({"call": "put", "arguments": {"path": path}}, data, GraderUnavailable)

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] = {},
        *,
        returns: type[T] = _ANY_JSON,
        failure: type[FarmFault] = GraderFailed,
    ) -> T:
        """Run one of the program's `CALLS`. If that raises, dies or hangs, raise `failure`."""
        result = self._exchange({"call": name, "arguments": dict(arguments)}, None, failure)
        try:
            return TypeAdapter[T](returns).validate_python(result)
        except ValidationError as error:
            raise self._failure(failure, f"gave {result!r:.200}: {explain(error):.500}") from error

    def score(self, name: str, arguments: Mapping[str, Any] = {}) -> float:
        """Run a call that grades the desktop, from 0 to 1."""
        return self.checked_score(self.call(name, arguments, returns=float))

    def checked_score(self, score: float) -> float:
        """A score from the process, once its range and the desktop's health are checked."""
        self._check_desktop()
        if not -1e-6 <= score <= 1 + 1e-6:  # Similarities are computed in floating point.
            raise self._failure(GraderFailed, f"gave {score}, which is not between 0 and 1")
        return min(max(score, 0), 1)

    def take_log(self) -> str:
        """The end of what it has printed since the last take."""
        end = os.fstat(self._log.fileno()).st_size
        start, self._log_read = max(self._log_read, end - limits.OUTPUT_BYTES), end
        printed = os.pread(self._log.fileno(), max(0, end - start), start)
        return printed.decode(errors="replace").strip()

    def _exchange(
        self, fields: dict[str, Any], body: bytes | None, failure: type[FarmFault]
    ) -> Any:
        while True:
            with self._waiting(failure):
                with suppress(BrokenPipeError):  # Its last message may still be there to read.
                    wire.send(self._channel, fields, body)
                message = _Message.model_validate(
                    wire.receive(self._incoming, limits.REPLY_BYTES)[0]
                )
            if message.request is None:
                break
            try:
                fields, body = self._answer(message.request, message.arguments)
            except DeskfarmError as fault:
                self._terminate(fault)
                raise
        if message.error is not None:
            raise self._failure(self._blame(message, failure), f"failed: {message.error:.1500}")
        return message.result

    def _blame(self, message: _Message, failure: type[FarmFault]) -> type[FarmFault]:
        if message.unavailable or (message.crash and "ImportError" in message.crash.kinds):
            return GraderUnavailable
        if message.crash is None or failure is not GraderFailed:
            return failure
        kind = grader_crashes.blame(
            message.crash.model_copy(update={"looked": self._has_accessed_desktop})
        )
        if kind is GraderCrashed:
            self._check_desktop()
        return kind

    def _check_desktop(self) -> None:
        """Raise if the desktop died during grading, which a grader would score as a failure."""
        self._bench.desktop.execute("exit 0", shell=True)

    def _open_port(self, port: int) -> socket.socket:
        self._has_accessed_desktop = True
        return self._connect(port)

    def _answer(
        self, name: str, arguments: dict[str, JsonValue]
    ) -> tuple[dict[str, Any], bytes | None]:
        if not self._requests_left:
            raise self._failure(GraderFailed, f"made more than {MAX_REQUESTS} requests")
        self._requests_left -= 1
        self._has_accessed_desktop = True  # A site or the judge tells of the agent's work too.
        if name not in self._requests:
            return {"error": f"the worker answers no request named {name}"}, None
        try:
            answer = self._requests[name](**arguments)
        except ValueError as error:
            why = explain(error) if isinstance(error, ValidationError) else str(error)
            return {"error": why}, None
        return ({}, answer) if isinstance(answer, bytes) else ({"result": answer}, None)

    def _judge(self, messages: JsonValue) -> str:
        try:
            if (question := UntrustedPrompt(messages)).images > _JUDGED_IMAGES:
                raise ValueError(f"it has over {_JUDGED_IMAGES} images")
            prompt = question.prompt(self._bench.blobs, _JUDGED_PIXELS)
        except ValueError as error:
            what = f"has a bad question for the judge: {error}"
            raise self._failure(GraderFailed, what) from error
        return self._bench.judge(prompt)

    @contextmanager
    def _waiting(self, failure: type[FarmFault]) -> Iterator[None]:
        """Ends a wait for the process when time is up, or the attempt or its desktop has gone."""
        seconds = self._program.seconds
        late = f"did not end within {seconds:g} s"
        timer = threading.Timer(seconds, lambda: self._terminate(self._failure(failure, late)))
        timer.daemon = True
        timer.start()
        try:
            with self._bench.cancel_token.interrupting(self._terminate):
                yield
        except (OSError, EOFError, ValueError, RecursionError) as error:
            self._bench.cancel_token.check()
            self._terminate(self._fault or self._failure(failure, self._describe_loss(error)))
        finally:
            timer.cancel()
        if self._fault:
            raise self._fault

    def _terminate(self, fault: DeskfarmError | None = None) -> None:
        self._fault = self._fault or fault
        self._process.kill()
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def _describe_loss(self, error: Exception) -> str:
        if isinstance(error, OSError | EOFError):
            with suppress(subprocess.TimeoutExpired):
                return f"ended with exit code {self._process.wait(timeout=30)}"
        return f"sent nothing that could be read: {error!s:.200}"

    def _failure(self, kind: type[FarmFault], what: str) -> FarmFault:
        return kind(f"{self._program.title} {what}\n{tail(self.take_log())}".strip())
