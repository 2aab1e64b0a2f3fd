"""The effects of a Python script.

Attributes and builtins are checked against lists of harmless names, whatever object they are used
on, so aliases need no tracking. Any other module counts where the name that it is bound to is used.
"""

import ast
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator

from deskfarm.actions.classifier import allowlist
from deskfarm.actions.classifier.effects import (
    NOTHING,
    QUERIES,
    USES_GUI,
    WAITS,
    Effects,
    total,
    uses,
)
from deskfarm.actions.classifier.python_syntax import UNREADABLE, parse_python, salvage

Shell = Callable[[str], Effects]
"""The effects of a command line."""

_DRIVERS = {"pyautogui", "pynput"}
_RUNS_COMMANDS = {"system", "popen", "Popen", "run", "call", "check_call", "check_output"}
_RUNS_CODE = {"exec", "eval", "__import__", "import_module", *_RUNS_COMMANDS}
_COMMAND_OPTIONS = {"shell", "check", "timeout", "text", "capture_output"}
_NAMES_A_DRIVER = re.compile(r"^(pyautogui$|(\w+=\S*+ +)*+xdotool\b)|\b(import|from) +pyautogui\b")
_IMPORTS_PYAUTOGUI = re.compile(
    r"(?:^|;)[ \t]*(?:import[ \w,]{0,200}|from) pyautogui\b", re.MULTILINE
)
# Another encoding can turn what looks like a comment into code.
_OTHER_ENCODING = re.compile(r"(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*(?!(?i:utf-?8)\b)\w")


def python_effects(source: str, shell: Shell) -> Effects:
    try:
        tree, is_whole = parse_python(source), True
    except UNREADABLE as error:
        # It is judged by what it names: the desktop's Python may be newer, and run it.
        if (salvaged := salvage(source)) is None:
            return Effects(imports_pyautogui(source), f"Python that does not parse ({error})")
        tree, is_whole = salvaged, False
    effects = _Script(tree, shell).effects() | (_idling(tree.body) if is_whole else QUERIES)
    return effects | uses("coding:") if _OTHER_ENCODING.match(source) else effects


def imports_pyautogui(text: str) -> bool:
    """A guess, for text that cannot be parsed."""
    return _IMPORTS_PYAUTOGUI.search(text) is not None


class _Script:
    def __init__(self, tree: ast.Module, shell: Shell) -> None:
        self._tree, self._shell = tree, shell
        nodes = list(ast.walk(tree))
        imports = [pair for node in nodes for pair in _imports(node)]
        self._has_star = any(name == "*" for name, _ in imports)
        self._other_modules = {
            name: dotted for name, dotted in imports if _package(dotted) not in allowlist.MODULES
        }
        aliases = Counter(name for name, dotted in imports if dotted == "pyautogui")
        rebound = Counter(name for node in nodes for name in bound_by(node)) - aliases
        self._pyautogui = {"pyautogui", *aliases} - set(rebound)
        """The names that can mean nothing but that module."""

    def effects(self) -> Effects:
        effects, stack = NOTHING, list[ast.AST](reversed(self._tree.body))
        while stack:
            node = stack.pop()
            if (whole := self._idiom(node)) is None:
                stack.extend(reversed(list(ast.iter_child_nodes(node))))
            effects |= whole or self._effects_of(node)
        return effects

    def _idiom(self, node: ast.AST) -> Effects | None:
        """The effects of a common line that is harmless as a whole, though its parts are not."""
        match node:
            case (
                ast.Subscript(
                    ast.Attribute(attr="environ") | ast.Name("environ"),
                    ast.Constant("DISPLAY" | "XAUTHORITY"),
                )
                | ast.Attribute(ast.Name("sys"), "exit" | "stdout" | "stderr")
                | ast.Attribute(ast.Attribute(ast.Name("sys"), "stdout" | "stderr"), "flush")
                | ast.Attribute(ast.Name("traceback"), "print_exc")
            ) if _is_dotted_name(node.value):
                return NOTHING
            case ast.Compare(
                ast.Constant("DISPLAY"),
                [ast.In() | ast.NotIn()],
                [ast.Attribute(ast.Name("os"), "environ")],
            ):
                return NOTHING
            case ast.Call(ast.Attribute(owner, name), arguments, keywords) if _is_dotted_name(
                owner
            ):
                return self._literal_call(ast.unparse(owner), name, arguments, keywords)
        return None

    def _literal_call(
        self, owner: str, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]
    ) -> Effects | None:
        try:
            values = [ast.literal_eval(argument) for argument in arguments]
            options = {each.arg: ast.literal_eval(each.value) for each in keywords}
        except (*UNREADABLE, TypeError):
            return None
        match owner, name, values:
            case ("os.environ", "get" | "setdefault", ["DISPLAY" | "XAUTHORITY", *_]):
                return NOTHING
            case ("os", "getenv" | "putenv", ["DISPLAY" | "XAUTHORITY", *_]):
                return NOTHING
            case ("os.environ", "update", [] | [dict()]):
                names = set(options).union(*values)
                return NOTHING if names <= {"DISPLAY", "XAUTHORITY"} else None
            case (_, "screenshot", []) if owner in self._pyautogui and set(options) <= {"region"}:
                return USES_GUI
            case ("os" | "subprocess", _, [str(line) | [*line]]) if name in _RUNS_COMMANDS:
                text = line if isinstance(line, str) else shlex.join(map(str, line))
                effects = self._shell(text)
                is_plain = not effects.beyond_gui and set(options) <= _COMMAND_OPTIONS
                return effects if is_plain else None
        return None

    def _effects_of(self, node: ast.AST) -> Effects:
        match node:
            case ast.Import() | ast.ImportFrom():
                is_member = isinstance(node, ast.ImportFrom)
                return total(_importing(dotted, is_member) for _, dotted in _imports(node))
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in self._pyautogui:
                return USES_GUI | _member_of_pyautogui(name)
            case ast.Attribute(attr=name):
                return _attribute(name)
            case ast.MatchClass(kwd_attrs=names):
                return total(map(_attribute, names))
            case ast.Name(id=name) if self._is_powerful(name):
                return uses(self._other_modules.get(name, name))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, *_]):
                return USES_GUI if name in _RUNS_CODE and _names_a_driver(first) else NOTHING
        return NOTHING

    def _is_powerful(self, name: str) -> bool:
        is_starred = self._has_star and name[0] != "_" and not allowlist.is_on_pyautogui(name)
        return is_starred or name in self._other_modules or not allowlist.is_builtin(name)


def bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from (name for name, _ in _imports(node))
        case (
            ast.Name(id=name, ctx=ast.Store())
            | ast.arg(arg=name)
            | ast.FunctionDef(name=name)
            | ast.AsyncFunctionDef(name=name)
            | ast.ClassDef(name=name)
            | ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(name=str(name))
            | ast.MatchMapping(rest=str(name))
        ):
            yield name


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that a statement binds, and what it imports under that name."""
    match node:
        case ast.Import(names=names):
            yield from ((each.asname or _package(each.name), each.name) for each in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            parent = "." * level + (module or "")
            yield from ((each.asname or each.name, f"{parent}.{each.name}") for each in names)


def _package(dotted: str) -> str:
    return dotted.partition(".")[0]


def _importing(dotted: str, is_member: bool) -> Effects:
    driving = USES_GUI if _package(dotted) in _DRIVERS else NOTHING
    module, _, member = dotted.rpartition(".") if is_member else (dotted, "", "*")
    if module in allowlist.MODULES:
        check = _member_of_pyautogui if module == "pyautogui" else _attribute
        return driving if member == "*" else driving | check(member)
    is_quiet = _package(dotted) not in allowlist.MODULES and allowlist.is_quiet_import(dotted)
    return NOTHING if is_quiet else driving | uses(f"import {module}")


def _attribute(name: str) -> Effects:
    return NOTHING if allowlist.is_attribute(name) else uses(f".{name}")


def _member_of_pyautogui(name: str) -> Effects:
    return NOTHING if allowlist.is_on_pyautogui(name) else uses(f"pyautogui.{name}")


def _is_dotted_name(node: ast.expr) -> bool:
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()):
            return True
    return False


def _idling(statements: list[ast.stmt]) -> Effects:
    """Whether a script does no more than sleep, and perhaps say so."""
    effects = NOTHING
    for statement in statements:
        match statement:
            case ast.Expr(
                ast.Call(ast.Name("sleep") | ast.Attribute(attr="sleep"), [ast.Constant()])
            ):
                effects |= WAITS
            case ast.For(iter=ast.Call(ast.Name("range"), [ast.Constant()]), orelse=[]):
                effects |= _idling(statement.body)
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Call(ast.Name("print"), [ast.Constant()])):
                pass
            case _:
                effects |= QUERIES
    return effects


def _names_a_driver(argument: ast.expr) -> bool:
    """Whether the code or command line given to `exec`, `os.system` and the like drives the GUI."""
    match argument:
        case ast.Constant(value=str(text)):
            return _NAMES_A_DRIVER.search(text) is not None
        case ast.List(elts=[first, *_]) | ast.JoinedStr(values=[first, *_]):
            return _names_a_driver(first)
    return False
