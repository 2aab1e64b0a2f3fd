"""What the text of a task class says about it. Nothing in the file is ever run here."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_EVALUATORS = "desktop_env.evaluators"
_LONGEST = 20_000
"""Characters of one string: a few lines that each double it must not fill the memory."""


@dataclass(frozen=True)
class Outline:
    attributes: Mapping[str, Any]
    """The class's attributes. A value that only running could tell is shown as `{expression}`."""
    words: frozenset[str]
    """Every identifier in the file, those of its imports included."""
    grading_calls: frozenset[str]
    """The functions of OSWorld's `metrics` and `getters` that it calls."""


def outline(module: ast.Module) -> Outline:
    constants = _assigned(module.body, {})
    classes = [_assigned(c.body, constants) for c in module.body if isinstance(c, ast.ClassDef)]
    # A file may define helpers too, and a base class before the task's own.
    described = [each for each in classes if each.keys() & {"id", "instruction"}]
    nodes = list(ast.walk(module))
    words = frozenset(word for node in nodes for word in _words(node))
    return Outline(described[-1] if described else {}, words, frozenset(_grading_calls(nodes)))


def _assigned(body: Iterable[ast.stmt], outer: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for statement in body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                found = _value(value, {**outer, **values})
                values[name] = found[:_LONGEST] if isinstance(found, str) else found
    return values


def _value(node: ast.expr, known: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name) if name in known:
            return known[name]
        case ast.JoinedStr(values=parts):
            return "".join(_text(part, known) for part in parts)
        case ast.FormattedValue(value=inner):
            return _text(inner, known)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _text(left, known) + _text(right, known)
        case ast.Call(func=ast.Attribute(value=inner, attr="strip"), args=[]):
            return _text(inner, known).strip()
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, known) for item in items]
        case ast.Dict(keys=keys, values=items):
            pairs = zip(keys, items, strict=True)
            return {_text(key, known): _value(item, known) for key, item in pairs if key}
    return _unknown(node)


def _text(node: ast.expr, known: Mapping[str, Any]) -> str:
    value = _value(node, known)
    return str(value) if isinstance(value, str | int | float) else _unknown(node)


def _unknown(node: ast.expr) -> str:
    return f"{{{ast.unparse(node)}}}"


def _grading_calls(nodes: Sequence[ast.AST]) -> Iterator[str]:
    imported = {
        alias.asname or alias.name: alias.name
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_EVALUATORS)
        for alias in node.names
    }
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in imported and name.islower():
                yield imported[name]
            case ast.Call(func=ast.Attribute(value=ast.Name(id=module), attr=name)):
                if imported.get(module) in ("metrics", "getters") and name.islower():
                    yield name


def _words(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name.split(".")
        case ast.ImportFrom(module=str(module)):
            return module.split(".")
    return []
