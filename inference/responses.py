"""Reading what a server sent. A field that is absent or absurd is left out, never guessed."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.calls import CUT, ToolCall, Usage
from deskfarm.core.spec import PolicySpec, Prices
from deskfarm.inference.policy import Completion

_LARGEST = 2**31
_COMPLAINT_CHARS = 2000
_CUT_SPELLINGS = {
    *("length", "max_tokens", "max_output_tokens", "max_length", "model_length", "token_limit"),
    *("model_context_window_exceeded", "incomplete", "truncated", "repetition"),
}


def read_completion(text: str, spec: PolicySpec, limit: object = None) -> Completion | None:
    """None if the text is no chat completion at all. `limit` is the request's on its tokens."""
    body = read_json(text)
    choice = dig(body, "choices", 0)
    message = dig(choice, "message")
    if not isinstance(message, dict) or dig(choice, "error"):
        return None
    return Completion(
        model=_text(dig(body, "model")) or spec.model or "",
        text=_content(message.get("content")) or _text(message.get("refusal")) or "",
        reasoning=_text(message.get("reasoning")) or _text(message.get("reasoning_content")),
        tool_calls=[_tool_call(call) for call in _list(message.get("tool_calls"))],
        prompt_token_ids=_token_ids(dig(body, "prompt_token_ids")),
        token_ids=_token_ids(dig(choice, "token_ids")),
        logprobs=_logprobs(dig(choice, "logprobs", "content")),
        finish_reason=_finish_reason(
            choice, limit and dig(body, "usage", "completion_tokens") == limit
        ),
        usage=_usage(dig(body, "usage"), spec.prices),
    )


def read_usage(text: str, prices: Prices) -> Usage:
    return _usage(dig(read_json(text), "usage"), prices)


def read_complaint(text: str) -> str:
    """The message in an error's body, wherever this server puts it."""
    body = _error_body(text)
    places = [("error", "message"), ("error",), ("message",), ("detail",)]
    places.append(("base_resp", "status_msg"))
    message = next(filter(None, (_text(dig(body, *place)) for place in places)), None)
    if message is None:
        return text[:_COMPLAINT_CHARS]
    details = [dig(body, "error", key) for key in ("code", "param", "status")]
    # A router passes on its provider's own words.
    details.append(dig(body, "error", "metadata", "raw"))
    details += [kind] if "quota" in (kind := _text(dig(body, "error", "type")) or "") else []
    more = ", ".join(dict.fromkeys(d for d in details if isinstance(d, str) and d not in message))
    return f"{message} ({more})" if more else message


def read_status(text: str) -> int | None:
    """A router that has already sent 200 puts the real status in the body."""
    body = _error_body(text)
    code = str(dig(body, "error", "code") or dig(body, "code"))
    return int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else None


def _error_body(text: str) -> Any:
    body = read_json(text)
    body = dig(body, 0) if isinstance(body, list) else body
    return dig(body, "choices", 0) if dig(body, "choices", 0, "error") else body


def read_json(text: str) -> Any:
    with suppress(ValueError, TypeError):
        return from_json(text)  # Faster by far on token ids, but strict.
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def _text(value: Any) -> str | None:
    return storable(value) if isinstance(value, str) else None


def _finish_reason(choice: Any, is_at_limit: object) -> str | None:
    """A router or a tool parser may put a reason of its own in place of the limit."""
    reason, native = (
        (_text(dig(choice, key)) or "").lower() for key in ("finish_reason", "native_finish_reason")
    )
    if _CUT_SPELLINGS & {reason, native} or (is_at_limit and reason in ("", "tool_calls")):
        return CUT
    return reason or None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _content(value: Any) -> str:
    return _text(value) or "".join(_text(dig(part, "text")) or "" for part in _list(value))


def _tool_call(call: Any) -> ToolCall:
    arguments = dig(call, "function", "arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(name=_text(dig(call, "function", "name")) or "", arguments=storable(text))


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST


def _token_ids(value: Any) -> list[int] | None:
    """A prompt has tens of thousands, so no Python runs for each."""
    if not isinstance(value, list) or not set(map(type, value)) <= {int}:
        return None
    return value if all(map(_is_count, set(value))) else None


def _logprobs(entries: Any) -> list[float] | None:
    values = [dig(entry, "logprob") for entry in _list(entries)]
    # NaN fails the comparison too.
    sound = all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    return values if sound and isinstance(entries, list) else None


def _usage(usage: Any, prices: Prices) -> Usage:
    def count(*path: str) -> int:
        value = dig(usage, *path)
        return int(value) if _is_count(value) else 0

    read = count("prompt_tokens")
    # Some hosts charge for thinking, and count it only in the total.
    written = max(count("completion_tokens"), count("total_tokens") - read if read else 0)
    hits = count("prompt_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens")
    cached = min(hits, read)
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    cost = (read - cached) * prices.input + cached * cached_price + written * prices.output
    return Usage(input_tokens=read, cached_tokens=cached, output_tokens=written, cost=cost / 1e6)
