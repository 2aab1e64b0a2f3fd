"""OSWorld's prompted agent: pyautogui in fenced code blocks, and a few words that are no code."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from deskfarm.actions.classifier import beyond_gui
from deskfarm.actions.reply_protocol import Call, gui_command
from deskfarm.agents.formats.base import FAILURE, SUCCESS, ActionFormat, past_thinking
from deskfarm.agents.replies import Reply, as_sentence, check_count, with_calls
from deskfarm.core.calls import ToolCall
from deskfarm.core.spec import AgentSpec

_WORDS: dict[str, Call] = {
    "WAIT": {"action": "wait", "time": "2"},
    "DONE": SUCCESS,
    "FAIL": FAILURE,
}
_SHELLS = ("bash", "sh", "shell", "powershell")

_FENCE = re.compile(r"`{3,}+")
_LANGUAGE = re.compile(r"[A-Za-z][a-z0-9]++(?=[ \t\r]*+\n)|(?:python3?|bash)[ \t]++")
_SAYING = re.compile(r"(ANSWER|ASK):?\s++(?!=)(.*)", re.DOTALL)

_INSTRUCTIONS = """\
Say briefly what you see and what you will do. Then give Python that uses pyautogui, in a code \
block. Nothing carries over from one block to the next. pyautogui and time are imported, and you \
cannot take screenshots or search for pictures. For example:

The File menu has the export command, so I will open it.
```python
pyautogui.click(12, 40)
```

In place of code, a block may hold one of these:
- WAIT, to let the screen catch up.
- DONE, when the task is finished.
- ANSWER and then your answer, if the task asks a question.
- FAIL, if the task cannot be done."""
_ASK = "\n- ASK and then a question, to put it to the user."


def read(text: str, _native: Sequence[ToolCall], _spec: AgentSpec) -> Reply:
    return past_thinking(text, _read)


def _read(text: str) -> Reply:
    if text in _WORDS:
        return Reply("", [_WORDS[text]], text)
    calls: list[Call] = []
    at, skipped = 0, []
    while fence := _FENCE.search(text, at):
        closings = _FENCE.finditer(text, fence.end())
        closing = next((found for found in closings if len(found[0]) >= len(fence[0])), None)
        if not closing:
            skipped.append("a code block is not closed")
            break
        calls += _translate(text[fence.end() : closing.start()])
        check_count(calls)
        at = closing.end()
    reply = Reply(as_sentence(text.partition("```")[0]), calls, text, skipped)
    return with_calls(reply, "the reply has no code block")


def _translate(block: str) -> Iterator[Call]:
    language = found[0] if (found := _LANGUAGE.match(block)) else ""
    body = textwrap.dedent(block.removeprefix(language).replace("\r\n", "\n")).strip("\n")
    if saying := _SAYING.match(body):
        yield {"action": saying[1].lower(), "text": saying[2].strip()}
        return
    ended = body.rstrip("; \t\n")
    last = max(ended.rfind("\n"), ended.rfind(";"))
    word = _WORDS.get(ended[last + 1 :].strip())
    if (code := ended[: max(last, 0)] if word else body).strip():
        command = code if language.strip().lower() in _SHELLS else _python(f"import time\n{code}")
        yield {"action": "bash", "command": command}
    if word:
        yield word


def _python(code: str) -> str:
    """Importing pyautogui into code that has no use for it would count as use of the GUI."""
    command = gui_command(code)
    is_gui = "pyautogui" in code or not beyond_gui(command)
    return command if is_gui else command.replace("import pyautogui\n", "", 1)


def _instructions(spec: AgentSpec) -> str:
    return _INSTRUCTIONS + _ASK * spec.ask_user


PYAUTOGUI = ActionFormat(read, _instructions, shell="```bash\nls ~/Documents\n```")
