"""An episode's steps as ATIF's: each phase's opening, then one step for each of the agent's."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile, zip_longest

from deskfarm.analysis.exports.atif import calls, schema
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.model import flatten
from deskfarm.core.records import Step
from deskfarm.core.references import Reference, digest_in
from deskfarm.core.spec import PolicySpec, RunSpec

_OF_A_CALL = {"purpose", "weight_version", "finish_reason", "sampling", "fault", "seconds"}
_IN_METRICS = {"input_tokens", "cached_tokens", "output_tokens", "cost"}
_EFFORT_FIELDS = ("reasoning_effort", "reasoning.effort", "output_config.effort")
"""As Chat Completions, Responses and Anthropic's Messages name it."""
_NEW_PHASE = schema.Step(
    source="system",
    message="The next phase begins, with a new agent that remembers nothing.",
    extra={"context_management": {"type": "pruning", "boundary": "replace"}},
)


class StepConverter:
    """Converts the steps of one episode, and collects what they refer to."""

    def __init__(self, spec: RunSpec, blob: Callable[[Reference], bytes]) -> None:
        self.images: dict[str, Reference] = {}
        """The PNGs to write, by their paths from the trajectory's folder."""
        self.side_calls: dict[str, list[schema.Step]] = {}
        """The steps of each call that chose no actions, by the id under which it is referred to."""
        self.tools: list[dict[str, object]] = []
        """The tools that the phase's first prompt offered."""
        self._spec = spec
        self._blob = blob
        self._number = 0

    def phase(
        self, index: int, instruction: str, steps: Sequence[Step], screenshot: Reference | None
    ) -> Iterator[schema.Step]:
        """It opens with the model's first prompt, or else with the instruction and the screen."""
        if index:
            yield _NEW_PHASE
        if steps and (first := self._prompted(steps[0])):
            messages = self._messages(first)
            self.tools = calls.definitions(messages)
            yield from map(self._from_message, messages)
        else:
            shown = [Image(image=screenshot)] if screenshot and self._spec.agent.max_images else []
            yield schema.Step(source="user", message=self._content([instruction, *shown]))
        for step, following in zip_longest(steps, steps[1:]):
            self._number += 1
            converted = self._from_step(step, following, phase=index)
            yield from map(_as_copied, converted) if step.replayed else converted

    def image_path(self, digest: Reference) -> str:
        self.images[path := f"images/{digest_in(digest)}.png"] = digest
        return path

    def _from_step(self, step: Step, following: Step | None, phase: int) -> Iterator[schema.Step]:
        reply = step.reply if step.reply and not step.reply.fault else None
        aside = []
        for call in step.calls if self._spec.policy.is_model and not step.replayed else []:
            if call.purpose == "summary" and not call.fault:
                yield self._compaction(call)
            elif call is not reply:
                aside.append(self._side_call(call))
        extra: schema.Extra = {"step": self._number, "phase": phase}
        extra |= step.model_dump(include={"text", "slip"})
        if reply and self.tools:
            tool_calls, results = self._native(step, reply, following)
            extra["actions"] = list(map(self._record, step.actions))
        else:
            tool_calls, results = self._actions(step)
            if reply and reply.tool_calls:  # The server parsed them out of a reply in text.
                extra["tool_calls"] = [call.model_dump() for call in reply.tool_calls]
        update = {
            "timestamp": next((action.at for action in step.actions if action.at), None),
            "tool_calls": tool_calls or None,
            "observation": _of([*results, *aside]),
            "extra": extra,
        }
        yield self._turn(step, reply).model_copy(update=update)

    def _turn(self, step: Step, reply: ModelCall | None) -> schema.Step:
        policy = self._spec.policy
        if reply and policy.is_model:
            return self._from_call(reply)
        if not (reply or step.actions or step.slip):
            return schema.Step(source="system", message="The model's server gave no usable reply.")
        return schema.Step(
            source="agent",
            message=reply.text if reply else step.text,
            # Whether a client called a model of its own is unknown.
            llm_call_count=0 if policy.is_model or policy.is_check else None,
        )

    def _actions(self, step: Step) -> tuple[list[schema.ToolCall], list[schema.ObservationResult]]:
        ids = [calls.call_id(self._number, index) for index in range(len(step.actions))]
        return list(map(calls.from_action, step.actions, ids)), self._recorded(step, ids)

    def _native(
        self, step: Step, reply: ModelCall, following: Step | None
    ) -> tuple[list[schema.ToolCall], list[schema.ObservationResult]]:
        """The model's own calls, with the results that its next prompt gave them.

        One call may have become any number of actions. So where no prompt followed, an action's
        result names its call only if there was just one.
        """
        ids = [calls.call_id(self._number, index) for index in range(len(reply.tool_calls))]
        tool_calls = list(map(calls.from_native, reply.tool_calls, ids))
        ours = {call.id: id_ for call, id_ in zip(reply.tool_calls, ids, strict=True)}
        # A reply that was cut short may be left out of the next prompt, which then ends with the
        # results of an earlier one.
        answers = self._since_last_reply(following) if ours and not reply.is_cut else []
        if not any(message.tool_call_id in ours for message in answers):
            only = ids[0] if len(ids) == 1 else None
            return tool_calls, self._recorded(step, [only] * len(step.actions))
        results = [
            schema.ObservationResult(
                source_call_id=ours.get(message.tool_call_id),
                content=self._content(message.parts),
                extra={"is_error": message.is_error},
            )
            for message in answers
        ]
        is_shown = any(message.images for message in answers)
        return tool_calls, results if is_shown else [*results, *self._screen(step, is_hidden=True)]

    def _recorded(self, step: Step, ids: Sequence[str | None]) -> list[schema.ObservationResult]:
        results = [
            schema.ObservationResult(
                source_call_id=id_,
                content=self._content(
                    [calls.said_by(action), *(Image(image=image) for image in action.images)]
                ),
                extra=calls.outcome(action),
            )
            for action, id_ in zip(step.actions, ids, strict=True)
        ]
        slip = [schema.ObservationResult(content=step.slip)] if step.slip else []
        # The code agent is shown only what its cells attach.
        is_hidden = self._spec.policy.is_model and self._spec.agent.mode == "code"
        return [*results, *slip, *self._screen(step, is_hidden=is_hidden)]

    def _screen(self, step: Step, *, is_hidden: bool) -> list[schema.ObservationResult]:
        if step.screenshot is None:
            return []
        content = self._content([Image(image=step.screenshot)])
        extra = {"hidden_from_model": True} if is_hidden else None
        return [schema.ObservationResult(content=content, extra=extra)]

    def _record(self, action: ActionRecord) -> schema.Extra:
        images = list(map(self.image_path, action.images))
        return action.model_dump(mode="json") | {"images": images}

    def _compaction(self, call: ModelCall) -> schema.Step:
        """The boundary is not `replace`, since the latest turns stay beside the summary."""
        return schema.Step(
            source="system",
            message="The oldest steps were replaced by a summary.",
            observation=_of([self._side_call(call).model_copy(update={"content": call.answer})]),
            extra={"context_management": {"type": "compaction", "boundary": "truncate"}},
        )

    def _side_call(self, call: ModelCall) -> schema.ObservationResult:
        """As a subagent, so that the agent's step keeps the tokens of its own reply alone."""
        is_repeat = call.fault or call.purpose == "sizing"  # Another call has the same prompt.
        prompt = map(self._from_message, [] if is_repeat else self._messages(call))
        id_ = f"{call.purpose}-{len(self.side_calls) + 1}"
        self.side_calls[id_] = [*prompt, self._from_call(call)]
        return schema.ObservationResult(
            subagent_trajectory_ref=[schema.SubagentRef(trajectory_id=id_)]
        )

    def _from_call(self, call: ModelCall) -> schema.Step:
        usage = call.usage
        return schema.Step(
            source="agent",
            model_name=call.model or None,
            reasoning_effort=effort_of(self._spec.policy),
            message=call.answer,
            reasoning_content=reasoning_of(call) or None,
            metrics=schema.Metrics(
                prompt_tokens=schema.counted(usage, usage.input_tokens),
                completion_tokens=schema.counted(usage, usage.output_tokens),
                cached_tokens=schema.counted(usage, usage.cached_tokens),
                cost_usd=usage.cost or None,
                prompt_token_ids=self._prompt(call).token_ids,
                completion_token_ids=call.token_ids,
                logprobs=call.logprobs,
                extra=call.model_dump(include=_OF_A_CALL) | usage.model_dump(exclude=_IN_METRICS),
            ),
            llm_call_count=1,
        )

    def _from_message(self, message: Message) -> schema.Step:
        content = self._content(message.parts)
        if message.role == "assistant":  # An example in the prompt, which the model did not write.
            return schema.Step(source="agent", message=content, is_copied_context=True)
        return schema.Step(source="system" if message.role == "system" else "user", message=content)

    def _content(self, parts: Sequence[str | Image]) -> schema.Content:
        """Text alone is one string, which tools that read no images can take."""
        if not any(isinstance(part, Image) for part in parts):
            return "\n".join(map(str, parts))
        return [
            schema.TextPart(text=part)
            if isinstance(part, str)
            else schema.ImagePart(source=schema.ImageSource(path=self.image_path(part.image)))
            for part in parts
            if part
        ]

    def _prompted(self, step: Step | None) -> ModelCall | None:
        """The call whose prompt a model was given. A replay reads none."""
        return step.reply if step and self._spec.policy.is_model else None

    def _since_last_reply(self, step: Step | None) -> list[Message]:
        """The end of the step's prompt, which answers the reply before it."""
        call = self._prompted(step)
        latest_first = map(self._message, reversed(self._prompt(call).messages if call else []))
        return list(takewhile(lambda message: message.role != "assistant", latest_first))[::-1]

    def _messages(self, call: ModelCall) -> list[Message]:
        return list(map(self._message, self._prompt(call).messages))

    def _message(self, digest: Reference) -> Message:
        return Message.from_bytes(self._blob(digest), f"the message {digest}")

    def _prompt(self, call: ModelCall) -> Prompt:
        return Prompt.from_bytes(self._blob(call.prompt), f"the prompt {call.prompt}")


def reasoning_of(call: ModelCall) -> str:
    """What the server gave as reasoning, and any thinking that it left in the reply's text."""
    thinking = call.text.strip().removesuffix(call.answer).strip()
    thinking = thinking.removeprefix("<think>").removesuffix("</think>").strip()
    return "\n\n".join(filter(None, [call.reasoning, thinking]))


def effort_of(policy: PolicySpec) -> str | None:
    """The effort of reasoning that the run asked for, if any."""
    efforts = map(flatten(policy.extra_body).get, _EFFORT_FIELDS)
    return next((effort for effort in efforts if isinstance(effort, str)), None)


def _of(results: list[schema.ObservationResult]) -> schema.Observation | None:
    return schema.Observation(results=results) if results else None


def _as_copied(step: schema.Step) -> schema.Step:
    """A step from before a branch's own is context, which this run neither sampled nor paid for."""
    return step.model_copy(update={"is_copied_context": True, "metrics": None})
