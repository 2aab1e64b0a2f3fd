"""Qwen3.5's replies as vLLM returns them, with its reasoning parser and without."""

import re

import pytest

from deskfarm.agents import slips
from deskfarm.agents.code import ipython
from deskfarm.agents.hybridcua import parser
from deskfarm.core.errors import Unparseable
from deskfarm.core.records import Episode, Step
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.training.dataset.trajectory import from_episode
from tests.support.model import Fault, ScriptedModel, bash
from tests.support.policies import HELLO, SleeplessToken, policy_for
from tests.support.trajectories import shell, task

ON, OFF = "assistant\n<think>\n", "assistant\n<think>\n\n</think>\n\n"
REPLY = bash("ls", "List.")
CALL, DRAFT = (bash(command).partition("\n")[2] for command in ("ls", "rm -r ~"))

either_server = pytest.mark.parametrize("has_parser", [False, True], ids=["plain", "parser"])


def qwen3_parser(text):
    """Unless the request turns thinking off, it ends at the closing tag or at the first call."""
    thought, *rest = re.split("</think>|(?=<tool_call>)", text, maxsplit=1)
    return {"reasoning": thought or None, "content": "".join(rest).replace("</think>", "") or None}


def vllm(text, has_parser=False, prompt=ON, reason="stop", **message):
    tokens = [*re.findall(r"(?s)</?\w+>|.", text), *["<|im_end|>"] * (reason == "stop")]
    choice = {
        "message": (qwen3_parser(text) if has_parser else {"content": text}) | message,
        "logprobs": {"content": [{"token": token, "logprob": -1} for token in tokens]},
        "finish_reason": reason,
    }
    return Fault(200, body={"choices": [choice], "prompt_text": prompt})


@pytest.fixture
def ask(blobs):
    def ask(*script, purpose="act"):
        with ScriptedModel(list(script)) as model:
            spec = model.spec(kind="vllm")
            with policy_for(spec, blobs, cancel_token=SleeplessToken()) as policy:
                call = policy.complete(HELLO, purpose)
        assert [request.body["return_prompt_text"] for request in model.requests] == [True] * len(
            script
        )
        return call

    return ask


def read(call):
    return slips.read(call, AgentSpec(), 999)


@either_server
@pytest.mark.parametrize(
    ("prompt", "thinking"),
    [
        (ON, "Hm.\n</think>\n\n"),
        (ON, "</think>\n\n"),
        (ON, f"Perhaps {DRAFT}\nNo.\n</think>\n\n"),
        ("assistant\n", f"<think>\nPerhaps {DRAFT}\n</think>\n\n"),
        (OFF, ""),
    ],
    ids=["thinking", "none", "a draft", "the model opens it", "off by the template's default"],
)
def test_only_what_follows_the_thinking_is_run_and_remembered(ask, has_parser, prompt, thinking):
    parsed = read(ask(vllm(thinking + REPLY, has_parser, prompt)))
    assert [action.command for action in parsed.turn().actions] == ["ls"]
    assert (parsed.turn().text, parsed.reply.text) == ("List.", REPLY)


@either_server
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Let me see", "length"),
        (f"Perhaps {DRAFT}", "length"),
        ("Let me see", "stop"),
        (f"Perhaps {DRAFT}\nNo, wait", "stop"),
        (f"Perhaps {DRAFT}\nOr rather {CALL}", "stop"),
    ],
)
def test_unfinished_thinking_runs_nothing_and_is_not_remembered(ask, has_parser, text, reason):
    call = ask(vllm(text, has_parser, reason=reason))
    assert (call.answer, read(call).reply.text) == ("", slips.NO_REPLY.text)
    for parsed in (read(call), parser.read(call, AgentSpec())):
        with pytest.raises(Unparseable, match=r"cut short|before </think>"):
            parsed.turn()


@either_server
def test_a_call_that_ends_the_reply_runs_and_teaches_none_of_the_thinking(ask, has_parser):
    call = ask(vllm(f"The zebra knows.\n{CALL}", has_parser))
    turn = read(call).turn()
    assert [action.command for action in turn.actions] == ["ls"]
    step = Step(text=turn.text, calls=[call], actions=shell("ls").actions)
    episode = Episode(id="a.0", group="a", task_id="a", sample=0, status="scored", steps=[step])
    assert "zebra" not in from_episode("run", episode, task(), DesktopSpec()).steps[0].reply


def native(command):
    arguments = {"action": "bash", "command": command}
    return {"function": {"name": "computer_use", "arguments": arguments}}


@either_server
def test_a_tool_parser_does_not_get_a_draft_in_unfinished_thinking_run(ask, has_parser):
    def outcome(after):
        parsed = {"content": None if has_parser else "Hm.", "tool_calls": [native("ls")]}
        return read(ask(vllm(f"Hm. {CALL}{after}", has_parser, **parsed))).outcome

    assert [action.command for action in outcome("\n").actions] == ["ls"]
    assert str(outcome("\nNo, wait")) == slips.STILL_THINKING


def test_a_draft_that_the_tool_parser_took_for_a_call_is_dropped(ask):
    parsed = {"content": "No.\n\nAction: List.", "tool_calls": [native("rm -r ~"), native("ls")]}
    turn = read(ask(vllm(f"Hm. {DRAFT}No.</think>\n\n{REPLY}", True, **parsed))).turn()
    assert (turn.text, [action.command for action in turn.actions]) == ("List.", ["ls"])


@either_server
def test_unfinished_thinking_is_no_judges_verdict(ask, has_parser):
    script = [vllm(text, has_parser) for text in ("YES, or", "YES?</think>NO")]
    assert ask(*script, purpose="judge").answer == "NO"


def test_a_cut_reply_stays_an_answer_where_thinking_is_off(ask):
    assert ask(vllm("Action: Li", prompt=OFF, reason="length")).answer == "Action: Li"


def test_unfinished_thinking_that_ends_in_code_does_not_end_a_kernels_episode(ask):
    call = ask(vllm("Perhaps\n```python\nprint(1)\n```"))
    with pytest.raises(Unparseable, match="before </think>"):
        ipython._without_a_call(call, AgentSpec())


def test_tokens_that_are_given_as_ids_say_nothing_of_the_thinking(ask):
    reply = vllm("YES?</think>NO", has_parser=True)
    for number, entry in enumerate(reply.body["choices"][0]["logprobs"]["content"]):
        entry["token"] = f"token_id:{number}"
    assert ask(reply, purpose="judge").answer == "NO"


def test_a_server_that_refuses_to_give_the_prompts_text_is_asked_without(blobs):
    refusal = Fault(400, "Extra inputs are not permitted: return_prompt_text")
    with (
        ScriptedModel([refusal, vllm(REPLY, prompt=None)]) as model,
        policy_for(model.spec(kind="vllm"), blobs, cancel_token=SleeplessToken()) as policy,
    ):
        assert policy.complete(HELLO).answer == REPLY
    first, second = (request.body for request in model.requests)
    assert first.keys() - second.keys() == {"return_prompt_text"}
