"""The code agent as Agent S4 has it, which calls a tool `ipython` and ends in plain text."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import PIL.Image

from deskfarm.actions.reply_protocol import storable
from deskfarm.agents import actions
from deskfarm.agents.base import Observation, Turn
from deskfarm.agents.code.agent import CodeAgent
from deskfarm.agents.code.conversation import Conversation, Exchange
from deskfarm.agents.code.ipython_prompt import QUESTION, TOOL, system_prompt
from deskfarm.agents.history import IMAGE_PLACEHOLDER, shortened
from deskfarm.agents.replies import Reply, as_sentence, check_count
from deskfarm.agents.screens import Size, shown_size
from deskfarm.agents.slips import NO_REPLY, STILL_THINKING, check_finished
from deskfarm.core.actions import Action, ActionRecord
from deskfarm.core.calls import Message, ModelCall, ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec

_ASKS = re.compile(rf"^[ \t]*{QUESTION}\s*(\S.*)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_UNPARSED_CALL = re.compile(r"<tool_call>|<function=")
_ATTACHED = "The cells attached these images."


@dataclass(frozen=True)
class ToolExchange(Exchange):
    """An exchange whose calls and results are messages of their own."""

    turn: Sequence[Message] = ()
    """The reply and its results, without their images."""

    def messages(self, stale: int) -> list[Message]:
        text = "\n\n".join([_ATTACHED, *[IMAGE_PLACEHOLDER] * len(self.images[:stale])])
        attached = [Message(role="user", parts=[text, *self.images[stale:]])]
        return [*self.turn, *(attached if self.images else [])]


class IPythonAgent(CodeAgent):
    LEAST_RESERVE = 36_096
    """Upstream leaves room for its longest reply, of 32,000 tokens, and a margin."""

    _said: Message | None = None
    """The reply that awaits its results."""
    _unusable: dict[str | None, str]
    """What is wrong with each of its calls that became no action, by the call's id."""

    def _begin(self, instruction: str, screen_size: Size) -> Conversation:
        return Conversation(
            storable(system_prompt(self._spec, screen_size)), storable(instruction), tools=[TOOL]
        )

    def act(self, observation: Observation) -> Turn:
        if self._said:
            self._conversation = self._conversation.after(self._results(self._said, observation))
        self._said, self._unusable = Message(role="assistant", parts=[NO_REPLY.text]), {}
        answer = self._complete()
        check_finished(answer)
        check_count(answer.tool_calls)
        if answer.answer or answer.tool_calls:
            self._said = answer.as_message()
        if not answer.tool_calls:
            return Turn(as_sentence(answer.answer), [_without_a_call(answer, self._spec)])
        cells = list(self._cells(answer.tool_calls))
        return Turn(as_sentence(answer.answer), cells, "; ".join(self._unusable.values()) or None)

    def _cells(self, calls: Sequence[ToolCall]) -> Iterator[Action]:
        for call in calls:
            try:
                yield actions.to_action({"action": "python", "code": _code(call)}, self._spec, None)
            except Unparseable as error:
                self._unusable[call.id] = str(error)

    def _results(self, said: Message, observation: Observation) -> ToolExchange:
        records, answers = iter(observation.results), []
        for call in said.tool_calls:
            cause = self._unusable.get(call.id)
            text = f"This call was not run: {cause}." if cause else self._shown(next(records))
            answers.append(Message(role="tool", parts=[storable(text)], tool_call_id=call.id))
        if not answers:
            told = observation.slip or self._shown(next(records))
            answers.append(Message(role="user", parts=[storable(told)]))
        written = "\n".join([said.text, *(call.arguments for call in said.tool_calls)]).strip()
        return ToolExchange(
            reply=Reply(as_sentence(written), [], written),
            responses="\n".join(answer.text for answer in answers),
            images=self._images(observation.results),
            turn=[_with_valid_arguments(said, self._unusable), *answers],
        )

    def _shown(self, result: ActionRecord) -> str:
        if result.refusal:
            return result.refusal
        if result.name == "ask":
            return f"The user says: {result.output}"
        # The kernel has cut each stream, and the value, already. But the agent can change it.
        most = 2 * self._spec.tool_output_chars + 1000
        lines = [shortened(result.output, most), shortened(result.stderr, most)]
        if result.timed_out:
            lines.append(f"[Stopped at its time limit of {result.time_limit:g} s.]")
        lines += [f"[{result.notice}]"] if result.notice else []
        return "\n".join(filter(None, [*lines, *self._resizings(result)]))

    def _resizings(self, result: ActionRecord) -> Iterator[str]:
        """The model points in the screen's pixels, so it must know of a picture's other scale."""
        for number, digest in enumerate(result.images * self.sees_screen, 1):
            size = PIL.Image.open(io.BytesIO(self._blobs.get(digest))).size
            if (shown := shown_size(size, self._spec.image_size)) != size:
                yield "[Image {} is {}x{}, and is shown at {}x{}.]".format(number, *size, *shown)


def _without_a_call(answer: ModelCall, spec: AgentSpec) -> Action:
    # To end here would score the server's tool parser.
    if _UNPARSED_CALL.search(answer.answer or answer.text):
        raise Unparseable("a tool call was written as text, so the server did not read it")
    if answer.ends_in_thinking:
        raise Unparseable(STILL_THINKING)
    if spec.ask_user and (question := _ASKS.search(answer.answer)):
        return actions.ask(question[1])
    return actions.answer(answer.answer) if answer.answer else actions.terminate()


def _code(call: ToolCall) -> str:
    if call.name != TOOL.name:
        raise Unparseable(f"the only tool is {TOOL.name}")
    try:
        code = json.loads(call.arguments, strict=False)["code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        code = None
    if not isinstance(code, str):
        raise Unparseable('its arguments must be a JSON object whose "code" is a string')
    return code


def _with_valid_arguments(said: Message, unusable: dict[str | None, str]) -> Message:
    """A server parses the arguments in a prompt, and refuses the whole prompt if it cannot."""

    def valid(call: ToolCall) -> ToolCall:
        fields = {} if call.id in unusable else {"code": _code(call)}
        arguments = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        return call.model_copy(update={"arguments": storable(arguments)})

    return said.model_copy(update={"tool_calls": list(map(valid, said.tool_calls))})
