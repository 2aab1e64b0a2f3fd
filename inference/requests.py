"""What to ask a server for, and what to give up when it objects. Nothing here does I/O.

Servers differ in the fields that they take, and none says so in advance. We ask for everything
worth recording, and concede only what the user did not ask for.
"""

import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

from deskfarm.core.calls import Image, Message
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.complaints import counts_the_output, is_too_long

Options = dict[str, JsonValue]
"""The fields of a request, apart from its model and its messages."""

RESERVED = ("model", "messages", "stream", "n")
"""Fields that would make the record differ from the call."""

_RECORDING = ("return_token_ids", "logprobs")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")
_SAMPLING = ("temperature", "top_p", *_OUTPUT_LIMITS)


def first_options(spec: PolicySpec) -> Options:
    default = spec.default_sampling
    options: Options = {
        "temperature": default.temperature if spec.temperature is None else spec.temperature,
        "top_p": spec.top_p,
        "max_tokens": spec.max_tokens or default.max_tokens,
        **dict.fromkeys(_RECORDING, True),
        **spec.extra_body,
    }
    if "max_completion_tokens" in spec.extra_body:
        del options["max_tokens"]
    return {k: value for k, value in options.items() if value is not None and k not in RESERVED}


def sampling_in(options: Options) -> Options:
    return {name: value for name, value in options.items() if name in _SAMPLING}


def concede(options: Options, status: int, complaint: str, spec: PolicySpec) -> Options | None:
    """The options to try after a rejection, or None if no other request would fare better."""
    if status not in (400, 403, 422):
        return None
    ours = [name for name in options if name not in spec.extra_body]
    if is_too_long(complaint):
        # The prompt may fit where a whole `max_tokens` does not. The context then is the limit.
        counted = counts_the_output(complaint)
        return _without(options, _limits(ours) if counted else [])
    named = _named(ours, complaint)
    # The farm's own vLLM takes these, and training cannot do without them.
    optional = [name for name in ours if name in _RECORDING and spec.kind != "vllm"]
    unchosen = [name for name in ours if name in _SAMPLING and name not in _chosen(spec)]
    if unwanted := [name for name in named if name in optional]:
        return _without(options, unwanted)
    # One at a time, since a host that refuses the two together takes a temperature alone.
    for name in ("top_p", "temperature"):
        if name in named and name in unchosen:
            return _without(options, [name])
    if "max_tokens" in named:
        return {"max_completion_tokens" if k == "max_tokens" else k: v for k, v in options.items()}
    if "max_completion_tokens" in named and "max_completion_tokens" in unchosen:
        return _without(options, ["max_completion_tokens"])
    # Some servers do not say which field they dislike.
    return None if named or status == 403 else _without(options, optional)


def refused_setting(options: Options, complaint: str, spec: PolicySpec) -> str | None:
    """The user's own sampling setting that a rejection names, which no request can do without."""
    chosen = _chosen(spec)
    named = _named([name for name in options if name in chosen], complaint)
    return chosen[named[0]] if named else None


def _chosen(spec: PolicySpec) -> dict[str, str]:
    """Each sampling field that the user set, and the setting. A `top_p` of 1 does nothing."""
    chosen = {} if spec.temperature is None else {"temperature": "temperature"}
    chosen |= {} if spec.top_p == 1 else {"top_p": "top_p"}
    chosen |= {} if spec.max_tokens is None else dict.fromkeys(_OUTPUT_LIMITS, "max_tokens")
    return chosen | {name: f"extra_body.{name}" for name in _SAMPLING if name in spec.extra_body}


def _named(names: list[str], complaint: str) -> list[str]:
    """Hosts also write `topP` and `top-p`, and Gemini `maxOutputTokens`."""
    spellings = {name: name.replace("_", "[_-]?") for name in names}
    spellings |= {name: rf"{spellings[name]}|max_?output_?tokens" for name in _limits(names)}
    return [n for n in names if re.search(rf"\b({spellings[n]})\b", complaint, re.IGNORECASE)]


def _limits(names: list[str]) -> list[str]:
    return [name for name in names if name in _OUTPUT_LIMITS]


def advice(complaint: str) -> str:
    """What the user can do about a rejection, as a clause to put after it, or nothing."""
    if "image" in complaint.lower() or "multimodal" in complaint.lower():
        return " (agent.max_images sets how many screenshots are sent, and may be 0)"
    return ""


def _without(options: Options, names: list[str]) -> Options | None:
    return {k: value for k, value in options.items() if k not in names} if names else None


def to_wire(message: Message, image_url: Callable[[Image], str]) -> Mapping[str, object]:
    if len(message.parts) == 1 and isinstance(message.parts[0], str):
        return {"role": message.role, "content": message.parts[0]}
    content = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": image_url(part)}}
        for part in message.parts
    ]
    return {"role": message.role, "content": content}
