import json
import ssl
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deskfarm.core import limits
from deskfarm.core.calls import Image, Message, Prompt, ToolCall
from deskfarm.core.errors import ContextFull, Outage, PolicyFailed, Revoked, Unparseable
from deskfarm.core.spec import Prices
from deskfarm.inference.connection import WAITED_HEADER
from deskfarm.runtime.cancellation import CancelToken
from tests.support.model import MODEL, Fault, Hang, ScriptedModel, tokens
from tests.support.policies import HELLO, SleeplessToken, policy_for

KEY = "sk-test/0123456789abcdef"


def recorded(name):
    """A reply of vLLM 0.32."""
    exchange = json.loads((Path(__file__).parent / "recorded" / f"{name}.json").read_text())
    return Fault(exchange["status"], body=exchange["response"])


def complete(model, blobs, *, cancel_token=None, key=None, times=1, **fields):
    with policy_for(
        model.spec(**fields), blobs, cancel_token=cancel_token or SleeplessToken(), key=key
    ) as policy:
        for _ in range(times):
            policy.complete(HELLO)
        calls = policy.take_calls()
        assert len(calls) == times and policy.take_calls() == []
    return calls[-1]


def test_what_was_sent_is_what_is_stored(blobs):
    messages = [
        Message(role="system", parts=["Be é\0."]),
        Message(role="user", parts=["Look:", Image(image=blobs.put(b"\x89PNG pixels"))]),
    ]
    with ScriptedModel(["Hi."]) as model, policy_for(model.spec(), blobs) as policy:
        call = policy.complete(messages)

    [request] = model.requests
    prompt = blobs.load(Prompt, call.prompt)
    assert [blobs.load(Message, digest) for digest in prompt.messages] == messages
    assert (request.text, request.images) == ("Be é\0.\nLook:", [b"\x89PNG pixels"])
    assert prompt.token_ids == tokens(request.text)
    assert (call.model, call.text, call.token_ids) == (MODEL, "Hi.", tokens("Hi."))
    assert call.logprobs == [-token / 256 for token in tokens("Hi.")]


def test_sampling_settings_reach_the_server_and_a_null_leaves_a_field_out(blobs):
    with ScriptedModel(["Hi."]) as model:
        extra = {"seed": 3, "logprobs": None, "return_token_ids": None}
        complete(model, blobs, temperature=0.7, top_p=0.9, max_tokens=9, extra_body=extra)
    sent = {k: v for k, v in model.requests[0].body.items() if k not in ("model", "messages")}
    assert sent == {"temperature": 0.7, "top_p": 0.9, "max_tokens": 9, "seed": 3}


def test_real_vllm_replies_give_token_ids_logprobs_and_tool_calls(blobs):
    with ScriptedModel([recorded("image_token_ids_logprobs"), recorded("lora_tool_call")]) as model:
        plain, native = complete(model, blobs), complete(model, blobs)
    assert (plain.text, plain.token_ids) == (" Hello World.", [38699, 2260, 30, 49279])
    assert plain.logprobs[0] == -0.003789507318288088 and len(plain.logprobs) == 4
    assert len(blobs.load(Prompt, plain.prompt).token_ids) == plain.usage.input_tokens == 82
    assert native.model == "step1"
    arguments, call_id = '{"command": "mkdir ~/reports"}', "chatcmpl-tool-8da6f3b83456fa7c"
    assert native.tool_calls == [ToolCall(name="bash", arguments=arguments, id=call_id)]


@pytest.mark.parametrize(("price", "cached_cost"), [(0.5, 256), (0, 0), (None, 1024)])
def test_cached_tokens_are_charged_at_their_own_price(blobs, price, cached_cost):
    with ScriptedModel([recorded("prefix_cache_hit")]) as model:
        usage = complete(model, blobs, prices=Prices(input=2, cached_input=price, output=10)).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (577, 512, 4)
    assert usage.cost == pytest.approx((65 * 2 + cached_cost + 4 * 10) / 1e6)


def rejecting(fields, wording):
    def script(request):
        found = [name for name in fields if name in request.body]
        return Fault(400, wording.format(found[0])) if found else "Hi."

    return script


@pytest.mark.parametrize(
    ("rejected", "wording", "left"),
    [
        ("return_token_ids", "Unrecognized request argument supplied: {}", "logprobs max_tokens"),
        ("return_token_ids logprobs", "Invalid request.", "max_tokens"),
        ("logprobs max_tokens", "Unsupported: '{}'", "return_token_ids max_completion_tokens"),
        ("max_tokens max_completion_tokens", "{} is too large", "return_token_ids logprobs"),
    ],
)
def test_fields_that_a_server_rejects_are_given_up_once_and_for_all(blobs, rejected, wording, left):
    with ScriptedModel(rejecting(rejected.split(), wording)) as model:
        assert complete(model, blobs, times=2).text == "Hi."
    assert model.requests[-2].body == model.requests[-1].body
    always = {"model", "messages", "temperature", "top_p"}
    assert model.requests[-1].body.keys() == always | set(left.split())


def test_what_one_attempt_gave_up_by_chance_does_not_change_the_next_ones_record(blobs):
    with ScriptedModel([Fault(400, "Bad luck."), "Hi."]) as model:
        unlucky, later = complete(model, blobs), complete(model, blobs)
    assert (unlucky.token_ids, later.token_ids) == (None, tokens("Hi."))


@pytest.mark.parametrize(
    ("field", "spec"),
    [
        ("temperature", {"temperature": 0}),
        ("top_p", {"top_p": 0.5}),
        ("logprobs", {"extra_body": {"logprobs": True}}),
        ("return_token_ids", {"kind": "vllm"}),
    ],
)
def test_a_field_that_the_run_depends_on_is_never_given_up(blobs, field, spec):
    model = ScriptedModel(rejecting([field], "{} is not supported"))
    with model, pytest.raises(PolicyFailed, match=f"400: {field} is not supported"):
        complete(model, blobs, **spec)


@pytest.mark.parametrize(
    "fault",
    [
        recorded("err_too_long"),
        recorded("err_too_long_after_image"),
        Fault(400, "This model's maximum context length is 128000 tokens. However, your messages"),
        Fault(400, body={"error": {"message": "Too much.", "code": "context_length_exceeded"}}),
        Fault(400, "The maximum context length is 9 tokens. However, you requested 99 tokens"),
    ],
)
def test_a_prompt_that_does_not_fit_is_the_agents_fault(blobs, fault):
    with ScriptedModel([fault]) as model, pytest.raises(ContextFull):
        complete(model, blobs)


@pytest.mark.parametrize(
    "wording",
    [
        "The maximum context length is 4096 tokens. However, you requested 8200 tokens",
        "max_tokens=8192 cannot be greater than max_model_len=2048. Please request fewer output",
    ],
)
def test_a_prompt_that_fits_is_answered_though_a_whole_max_tokens_would_not(blobs, wording):
    with ScriptedModel([Fault(400, wording), "Hi."]) as model:
        assert complete(model, blobs, times=2).text == "Hi."
    assert ["max_tokens" in request.body for request in model.requests] == [True, False, True]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (recorded("err_model"), "404: The model `nope` does not exist"),
        (recorded("err_too_many_images"), r"At most 2 image.*agent\.max_images"),
        (Fault(500, "Out of order."), r"500: Out of order\. \(3 times running\)"),
        (Fault(200, body=b"<html>Sign in</html>"), "sent no completion: <html>Sign in"),
        (Fault(200, body={"choices": []}), "sent no completion"),
    ],
)
@pytest.mark.parametrize("patience", [0, 300])
def test_what_waiting_cannot_mend_is_the_policys_failure(blobs, fault, words, patience):
    with ScriptedModel([fault]) as model, pytest.raises(PolicyFailed, match=words):
        complete(model, blobs, patience=patience)


@pytest.mark.parametrize(
    ("item", "why"),
    [
        *((Fault(status), f"answered {status}") for status in (429, 500, 502, 503, 504)),
        (Fault(0), "cannot be reached"),
    ],
)
def test_an_outage_is_waited_out_and_only_the_reply_is_recorded(blobs, item, why):
    cancel_token = SleeplessToken()
    with ScriptedModel([item, item, "Hi."]) as model:
        assert complete(model, blobs, cancel_token=cancel_token).text == "Hi."
    assert [why in reason for _, reason in cancel_token.pauses] == [True, True]
    assert cancel_token.waiting is None


def test_a_vllm_whose_engine_has_died_is_waited_for(blobs):
    dying = Fault(500, "EngineCore encountered an issue. See stack trace (above) for the root")
    with ScriptedModel([*[dying] * 5, "Hi."]) as model:
        assert complete(model, blobs).text == "Hi."


def test_pauses_grow_to_a_cap_and_heed_retry_after(blobs):
    cancel_token = SleeplessToken()
    script = [*[Fault(503)] * 9, Fault(429, headers={"Retry-After": "42"}), "Hi."]
    with ScriptedModel(script) as model:
        complete(model, blobs, cancel_token=cancel_token)
    pauses = [seconds for seconds, _ in cancel_token.pauses]
    assert pauses[0] < 1 < pauses[3] < 15 <= pauses[8] < 16
    assert pauses[9] == 42


def test_a_server_that_stays_down_is_an_outage_once_the_retries_end(blobs):
    with ScriptedModel([]) as model:
        pass
    cancel_token = CancelToken()
    with pytest.raises(Outage, match=f"{model.url} cannot be reached"):
        complete(model, blobs, cancel_token=cancel_token, patience=0.1)
    assert cancel_token.waiting is None


def test_revoking_ends_a_request_in_flight_and_hangs_up_on_the_server(blobs):
    cancel_token = CancelToken()
    with ThreadPoolExecutor() as pool, ScriptedModel([Hang()]) as model:
        calling = pool.submit(complete, model, blobs, cancel_token=cancel_token)
        assert model.asked.wait(60)
        cancel_token.revoke()
        assert isinstance(calling.exception(60), Revoked)
        assert model.hung_up.wait(60)


def test_a_revoked_attempt_sends_nothing(blobs):
    cancel_token = CancelToken()
    cancel_token.revoke()
    with ScriptedModel(["Hi."]) as model, pytest.raises(Revoked):
        complete(model, blobs, cancel_token=cancel_token)
    assert model.requests == []


def test_an_endless_reply_is_cut_off(blobs):
    model = ScriptedModel([Fault(200, body=b" " * (limits.REPLY_BYTES + 1))])
    with model, pytest.raises(Unparseable, match="32 MiB"):
        complete(model, blobs)


def test_the_key_is_sent_and_is_not_recorded_even_if_echoed(blobs):
    with ScriptedModel([f"Your key is {KEY}."], key=KEY) as model:
        assert complete(model, blobs, key=KEY + "\n").text == "Your key is [key]."


@pytest.mark.parametrize("key", [KEY, "sk-short", "sk-two\nlines", "sk-clé"])
@pytest.mark.parametrize("status", [200, 400, 401, 500, 503])
def test_no_error_holds_the_key(blobs, key, status):
    model = ScriptedModel(lambda request: Fault(status, request.headers["Authorization"]))
    with model, pytest.raises((PolicyFailed, Outage)) as caught:
        complete(model, blobs, key=key, patience=0)
    assert "sk-" not in "".join(traceback.format_exception(caught.value))


def test_proxy_variables_apply_to_every_host_but_loopback(blobs, monkeypatch):
    with ScriptedModel(["Hi."]) as model, ScriptedModel([]) as proxy:
        for name in ("no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        assert complete(model, blobs).text == "Hi."
        # As a proxy, the scripted server knows no route.
        with pytest.raises(PolicyFailed, match="404: Not Found"):
            complete(model, blobs, url="http://policy.invalid/v1", patience=0)


def test_opening_a_policy_again_makes_no_tls_context(blobs, monkeypatch):
    with ScriptedModel(["Hi."]) as model:
        complete(model, blobs)
        monkeypatch.setattr(ssl.SSLContext, "__new__", lambda *_, **__: pytest.fail("made one"))
        assert complete(model, blobs).text == "Hi."


def test_the_wait_for_weights_to_load_is_not_the_agents_time(blobs):
    body = {"choices": [{"message": {"content": "Hello."}}]}
    reply = Fault(200, body=body, headers={WAITED_HEADER: "3600000"})
    with ScriptedModel([reply]) as model, policy_for(model.spec(), blobs) as policy:
        assert policy.complete(HELLO).seconds == 0
