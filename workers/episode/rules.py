"""Decides whether the agent's mode allows an action, and which of a run's rules applies. No I/O.

Rules guard against accidents. A model that means to get round one can, so the boundary is the
desktop's isolation.
"""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from deskfarm.actions.classifier import beyond_gui
from deskfarm.actions.classifier.cells import command_lines, shell_script
from deskfarm.actions.classifier.shell_syntax import parse, unquote, walk
from deskfarm.actions.reply_protocol import storable
from deskfarm.core.actions import Action
from deskfarm.core.permissions import Rule
from deskfarm.core.spec import AgentSpec

_MOST_STRINGS = 2000
_WRAPPERS = {
    "sudo",
    "env",
    "nohup",
    "setsid",
    "timeout",
    "nice",
    "xargs",
    "exec",
    "command",
    "time",
}


class ModeGate:
    """Keeps an agent to the interface of its mode."""

    def __init__(self, spec: AgentSpec) -> None:
        self._mode = spec.mode

    def check(self, action: Action) -> str | None:
        """Why the action may not run, in words for the model, or None if it may."""
        if self._mode in ("hybrid", "code") or action.kind in ("control", self._mode):
            return None
        if self._mode == "cli":
            return (
                "Refused, and nothing was run: you may not use the mouse or the keyboard in this "
                "task. Use shell commands, without pyautogui or xdotool."
            )
        found = beyond_gui(action.command)
        return (
            "Refused, and nothing was run: you may use only the mouse and the keyboard in this "
            f"task{f', and this command has {found}' if found else ''}. Send pyautogui calls in a "
            "quoted python3 heredoc, with nothing around it. To pause, use the wait action."
        )


def first_match(
    rules: Sequence[Rule], action: Action, focus: Callable[[], Sequence[str] | None]
) -> int | None:
    """`focus` gives the names of the focused window, or None if they cannot be had."""
    commands = _commands(action)
    applying = (i for i, rule in enumerate(rules) if _applies(rule, action, commands, focus))
    return next(applying, None)


def _applies(
    rule: Rule,
    action: Action,
    commands: list[list[str]] | None,
    focus: Callable[[], Sequence[str] | None],
) -> bool:
    """To be allowed, all of a script must fit. To be stopped, a part is enough, or a doubt."""
    is_guard = rule.decision != "allow"
    some: Callable[[Iterable[bool]], bool] = any if is_guard else all
    if rule.kind not in (None, action.kind) and not (is_guard and action.kind == "mixed"):
        return False
    if rule.command is None and rule.application is None:
        return True
    if commands is None:
        return is_guard
    if rule.command is not None:
        fits = some(_fits(rule.command, _readings(words, is_guard)) for words in commands)
        if not (fits or (is_guard and _fits(rule.command, [action.command.strip()]))):
            return False
    if rule.application is None:
        return True
    used: list[Sequence[str] | None] = [focus()] if action.kind != "cli" else []
    if action.kind != "gui":
        used += [[r.partition(" ")[0] for r in _readings(words, is_guard)] for words in commands]
    return some(is_guard if names is None else _fits(rule.application, names) for names in used)


def _commands(action: Action) -> list[list[str]] | None:
    """A Python cell is one command, and any of its strings may be more."""
    script = shell_script(action.command) if action.name == "python" else action.command
    if script is not None:
        return _simple_commands(script)
    lines = [line for line in dict.fromkeys(command_lines(action.command)) if line.strip()]
    found = [_simple_commands(storable(line)) for line in lines[:_MOST_STRINGS]]
    if None in found or lines[_MOST_STRINGS:]:
        return None
    return [[action.command.strip()], *(words for commands in found for words in commands or [])]


def _simple_commands(script: str) -> list[list[str]] | None:
    """The words of each command in a script, or None if it is too much to parse."""
    source = script.encode()
    root = parse(source)
    if root is None:
        return None
    commands = [
        [
            unquote(source[word.start_byte : word.end_byte].decode(errors="replace"))
            for word in node.named_children
            if word.type != "variable_assignment"
        ]
        for node in walk(root)
        if node.type == "command"
    ]
    return [words for words in commands if words] or [[script.strip()]]


def _readings(words: list[str], see_through: bool) -> list[str]:
    """The command as typed, without its program's folder, and as what `sudo` and its like run."""
    is_wrapped = see_through and PurePosixPath(words[0]).name in _WRAPPERS
    starts = range(min(len(words), 8) if is_wrapped else 1)
    bare = [" ".join([PurePosixPath(words[i]).name, *words[i + 1 :]]) for i in starts]
    return [" ".join(words), *bare]


def _fits(pattern: str, texts: Iterable[str]) -> bool:
    return any(fnmatchcase(text.casefold(), pattern.casefold()) for text in texts)
