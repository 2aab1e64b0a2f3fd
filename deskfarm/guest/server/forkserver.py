"""A Python with pyautogui already loaded, whose forks run the agent's scripts.

A script behaves as it would in a new `python3`, without the 300 ms of imports. Each request is
four descriptors: the script, its stdout and stderr, and a socket for its pid and its exit status.

Most scripts are only gestures, which cost less than a fork and its connection to the X server. So a
fork is used again, until it has run a script that could have changed it.
"""

import ast
import atexit
import gc
import json
import os
import socket
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyautogui
from Xlib.display import Display
from Xlib.error import ConnectionClosedError

from ..input import pauses
from .gestures import is_only_gestures

_X11 = pyautogui.platformModule
_PAUSE = pyautogui.PAUSE


def main(requests: socket.socket) -> None:
    requests.set_inheritable(False)
    _X11._mouse_is_swapped()  # Asks another program, and remembers.
    _X11._display.close()
    _X11._display = None
    gc.freeze()
    fork = None
    for message, descriptors in _receive(requests):
        with suppress(OSError):  # At the cap on processes, no pid is reported.
            if fork is None or fork.has_ended():
                fork = _Fork(requests, descriptors)
            os.write(descriptors[-1], b"%d" % fork.run(message, descriptors))
        for descriptor in descriptors:
            os.close(descriptor)


def _receive(requests: socket.socket) -> Iterator[tuple[bytes, list[int]]]:
    while (request := socket.recv_fds(requests, 4096, 4))[0]:
        yield request[:2]


class _Fork:
    def __init__(self, server: socket.socket, descriptors: list[int]) -> None:
        """The child closes `server` and `descriptors`, which it would otherwise hold open."""
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    server.close()
                    self._requests.close()
                    for descriptor in descriptors:
                        os.close(descriptor)
                    os._exit(_serve(theirs))
                finally:
                    os._exit(1)

    def has_ended(self) -> bool:
        return self._requests.fileno() < 0 or self._reap(os.WNOHANG) is not None

    def run(self, message: bytes, descriptors: list[int]) -> int:
        """The script's exit status."""
        socket.send_fds(self._requests, [message], descriptors)
        return 0 if self._requests.recv(1) else self._reap(0) or 0

    def _reap(self, options: int) -> int | None:
        pid, status = os.waitpid(self._pid, options)
        if not pid:
            return None
        self._requests.close()
        return os.waitstatus_to_exitcode(status)


def _serve(requests: socket.socket) -> int:
    """Run scripts, and return the exit status of the last."""
    os.setsid()
    sys.argv = [""]
    sys.path.insert(0, "")
    for message, descriptors in _receive(requests):
        source, variables = _accept(*descriptors), json.loads(message)
        os.environ.update(variables)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        is_reusable = _is_only_gestures(source)
        if not is_reusable:
            requests.close()  # The server then waits for this process alone, and not its children.
        status = _execute(source, vars(module))
        if status or not is_reusable:
            _finalize(module)
            return status
        _reset(variables)
        requests.send(b".")
    return 0


def _accept(script: int, stdout: int, stderr: int, report: int) -> bytes:
    os.write(report, b"pid %d" % os.getpid())
    source = os.read(script, os.fstat(script).st_size)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for descriptor in (script, stdout, stderr, report):
        os.close(descriptor)
    return source


def _is_only_gestures(source: bytes) -> bool:
    with warnings.catch_warnings(action="ignore"), suppress(Exception):  # `_execute` reports them.
        return is_only_gestures(ast.parse(source))
    return False


def _reset(variables: Iterable[str]) -> None:
    """Undo all that running a script of gestures has done to this process."""
    _flush()
    with open(os.devnull, "wb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 1)
        os.dup2(nothing.fileno(), 2)
    for name in variables:
        del os.environ[name]
    pyautogui.PAUSE = _PAUSE
    pauses.start_script()


def _finalize(module: types.ModuleType) -> None:
    """What the interpreter does on its way out, less unloading every module."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    vars(module).clear()
    gc.collect()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()


def _connect() -> None:
    """The agent may have cut the connection that the previous script used."""
    if _X11._display is not None:
        with suppress(ConnectionClosedError):
            _X11._display.sync()
            return
    _X11._display = Display()


def _execute(source: bytes, namespace: dict[str, object]) -> int:
    try:
        tree = compile(source, "<stdin>", "exec", ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        code = compile(_without_last_pause(tree), "<stdin>", "exec")
        _connect()
        exec(code, namespace)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        below_us = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(error.with_traceback(below_us))
        return 1
    return 0


def _without_last_pause(tree: ast.Module) -> ast.Module:
    """pyautogui sleeps after every call. After the last, the step's settling takes its place."""
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Attribute(ast.Name("pyautogui"))))]:
            tree.body[-1:-1] = ast.parse("__import__('pyautogui').PAUSE = 0").body
    return tree
