"""OpenAI's Chat Completions API, as OpenAI and the many servers that imitate it speak it."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.calls import CUT, OUTPUT_LIMITS, Image, Message, Tool, ToolCall, Usage
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.api_errors import ApiError, counts_the_output, is_too_long
from deskfarm.inference.loose_json import as_list, as_text, dig, read_json
from deskfarm.inference.policy import Completion
from deskfarm.inference.providers.base import Provider, Request, Server
from deskfarm.inference.providers.listing import Api, check_model
from deskfarm.inference.providers.options import (
    Options,
    chosen_by_user,
    first_options,
    named_in,
    without,
    without_refused_default,
)
from deskfarm.inference.thinking import with_thinking_placed

_ROUTE = "/chat/completions"
_RECORDING = ("return_token_ids", "logprobs")
"""Fields that only make the record fuller."""
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")
"""Fields of a reply that a host may want back beside its tool calls."""
_ONLY_IMAGES = "[The result is the image that follows.]"
_LARGEST = 2**31
_CUT_SPELLINGS = {
    *("length", "max_tokens", "max_output_tokens", "max_length", "model_length", "token_limit"),
    *("model_context_window_exceeded", "incomplete", "truncated", "repetition"),
}


class OpenAIProvider(Provider):
    key_variable = "OPENAI_API_KEY"
    reserved_fields: Collection[str] = ("model", "messages", "stream", "n")

    def probe(self, spec: PolicySpec, server: Server) -> None:
        check_model(spec, server, Api(name="OpenAI-compatible API", route=_ROUTE))

    def complete(self, request: Request, server: Server) -> Completion:
        fields = {**request.options, "model": request.model, "messages": list(_messages(request))}
        if tools := request.tools:
            fields["tools"] = [*as_list(fields.get("tools")), *map(_tool, tools)]
        response = server.post(_ROUTE, fields)
        body = response.json()
        if completion := read_completion(body, request):
            return completion
        raise ApiError.from_body(response.status, response.text, usage=_usage(dig(body, "usage")))

    def options(self, spec: PolicySpec) -> Options:
        options = first_options(spec, **dict.fromkeys(_RECORDING, True))
        if "max_completion_tokens" in spec.extra_body:
            options.pop("max_tokens", None)
        return options

    def fallback(self, options: Options, error: ApiError, spec: PolicySpec) -> Options | None:
        ours = [name for name in options if name not in spec.extra_body]
        if is_too_long(error.message):
            # The prompt may fit where a whole `max_tokens` does not. The context then is the limit.
            limits = [name for name in ours if name in OUTPUT_LIMITS]
            return without(options, limits) if counts_the_output(error.message) else None
        named = named_in(error.message, ours)
        optional = [name for name in ours if name in _RECORDING and not self.gives_token_ids]
        if unwanted := [name for name in named if name in optional]:
            return without(options, unwanted)
        if (fewer := without_refused_default(options, error.message, spec)) is not None:
            return fewer
        if "max_tokens" in named:
            old, new = OUTPUT_LIMITS
            return {new if name == old else name: value for name, value in options.items()}
        if "max_completion_tokens" in named and "max_completion_tokens" not in chosen_by_user(spec):
            return without(options, ["max_completion_tokens"])
        # Some servers do not say which field they dislike.
        return None if named or error.status == 403 else without(options, optional)


def _messages(request: Request) -> Iterator[dict[str, Any]]:
    """A tool message takes only text, and nothing may come between the results of one turn.

    So the images of those results follow them, in a user message.
    """
    for are_results, group in groupby(request.messages, lambda message: message.role == "tool"):
        messages = list(group)
        if not are_results:
            yield from (_message(m, request) for m in messages if m.parts or not m.tools)
            continue
        for result in messages:
            text = result.text or (_ONLY_IMAGES if result.images else "")
            yield {"role": "tool", "tool_call_id": result.tool_call_id, "content": text}
        if images := [image for result in messages for image in result.images]:
            yield {"role": "user", "content": _content(images, request)}


def _message(message: Message, request: Request) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": _content(message.parts, request)}
    if message.tool_calls:
        fields["content"] = fields["content"] or None
        fields["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
    if message.opaque_reasoning:
        fields |= _reasoning_fields(read_json(message.opaque_reasoning))
    return fields


def _content(parts: Sequence[str | Image], request: Request) -> str | list[dict[str, Any]]:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return [
        {"type": "text", "text": p}
        if isinstance(p, str)
        else {"type": "image_url", "image_url": {"url": request.data_urls[p]}}
        for p in parts
    ]


def _tool(tool: Tool) -> dict[str, Any]:
    return tool.native or {"type": "function", "function": tool.model_dump(exclude={"native"})}


def read_completion(body: Any, request: Request) -> Completion | None:
    """None if the body is no chat completion. An absent or absurd field is never guessed."""
    choice = dig(body, "choices", 0)
    message = dig(choice, "message")
    if not isinstance(message, dict) or dig(choice, "error"):
        return None
    limit = next(filter(None, map(request.options.get, OUTPUT_LIMITS)), None)
    # Only a conversation with tools repeats a reply whole, so no other stores its reasoning twice.
    reasoning_fields = _reasoning_fields(message) if request.tools else None
    entries = dig(choice, "logprobs", "content")
    completion = Completion(
        model=as_text(dig(body, "model")) or "",
        text=_text(message.get("content")) or as_text(message.get("refusal")) or "",
        reasoning=as_text(message.get("reasoning")) or as_text(message.get("reasoning_content")),
        opaque_reasoning=(
            storable(json.dumps(reasoning_fields, ensure_ascii=False)) if reasoning_fields else None
        ),
        tool_calls=[_tool_call(call) for call in as_list(message.get("tool_calls"))],
        prompt_token_ids=_token_ids(dig(body, "prompt_token_ids")),
        token_ids=_token_ids(dig(choice, "token_ids")),
        logprobs=_logprobs(entries),
        finish_reason=_finish_reason(
            choice, is_at_limit=bool(limit) and dig(body, "usage", "completion_tokens") == limit
        ),
        usage=_usage(dig(body, "usage")),
    )
    sampled = "".join(as_text(dig(entry, "token")) or "" for entry in as_list(entries))
    return with_thinking_placed(completion, as_text(dig(body, "prompt_text")) or "", sampled)


def _reasoning_fields(message: Any) -> dict[str, Any]:
    return {name: value for name in _REASONING if (value := dig(message, name))}


def _finish_reason(choice: Any, *, is_at_limit: bool) -> str | None:
    """A router or a tool parser may put a reason of its own in place of the limit."""
    reason, native = (
        (as_text(dig(choice, key)) or "").lower()
        for key in ("finish_reason", "native_finish_reason")
    )
    if _CUT_SPELLINGS & {reason, native} or (is_at_limit and reason in ("", "tool_calls")):
        return CUT
    return reason or None


def _text(value: Any) -> str:
    return as_text(value) or "".join(as_text(dig(part, "text")) or "" for part in as_list(value))


def _tool_call(call: Any) -> ToolCall:
    arguments = dig(call, "function", "arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    name = as_text(dig(call, "function", "name")) or ""
    return ToolCall(name=name, arguments=storable(text), id=as_text(dig(call, "id")) or None)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST


def _token_ids(value: Any) -> list[int] | None:
    """A prompt has tens of thousands, so no Python runs for each."""
    if not isinstance(value, list) or not set(map(type, value)) <= {int}:
        return None
    return value if all(map(_is_count, set(value))) else None


def _logprobs(entries: Any) -> list[float] | None:
    values = [dig(entry, "logprob") for entry in as_list(entries)]
    # NaN fails the comparison too.
    sound = all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    return values if sound and isinstance(entries, list) else None


def _usage(usage: Any) -> Usage:
    def count(*path: str) -> int:
        value = dig(usage, *path)
        return int(value) if _is_count(value) else 0

    read = count("prompt_tokens")
    # Some hosts charge for thinking, and count it only in the total.
    written = max(count("completion_tokens"), count("total_tokens") - read if read else 0)
    hits = count("prompt_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens")
    return Usage(input_tokens=read, cached_tokens=hits, output_tokens=written)
