"""Rewrites other harnesses' actions as pyautogui on the student's grid, without running them."""

import ast
import io
import tokenize
from collections.abc import Mapping
from typing import Any

from deskfarm.actions.classifier import beyond_gui
from deskfarm.actions.classifier.python_syntax import UNREADABLE, parse_python
from deskfarm.actions.pointer import PARAMETERS
from deskfarm.actions.reply_protocol import GRID, gui_command

_AXES = {"x": 0, "y": 1, "xOffset": 0, "yOffset": 1}
_FUNCTIONS = {
    "MOVE_TO": "moveTo",
    "CLICK": "click",
    "MOUSE_DOWN": "mouseDown",
    "MOUSE_UP": "mouseUp",
    "RIGHT_CLICK": "rightClick",
    "DOUBLE_CLICK": "doubleClick",
    "TYPING": "write",
    "PRESS": "press",
    "KEY_DOWN": "keyDown",
    "KEY_UP": "keyUp",
}
_KEYWORDS = {"x": "x", "y": "y", "button": "button", "num_clicks": "clicks"}


class UnusableTrajectory(Exception):
    """A recorded trajectory cannot be trained on. The message is the reason."""


def parse(code: str) -> list[ast.stmt]:
    try:
        return parse_python(code).body
    except UNREADABLE as error:
        raise UnusableTrajectory("an action is not Python") from error


def pyautogui_call(node: ast.AST) -> tuple[str, ast.Call] | None:
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="pyautogui"), attr=name)):
            return name, node
    return None


def to_grid_command(code: str, screen: tuple[int, int]) -> str | None:
    """Rewrites pyautogui code in pixels as a command on the grid, or None if it does nothing."""
    module = ast.Module(parse(code), [])
    _drop_prose(module)
    if all(isinstance(statement, ast.Import | ast.Pass) for statement in module.body):
        return None
    nodes = list(ast.walk(module))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if _hides_a_call(node, called):
            raise UnusableTrajectory("an action calls pyautogui by another name")
        if found := pyautogui_call(node):
            _rescale(*found, screen)
    lines = ast.unparse(module).split("\n")
    # OSWorld imports `time` before every action.
    if "import time" not in lines and any(getattr(node, "id", "") == "time" for node in nodes):
        lines.insert(0, "import time")
    command = gui_command("\n".join(lines))
    if beyond_gui(command):
        raise UnusableTrajectory("an action does more than use the mouse and the keyboard")
    return command


def comments(code: str) -> list[str]:
    """The real comments in `code`, and not a `#` inside a docstring or inside typed text."""
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError, ValueError):
        return []
    return [token.string for token in tokens if token.type == tokenize.COMMENT]


def from_computer_13(action: Mapping[str, Any]) -> str:
    """Rewrites one of OSWorld's structured actions as pyautogui code in pixels."""
    given = action.get("parameters", action)
    match action.get("action_type"), given:
        case "SCROLL", {"dx": _} | {"dy": _}:
            amounts = {"hscroll": given.get("dx"), "scroll": given.get("dy")}
            return "\n".join(f"pyautogui.{name}({by!r})" for name, by in amounts.items() if by)
        case "DRAG_TO", {"x": x, "y": y}:
            return f"pyautogui.dragTo({x!r}, {y!r}, duration=1.0)"
        case "HOTKEY", {"keys": list(keys)}:
            return f"pyautogui.hotkey({', '.join(map(repr, keys))})"
        case str(name), dict() if name in _FUNCTIONS:
            arguments = [repr(given[key]) for key in ("text", "key") if key in given]
            arguments += [f"{ours}={given[k]!r}" for k, ours in _KEYWORDS.items() if k in given]
            return f"pyautogui.{_FUNCTIONS[name]}({', '.join(arguments)})"
    raise UnusableTrajectory("an action is neither pyautogui nor one of computer_13")


def _drop_prose(module: ast.Module) -> None:
    """Removes the model's thoughts, which harnesses put in the code as strings or `print` calls."""
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    for node in list(ast.walk(module)):
        for field in ("body", "orelse", "finalbody"):
            if (block := getattr(node, field, None)) and isinstance(block, list):
                kept = [statement for statement in block if not _is_prose(statement, read)]
                setattr(node, field, kept or [ast.Pass()])


def _is_prose(statement: ast.stmt, read: set[str]) -> bool:
    match statement:
        case ast.Expr(ast.Call(func=ast.Name(id="print"), args=values, keywords=[])):
            pass
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if name not in read:
            values = [value]
        case ast.Expr(ast.Constant() | ast.JoinedStr() as value):
            values = [value]
        case _:
            return False
    inert = ast.Constant | ast.JoinedStr | ast.FormattedValue | ast.Name | ast.Load
    return all(isinstance(node, inert) for each in values for node in ast.walk(each))


def _hides_a_call(node: ast.AST, called: set[ast.expr]) -> bool:
    """Whether pyautogui is reached through an alias, whose coordinates would stay in pixels."""
    match node:
        case ast.ImportFrom(module="pyautogui") | ast.alias(name="pyautogui", asname=str()):
            return True
        case ast.Attribute(value=owner, attr=name) if name in PARAMETERS:
            return node not in called or getattr(owner, "id", "") != "pyautogui"
    return False


def _rescale(name: str, call: ast.Call, screen: tuple[int, int]) -> None:
    if name not in PARAMETERS:
        return
    if any(isinstance(a, ast.Starred) for a in call.args) or not all(k.arg for k in call.keywords):
        raise UnusableTrajectory("an action computes its coordinates")
    for index, parameter in enumerate(PARAMETERS[name][: len(call.args)]):
        call.args[index] = _scaled(parameter, call.args[index], screen)
    for keyword in call.keywords:
        keyword.value = _scaled(keyword.arg or "", keyword.value, screen)


def _scaled(parameter: str, node: ast.expr, screen: tuple[int, int]) -> ast.expr:
    if parameter not in _AXES or (isinstance(node, ast.Constant) and node.value is None):
        return node
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 2:
        pair = (parameter, parameter.replace("x", "y"))
        return ast.Tuple([_scaled(*each, screen) for each in zip(pair, node.elts, strict=True)])
    try:
        pixels = ast.literal_eval(node)
        value = round(pixels * GRID / screen[_AXES[parameter]])
    except (ValueError, TypeError, OverflowError) as error:
        raise UnusableTrajectory("an action computes its coordinates") from error
    if 0 < abs(pixels) < 1:
        raise UnusableTrajectory("an action points in fractions of the screen, and not in pixels")
    return ast.Constant(value if parameter.endswith("Offset") else min(max(value, 0), GRID))
