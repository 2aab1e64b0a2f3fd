"""The effects of one program, given its arguments and what it reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskfarm.actions.classifier.effects import NOTHING, QUERIES, USES_GUI, WAITS, Effects, uses
from deskfarm.actions.classifier.python import Shell, python_effects

_PYTHON = re.compile(r"python(3(\.\d+)?)?")
_PYTHON_FLAGS = re.compile(r"-[uBEsq]*")
_PYTHON_INLINE = re.compile(r"-[A-Za-z]*c")
_HARMLESS_VARIABLE = re.compile(
    r"DISPLAY=(:\d+(\.\d+)?|\$DISPLAY|\$\{DISPLAY(:-:[\d.]+)?\})|XAUTHORITY=(\$HOME)?[\w~/.-]+"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|UTF8)=1|PYTHONIOENCODING=(?i:utf-?8)"
)
_STRAY_DELIMITER = re.compile(r"(PY|PYTHON)?_?(EOF|END)|PY|PYTHON")
_SYSTEM_FOLDER = re.compile(r"^(/usr)?/bin/")
_SET_OPTION = re.compile(r"[-+][euxo]+|pipefail")
WRAPPER_ARGUMENT = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?", re.DOTALL)
_HARMLESS_WRAPPERS = {"env", "timeout", "exec"}
WRAPPERS = _HARMLESS_WRAPPERS | {"sudo", "nohup", "setsid", "xargs", "time", "command", "nice"}

_XDOTOOL_INPUT = re.compile(r"key(up|down)?|type|click|mouse(up|down|move|move_relative)")
_XDOTOOL_OTHER = re.compile(
    r"exec|behave\w*|set_\w+|window(?!activate$|focus$|raise$)\w+|-+f(i|il|ile)?(=.*)?", re.DOTALL
)
_XDOTOOL_LOOKS = re.compile(r"search|get\w+|sleep|window(activate|focus|raise)")


@dataclass(frozen=True)
class Invocation:
    words: Sequence[str]
    stdin: str | None
    """The fixed text that it reads: a here-document, a here-string, or what is echoed to it."""
    written: Effects
    """What the text that the same script writes out would do if it were run."""


def is_harmless_variable(assignment: str) -> bool:
    """Whether it only says which X server to use, or how Python prints."""
    return _HARMLESS_VARIABLE.fullmatch(assignment) is not None


def program_effects(call: Invocation, shell: Shell) -> Effects:
    effects, words = _unwrap(call.words)
    if not words:
        return effects | uses(" ".join(call.words))
    name, arguments = _name(words[0]), words[1:]
    if words[0] not in (name, f"/usr/bin/{name}", f"/bin/{name}"):
        effects |= uses(words[0]) | call.written
    if _PYTHON.fullmatch(name):
        return effects | _python(arguments, call, shell)
    if name == "xdotool":
        return effects | _xdotool(arguments)
    if name in ("bash", "sh", "eval"):
        is_inline = arguments and (name == "eval" or "-c" in arguments or "-lc" in arguments)
        script = arguments[-1] if is_inline else call.stdin
        if script is None:
            return effects | uses(name) | call.written
        is_plain = arguments[:-1] in (["-c"], ["-lc"]) if is_inline else not arguments
        return effects | (NOTHING if is_plain else uses(name)) | shell(script)
    if name == "sleep":
        return effects | WAITS
    return effects | (NOTHING if _is_idle(name, arguments, call) else uses(name))


def _is_idle(name: str, arguments: Sequence[str], call: Invocation) -> bool:
    """Whether it neither reads nor changes anything that outlasts the shell."""
    match name:
        case "set":
            return bool(arguments) and all(map(_SET_OPTION.fullmatch, arguments))
        case "printf":  # With -v or %n, it sets a variable.
            return not re.search(r"^-|%\W*n", arguments[0] if arguments else "")
        case "cat":
            return call.stdin is not None and not arguments
    if _STRAY_DELIMITER.fullmatch(name):  # A here-document was ended twice. No program is so named.
        return not arguments
    return name in ("echo", "cd", "true", ":", "wait", "exit")


def _name(program: str) -> str:
    return program.rpartition("/")[2]


def _unwrap(words: Sequence[str]) -> tuple[Effects, list[str]]:
    """See through `timeout 5 env DISPLAY=:0 ...` to the program that it runs."""
    effects = NOTHING
    for index, word in enumerate(_SYSTEM_FOLDER.sub("", word) for word in words):
        if word not in WRAPPERS and not (index and WRAPPER_ARGUMENT.fullmatch(word)):
            return effects, list(words[index:])
        if not (word in _HARMLESS_WRAPPERS or is_harmless_variable(word) or word[0].isdigit()):
            effects |= uses(word)
    return effects, []


def _python(arguments: Sequence[str], call: Invocation, shell: Shell) -> Effects:
    effects = NOTHING
    for index, argument in enumerate(arguments):
        if argument == "-":
            break
        if _PYTHON_INLINE.fullmatch(argument) and index + 1 < len(arguments):
            flags = NOTHING if _PYTHON_FLAGS.fullmatch(argument[:-1]) else uses(argument)
            return effects | flags | python_effects(arguments[index + 1], shell)
        if not argument.startswith("-") or argument == "-m":
            return uses(f"python3 {argument}") | call.written
        if not _PYTHON_FLAGS.fullmatch(argument):
            effects |= uses(f"python3 {argument}")
    if call.stdin is None:
        return uses("python3") | call.written
    return effects | python_effects(call.stdin, shell)


def _xdotool(arguments: Sequence[str]) -> Effects:
    """xdotool chains its commands, and takes a first word that is none for a script's name."""
    words = [argument.lower() for argument in arguments]
    first = words[0] if words else ""
    known = _XDOTOOL_INPUT.fullmatch(first) or _XDOTOOL_LOOKS.fullmatch(first)
    effects = QUERIES if known else uses(f"xdotool {first}")
    typing = False
    for word in words:
        if typing and not word.startswith("-"):
            continue
        if _XDOTOOL_OTHER.fullmatch(word) or (typing and re.match(r"--?[at]", word)):
            # `type` takes all that follows as text, unless --args or --terminator ends it.
            effects |= uses(f"xdotool {word}")
        elif _XDOTOOL_INPUT.fullmatch(word):
            effects |= USES_GUI
            typing = word == "type"
    return effects
