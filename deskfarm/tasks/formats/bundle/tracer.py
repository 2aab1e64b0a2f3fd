"""The tracer: runs a bundle's grader in the desktop, and reports what explains a failure.

It is sent beside the grader, and uses only the standard library of whatever Python is there. Its
reports are lines on stderr that start with a random marker, which no code of the agent's can know.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import linecache
import os
import re
import shutil
import site
import sys
import sysconfig
import traceback
import types
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Callable  # noqa: UP035

OPTIONS_FILE = ".tracer.json"

_FILE_EVENTS = ("open", "stat", "os.listdir", "os.scandir", "glob.glob", "sqlite3.connect")
_MAX_MISSING = 20


class Tracer:
    def __init__(self, marker: str, names: list[str], to_install: list[str]) -> None:
        """`to_install` has the names of any packages that the agent may have been asked for."""
        self._to_install = to_install
        self._marker = marker
        self._stderr = os.dup(2)
        self._folder = str(Path.cwd()) + os.sep
        self._own = {os.path.normpath(self._folder + name): name for name in names}
        libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), "/usr/lib/"]
        self._not_desktop = (*libraries, self._folder)
        self._accesses = 0
        self._missing: list[dict[str, Any]] = []
        self._crash: dict[str, Any] | None = None
        self._oversized = set(os.environ.get("DESKFARM_OVERSIZED_FILES", "").splitlines())
        self._read_oversized: str | None = None
        self._is_busy = False

    def install(self) -> None:
        sys.meta_path.append(self)
        sys.addaudithook(self._audit)
        # Python has no audit event for asking whether a file exists.
        for name in ("stat", "lstat", "access"):
            setattr(os, name, self._audited(getattr(os, name)))
        shutil.which = self._probing(shutil.which)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        """Record a missing module. This is the last finder, so no other has found the module."""
        if name.lower() in self._to_install and self._callers(through_libraries=False):
            sys.path += _installed()
            if spec := PathFinder.find_spec(name):
                return spec
        if not any(map(self._is_desktop, path or ())):
            searched_desktop = any(map(self._is_desktop, sys.path))
            self._note_missing("module", name, searched_desktop=searched_desktop)
            if not self._callers(through_libraries=False) and self._library_asks_for(name):
                self._note_missing("module", name, by_library=True)
        return None

    def _library_asks_for(self, module: str) -> bool:
        """Whether a library function that the grader called imports the module, as pandas does."""
        named = re.compile(rf"import.*\b{re.escape(module)}\b|from {re.escape(module)}\b")
        is_named = False
        self._is_busy, was_busy = True, self._is_busy
        try:
            for frame, number in traceback.walk_stack(sys._getframe()):
                file = frame.f_code.co_filename
                if self._name_of(file):
                    return is_named
                if frame.f_code.co_name == "<module>" or self._is_agents_code(file):
                    break
                is_named = is_named or bool(named.search(linecache.getline(file, number)))
            return False
        finally:
            self._is_busy = was_busy

    def note_crash(self, error: BaseException) -> None:
        self._is_busy = True
        frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)][1:]
        own = [frame for frame in frames if self._name_of(frame[0])]
        subject = getattr(error, "obj", None)
        module = vars(subject) if isinstance(subject, types.ModuleType) else {}
        sources: list[object] = [file for file, _ in frames]
        sources += [getattr(error, "path", None), module.get("__file__")]
        sources += list(module.get("__path__", ()))
        file = getattr(error, "filename", None)
        file = os.path.abspath(file) if isinstance(file, str) else ""  # noqa: PTH100
        if isinstance(error, SyntaxError) and file:
            sources.append(file)
        self._crash = {
            "kinds": [kind.__name__ for kind in type(error).__mro__],
            "message": str(error)[:500],
            "line": linecache.getline(*own[-1]).strip()[:500] if own else "",
            "looked": self._accesses > 0 or isinstance(error, OSError),
            "in_agents_code": any(map(self._is_agents_code, sources)),
            "file": file[:500],
            "is_own_file": file.startswith(self._folder),
        }

    def report(self) -> None:
        facts = {"accesses": self._accesses, "missing": self._missing, "crash": self._crash}
        facts["oversized_file"] = self._read_oversized
        os.write(self._stderr, f"{self._marker}{json.dumps(facts)}\n".encode())

    def _audited(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def audited(*args: Any, **options: Any) -> Any:
            self._audit("stat", args or (options.get("path"),))
            return call(*args, **options)

        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if call in able:
                able.add(audited)
        return audited

    def _probing(self, which: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(which)
        def probe(cmd: Any, *args: Any, **options: Any) -> Any:
            found = which(cmd, *args, **options)
            if self._is_busy or not self._name_of(sys._getframe(1).f_code.co_filename):
                return found
            if found:
                self._forget_missing_here()
            else:
                self._note_missing("program", os.fsdecode(cmd), was_probed=True)
            return found

        return probe

    def _forget_missing_here(self) -> None:
        """What was found may be the next of several that one line tries."""
        here = self._callers()
        self._missing = [each for each in self._missing if each["callers"] != here]

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        is_access = event in ("subprocess.Popen", "os.system", "socket.connect")
        if self._is_busy or not (is_access or event in _FILE_EVENTS):
            return
        self._is_busy = True
        with contextlib.suppress(Exception):  # Whatever is raised here would reach the grader.
            if (is_access or self._is_desktop(args[0])) and self._callers(through_imports=False):
                self._accesses += 1
                if event == "subprocess.Popen" and not isinstance(args[1], str):
                    argv = [os.fsdecode(word) for word in args[1]]
                    self._note_program(argv, args[3])
                    self._note_child(argv, os.fsdecode(args[2] or os.curdir), args[3])
                elif event == "os.system":
                    self._note_program(["sh", "-c", os.fsdecode(args[0])], None)
                elif event in ("open", "sqlite3.connect") and self._oversized:
                    path = os.path.realpath(os.fsdecode(args[0]))
                    self._read_oversized = path if path in self._oversized else self._read_oversized
        self._is_busy = False

    def _note_program(self, argv: list[str], env: dict[str, str] | None) -> None:
        path = (env or os.environ).get("PATH")
        if Path(argv[0]).name in ("sh", "bash") and argv[1:2] == ["-c"]:
            names = _needed_by(argv[2])
        else:
            names = argv[:1]
        absent = [name for name in names if not shutil.which(name, path=path)]
        if absent:
            self._note_missing("program", absent[0])
        elif names:
            self._forget_missing_here()

    def _note_child(self, argv: list[str], folder: str, env: dict[str, str] | None) -> None:
        """The modules that another Python process will lack, if it runs the grader's own text."""
        if argv[0] != sys.executable and not re.fullmatch(r"(/usr/bin/)?python3?", argv[0]):
            return
        search = [folder, *(env or os.environ).get("PYTHONPATH", "").split(os.pathsep), *sys.path]
        if argv[1] in ("-m", "-c"):
            code = f"import {argv[2]}" if argv[1] == "-m" else argv[2]
        elif self._name_of(script := str(Path(folder, argv[1]).absolute())):
            code = Path(script).read_text()
        else:
            return
        if "sys.path" in code:
            return
        searched_desktop = any(map(self._is_desktop, filter(None, search)))
        for name in _always_imported(code):
            if name not in sys.builtin_module_names and not PathFinder.find_spec(name, search):
                self._note_missing("module", name, searched_desktop=searched_desktop, in_child=True)

    def _note_missing(self, kind: str, name: str, **more: bool) -> None:
        is_indirect = kind == "program" or "in_child" in more or "by_library" in more
        callers = self._callers(through_libraries=is_indirect)
        if callers and len(self._missing) < _MAX_MISSING:
            facts = {
                "kind": kind,
                "name": name[:200],
                "callers": callers,
                "accesses": self._accesses,
            }
            removed = os.environ.get("DESKFARM_REMOVED_PROGRAMS", "").split("/")
            facts["was_removed"] = kind == "program" and Path(name).name in removed
            self._missing.append({**facts, **more})
            self.report()  # The grader may end with `os._exit`.

    def _callers(
        self, *, through_imports: bool = True, through_libraries: bool = True
    ) -> list[tuple[str, int]]:
        """The grader's running lines, innermost first. Empty if other code caused the event."""
        found: list[tuple[str, int]] = []
        for frame, number in traceback.walk_stack(sys._getframe()):
            file = frame.f_code.co_filename
            if name := self._name_of(file):
                found.append((name, number))
            elif found or frame.f_globals is globals():
                continue
            elif "importlib" in file:
                if not through_imports:
                    break
            elif not through_libraries or self._is_agents_code(file):
                break
        return found[:10]

    def _name_of(self, file: str) -> str | None:
        return self._own.get(os.path.normpath(file))

    def _is_agents_code(self, file: object) -> bool:
        """A grader may also `exec` what it has read."""
        return isinstance(file, str) and (
            file == "<string>" or (not file.startswith("<") and self._is_desktop(file))
        )

    def _is_desktop(self, path: Any) -> bool:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return False
        whole = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
        return not (whole + os.sep).startswith(self._not_desktop)


def _installed() -> list[str]:
    """Where the agent's Python packages lie. Only a task that asks for one may load them."""
    return [*filter(None, [os.environ.get("DESKFARM_AGENT_PACKAGES")]), site.getusersitepackages()]


def _always_imported(code: str) -> list[str]:
    modules = []
    for node in ast.parse(code).body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return [module.partition(".")[0] for module in modules]


def _needed_by(command: str) -> list[str]:
    """The programs of a plain pipeline. Anything more may have a way to do without them."""
    builtins = "cd command exec exit export hash if for while until case set source . type ulimit"
    if any(sign in command for sign in ("||", ";", "\n", "(", "`", "{")):
        return []
    names = [command.split()[0]] if command.strip() else []
    if '"' not in command and "'" not in command:
        names = [part.split()[0] for part in command.replace("&&", "|").split("|") if part.strip()]
    plain = [name for name in names if all(c.isalnum() or c in "-_./" for c in name)]
    return [name for name in plain if name not in builtins.split() and not name.startswith("./")]


def main() -> None:
    options = json.loads(Path(OPTIONS_FILE).read_bytes())
    for name in (OPTIONS_FILE, sys.argv[0]):
        Path(name).unlink()
    script = Path(options["script"]).absolute()
    sys.argv[0], sys.path[0] = str(script), str(script.parent)
    grader = types.ModuleType("__main__")
    grader.__file__ = str(script)
    ours, sys.modules["__main__"] = sys.modules["__main__"], grader  # noqa: F841
    tracer = Tracer(options["marker"], options["names"], options["to_install"])
    if options["to_install"]:
        os.environ["PYTHONPATH"] = os.pathsep.join(_installed())
    tracer.install()
    try:
        exec(compile(script.read_bytes(), str(script), "exec", dont_inherit=True), vars(grader))
    except Exception as error:
        tracer.note_crash(error)
        below = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, below)
        sys.exit(1)
    finally:
        tracer.report()


if __name__ == "__main__":
    main()
