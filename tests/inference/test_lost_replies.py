"""A reply that the server lost is requested again, paid for, and never acted on."""

import pytest

from deskfarm.core.errors import NoReply, Unscorable
from deskfarm.core.spec import Prices
from tests.support.model import Fault, Say, ScriptedModel, bash
from tests.support.policies import HELLO, SleeplessToken, policy_for

CALL = bash("ls")
USAGE = {"prompt_tokens": 900, "completion_tokens": 20}
NATIVE = [{"function": {"name": "computer_use", "arguments": '{"action": "bash", "comm'}}]


def sent(reason="stop", choice=None, **message):
    choice = {"message": message, "finish_reason": reason, **(choice or {})}
    return Fault(200, body={"choices": [choice], "usage": USAGE})


def calls(script, blobs, purpose="act", **fields):
    with ScriptedModel(script) as model:
        spec = model.spec(prices=Prices(input=1000), **fields)
        with policy_for(spec, blobs, cancel_token=SleeplessToken()) as policy:
            assert policy.complete(HELLO, purpose).fault is None
            return policy.take_calls()


LOST = {
    "null": sent(content=None),
    "blank": sent(content=" \n"),
    "no parts": sent(content=[]),
    "no reason": sent(None),
    "filtered": sent("content_filter", content=None),
    "filtered halfway": sent("content_filter", content="```\nrm -r ~/half of a\n```"),
    "Gemini's safety": sent("SAFETY", content=""),
    "Gemini's parser": sent("function_call_filter: MALFORMED_FUNCTION_CALL"),
    "broken off": sent("error", content="Action: "),
    "error in the choice": sent(None, {"error": {"message": "Gone."}}, content="Action: "),
    "reasoning": sent(content=None, reasoning="I will click the gear."),
    "reasoning_content": sent(content="\n\n", reasoning_content="I will click the gear."),
    "a draft of a call": sent(content="", reasoning=f"{CALL}\nNo, the other folder."),
    "swallowed call": sent("tool_calls", content="Action: Click the gear.", tool_calls=[]),
    "no choices": Fault(200, body={"choices": [], "usage": USAGE}),
    "null message": Fault(200, body={"choices": [{"message": None}], "usage": USAGE}),
    "error": Fault(200, body={"error": {"message": "Upstream failed."}, "usage": USAGE}),
}


@pytest.mark.parametrize("purpose", ["act", "judge", "summary"])
@pytest.mark.parametrize("lost", LOST.values(), ids=LOST)
def test_the_request_is_sent_again_and_both_replies_are_paid_for(blobs, lost, purpose):
    first, second = calls([lost, CALL], blobs, purpose)
    assert first.fault and (first.usage.cost, first.seconds) == (0.9, 0)
    assert second.text == CALL


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (LOST["null"], "an empty reply"),
        (LOST["filtered"], "content_filter"),
        (LOST["reasoning"], "only reasoning.*parser"),
        (LOST["error"], "Upstream failed"),
        (Fault(200, body=b""), "no completion"),
        (Fault(400, body={"error": {"message": "No.", "code": "content_filter"}}), "400: No."),
    ],
)
@pytest.mark.parametrize("patience", [0, 300])
def test_a_reply_that_is_always_lost_leaves_no_score_and_no_second_try(
    blobs, lost, cause, patience
):
    with pytest.raises(NoReply, match=f"{cause}.*5 times") as caught:
        calls([lost], blobs, patience=patience)
    assert isinstance(caught.value, Unscorable) and caught.value.cause == "policy"


@pytest.mark.parametrize(
    "reply", [CALL, "Thought: There.\nAction: click(start_box='(1,2)')", "So:\n```\nDONE\n```"]
)
def test_a_whole_reply_that_was_filed_under_reasoning_is_the_reply(blobs, reply):
    [call] = calls([sent(content=None, reasoning=reply + "\n")], blobs)
    assert call.text == reply


@pytest.mark.parametrize("purpose", ["judge", "tool"])
def test_thinking_is_never_taken_for_an_answer(blobs, purpose):
    script = [sent(reasoning=CALL), sent(content="<think>Yes, or no?</think>"), "No."]
    assert [call.answer for call in calls(script, blobs, purpose)] == ["", "", "No."]


@pytest.mark.parametrize(
    "cut",
    [
        *(sent(reason, content=CALL) for reason in ("length", "MAX_TOKENS", "model_length")),
        sent("stop", {"native_finish_reason": "max_tokens"}, content=CALL),
        sent("tool_calls", tool_calls=NATIVE),
        sent("length", content=None, reasoning=CALL),
        sent("length", content=""),
        sent("length", content="<think>Yes, or"),
    ],
)
def test_a_reply_that_ran_out_of_tokens_is_the_models_and_is_recorded_as_cut(blobs, cut):
    [call] = calls([cut], blobs, max_tokens=20)
    assert call.finish_reason == "length" and call.answer in ("", CALL)
    assert call.text == (cut.body["choices"][0]["message"].get("content") or "")


def test_a_call_that_ended_below_the_limit_is_whole(blobs):
    [call] = calls([sent("tool_calls", tool_calls=NATIVE)], blobs, max_tokens=21)
    assert call.finish_reason == "tool_calls"


def test_an_aborted_reply_is_waited_out_however_often_and_is_paid_for(blobs):
    *aborted, call = calls([*[Say("rm -r ~/half of a", finish_reason="abort")] * 6, CALL], blobs)
    assert [each.fault for each in aborted] == ["an aborted reply"] * 6 and call.text == CALL


def test_the_silence_of_a_model_on_our_own_vllm_is_its_own_if_its_tokens_show_that(blobs):
    silent, swallowed = (sent(choice={"token_ids": [2] * count}, content="") for count in (1, 20))
    assert [bool(c.fault) for c in calls([swallowed, silent], blobs, kind="vllm")] == [True, False]


def test_a_models_refusal_is_its_own_reply(blobs):
    [call] = calls([sent(content=None, refusal="I cannot help.")], blobs)
    assert call.text == "I cannot help."
