"""Logs each call to a tool. Every Python that an action starts loads this, as `usercustomize`.

A call writes `>tool` as it begins and `<tool` if it ends well, so one that is killed counts too.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any

PACKAGE = "shadow_interface"
LIBRARY = "/dev/shm/.deskfarm-interface"
"""Holds the mounted package. In the home folder, a task's grader would come across it."""

_HOME = "/home/user"
_GRID = "DESKFARM_GRID"
_LOG_BYTES = 8 << 20
_CO_COROUTINE = 0x80
"""As in `inspect`, which is slow to import."""

_inside = ContextVar("inside_a_tool", default=False)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name == PACKAGE:  # From any working folder, unless that has one of its own.
            # The link in the home folder comes and goes, and a package outlasts it.
            lasting = [each for each in sys.path if not os.path.islink(os.path.join(each, name))]
            return PathFinder.find_spec(name, [*lasting, LIBRARY, _HOME])
        package, _, module = name.rpartition(".")
        if package not in (f"{PACKAGE}.helpers", "helpers") or module.startswith("_"):
            return None
        spec = PathFinder.find_spec(name, path)
        places = (f"{LIBRARY}/{PACKAGE}/", f"{_HOME}/{PACKAGE}/")
        if not (spec and spec.loader and (spec.origin or "").startswith(places)):
            return None
        load = spec.loader.exec_module

        def load_and_count(loaded: ModuleType) -> None:
            load(loaded)
            for member, value in list(vars(loaded).items()):
                is_own = isinstance(value, FunctionType) and value.__module__ == name
                if is_own and not member.startswith("_"):
                    setattr(loaded, member, _counted(f"{module}.{member}", value))

        spec.loader.exec_module = load_and_count  # type: ignore[method-assign, assignment]
        return spec


class _Pixels:
    """While any tool runs, on any thread, pyautogui takes pixels."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tools = 0
        self._grid: str | None = None

    def __enter__(self) -> None:
        with self._lock:
            self._tools += 1
            self._grid = os.environ.pop(_GRID, self._grid)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._tools -= 1
            if not self._tools and self._grid:
                os.environ[_GRID], self._grid = self._grid, None


_PIXELS = _Pixels()


def _counted(tool: str, function: FunctionType) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _calling(tool) as returned:
            return returned(function(*args, **kwargs))

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        with _calling(tool) as returned:
            return returned(await function(*args, **kwargs))

    is_async = function.__code__.co_flags & _CO_COROUTINE
    return functools.wraps(function)(awaiting if is_async else wrapper)


@contextmanager
def _calling(tool: str) -> Iterator[Callable[[Any], Any]]:
    """Gives a function through which to pass the tool's result. Only the agent's calls count."""
    is_agents = not _inside.get()

    def returned(result: Any) -> Any:
        if is_agents and not (isinstance(result, dict) and result.get("error")):
            _log(f"<{tool}\n")
        return result

    if is_agents:
        _log(f">{tool}\n")
    outer = _inside.set(True)
    try:
        with _PIXELS:
            yield returned
    finally:
        _inside.reset(outer)


def _log(line: str) -> None:
    with suppress(OSError, KeyError), open(os.environ["DESKFARM_TOOL_CALLS"], "ab") as log:
        if log.tell() < _LOG_BYTES:
            log.write(line.encode())


if __name__ == "usercustomize":
    sys.meta_path.insert(0, _Finder())
