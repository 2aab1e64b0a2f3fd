"""The confined process's end of its channel: the worker calls it, and it sends requests back."""

import importlib
import logging
import os
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NoReturn

from deskfarm.tasks.isolation.inside import importing, wire

HOST = "127.0.0.1"
"""Where the desktop's ports are."""

_channel: socket.socket
_incoming: IO[bytes]
_lock = threading.RLock()
_in_a_call = threading.Event()
"""Set during a call. The worker listens only then, but a task's thread may run on."""


class Failure(Exception):
    """Ends a call with just these words, where any other exception gets a traceback.

    Raise it `from` a crash that the worker is to judge.
    """


def request_worker(request: str, **arguments: Any) -> Any:
    """Send the worker a request during a call. Raises `ValueError` if the arguments are wrong."""
    with _lock:
        if not _in_a_call.is_set():
            abort(f"it made the request {request} between two calls")
        wire.send(_channel, {"request": request, "arguments": arguments})
        fields, body = wire.receive(_incoming)
    if "error" in fields:
        raise ValueError(fields["error"])
    return fields.get("result", body)


def abort(why: str) -> NoReturn:
    """End the process because grading cannot work. A benchmark's `except` cannot catch this."""
    with _lock:
        wire.send(_channel, {"error": why, "unavailable": True})
        os._exit(0)


@contextmanager
def abort_on_error() -> Iterator[None]:
    """Abort on any exception, around work that uses none of the agent's output."""
    try:
        yield
    except Exception as error:
        traceback.print_exc(limit=-2)
        abort(describe(error))


def serve(module: str) -> NoReturn:
    global _channel, _incoming
    descriptor, *ports = map(int, sys.argv[1:])
    _channel = socket.socket(fileno=descriptor)
    _channel.set_inheritable(False)
    _incoming = _channel.makefile("rb")
    listeners = [socket.create_server((HOST, port)) for port in ports]
    socket.send_fds(_channel, [b"."], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()
    warnings.simplefilter("ignore")
    logging.basicConfig(level=logging.INFO, format="%(message).500s", stream=sys.stdout)
    importing.install(abort)
    calls = importlib.import_module(module).CALLS
    wire.send(_channel, {})
    while True:
        fields, body = wire.receive(_incoming)
        _in_a_call.set()
        outcome = _perform(calls, fields["call"], fields["arguments"], body)
        with _lock:
            _in_a_call.clear()
            wire.send(_channel, outcome)


def _perform(
    calls: Mapping[str, Callable[..., Any]], name: str, arguments: Any, body: bytes | None
) -> dict[str, Any]:
    try:
        call = calls[name] if body is None else partial(_put, body)
        return {"result": call(**arguments)}
    except Failure as failure:
        cause = failure.__cause__
        return {"error": str(failure), "crash": _crash(cause) if cause else None}
    except Exception as error:
        traceback.print_exc(limit=-2)
        return {"error": describe(error), "crash": _crash(error)}


def _crash(error: BaseException) -> dict[str, Any]:
    """The fields of a `grader_crashes.Crash`."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if f.filename.startswith(f"{importing.UPSTREAM}/")]
    # Some graders run what they have fetched, whose errors say nothing of the grader.
    is_fetched = own and frames[-1].filename.startswith(("<string>", "/tmp/"))
    return {
        "kinds": [kind.__name__ for kind in (Exception if is_fetched else type(error)).__mro__],
        "message": f"{error!s:.500}",
        "line": (own[-1].line or "")[:500] if own else "",
    }


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error!s:.500}".removesuffix(": ")


def _put(data: bytes, path: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
