"""Puts right where a reply's thinking ends, from the prompt and the tokens that were sampled.

Qwen3.5's template opens `<think>` in the prompt, so a reply that never closes the block has no tag,
and looks like an answer. A reasoning parser sees only the reply, and guesses. Nothing here does
I/O.
"""

import re
from dataclasses import replace

from deskfarm.inference.lost_replies import ends_in_a_call
from deskfarm.inference.policy import Completion

_OPEN, _CLOSE, _CALL = "<think>", "</think>", "<tool_call>"
_END_OF_TURN = re.compile(r"<\|\w+\|>\Z")
_MUSING_AFTER_A_CALL = re.compile(r"</tool_call>\s*+(?!<tool_call>|\Z)")
_UNDECODED = "token_id:"
"""How vLLM begins each token under `--return-tokens-as-token-ids`."""


def ends_by_acting(thought: str) -> bool:
    """Qwen3.5 sometimes forgets the closing tag, and goes from its thinking straight to calls."""
    return ends_in_a_call(thought) and not _MUSING_AFTER_A_CALL.search(thought)


def with_thinking_placed(completion: Completion, prompt: str, sampled: str) -> Completion:
    """`prompt` is the template's text, and `sampled` the reply's before any parser had it.

    Each is empty if the server did not give it.
    """
    if not sampled or sampled.startswith(_UNDECODED) or _CLOSE in completion.text:
        return completion
    thought, is_closed, rest = _END_OF_TURN.sub("", sampled).partition(_CLOSE)
    if prompt.rstrip().endswith(_OPEN) or thought.lstrip().startswith(_OPEN):
        if not is_closed:
            return _unclosed(completion, thought)
        if _CALL in thought and (answer := rest.strip()):
            return _without_drafts(completion, thought, answer)
    elif prompt.rstrip().endswith(_CLOSE) and not is_closed and completion.reasoning:
        # The small models' template turns thinking off unasked, and vLLM's parser takes it for on.
        return replace(completion, text=completion.reasoning + completion.text, reasoning=None)
    return completion


def _unclosed(completion: Completion, thought: str) -> Completion:
    """A tool parser takes drafts for calls, and may drop the thinking that follows them."""
    if completion.tool_calls and _MUSING_AFTER_A_CALL.search(thought):
        completion = replace(completion, text=thought, reasoning=None, tool_calls=[])
    return replace(completion, ends_in_thinking=True)


def _without_drafts(completion: Completion, thought: str, answer: str) -> Completion:
    """vLLM's parser ends the thinking at its first call, and drops the tag that really ends it."""
    calls = completion.tool_calls
    if calls and _CALL in answer:
        calls, answer = calls[-answer.count(_CALL) :], answer.partition(_CALL)[0].strip()
    reasoning = thought.strip().removeprefix(_OPEN).strip()
    return replace(completion, text=answer, reasoning=reasoning, tool_calls=calls)
