"""UI-TARS: a `Thought:`, and then an `Action:` that looks like Python, but seldom escapes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from deskfarm.actions.reply_protocol import Call
from deskfarm.agents.formats.base import (
    FAILURE,
    NOTCHES,
    SUCCESS,
    ActionFormat,
    gesture,
    hotkey,
    leaving_out,
    past_thinking,
    point,
    wheel,
)
from deskfarm.agents.formats.chords import chord
from deskfarm.agents.replies import NoAction, Reply, as_sentence, check_count, try_each, with_calls
from deskfarm.core import limits
from deskfarm.core.calls import ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec

_POINTING = {
    "click": "click",
    "left_single": "click",
    "left_double": "doubleClick",
    "right_single": "rightClick",
    "hover": "moveTo",
}
_PARAMETERS = {
    **dict.fromkeys(_POINTING, ("start_box",)),
    **dict.fromkeys(("drag", "select"), ("start_box", "end_box")),
    "scroll": ("start_box", "direction"),
    **dict.fromkeys(("hotkey", "press", "keydown", "release", "keyup"), ("key",)),
    **dict.fromkeys(("type", "finished", "call_user", "error_env"), ("content",)),
    "wait": (),
    "bash": ("command",),
}
_ALIASES = {
    **dict.fromkeys(("point", "start_point"), "start_box"),
    "end_point": "end_box",
    **dict.fromkeys(("hotkey", "press"), "key"),
}
_TEXTS = ("content", "command")
_WAIT_SECONDS = 5
_DRAG_SECONDS = 1

_VERB = "|".join(_PARAMETERS)
_NAME = "|".join(sorted({*_ALIASES, *(name for names in _PARAMETERS.values() for name in names)}))
_ACTION = re.compile(r"Action:\s*+(?:```\w*+\s*+|`)?(?=\w++\()")
_ACTION_OR_TEXT = re.compile(
    rf"""{_ACTION.pattern}(?=(?:\w++\(\s*+(?:content|command)\s*+=\s*+(['"]))?)"""
)
_ESCAPE_OR_TEXT_END = re.compile(r"""\\.|(['"])[ \t\r]*+[)\n]""")
_OPENING = re.compile(r"(\w++)\(\s*+")
_PARAMETER = re.compile(r"""(\w++)\s*+=\s*+(?:(['"])|([\w.-]++)\s*+,?\s*+)""")
# Upstream adds the last bracket if it is missing, and splits actions at a blank line.
_CLOSE = (
    rf"""(?:[\s`]*+\Z|\)(?:[ \t]*+#[^\n'"]*+)?"""
    rf"(?:[\s`;,]*+(?=\Z|(?:{_VERB})\()|\n\n\s*+(?=\w++\()))"
)
_CLOSING = re.compile(_CLOSE)
# A quote ends a text only if the rest of a call follows, so that `'it's'` is read whole.
_ESCAPE_OR_END = re.compile(
    rf"""\\.|(['"])\s*+(?:,\s*+(?=(?:{_NAME})\s*+=\s*+['"])|(?:,\s*+)?(?={_CLOSE}))""", re.DOTALL
)
_ESCAPE_OR_QUOTE = re.compile(r"""\\.|(['"])(?!['"])\s*+,?\s*+""", re.DOTALL)
_ANOTHER_CALL = re.compile(rf"""\b(?:{_VERB})\((?:{_NAME})=(['"])""")
_ESCAPE = re.compile(r"""\\([\\'"nt])""")
_AROUND_NUMBERS = re.compile(r"<[/|]?\w++\|?>|[\s,()\[\]]")
_BARE_BOX = re.compile(r"(?<=_box=')\(\d{1,9}, ?\d{1,9}\)(?=')")

_AT = "'<|box_start|>(x,y)<|box_end|>'"
_INSTRUCTIONS = f"""\
Reply in two lines. First plan briefly, and end by saying what you will do next. Then do it:

Thought: The File menu has the export command, so I will open it.
Action: click(start_box='<|box_start|>(12,40)<|box_end|>')

These are the actions:

click(start_box={_AT})
left_double(start_box={_AT})
right_single(start_box={_AT})
drag(start_box={_AT}, end_box={_AT})
scroll(start_box={_AT}, direction='down') # Or up, left or right.
hotkey(key='ctrl s') # In lower case, with spaces between.
type(content='text') # Quotes need a backslash, and \\n presses Enter.
wait() # Lets {_WAIT_SECONDS} seconds pass.
finished(content='') # The task is done. If it asks a question, put the answer here."""
_WITHOUT_A_USER = "call_user() # The task cannot be done."
_WITH_A_USER = """\
call_user(content='question') # Asks the user.
error_env() # The task cannot be done."""


def read(text: str, _native: Sequence[ToolCall], spec: AgentSpec) -> Reply:
    return past_thinking(text.strip().removesuffix("[EOS]"), partial(_read, spec))


def _read(spec: AgentSpec, text: str) -> Reply:
    if not (action := _last_action(text)):
        raise NoAction("the reply has no line such as Action: click(...)")
    thought = as_sentence(text[: action.start()].rpartition("Thought:")[2])
    written = list(islice(_calls(text, action.end()), limits.ACTIONS_PER_STEP + 1))
    check_count(written)

    is_first = next(_ACTION.finditer(text)).start() == action.start()
    notes = [] if is_first else ["Only the last Action: of a reply is run."]

    def translate(call: tuple[str, Mapping[str, str]]) -> Call:
        verb, arguments = call
        if verb not in _PARAMETERS:
            raise Unparseable(f"there is no action {verb!r:.40}")
        ours = _translate(verb, arguments, thought, spec)
        notes.extend(leaving_out({**arguments, "action": verb}, _PARAMETERS[verb]))
        return ours

    calls, skipped = try_each(translate, written)
    # The server drops these special tokens from a reply, and the model expects to see them again.
    shown = _BARE_BOX.sub(r"<|box_start|>\g<0><|box_end|>", text)
    return with_calls(Reply(thought, calls, shown, skipped, notes), "the reply has no action")


def _last_action(text: str) -> re.Match[str] | None:
    """The one that upstream runs. One inside the text that another types does not count."""
    last, at = None, 0
    while action := _ACTION_OR_TEXT.search(text, at):
        last, at = action, action.end()
        if quote := action[1]:
            marks = _ESCAPE_OR_TEXT_END.finditer(text, text.index(quote, at) + 1)
            at = next((mark.end() for mark in marks if mark[1] == quote), len(text))
    return last


def _calls(text: str, at: int) -> Iterator[tuple[str, dict[str, str]]]:
    while opening := _OPENING.match(text, at):
        arguments, at = {}, opening.end()
        while parameter := _PARAMETER.match(text, at):
            name = _ALIASES.get(parameter[1], parameter[1])
            if name in arguments:
                raise Unparseable(f"the parameter {name:.40} is given twice")
            arguments[name], at = _value(text, parameter)
        closing = _CLOSING.match(text, at)
        if not closing:
            raise Unparseable(f"the action {opening[1]!r:.40} is malformed, or text follows it")
        yield opening[1], arguments
        at = closing.end()


def _value(text: str, parameter: re.Match[str]) -> tuple[str, int]:
    name, quote, bare = parameter.groups()
    if bare and name not in _TEXTS:
        return bare, parameter.end()
    ends = _ESCAPE_OR_END if name in _TEXTS else _ESCAPE_OR_QUOTE
    marks = ends.finditer(text, parameter.end()) if quote else ()
    end = next((mark for mark in marks if mark[1] == quote), None)
    value = text[parameter.end() : end.start()] if end else ""
    if not end or any(call[1] == quote for call in _ANOTHER_CALL.finditer(value)):
        raise Unparseable(f"the parameter {name:.40} is not closed")
    return _ESCAPE.sub(_unescaped, value), end.end()


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


def _translate(verb: str, arguments: Mapping[str, str], thought: str, spec: AgentSpec) -> Call:
    def at(name: str = "start_box") -> str:
        if name not in arguments:
            raise Unparseable(f"{verb} lacks the parameter {name}")
        return point(_AROUND_NUMBERS.sub(" ", arguments[name]).split())

    content, keys = arguments.get("content", ""), arguments.get("key", "")
    match verb:
        case _ if verb in _POINTING:
            return gesture(f"{_POINTING[verb]}({at()})")
        case "drag" | "select":
            return gesture(f"moveTo({at()})", f"dragTo({at('end_box')}, duration={_DRAG_SECONDS})")
        case "scroll":
            where = at() if arguments.get("start_box") else ""
            return gesture(wheel(arguments.get("direction", ""), NOTCHES, where))
        case "hotkey":
            return hotkey(chord(keys))
        case "press" | "keydown":
            return gesture(*(f"keyDown({key!r})" for key in chord(keys)))
        case "release" | "keyup":
            return gesture(*(f"keyUp({key!r})" for key in chord(keys)))
        case "type" if "content" in arguments:
            return gesture(f"write({content!r})")
        case "wait":
            return {"action": "wait", "time": str(_WAIT_SECONDS)}
        case "finished":
            return {"action": "answer", "text": content} if content else SUCCESS
        case "call_user" if spec.ask_user:
            return {"action": "ask", "text": content or thought}
        case "call_user" | "error_env":
            return FAILURE
        case "bash" if "command" in arguments:
            return {"action": "bash", "command": arguments["command"]}
    raise Unparseable(f"{verb} lacks the parameter {_PARAMETERS[verb][0]}")


def _instructions(spec: AgentSpec) -> str:
    return f"{_INSTRUCTIONS}\n{_WITH_A_USER if spec.ask_user else _WITHOUT_A_USER}"


UI_TARS = ActionFormat(
    read,
    _instructions,
    shell="Action: bash(command='ls ~/Documents')",
    grid=1000,
    in_user_turn=True,
)
UI_TARS_1_5 = replace(UI_TARS, grid=None, patch=28)
