"""A task class without the code that only its graders use. Nothing in the file is run here."""

import ast
from collections.abc import Iterable, Iterator

_GRADER = "evaluate"


def without_graders(module: ast.Module) -> str:
    """The module's source in a normal form. The tree is changed.

    A helper counts as a grader's only if a grader names it, and nothing else does.
    """
    classes = [each for each in module.body if isinstance(each, ast.ClassDef)]
    module.body = list(_one_name_each(module.body))
    dropped = list(_take_phase_graders(module))
    for each in classes:
        dropped += [method for method in each.body if _defines(method) == _GRADER]
    # V2's base class may call any public method, and read any attribute.
    helpers = [
        *(each for each in module.body if each not in classes),
        *(m for each in classes for m in each.body if _is_helper_method(m)),
    ]
    scopes: list[ast.Module | ast.ClassDef] = [module, *classes]
    while True:
        for scope in scopes:
            scope.body = [each for each in scope.body if each not in dropped]
        named, kept = _names_in(dropped), [each for each in helpers if each not in dropped]
        unused = [
            each
            for each in kept
            if (_defines(each) in named or isinstance(each, ast.Import | ast.ImportFrom))
            and _defines(each) not in {"*", *_names_in([module])}
        ]
        if not unused:
            return ast.unparse(module)
        dropped += unused


def _one_name_each(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        match statement:
            case ast.Import(names=names):
                yield from (ast.Import([name]) for name in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from (ast.ImportFrom(module, [name], level) for name in names)
            case _:
                yield statement


def _take_phase_graders(module: ast.Module) -> Iterator[ast.AST]:
    """Each phase is a dictionary that holds its grader."""
    for phase in [node for node in ast.walk(module) if isinstance(node, ast.Dict)]:
        for number, key in enumerate(phase.keys):
            if isinstance(key, ast.Constant) and key.value == _GRADER:
                yield phase.values[number]
                phase.values[number] = ast.Constant(None)


def _is_helper_method(statement: ast.stmt) -> bool:
    is_method = isinstance(statement, ast.FunctionDef)
    name = _defines(statement) or ""
    return is_method and name.startswith(("_", _GRADER)) and not name.endswith("__")


def _defines(statement: ast.stmt) -> str | None:
    match statement:
        case (
            ast.FunctionDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
    return None


def _names_in(trees: Iterable[ast.AST]) -> set[str]:
    """The names and attributes that this code reads."""
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
    }
