"""Whether a completion holds the model's reply, or the server lost it. Nothing here does I/O."""

import dataclasses
import re

from deskfarm.core.calls import CUT, CallPurpose, after_thinking
from deskfarm.inference.policy import Completion

# The server itself stopped or withheld the reply, so whatever text came may be half of one.
_WITHHELD = re.compile(
    r"filter|safety|sensitive|recitation|prohibited|blocklist|guardrail|^refusal$|^spii$"
    r"|error|malformed|time_?limit|timeout|cancel"
)
_WRITTEN_CALL = re.compile(r"<tool_call>|<function=|```|^Action: *\w+\(", re.MULTILINE)
_LAST_LINE_OF_A_CALL = re.compile(r"(</tool_call>|</function>|```)$|^Action: *\w+\(.*\)$")


def ends_in_a_call(text: str) -> bool:
    return bool(_LAST_LINE_OF_A_CALL.search(text.strip().rpartition("\n")[2].strip()))


def recovered(completion: Completion, purpose: CallPurpose) -> Completion:
    """A reasoning parser that sees no end of thinking files the whole reply under reasoning."""
    if purpose != "act" or completion.text.strip() or completion.tool_calls:
        return completion
    reasoning = (completion.reasoning or "").strip()
    if ends_in_a_call(reasoning) and completion.finish_reason != CUT:
        return dataclasses.replace(completion, text=reasoning)
    return completion


def server_fault(completion: Completion, purpose: CallPurpose, *, trust_tokens: bool) -> str | None:
    """What the server sent in place of a reply. `trust_tokens` if its token ids are whole."""
    reason, text = completion.finish_reason or "", completion.text
    has_thought = bool((completion.reasoning or "").strip())
    if _WITHHELD.search(reason):
        return f"a reply that it stopped itself (finish_reason: {reason})"
    if reason == CUT and (text.strip() or has_thought or completion.usage.output_tokens):
        return None  # The model used up its tokens, be it in thinking that the host hides.
    if purpose == "act" and (completion.tool_calls or completion.ends_in_thinking):
        return None
    if reason == "tool_calls" and not completion.tool_calls and not _WRITTEN_CALL.search(text):
        return "a reply whose tool call its parser had lost"
    # An agent deals with a model that only thought. A judge or a tool needs the answer.
    answer = "" if completion.ends_in_thinking else after_thinking(text)
    if text.strip() if purpose in ("act", "summary") else answer:
        return None
    if has_thought or text.strip():
        return "only reasoning, and no reply (check its reasoning parser and its tool parser)"
    # Its tokens show that the model wrote no more than this. To sample again would bias training.
    if trust_tokens and 0 < len(completion.token_ids or ()) <= len(text) + 1:
        return None
    return "an empty reply"
