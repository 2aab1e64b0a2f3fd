"""What no wait can mend stops the run, and what a wait can mend does not."""

import pytest

from deskfarm.core.errors import Outage, PolicyUnusable
from deskfarm.inference import chat
from tests.support.model import Fault, Hang, ScriptedModel
from tests.support.policies import HELLO, SleeplessToken, policy_for

QUOTA = "You exceeded your current quota, please check your plan and billing details."


def error(status, message, /, **more):
    return Fault(status, body={"error": {"message": message, **more}})


def complete(model, blobs, **fields):
    with policy_for(model.spec(**fields), blobs, cancel_token=SleeplessToken()) as policy:
        return policy.complete(HELLO)


EMPTY = {
    "OpenAI": error(429, QUOTA, type="insufficient_quota", code="insufficient_quota"),
    "OpenAI, by its words": Fault(429, QUOTA),
    "OpenAI, by its type": error(429, "No.", type="insufficient_quota"),
    "OpenAI's hard limit": error(400, "Billing hard limit has been reached"),
    "Anthropic": Fault(400, "Your credit balance is too low to access the Anthropic API."),
    "Anthropic's cap": Fault(400, "You have reached your specified API usage limits."),
    "Gemini": Fault(429, "Your prepayment credits are depleted."),
    "xAI": Fault(429, body={"error": "Your team has either used all available credits or"}),
    "xAI, new": Fault(403, body={"error": "Your newly created team doesn't have any credits yet"}),
    "Alibaba": error(400, "Access denied, please make sure your account is", code="Arrearage"),
    "Moonshot": Fault(429, "Your account is suspended due to insufficient balance"),
    "Zhipu": error(429, "余额不足或无可用资源包,请充值。", code="1113"),
    "MiniMax": Fault(200, body={"base_resp": {"status_msg": "insufficient balance"}}),
    "any 402": Fault(402, "Pay."),
    "OpenRouter, late": Fault(200, body={"error": {"code": 402, "message": "Pay."}}),
    "OpenRouter's key": Fault(403, "Key limit exceeded (total limit)."),
    "LiteLLM": Fault(400, "Budget has been exceeded! Current cost: 5.1, Max budget: 5"),
    "under 200": error(200, QUOTA, code="insufficient_quota"),
}


@pytest.mark.parametrize("fault", EMPTY.values(), ids=EMPTY)
def test_an_empty_account_stops_the_run_at_once(blobs, fault):
    model = ScriptedModel([fault, fault, "Hi."])
    with model, pytest.raises(PolicyUnusable, match=f"account is empty.*{model.url} answered"):
        complete(model, blobs)


@pytest.mark.parametrize(
    "fault",
    [
        error(429, f"{QUOTA} Please retry in 41s.", status="RESOURCE_EXHAUSTED"),
        error(429, "Allocated quota exceeded, please increase it.", code="insufficient_quota"),
        Fault(429, QUOTA, headers={"Retry-After": "3"}),
    ],
)
def test_a_quota_that_may_be_a_minutes_stops_the_run_only_if_it_lasts(blobs, fault):
    with ScriptedModel([*[fault] * 6, "Hi.", fault]) as model:
        assert complete(model, blobs).text == "Hi."
        with pytest.raises(PolicyUnusable, match="raise the quota"):
            complete(model, blobs, patience=0)


@pytest.mark.parametrize(
    "words",
    [
        "Rate limit reached on tokens per min. Add a payment method at /account/billing.",
        "Too many tokens, please wait before trying again.",
    ],
)
def test_a_rate_limit_is_an_outage(blobs, words):
    with ScriptedModel([Fault(429, words)]) as model, pytest.raises(Outage):
        complete(model, blobs, patience=0)


def test_a_request_that_is_larger_than_a_minutes_allowance_stops_the_run(blobs):
    words = "Request too large for big on tokens per min (TPM): Limit 30000, Requested 40000."
    with ScriptedModel([Fault(429, words)]) as model, pytest.raises(PolicyUnusable, match="TPM"):
        complete(model, blobs)


@pytest.mark.parametrize("patience", [0, 300])
def test_a_reply_that_outlasts_the_time_out_every_time_stops_the_run(blobs, patience):
    expected = pytest.raises(PolicyUnusable, match=r"0.1 s: raise policy\.timeout.*3 times")
    with ScriptedModel([Hang()]) as model, expected:
        complete(model, blobs, timeout=0.1, patience=patience)


def test_a_reply_that_outlasts_a_gateways_time_out_stops_the_run(blobs, monkeypatch):
    with ScriptedModel([Fault(504)]) as model:
        with pytest.raises(Outage):
            complete(model, blobs, patience=0)
        monkeypatch.setattr(chat, "_GATEWAY_SECONDS", 0)
        with pytest.raises(PolicyUnusable, match=r"504.*3 times"):
            complete(model, blobs, patience=0)


def test_one_slow_reply_is_requested_again_though_no_time_is_left_for_outages(blobs):
    with ScriptedModel([Hang(), "Hi."]) as model:
        assert complete(model, blobs, timeout=2, patience=0).text == "Hi."
