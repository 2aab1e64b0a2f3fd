"""A Python with pyautogui already loaded, which forks once for each script.

A script behaves as it would in a new `python3`, without the 300 ms of imports. Each request is
four descriptors: the script, its stdout and stderr, and a socket for its pid and its exit status.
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
from contextlib import suppress

import pyautogui
from Xlib.display import Display


def main(requests: socket.socket) -> None:
    requests.set_inheritable(False)
    pyautogui.platformModule._mouse_is_swapped()  # Asks another program, and remembers.
    pyautogui.platformModule._display.close()
    gc.freeze()
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 4096, 4)
        if not message:
            return
        script, stdout, stderr, report = descriptors
        with suppress(OSError):  # At the cap on processes, no pid is reported.
            if (pid := os.fork()) == 0:
                try:
                    requests.close()
                    os.environ.update(json.loads(message))
                    os._exit(_child(script, stdout, stderr, report))
                finally:
                    os._exit(1)
            os.write(report, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        for descriptor in descriptors:
            os.close(descriptor)


def _child(script: int, stdout: int, stderr: int, report: int) -> int:
    os.setsid()
    os.write(report, b"pid %d" % os.getpid())
    source = os.read(script, os.fstat(script).st_size)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for descriptor in (script, stdout, stderr, report):
        os.close(descriptor)
    sys.argv = [""]
    sys.path.insert(0, "")
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    status = _execute(source, vars(module))

    # What the interpreter does on its way out, less unloading every module.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    vars(module).clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    return status


def _execute(source: bytes, namespace: dict[str, object]) -> int:
    try:
        tree = compile(source, "<stdin>", "exec", ast.PyCF_ONLY_AST)
        assert isinstance(tree, ast.Module)
        code = compile(_without_last_pause(tree), "<stdin>", "exec")
        pyautogui.platformModule._display = Display()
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
