"""Which of the files that set-up made are scripts that it ran, and which of those must stay."""

import ast
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import JsonValue

from deskfarm.core.desktop import HOME as LINUX_HOME
from deskfarm.core.model import Model
from deskfarm.tasks import commands
from deskfarm.tasks.commands import HOME, PYTHON, SHELL, Call, name_of

_INTERPRETER = re.compile(r"node(js)?|perl|ruby|php|lua|expect|tclsh|Rscript|powershell|pwsh|g?awk")
_TAKES_A_VALUE = ("-W", "-X", "-o", "-ExecutionPolicy")
_PASTED = re.compile(r"\$\((?:cat |< ?)(\S+)\)")
_LOOP = re.compile(r"\b(while|until|watch)\b")
_ALWAYS_REMOVED = "initial_setup."
_MAX_READ = 200
_PROGRAM = (b"\x7fELF", b"MZ\x90")


class DesktopScan(Model):
    """A desktop after set-up. Paths in the home folder start with `~`."""

    files: dict[str, int]
    """The size of each file that set-up made or changed."""
    archives: dict[str, list[tuple[str, int]]]
    """The name and size of each member."""
    processes: list[list[str]]

    def runs(self, path: str) -> bool:
        calls = (Call(words) for words in self.processes)
        return any(name_of(path) in map(name_of, _files_run_by(call)) for call in calls)


@dataclass(frozen=True)
class Script:
    path: str
    text: bytes
    calls: Sequence[Call]
    is_imported: bool = False


def shortened(path: str) -> str:
    return re.sub(rf"^({LINUX_HOME}|[A-Za-z]:/Users/[^/]+)(?=/|$)", HOME, path)


def may_run_a_file(calls: Sequence[Call]) -> bool:
    return any(_files_run_by(call) or _inline_imports(call) for call in calls)


def scripts_run(
    calls: Sequence[Call],
    scan: DesktopScan,
    delivered: Mapping[str, bytes],
    read: Callable[[str], bytes | None],
) -> list[Script]:
    """The scripts that `calls` ran, and the scripts that those ran or imported in turn."""
    known, found = {*scan.files, *delivered}, dict[str, Script]()
    origins = dict[str, str]()

    def add(path: str, call: Call, *, is_imported: bool = False) -> None:
        if path in found:
            return
        text = read(path) if path in scan.files else None
        text = text or delivered.get(path) or delivered.get(origins.get(path, ""))
        if not text or text.startswith(_PROGRAM):
            return
        code = text.decode("utf-8-sig", errors="replace")
        is_python = PYTHON.fullmatch(call.program) or re.match(r"#!.*python", code)
        reader = commands.in_python if is_python else commands.in_shell
        script = found[path] = Script(path, text, list(reader(code, call.folder)), is_imported)
        # What a running program has yet to load or to start is still needed.
        is_running = bool(is_python) and scan.runs(path)
        for module in _imports(code, only_loaded=is_running) if is_python else ():
            add_module(module, posixpath.dirname(path), call.folder)
        follow([] if is_running else script.calls)

    def add_module(module: str, beside: str, folder: str) -> None:
        stem = f"{beside}/{module.replace('.', '/')}"
        paths = {f"{stem}.py", f"{stem}/__init__.py"} & known
        # Bytecode shows one that was found along another path.
        name = f"{module.rpartition('.')[2]}.py"
        paths |= {path for path in known if name_of(path) == name and _bytecode(path, scan)}
        for path in sorted(paths):
            add(path, Call(["python"], folder), is_imported=True)

    def follow(calls: Sequence[Call]) -> None:
        for call in calls:
            if call.program in ("cp", "mv", "install") and len(call.words) > 2:
                source, target = (shortened(call.path(word)) for word in call.words[-2:])
                origins.update(dict.fromkeys((target, f"{target}/{name_of(source)}"), source))
            for word in _files_run_by(call):
                for path in _resolved(call.path(word), {*known, *origins}):
                    add(path, call)
            for module in _inline_imports(call):
                add_module(module, shortened(call.folder), call.folder)

    follow(calls)
    return list(found.values())


def is_pending(script: Script, scripts: Sequence[Script], scan: DesktopScan) -> bool:
    """Whether a shell that set-up left running may have yet to start it."""
    lines = [words[-1] for words in scan.processes if SHELL.fullmatch(name_of(words[0]))]
    lines += [each.text.decode(errors="replace") for each in scripts if scan.runs(each.path)]
    busy = [name_of(each.path) for each in scripts if each != script and scan.runs(each.path)]
    busy += ["sleep"] * any(name_of(words[0]) == "sleep" for words in scan.processes)
    for line in lines:
        before, named, _ = line.rpartition(name_of(script.path))
        is_behind = _LOOP.search(before) or any(word in before for word in busy)
        if named and is_behind and not scan.runs(script.path) and not script.is_imported:
            return True
    return False


@dataclass(frozen=True)
class NeededFiles:
    """What a task says of the files that it needs in the desktop."""

    paths: Collection[str]
    """The paths that the task declares, or that set-up opens for the agent."""
    instruction: str
    grader: Sequence[str]
    """The strings and commands of the grader and of the task's solutions."""

    def has(self, path: str, *, is_imported: bool = False) -> bool:
        if any(path == each or path.startswith(f"{each}/") for each in self.paths):
            return True
        name, folder = re.escape(name_of(path)), posixpath.dirname(path)
        # Without a suffix, the name may be any word of a sentence, unless it is a command's.
        start = r"(?<![\w.-])" if "." in name or folder.endswith("/bin") else r"""[/`'"]"""
        if re.search(rf"{start}{name}(?!\w|[.-]\w)", self.instruction):
            return True
        if name_of(path).startswith(_ALWAYS_REMOVED):
            return False
        alone = "^|" if "." in name else ""
        in_grader = re.compile(rf"({alone}[/\\]|\b(python3?|bash|sh) +){name}(?![\w.])")
        if any(map(in_grader.search, self.grader)):
            return True
        # Set-up may import from the project that the agent is to work on.
        in_folder = re.compile(rf"/{re.escape(name_of(folder))}(?![\w-])")
        is_project = is_imported and folder not in (HOME, "/tmp")
        return is_project and any(map(in_folder.search, (self.instruction, *self.grader)))


def used_by_others(
    removed: Collection[str], scan: DesktopScan, read: Callable[[str], bytes | None]
) -> set[str]:
    """The scripts that the remaining scripts, or the desktop's shortcuts, run or import."""
    calls, staying = [], [path for path in scan.files if path not in removed]
    names = {posixpath.splitext(name_of(path))[0].encode() for path in removed}
    for path in [each for each in staying if each.endswith((".py", ".sh", ".desktop"))][:_MAX_READ]:
        if not any(name in (read(path) or b"") for name in names):
            continue
        if not path.endswith(".desktop"):
            calls.append(
                Call(["python" if path.endswith(".py") else "sh", path], posixpath.dirname(path))
            )
        for line in re.findall(rb"^Exec=(.*)", read(path) or b"", re.MULTILINE):
            calls += commands.in_shell(line.decode(errors="replace"))
    used = scripts_run(calls, scan, {}, read)
    return {each.path for each in used if not name_of(each.path).startswith(_ALWAYS_REMOVED)}


def copies_of(
    script: Script, scan: DesktopScan, read: Callable[[str], bytes | None]
) -> Iterator[str]:
    """The script, its copies, their bytecode, and the archive that it came in."""
    size = len(script.text)
    for path in (path for path, each in scan.files.items() if each == size):
        if path == script.path or (script.text.strip() and read(path) == script.text):
            yield from (path, *_bytecode(path, scan))
    yield from _bytecode(script.path, scan)
    member = (name_of(script.path), size)
    yield from (path for path, members in scan.archives.items() if member in members)


def string_literals(code: str, function: str = "") -> list[str]:
    """The strings in Python code, or in its functions so named. Docstrings are left out."""
    roots: list[ast.AST] = [tree := commands.python_tree(code)]
    if function:
        roots = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and function in n.name]
    nodes = [node for root in roots for node in ast.walk(root)]
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in prose)
    return [value for value in values if isinstance(value, str)]


def json_strings(value: JsonValue) -> list[str]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in json_strings(part)]
    return [value] if isinstance(value, str) else []


def _files_run_by(call: Call) -> list[str]:
    first, *arguments = call.words
    if pasted := [found[1] for found in map(_PASTED.fullmatch, call.words) if found]:
        is_run = _PASTED.fullmatch(first) or "-c" in arguments
        return pasted if is_run else []
    if call.program in ("sqlite3", "psql", "mysql"):
        return [call.stdin] if call.stdin else []
    if not any(kind.fullmatch(call.program) for kind in (PYTHON, SHELL, _INTERPRETER)):
        is_installed = first.startswith(("/usr/bin/", "/bin/", "/snap/"))
        return [first] if re.search(r"[/\\]", first) and not is_installed else []
    for before, word in zip(call.words, arguments, strict=False):
        if re.fullmatch(r"-[A-Za-z]*c", word) or ("awk" in call.program and "-f" not in arguments):
            return []
        if before == "-m":
            stem = word.replace(".", "/")
            return [f"{stem}.py", f"{stem}/__main__.py"]
        if not word.startswith("-") and before not in _TAKES_A_VALUE and word != "pipefail":
            return word[1:-1].split(",") if word.startswith("{") else [word]
    return [call.stdin] if call.stdin else []


def _resolved(path: str, known: Collection[str]) -> list[str]:
    """The known files that a path may mean. With a variable in it, any file of that name."""
    if "$" in (path := shortened(path)):
        return sorted(each for each in known if name_of(each) == name_of(path))
    if "*" in path:
        return sorted(each for each in known if PurePosixPath(each).match(path))
    return [path] if path in known else []


def _inline_imports(call: Call) -> list[str]:
    is_inline = PYTHON.fullmatch(call.program) and call.words[1:2] == ["-c"]
    modules = _imports(call.words[-1], only_loaded=False) if is_inline else []
    return [module for module in modules if module not in ("pyautogui", "time")]


def _imports(code: str, *, only_loaded: bool) -> list[str]:
    tree = commands.python_tree(code)
    return commands.imported_modules(tree.body if only_loaded else ast.walk(tree))


def _bytecode(path: str, scan: DesktopScan) -> list[str]:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    start = f"{folder}/__pycache__/{name}."
    return [each for each in scan.files if each.startswith(start) or each == f"{folder}/{name}.pyc"]
