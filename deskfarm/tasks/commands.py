"""The programs that a task's commands and scripts start, read from their text. No I/O."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue
from tree_sitter import Node

from deskfarm.actions.classifier.programs import WRAPPER_ARGUMENT, WRAPPERS
from deskfarm.actions.classifier.python_syntax import UNREADABLE, parse_python
from deskfarm.actions.classifier.shell_syntax import parse, unquote, walk

HOME = "~"
UNKNOWN = "$_"
"""Stands for what only running would tell, as a shell's variables do."""

PYTHON = re.compile(r"(python[\d.]*w?|py)(\.exe)?")
SHELL = re.compile(r"(ba|da|z|k)?sh|source|\.")

_WRAPPERS = WRAPPERS | {
    *("stdbuf", "fakeroot", "dbus-launch", "dbus-run-session", "xvfb-run", "watch", "eval"),
}
"""The classifier's wrappers, and others that only set-up scripts are read through."""
_TERMINAL = re.compile(r"[\w-]*term(inal)?(-emulator)?")
_INLINE = re.compile(r"-[A-Za-z]*c|--command")
_STARTS_A_PROCESS = re.compile(r"run|call|check_(call|output)|[Pp]open|system|get(status)?output")
_TYPES = ("write", "typewrite")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_MAX_NESTING = 6
_MAX_VALUE = 1000


@dataclass(frozen=True)
class Call:
    """One program that a command starts."""

    words: Sequence[str]
    """The program and its arguments, without wrappers such as `sudo`."""
    folder: str = HOME
    stdin: str | None = None
    """The file on its standard input."""

    @property
    def program(self) -> str:
        return name_of(self.words[0])

    def path(self, word: str) -> str:
        """A word as a path. One in the home folder starts with `HOME`."""
        word = re.sub(r"^(\$HOME|\$\{HOME\})(?=/|$)", HOME, word.replace("\\", "/"))
        is_whole = re.match(r"[~/$]|[A-Za-z]:/", word)
        return posixpath.normpath(word if is_whole else f"{self.folder}/{word}")


def name_of(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def commands_in(value: JsonValue) -> Iterator[str | list[str]]:
    """The value of each `command` key, at any depth of a task's definition."""
    if isinstance(value, dict):
        command = value.get("command")
        if isinstance(command, str | list):
            yield command if isinstance(command, str) else list(map(str, command))
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from commands_in(part)


def calls_of(command: str | Sequence[str]) -> list[Call]:
    """The programs that a step's command starts, with or without a shell."""
    if isinstance(command, str):
        return list(in_shell(command))
    return list(_expanded(Call(command), 0))


def in_shell(script: str, folder: str = HOME, nesting: int = 0) -> Iterator[Call]:
    """The programs that a shell script starts."""
    # Otherwise the grammar would take the separators of a Windows path for escapes.
    script = re.sub(r"\b[A-Za-z]:\\[^\s\"']*", lambda path: path[0].replace("\\", "/"), script)
    source = script.encode(errors="replace")
    if nesting > _MAX_NESTING:
        return
    if (root := parse(source)) is None:  # Too long to parse whole, as with data in it.
        lines = script.splitlines()
        for line in lines if len(lines) > 1 else []:
            yield from in_shell(line, folder, nesting + 1)
        return

    variables: dict[str, str] = {}

    def text(node: Node) -> str:
        word = unquote(source[node.start_byte : node.end_byte].decode(errors="replace"))
        return _VARIABLE.sub(lambda name: variables.get(name[1] or name[2], name[0]), word)

    folders: list[tuple[int, str]] = [(len(source), folder)]
    previous: Sequence[str] = ()
    for node in walk(root):
        if node.type in ("variable_assignment", "for_statement"):
            values = [text(value) for value in node.children_by_field_name("value")]
            either = f"{{{','.join(values)}}}" if values[1:] else "".join(values)
            variables[text(node.named_children[0])] = either[:_MAX_VALUE]
        if node.type != "command":
            continue
        while node.start_byte >= folders[-1][0]:
            folders.pop()
        parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
        call = Call([text(part) for part in parts] or [""], folders[-1][1])
        if call.program in ("cd", "pushd"):
            folders.append(
                (_end_of_shell(node, len(source)), call.path([HOME, *call.words[1:]][-1]))
            )
        stdin = previous[-1] if previous[:1] == ["cat"] and _is_piped(node) else None
        for redirect in _redirects(node):
            if redirect.type == "file_redirect" and text(redirect).startswith("<"):
                stdin = text(redirect.named_children[-1])
            for body in (part for part in redirect.children if part.type == "heredoc_body"):
                code = source[body.start_byte : body.end_byte].decode(errors="replace")
                yield from _in_code(_unwrapped(call.words), code, call.folder, nesting)
        yield from _expanded(Call(call.words, call.folder, stdin), nesting)
        previous = call.words


def in_python(code: str, folder: str = HOME, nesting: int = 0) -> Iterator[Call]:
    """The programs that Python code starts or types. A file that it `exec`s is `python FILE`."""
    nodes = list(ast.walk(python_tree(code)))
    names: dict[str, ast.expr] = {}
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        names[ast.unparse(node.targets[0])] = node.value
    for call in (node for node in nodes if isinstance(node, ast.Call) and node.args):
        owner, _, function = ast.unparse(call.func).rpartition(".")
        first = call.args[0]
        first = names.get(first.id, first) if isinstance(first, ast.Name) else first
        starts = _STARTS_A_PROCESS.fullmatch(function)
        if function in ("exec", "run_path"):
            opened = [each for each in ast.walk(first) if isinstance(each, ast.Call) and each.args]
            yield Call(["python", _value(opened[-1].args[0] if opened else first, names)], folder)
        elif starts and isinstance(first, ast.List | ast.Tuple):
            words = [_value(word, names) for word in first.elts]
            yield from _expanded(Call(words, folder), nesting + 1)
        elif starts or (owner == "pyautogui" and function in _TYPES):
            yield from in_shell(_value(first, names), folder, nesting + 1)


def python_tree(code: str) -> ast.Module:
    """The code's syntax tree, which is empty if the code is not valid Python."""
    try:
        return parse_python(code)
    except UNREADABLE:
        return ast.Module([], [])


def imported_modules(nodes: Iterable[ast.AST]) -> list[str]:
    """The dotted names that these nodes import. `from a import b` gives both `a` and `a.b`."""
    modules = []
    for node in nodes:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            modules += [package[:-1], *(f"{package}{alias.name}" for alias in node.names)]
    return list(filter(None, modules))


def _value(node: ast.expr, names: Mapping[str, ast.expr], depth: int = 0) -> str:
    def of(part: ast.expr) -> str:
        return _value(part, names, depth + 1)[:_MAX_VALUE] if depth < _MAX_NESTING else UNKNOWN

    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name) if name in names:
            return of(names[name])
        case ast.Attribute(attr="executable"):
            return "python"
        case ast.JoinedStr(parts):
            return "".join(map(of, parts))
        case ast.FormattedValue(inner):
            return of(inner)
        case ast.BinOp(left, ast.Div(), right):
            return f"{of(left)}/{of(right)}"
        case ast.BinOp(left, ast.Add(), right):
            return of(left) + of(right)
        case ast.Call(args=[_, *_] as arguments):  # Such as `str`, `Path` and `os.path.join`.
            return "/".join(map(of, arguments))
    return UNKNOWN


def _expanded(call: Call, nesting: int) -> Iterator[Call]:
    """The call, and the calls in any code that it is given as an argument."""
    if not (words := _unwrapped(call.words)):
        return
    yield (call := Call(words, call.folder, call.stdin))
    is_terminal = _TERMINAL.fullmatch(call.program)
    for at, word in enumerate(words[1:-1], start=2):
        if is_terminal and word in ("-e", "-x", "--", "--command"):
            line = words[at] if at + 1 == len(words) else shlex.join(words[at:])
            yield from in_shell(line, call.folder, nesting + 1)
            return
        if _INLINE.fullmatch(word):
            yield from _in_code(words, words[at], call.folder, nesting)
            return
        if word.lower() == "/c" and call.program.lower() in ("cmd", "cmd.exe"):
            yield from in_shell(" ".join(words[at:]), call.folder, nesting + 1)


def _in_code(words: Sequence[str], code: str, folder: str, nesting: int) -> Iterator[Call]:
    program = name_of(words[0]) if words else ""
    if PYTHON.fullmatch(program):
        yield Call([program, "-c", code], folder)
        yield from in_python(code, folder, nesting + 1)
    elif SHELL.fullmatch(program) or program in ("su", "runuser"):
        yield from in_shell(code, folder, nesting + 1)


def _unwrapped(words: Sequence[str]) -> Sequence[str]:
    is_wrapped = False
    for at, word in enumerate(words):
        if name_of(word) in _WRAPPERS:
            is_wrapped = True
        elif not is_wrapped or not (WRAPPER_ARGUMENT.fullmatch(word) or words[at - 1] == "-u"):
            return words[at:]
    return ()


def _redirects(command: Node) -> list[Node]:
    """A command's redirections. The grammar attaches those of `a && b < file` to the list."""
    node = command
    while (parent := node.parent) and parent.type in ("list", "pipeline"):
        if parent.named_children[-1] != node:
            return []
        node = parent
    return parent.children_by_field_name("redirect") if parent else []


def _is_piped(command: Node) -> bool:
    return command.parent is not None and command.parent.type == "pipeline"


def _end_of_shell(node: Node, end: int) -> int:
    """The offset at which a `cd` stops applying: the end of its subshell."""
    while parent := node.parent:
        if parent.type in ("subshell", "command_substitution"):
            return parent.end_byte
        node = parent
    return end
