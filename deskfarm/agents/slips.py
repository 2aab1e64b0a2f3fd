"""From a model's reply to the actions that run, and what the model is told of those that do not.

A slip is a reply that cannot be run as it was written. It costs a step, and never the episode.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents.actions import to_action, unused
from deskfarm.agents.base import Turn
from deskfarm.agents.formats import FORMATS
from deskfarm.agents.history import shortened
from deskfarm.agents.replies import NoAction, Reply, parse_reply, try_each
from deskfarm.core.actions import Grid
from deskfarm.core.calls import ModelCall, ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec
from deskfarm.inference.thinking import ends_by_acting

WAS_CUT = "the reply was cut short before its end, so it must be shorter"
STILL_THINKING = "the reply ended before </think>, and a call in the thinking is a draft"

NO_REPLY = Reply("(Nothing was run.)", [], "[No reply.]")
"""Stands in the history for a reply that is empty or never came, which some hosts would refuse."""

_STOPS = ("terminate", "answer")
_KEPT_CHARS = 2000
"""How much is kept of a reply that ran nothing, so that rambling cannot fill the context."""


@dataclass(frozen=True)
class ParsedReply:
    reply: Reply
    """The reply as later prompts show it."""
    outcome: Turn | Unparseable

    def turn(self) -> Turn:
        if isinstance(self.outcome, Unparseable):
            raise self.outcome
        return self.outcome


def nothing_ran(cause: object) -> str:
    """What the model is told of a step that it has lost."""
    return storable(f"Nothing was run: {str(cause).rstrip('.')}. Try again.")


def check_finished(answer: ModelCall) -> None:
    """Raises `Unparseable` for a reply whose calls may be drafts, even those that are whole."""
    if answer.is_cut:
        raise Unparseable(WAS_CUT)
    text = answer.text.strip()
    is_open = answer.ends_in_thinking or (text.startswith("<think>") and "</think>" not in text)
    if is_open and not (answer.tool_calls or ends_by_acting(text)):
        raise Unparseable(STILL_THINKING)


def read(answer: ModelCall, spec: AgentSpec, grid: Grid) -> ParsedReply:
    try:
        check_finished(answer)
        reply = _parse(answer, spec)
        turn = _turn_of(reply, spec, grid)
    except Unparseable as error:
        return ParsedReply(_as_written(answer), error)
    return ParsedReply(replace(reply, notes=[*reply.notes, *unused(reply.calls)]), turn)


def _turn_of(reply: Reply, spec: AgentSpec, grid: Grid) -> Turn:
    """A bad call is skipped and the rest run, as upstream. But the episode may not end on one."""
    actions, causes = try_each(lambda call: to_action(call, spec, grid), reply.calls)
    if not (causes := [*reply.skipped, *causes]):
        return Turn(reply.sentence, actions)
    cause = "; ".join(dict.fromkeys(causes))
    stop = next((at for at, action in enumerate(actions) if action.name in _STOPS), None)
    if not actions[:stop]:
        raise Unparseable(cause)
    rest = "The others were tried." if stop is None else "So the task has not been ended."
    return Turn(reply.sentence, actions[:stop], storable(f"A call was skipped: {cause}. {rest}"))


def _parse(answer: ModelCall, spec: AgentSpec) -> Reply:
    def parse(text: str, native: list[ToolCall]) -> Reply:
        format_ = FORMATS.get(spec.kind)
        return format_.read(text, native, spec) if format_ else parse_reply(text, native)

    try:
        return parse(answer.text, answer.tool_calls)
    except NoAction:
        with suppress(NoAction):  # The server's parser may have filed the call under reasoning.
            return parse(answer.reasoning or "", [])
        raise


def _as_written(answer: ModelCall) -> Reply:
    native = (f"{call.name}({call.arguments})" for call in answer.tool_calls)
    text = "\n".join([answer.answer, *native]).strip()
    return replace(NO_REPLY, text=shortened(text, _KEPT_CHARS) or NO_REPLY.text)
