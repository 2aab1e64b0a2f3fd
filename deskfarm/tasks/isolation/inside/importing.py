"""Importing a benchmark's code without the many libraries that it imports and never calls."""

import ast
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import logging
import sys
import types
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

UPSTREAM = "/upstream"

_abort: Callable[[str], NoReturn] = sys.exit


class MissingName(type):
    """A name from a library that is not installed. Importing it works, and calling it aborts."""

    def __getattr__(cls, name: str) -> "MissingName":
        if name.startswith("__"):
            raise AttributeError(name)
        return MissingName(f"{cls.__name__}.{name}", (), {})

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        _abort(f"it calls {cls.__name__}, which is not installed")


class _Upstream(importlib.abc.MetaPathFinder):
    """A checkout's package comes before an installed one, even if it has no `__init__.py`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if path is not None or not (
            spec := importlib.machinery.PathFinder.find_spec(name, [UPSTREAM])
        ):
            return None
        if spec.loader is None:  # Its path would be searched for again, among the installed.
            spec.submodule_search_locations = [f"{UPSTREAM}/{name}"]
        return spec


class _MissingLibraries(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The last resort for a benchmark's own imports. Other code's optional imports still fail."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        frame = inspect.currentframe()
        while frame and (frame := frame.f_back):
            importer = frame.f_globals.get("__name__", "")
            if not importer.startswith(("importlib", "_frozen_importlib")):
                if self._is_upstream(importer) and not self._is_upstream(name):
                    return importlib.machinery.ModuleSpec(name, self, is_package=True)
                break
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        absent = MissingName(module.__name__, (), {})
        vars(module)["__getattr__"] = lambda name: getattr(absent, name)

    def _is_upstream(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages


def install(abort: Callable[[str], NoReturn]) -> None:
    global _abort
    _abort = abort
    sys.meta_path.insert(0, _Upstream())
    sys.meta_path.append(_MissingLibraries({path.stem for path in Path(UPSTREAM).glob("*")}))


def import_upstream(module: str, *, lazily: Sequence[str] = ()) -> Any:
    """A module of the benchmark's. `lazily` names packages that gather many modules' functions."""
    logging.disable()  # They complain of what only their own runner has, such as proxies.
    try:
        for package in lazily:
            if package not in sys.modules:
                _import_lazily(package)
        return importlib.import_module(module)
    except Exception as error:
        _abort(f"{module} cannot be imported: {type(error).__name__}: {error!s:.500}")
    finally:
        logging.disable(logging.NOTSET)


def _import_lazily(package: str) -> None:
    """Put off each `from .x import y` of a package until `y` is used.

    Importing the libraries of all metrics at once takes longer than grading.
    """
    spec = importlib.util.find_spec(package)
    if not spec or not (origin := spec.origin):
        return
    module = sys.modules[package] = importlib.util.module_from_spec(spec)
    waiting: dict[str, ast.stmt] = {}

    def run(statement: ast.stmt) -> None:
        exec(compile(ast.Module([statement], []), origin, "exec"), vars(module))

    def find(name: str) -> Any:
        if name not in waiting:
            raise AttributeError(f"{package} has no {name}")
        run(waiting.pop(name))
        return vars(module)[name]

    statements = ast.parse(Path(origin).read_bytes()).body
    imports = [s for s in statements if isinstance(s, ast.ImportFrom) and s.level == 1]
    waiting |= {alias.asname or alias.name: s for s in imports for alias in s.names}
    is_plain = "*" not in waiting and all(
        s in imports or isinstance(s, ast.FunctionDef) for s in statements
    )
    vars(module)["__getattr__"] = find
    for statement in statements:
        if not is_plain or statement not in imports:
            run(statement)


if __name__ == "__main__":  # To compile what an installed module imports.
    sys.meta_path.append(_MissingLibraries({sys.argv[1].partition(".")[0]}))
    import_upstream(sys.argv[1])
