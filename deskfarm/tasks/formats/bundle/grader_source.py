"""Static analysis of how a grader handles a failure. No I/O happens here."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from deskfarm.tasks.commands import imported_modules, python_tree

_BROAD = {"Exception", "BaseException"}
_ENDS = {"exit", "_exit", "quit", "SystemExit"}
_ONLY_REPORTS = re.compile(
    r"print.*|log.*|.*fail.*|format.*|str|repr|type|float|min|max|round|append|write|flush|debug"
    r"|info|warn.*|error|exception|report|.*Error"
)
"""Calls that only record or print a failure."""
_REPORTING_MODULES = {"logging", "sys", "traceback", "warnings"}
_SCORE = re.compile(r"score|reward|points|total|passed", re.IGNORECASE)
_LOADS_CODE = {"exec", "eval", "runpy", "importlib", "pickle"}


class GraderSource:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    @cached_property
    def _trees(self) -> dict[str, ast.Module]:
        return {
            name: python_tree(data.decode(errors="replace"))
            for name, data in self._files.items()
            if name.endswith(".py")
        }

    def gives_up(self, callers: Iterable[tuple[str, int]], kinds: Collection[str]) -> bool | None:
        """Whether nothing is done in place of a line that raised one of `kinds`.

        None if nothing catches that. `callers` are the files and lines that ran, innermost first.
        """
        for file, line in callers:
            tree = self._trees.get(file, ast.Module([], []))
            around = [(a, rest) for a, rest in _try_blocks(tree) if _holds(a.body, line)]
            for block, rest in sorted(around, key=lambda each: -each[0].body[0].lineno):
                for handler in block.handlers:
                    if not handler.type or _names([handler.type]) & {*kinds, *_BROAD}:
                        return _gives_up(tree, block, handler, rest)
        return None

    def assigns(self, name: str) -> bool:
        """Whether the grader assigns this name anywhere, so that it is not a misspelling."""
        return name in _names(self._trees.values(), ast.Store)

    def misspells(self, name: str) -> bool:
        """Whether it reads a name that nothing in it defines."""
        trees = self._trees.values()
        defined = {
            str(getattr(node, field, None)).partition(".")[0]
            for node in _walk(trees)
            for field in ("name", "asname", "arg")
        }
        may_define = self.assigns(name) or {name, "*"} & defined or "exec" in _names(trees)
        is_given = hasattr(builtins, name) or name in _ENDS or name.startswith("__")
        return name in _names(trees) and not may_define and not is_given

    def always_raises(self, line: str) -> bool:
        """Whether that line is a `raise` that every run of its file comes to."""
        for name, tree in self._trees.items():
            lines = self._files[name].decode(errors="replace").split("\n")
            raises = (lines[node.lineno - 1] for node in tree.body if isinstance(node, ast.Raise))
            if line in map(str.strip, raises) and not (_calls([tree]) | _names([tree])) & _ENDS:
                return True
        return False

    def imports(self, module: str) -> bool:
        return module.partition(".")[0] in _imported(self._trees.values())

    @property
    def may_load_code(self) -> bool:
        """Whether a function that it calls may be one that the agent wrote."""
        trees = self._trees.values()
        attributes = {ast.unparse(n) for n in _walk(trees) if isinstance(n, ast.Attribute)}
        return "sys.path" in attributes or bool((_names(trees) | _imported(trees)) & _LOADS_CODE)


def _gives_up(
    tree: ast.Module, block: ast.Try, handler: ast.ExceptHandler, rest: list[ast.stmt]
) -> bool:
    """Whether the handler ends or skips grading. `rest` are the statements after the `try`."""
    nodes = list(_walk(handler.body))
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    if _calls(handler.body) & _ENDS or any("REWARD" in text for text in texts):
        return True
    leaves = any(isinstance(node, ast.Return | ast.Raise) for node in nodes)
    instead = handler.body + (rest if _returns(block.body) and not leaves else [])
    if not handler.type or _names([handler.type]) & _BROAD:
        # What is called for any error at all, and for no result, records that error.
        instead = [statement for statement in instead if not isinstance(statement, ast.Expr)]
    if _does_work(instead):
        return False
    if _calls(block.body) or leaves or block.orelse:
        return True
    return _is_missed_later(tree, block, handler)


def _is_missed_later(tree: ast.Module, block: ast.Try, handler: ast.ExceptHandler) -> bool:
    """Whether a failed import, whose handler only sets a flag, drops a check later."""
    aliases = (node for node in _walk(block.body) if isinstance(node, ast.alias))
    modules = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    flags = modules | _names([block], ast.Store)
    raised = _names(
        (s for s in handler.body if isinstance(s, ast.Assign) and ast.unparse(s.value) == "True"),
        ast.Store,
    )
    verdicts = []
    for node, rest in _with_rest(tree):
        if not isinstance(node, ast.If | ast.IfExp):
            continue
        for flag, holds in _tested(node.test):
            if flag in flags:
                verdicts.append(_skips(node, rest, is_body_for_having=holds != (flag in raised)))
    return any(verdicts) if verdicts else bool(modules & _names([tree], ast.Load))


def _skips(choice: ast.If | ast.IfExp, rest: list[ast.stmt], *, is_body_for_having: bool) -> bool:
    """Whether the branch for a missing module drops a check, and has no other way to make it."""
    if isinstance(choice, ast.IfExp):
        other = choice.orelse if is_body_for_having else choice.body
        return isinstance(other, ast.Constant) and other.value == 0
    otherwise = choice.orelse or (rest if _returns(choice.body) else [])
    having, without = (choice.body, otherwise) if is_body_for_having else (otherwise, choice.body)
    leaves = _returns(without) or bool(_calls(without) & _ENDS)
    scores = _returns(having) or any(map(_SCORE.search, _names(having, ast.Store)))
    return not _does_work(without) and (leaves or scores or bool(having and _calls(without)))


def _does_work(statements: Sequence[ast.stmt]) -> bool:
    calls = _calls(statements) - _ENDS
    has_substitute = any(
        isinstance(each, ast.FunctionDef | ast.ClassDef | ast.For | ast.While | ast.comprehension)
        or (isinstance(each, ast.Assign) and isinstance(each.value, ast.Attribute | ast.Lambda))
        for each in _walk(statements)
    )
    imports = _imported(statements) - _REPORTING_MODULES
    return has_substitute or bool(imports) or not all(map(_ONLY_REPORTS.fullmatch, calls))


def _tested(test: ast.expr, *, holds: bool = True) -> Iterator[tuple[str, bool]]:
    """Each name in a condition, and whether the condition needs that name to be true."""
    match test:
        case ast.Name(name):
            yield name, holds
        case ast.UnaryOp(ast.Not(), operand):
            yield from _tested(operand, holds=not holds)
        case ast.Compare(left, [ast.Is() | ast.IsNot() as sign], [ast.Constant(None)]):
            yield from _tested(left, holds=holds == isinstance(sign, ast.IsNot))
        case ast.BoolOp(values=values):
            for value in values:
                yield from _tested(value, holds=holds)


def _try_blocks(tree: ast.Module) -> Iterator[tuple[ast.Try, list[ast.stmt]]]:
    for node, rest in _with_rest(tree):
        if isinstance(node, ast.Try):
            yield node, rest
        elif isinstance(node, ast.With) and "suppress" in _calls(node.items):
            yield (
                ast.Try(
                    node.body, [ast.ExceptHandler(node.items[0].context_expr, None, [])], [], []
                ),
                rest,
            )


def _with_rest(tree: ast.Module) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Each node, with the statements that follow it in its block."""
    for parent in ast.walk(tree):
        for _, value in ast.iter_fields(parent):
            block = value if isinstance(value, list) else [value]
            for at, node in enumerate(block):
                if isinstance(node, ast.AST):
                    yield node, block[at + 1 :] if isinstance(node, ast.stmt) else []


def _holds(block: Sequence[ast.stmt], line: int) -> bool:
    return block[0].lineno <= line <= (block[-1].end_lineno or 0)


def _returns(block: Sequence[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.With):
        return _returns(last.body)
    return isinstance(last, ast.Return | ast.Raise)


def _walk(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))


def _calls(roots: Iterable[ast.AST]) -> set[str]:
    called = (node.func for node in _walk(roots) if isinstance(node, ast.Call))
    return {getattr(each, "attr", None) or getattr(each, "id", "") for each in called}


def _names(roots: Iterable[ast.AST], use: type[ast.expr_context] = ast.expr_context) -> set[str]:
    return {n.id for n in _walk(roots) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _imported(roots: Iterable[ast.AST]) -> set[str]:
    return {module.partition(".")[0] for module in imported_modules(_walk(roots))}
