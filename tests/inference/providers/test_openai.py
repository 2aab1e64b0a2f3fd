"""How hosted APIs depart from vLLM. The bodies have the shapes that they are known to send."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.calls import ModelCall
from deskfarm.core.errors import BadInput, ContextFull
from deskfarm.core.spec import Prices
from deskfarm.inference import probe
from deskfarm.inference.api_errors import read_error_message, read_status
from deskfarm.inference.providers import Request
from deskfarm.inference.providers.openai import read_completion
from tests.support.model import Fault, ScriptedModel
from tests.support.policies import HELLO, SleeplessToken, policy_for

USUAL = {"temperature", "top_p", "max_tokens", "logprobs", "return_token_ids"}
TOO_LONG = [
    "Input length (21504 tokens) exceeds the maximum allowed length (20011 tokens). Use a shorter",
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
    "Multimodal prompt is too long after expanding multimodal tokens.",
    "Requested token count exceeds the model's maximum context length of 8192 tokens.",
    "the request exceeds the available context size, try increasing it",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000",
    "Input tokens exceed the configured limit of 272000 tokens.",
    "Input is too long for requested model.",
    "Invalid request: Your request exceeded model token limit: 8192",
    "prompt token count of 130000 exceeds the limit of 128000",
    "Total tokens of image and text exceed max message tokens.",
    "Prompt exceeds max length",
    "Invalid request (input_too_long)",
    "tokens in request more than max tokens allowed",
    "too many tokens: total number of tokens in the prompt cannot exceed 4081",
]


def complete(script, blobs, **fields):
    cancel_token = SleeplessToken()
    with (
        ScriptedModel(script) as model,
        policy_for(model.spec(**fields), blobs, cancel_token=cancel_token) as p,
    ):
        return p.complete(HELLO), model.requests[-1].body, cancel_token.pauses


def in_a_list(message):
    return Fault(400, body=[{"error": {"code": 400, "message": message}}])


@pytest.mark.parametrize(
    ("usage", "cached"),
    [
        ({"completion_tokens": 30, "total_tokens": 130}, 0),
        ({"completion_tokens": 10, "total_tokens": 130}, 0),
        ({"completion_tokens": 30, "prompt_cache_hit_tokens": 64}, 64),
        ({"completion_tokens": 30, "prompt_tokens_details": None}, 0),
    ],
    ids=["thinking in the completion", "thinking only in the total", "own cache field", "no cache"],
)
def test_cost_counts_thinking_once_and_cached_tokens_at_their_price(blobs, usage, cached):
    body = {"choices": [{"message": {"content": "Hi."}}], "usage": {"prompt_tokens": 100} | usage}
    prices = Prices(input=2, cached_input=1, output=10)
    call, *_ = complete([Fault(200, body=body)], blobs, prices=prices)
    assert (call.usage.cached_tokens, call.usage.output_tokens) == (cached, 30)
    assert call.usage.cost == pytest.approx((200 - cached + 300) / 1e6)


@pytest.mark.parametrize(
    ("field", "fault"),
    [
        ("top_p", Fault(400, "`temperature` and `top_p` cannot both be specified for this model.")),
        ("return_token_ids", in_a_list('Unknown name "return_token_ids": Cannot find field.')),
        ("max_tokens", Fault(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")),
    ],
)
def test_a_field_that_a_host_dislikes_is_all_that_is_given_up(blobs, field, fault):
    _, body, _ = complete(lambda request: fault if field in request.body else "Hi.", blobs)
    assert USUAL - set(body) == {field}


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "prompt is too long: 213462 tokens > 200000 maximum"),
        *(Fault(400, words) for words in TOO_LONG),
        Fault(422, body={"error": "`inputs` must have less than 4096 tokens. Given: 5000"}),
        Fault(200, body={"error": {"message": "The prompt is too long: 9 tokens"}}),
        Fault(200, body={"object": "error", "code": 400, "message": TOO_LONG[0]}),
        Fault(400, "Range of input length should be [1, 129024]"),
        Fault(400, body={"error": "This model's maximum prompt length is 131072 but the request"}),
        in_a_list("The input token count (1196265) exceeds the maximum number of tokens allowed"),
        Fault(200, body={"error": {"code": 400, "message": "The maximum context length is 9."}}),
    ],
)
def test_each_hosts_words_for_a_full_context_are_understood(blobs, fault):
    with pytest.raises(ContextFull):
        complete([fault], blobs)


def test_a_routers_late_error_is_waited_out(blobs):
    fault = Fault(200, body={"error": {"code": 429, "message": "Add time."}})
    call, _, pauses = complete([*[fault] * 4, "Hi."], blobs, patience=3600)
    assert call.text == "Hi." and ["Add " in why for _, why in pauses] == [True] * 4


@pytest.mark.parametrize(
    ("listed", "name"),
    [("big-4-20250929", "big-4"), ("big-4-20250929", "big-4-latest"), ("a/big", "a/big:nitro")],
)
def test_a_model_may_be_named_by_an_alias_of_what_is_listed(listed, name):
    with ScriptedModel([], models=[listed]) as model:
        probe(model.spec(model=name), None)
        with pytest.raises(BadInput, match="does not serve"):
            probe(model.spec(model="big"), None)


FIELDS = [
    *("choices", "message", "content", "text", "tool_calls", "function", "arguments", "token_ids"),
    *("prompt_tokens", "total_tokens", "completion_tokens", "error", "code", "param", "detail"),
]
bodies = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a\ud800"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=5,
)


@given(bodies, bodies)
def test_any_body_is_read_as_a_call_that_can_be_stored_or_as_an_error(one, other):
    for body in (one, {"choices": [{"message": one}], "usage": other}):
        text = json.dumps(body)
        assert isinstance(read_error_message(text), str)
        assert read_status(text) in (None, *range(400, 600))
        if completion := read_completion(
            json.loads(text), Request(model="m", messages=[], options={})
        ):
            fields = {k: v for k, v in vars(completion).items() if k != "prompt_token_ids"}
            call = ModelCall(prompt="0" * 64, **fields)
            assert ModelCall.model_validate_json(call.to_bytes()) == call
