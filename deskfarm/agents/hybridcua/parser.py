"""Reads a reply as leniently as HybridCUA's code does.

Every closed `<tool_call>` counts, even one in the thinking. A call that cannot run is skipped, and
the others run, an ending included. The step's record names the slip, and the model is not told.
"""

from collections.abc import Iterator
from functools import partial

from deskfarm.actions.reply_protocol import FUNCTION, Call, storable, write_call
from deskfarm.agents.actions import name_of, to_action
from deskfarm.agents.base import Turn
from deskfarm.agents.replies import Reply, check_count, parse_reply, sentence_in, try_each
from deskfarm.agents.slips import NO_REPLY, ParsedReply, check_finished
from deskfarm.core.actions import Action
from deskfarm.core.calls import ModelCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec

_SUMMARIES = {"bash": "Run bash command", "wait": "Waiting"}
"""What stands for a turn that has no `Action:` line, by its first action."""


def read(answer: ModelCall, spec: AgentSpec) -> ParsedReply:
    text = _as_generated(answer)
    try:
        check_finished(answer)
        blocks = list(_between(text, "<tool_call>", "</tool_call>"))
        check_count(blocks)
        actions, causes = try_each(partial(_action, spec=spec), blocks)
        if not actions:
            raise Unparseable(causes[0] if causes else "the reply has no tool call")
    except Unparseable as error:
        return ParsedReply(Reply(NO_REPLY.sentence, [], text.strip() or NO_REPLY.text), error)
    summary = _action_line(text) or _SUMMARIES.get(actions[0].name, "Task completed")
    slip = storable(f"A call was skipped: {'; '.join(dict.fromkeys(causes))}.") if causes else None
    sentence = sentence_in(answer.answer.partition("<tool_call>")[0])
    return ParsedReply(Reply(summary, [], text), Turn(sentence, actions, slip))


def _as_generated(answer: ModelCall) -> str:
    """Puts back the thinking and the calls that a server has parsed out of the text."""
    thinking = f"<think>\n{answer.reasoning.strip()}\n</think>\n\n" if answer.reasoning else ""
    replies, _ = try_each(lambda call: parse_reply("", [call]), answer.tool_calls)
    return thinking + "\n".join([answer.text, *(write_call(each.calls[0]) for each in replies)])


def _between(text: str, opening: str, closing: str) -> Iterator[str]:
    for piece in text.split(closing)[:-1]:
        _, is_opened, inside = piece.partition(opening)
        if is_opened:
            yield inside


def _action(block: str, spec: AgentSpec) -> Action:
    call = {"text": "", **_call(block)}
    if name_of(call) == "bash" and not call.get("command"):
        raise Unparseable("a tool call lacks the parameter command")
    if call.get("status", "").lower() != "failure":
        call["status"] = "success"
    if not _is_positive(call.get("timeout", "")):
        call.pop("timeout", None)
    return to_action(call, spec)


def _call(block: str) -> Call:
    if block.lstrip().startswith("{"):  # Only JSON can hold a command that has these very tags.
        return parse_reply(f"<tool_call>{block}</tool_call>").calls[0]
    if block.partition("<function=")[2].partition(">")[0].strip() != FUNCTION:
        raise Unparseable(f"the reply calls a function other than {FUNCTION}")
    parameters = (each.partition(">") for each in _between(block, "<parameter=", "</parameter>"))
    return {name.strip(): value.strip() for name, _, value in parameters}


def _is_positive(number: str) -> bool:
    try:
        return float(number) > 0
    except ValueError:
        return False


def _action_line(text: str) -> str:
    lines = (line.strip() for line in text.split("\n"))
    line = next((line for line in lines if line.lower().startswith("action:")), "")
    return line.removeprefix("Action:").strip()
