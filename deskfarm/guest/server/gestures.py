"""Recognising a script that is only gestures. When in doubt, it gets a process of its own."""

import ast

_GESTURES = frozenset(
    (
        *("click", "leftClick", "rightClick", "middleClick", "doubleClick", "tripleClick"),
        *("mouseDown", "mouseUp", "scroll", "hscroll", "vscroll"),
        *("moveTo", "moveRel", "move", "dragTo", "dragRel", "drag"),
        *("keyDown", "keyUp", "press", "hotkey", "write", "typewrite"),
    )
)


def is_only_gestures(script: ast.Module) -> bool:
    """Whether the script only sends input and sleeps, and so leaves its Python as it found it."""
    return all(map(_is_gesture, script.body))


def _is_gesture(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import(names):
            return all(alias.name in ("pyautogui", "time") and not alias.asname for alias in names)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(module), name), arguments, keywords)):
            is_known = name in _GESTURES if module == "pyautogui" else name == "sleep"
            return is_known and all(map(_is_plain, [*arguments, *(k.value for k in keywords)]))
    return False


def _is_plain(argument: ast.expr) -> bool:
    match argument:
        case ast.Constant(str(text)):
            return text.isascii()  # pyautogui would remember the spare keys of other characters.
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return True
        case ast.List(items) | ast.Tuple(items):
            return all(map(_is_plain, items))
    return False
