"""The vendors' agents, through their SDKs, on a screen that only notes its commands."""

import json
import random
from typing import get_args

import pytest
from anthropic.types.beta import BetaStopReason

from deskfarm import agents
from deskfarm.agents.vendors import conversation
from deskfarm.agents.vendors.claude import ClaudeTools
from deskfarm.core import limits
from deskfarm.core.calls import Image, Message, Prompt
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import AgentSpec, Prices, RunSpec
from deskfarm.store.frames import as_stored
from tests.support.desktops import pixels
from tests.support.vendors import claude, gpt
from tests.support.vendors.claude import MockAnthropic, computer, results_in, said
from tests.support.vendors.episodes import PaintedScreen, play
from tests.support.vendors.gpt import MockOpenAI
from tests.support.vendors.server import Failure

HALT = "Not executed: an earlier computer action in this turn failed."


class Claude:
    api, text = MockAnthropic, claude.text
    click = (claude.thinking("I see it."), computer("left_click", coordinate=[5, 7]))
    cut = claude.Stopped("max_tokens", click)
    tools = ("computer_toolset_20260801", "bash_20250124")

    def function(name, **given):
        return claude.tool(name, **given)

    def pictures(request):
        return claude.pictures_in(claude.blocks_of(request))


class Gpt:
    api, text = MockOpenAI, gpt.text
    click = (gpt.reasoning("I see it."), gpt.computer(gpt.click(5, 7)))
    cut = gpt.Ended("incomplete", click, {"incomplete_details": {"reason": "max_output_tokens"}})
    tools = ("computer", "shell")

    def function(name, **given):
        return gpt.function(name, json.dumps(given))

    def pictures(request):
        return [png for png in gpt.pictures_in(request) if pixels(png).width > 32]


each_vendor = pytest.mark.parametrize("vendor", [Claude, Gpt])


def redness(pngs):
    """How many commands had run when each screenshot was taken."""
    return [pixels(png).getpixel((0, 0))[0] for png in pngs]


@pytest.fixture
def screen():
    return PaintedScreen()


@each_vendor
@pytest.mark.parametrize(
    ("given", "reason", "answer"),
    [
        ({"status": "done"}, "done", None),
        ({"status": "done", "answer": 42}, "answered", "42"),
        ({"status": "infeasible", "answer": "There is no such menu."}, "gave_up", None),
    ],
)
def test_finish_ends_the_task(vendor, given, reason, answer, screen, blobs):
    stop = play(vendor.api([[vendor.function("finish", **given)]]), screen, blobs).stop
    assert (stop.reason, stop.answer) == (reason, answer)


@each_vendor
def test_a_reply_with_no_call_ends_the_task_even_if_it_is_empty(vendor, screen, blobs):
    worded = play(vendor.api([[vendor.text("It is 42.")]]), screen, blobs)
    silent = play(vendor.api([vendor.click, []]), screen, blobs)
    assert (worded.stop.reason, worded.stop.answer) == ("answered", "It is 42.")
    assert (silent.stop.reason, len(silent.requests)) == ("done", 2)


@each_vendor
@pytest.mark.parametrize(("mode", "offered"), [("gui", [0]), ("cli", [1]), ("hybrid", [0, 1])])
def test_the_mode_chooses_the_tools(vendor, mode, offered, screen, blobs):
    [request] = play(vendor.api([[vendor.text("Done.")]]), screen, blobs, mode=mode).requests
    *native, own = request["tools"]
    assert [tool["type"] for tool in native] == [vendor.tools[index] for index in offered]
    assert own["name"] == "finish"


@each_vendor
def test_the_user_is_asked_only_where_the_run_allows_it(vendor, screen, blobs):
    script = [[vendor.function("ask_user", question="Which?")], [vendor.text("Done.")]]
    allowed = play(vendor.api(script), screen, blobs, ask_user=True)
    refused = play(vendor.api(script), screen, blobs)
    assert "The user says: Blue." in json.dumps(allowed.requests[1])
    assert "there is no tool 'ask_user'" in json.dumps(refused.requests[1])
    assert refused.steps[0].slip and not refused.steps[0].actions


@each_vendor
def test_a_cut_reply_runs_nothing_and_is_not_sent_back(vendor, screen, blobs):
    played = play(vendor.api([vendor.click, vendor.cut, [vendor.text("Done.")]]), screen, blobs)
    assert len(screen.commands) == 1 and played.steps[1].slip
    last = json.dumps(played.requests[2])
    assert "cut short" in last and last.count("I see it.") == 1


def test_a_call_that_gpt_left_unfinished_does_not_run(screen, blobs):
    unfinished = gpt.computer(gpt.click(5, 7)) | {"status": "incomplete"}
    played = play(MockOpenAI([[unfinished], [gpt.text("Oh.")]]), screen, blobs)
    assert "cut short" in played.steps[0].slip and not screen.commands


@pytest.mark.parametrize("reason", get_args(BetaStopReason))
def test_claude_s_calls_run_only_if_it_finished_its_reply(reason, screen, blobs):
    play(MockAnthropic([claude.Stopped(reason, Claude.click), [claude.text("Oh.")]]), screen, blobs)
    assert bool(screen.commands) == (reason in ("tool_use", "end_turn", "stop_sequence"))


def test_a_turn_that_the_api_paused_does_not_end_the_task(screen, blobs):
    script = [claude.Stopped("pause_turn", [claude.text("So far")]), [claude.text("42")]]
    assert play(MockAnthropic(script), screen, blobs).stop.answer == "42"


def test_gpt_s_remarks_are_no_part_of_its_answer(screen, blobs):
    remark, final = {"phase": "commentary"}, {"phase": "final_answer"}
    reply = [gpt.text("I will count.") | remark, gpt.text("42") | final]
    assert play(MockOpenAI([reply]), screen, blobs).stop.answer == "42"


@pytest.mark.parametrize(
    ("fields", "clicks"),
    [
        ({"actions": []}, 0),
        ({"actions": None, "action": None}, 0),
        ({"actions": None, "action": gpt.click(5, 7)}, 1),
        ({"actions": [gpt.click(5, 7)], "action": gpt.click(5, 7)}, 1),
    ],
)
def test_gpt_s_call_goes_back_in_the_one_form_that_the_api_takes(fields, clicks, screen, blobs):
    played = play(MockOpenAI([[gpt.computer() | fields], []]), screen, blobs)
    assert (len(screen.commands), played.steps[0].slip, played.stop.reason) == (
        clicks,
        None,
        "done",
    )


@pytest.mark.parametrize("name", ["computer", "computer.click", "shell"])
@pytest.mark.parametrize("arguments", ['{"commands": ["ls"]}', "{"])
def test_a_function_named_like_gpt_s_own_tool_is_no_tool(name, arguments, screen, blobs):
    played = play(MockOpenAI([[gpt.function(name, arguments)], []]), screen, blobs, mode="hybrid")
    [output] = gpt.outputs_in(played.requests[1], "function")
    assert "there is no tool" in output["output"][0]["text"] and not screen.commands


@each_vendor
def test_an_outage_costs_no_step(vendor, screen, blobs):
    script = [vendor.click, Failure(529, "Overloaded"), Failure(429, "Slow down."), []]
    played = play(vendor.api(script), screen, blobs)
    assert (played.stop.reason, len(played.steps), len(played.pauses)) == ("done", 2, 2)


@each_vendor
def test_by_default_each_prompt_reads_all_of_the_last_from_the_cache(vendor, screen, blobs):
    played = play(vendor.api([vendor.click]), screen, blobs, max_steps=12)
    usage = [call.usage for call in played.calls]
    assert [it.cached_tokens for it in usage[1:]] == [it.input_tokens for it in usage[:-1]]
    assert json.dumps(played.requests[-1]).count("I see it.") == 11
    assert played.calls[0].reasoning == "I see it."
    assert AgentSpec(kind=vendor.api.agent).max_images > AgentSpec().max_steps


def test_claude_s_cache_is_found_behind_a_long_batch_and_is_priced(screen, blobs):
    script = [[computer("key", text="Tab")] * 30, []]
    prices = Prices(input=1000, cached_input=100)
    first, second = play(MockAnthropic(script), screen, blobs, policy={"prices": prices}).calls
    assert (first.usage.cache_write_tokens, first.usage.cost) == (500, 0.625)
    assert (second.usage.cached_tokens, second.usage.cache_write_tokens) == (500, 6000)


@each_vendor
def test_old_screenshots_leave_together_and_the_cache_is_missed_only_then(vendor, screen, blobs):
    played = play(vendor.api([vendor.click]), screen, blobs, max_steps=9, max_images=4)
    shown = [redness(vendor.pictures(request)) for request in played.requests]
    assert shown[3:] == [[0, 1, 2, 3], [3, 4], [3, 4, 5], [3, 4, 5, 6], [6, 7], [6, 7, 8]]
    usage = [call.usage for call in played.calls]
    missed = [n for n in range(1, 9) if usage[n].cached_tokens < usage[n - 1].input_tokens]
    assert missed == [4, 7]
    # Claude's thinking is signed over the screenshots before it, so it must leave with them.
    assert json.dumps(played.requests[-1]).count("I see it.") == (1 if vendor is Claude else 8)


def test_the_mock_refuses_thinking_that_has_outlived_its_screenshots(screen, blobs, monkeypatch):
    monkeypatch.setattr(ClaudeTools, "binds_reasoning", lambda self, model: False)
    with pytest.raises(AssertionError, match="the prompt before it, has changed"):
        play(MockAnthropic([Claude.click]), screen, blobs, max_steps=3, max_images=2)


def test_an_earlier_claude_keeps_its_thinking_when_screenshots_leave(screen, blobs):
    api = MockAnthropic([Claude.click], "claude-opus-4-6")
    last = play(api, screen, blobs, max_steps=3, max_images=2).requests[-1]
    assert (redness(Claude.pictures(last)), json.dumps(last).count("I see it.")) == ([1, 2], 2)


def test_a_later_claude_loses_its_thinking_with_an_earlier_tool_too(screen, blobs):
    fields = {"max_steps": 3, "max_images": 2, "options": {"tool_version": "computer_20251124"}}
    last = play(MockAnthropic([Claude.click]), screen, blobs, **fields).requests[-1]
    assert redness(Claude.pictures(last)) == [1, 2] and "I see it." not in json.dumps(last)


def test_screenshots_leave_before_a_request_is_too_large(screen, blobs, monkeypatch):
    two = sum(len(as_stored(each.observe())) for each in (screen, PaintedScreen(commands=["one"])))
    monkeypatch.setattr(conversation, "_PICTURE_BYTES", two)
    played = play(MockAnthropic([Claude.click]), screen, blobs, max_steps=3)
    assert [redness(Claude.pictures(request)) for request in played.requests] == [[0], [0, 1], [2]]


@each_vendor
def test_what_was_sent_is_what_is_stored(vendor, screen, blobs):
    played = play(vendor.api([vendor.click]), screen, blobs, max_steps=3, max_images=2)
    digests = blobs.load(Prompt, played.calls[-1].prompt).messages
    parts = [part for digest in digests for part in blobs.load(Message, digest).parts]
    stored = [blobs.get(part.image) for part in parts if isinstance(part, Image)]
    request = played.requests[-1]
    assert stored == (Claude.pictures(request) if vendor is Claude else gpt.pictures_in(request))


def test_each_look_in_a_batch_shows_the_screen_of_its_own_moment(screen, blobs):
    tab, zoom = computer("key", text="Tab"), computer("zoom", region=[0, 0, 64, 48])
    batch = [computer("screenshot"), tab, zoom, tab, computer("screenshot"), tab]
    played = play(MockAnthropic([batch, []]), screen, blobs, max_images=2)
    assert redness(claude.pictures_in(results_in(played.requests[1]))) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (computer("type", text="broken"), "It broke."),
        (computer("key", text="ctrl+nonsense"), "there is no key 'nonsense'"),
        (computer("left_click", coordinate=[700, 5]), "outside the screenshot, which is 640x480"),
        (computer("left_click", coordinate="1); import os; (1"), "coordinate: Input should be"),
        (computer("zoom", region=[9, 9, 9, 20]), "is not empty"),
        (computer("scroll", scroll_direction="down"), "lacks a parameter"),
        (computer("levitate"), "'levitate' is no action"),
        (claude.tool("bash", command="ls"), "there is no tool 'bash'"),
    ],
)
def test_nothing_of_claude_s_batch_runs_after_a_failure(bad, words, screen, blobs):
    finish = claude.tool("finish", status="done")
    batch = [computer("key", text="Tab"), bad, computer("type", text="later"), finish]
    played = play(MockAnthropic([batch, [claude.text("Oh.")]]), screen, blobs)
    fine, failed, *later = results_in(played.requests[1])
    assert (said(fine), fine["is_error"], failed["is_error"]) == ("OK", False, True)
    assert words in said(failed) and "later" not in "".join(screen.commands)
    assert [(said(result), result["is_error"]) for result in later] == [(HALT, True)] * 2
    assert played.requests[1]["messages"][-1]["content"][-1]["type"] == "image"
    assert played.stop.answer == "Oh."


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"type": "type", "text": "broken"}, "It broke."),
        ({"type": "keypress", "keys": ["NONSENSE"]}, "there is no key 'nonsense'"),
        (gpt.click(-1, 5), "outside the screenshot"),
        ({"type": "drag", "path": [{"x": 1, "y": 1}]}, "lacks a parameter"),
    ],
)
def test_gpt_is_told_of_a_failure_beside_its_screenshot(bad, words, screen, blobs):
    calls = [gpt.computer(bad, {"type": "type", "text": "later"}), gpt.shell("echo later")]
    played = play(MockOpenAI([calls, []]), screen, blobs, mode="hybrid")
    *_, shell, note = played.requests[1]["input"]
    assert words in note["content"][0]["text"] and "later" not in "".join(screen.commands)
    assert "with 0 of its actions run" in note["content"][0]["text"]
    assert "Not run" in shell["output"][0]["stderr"]


@each_vendor
def test_only_the_first_action_runs_without_batches(vendor, screen, blobs):
    script = [[*vendor.click, vendor.function("finish", status="done")], [vendor.text("Oh.")]]
    played = play(vendor.api(script), screen, blobs, batch=False)
    assert "only one action runs" in json.dumps(played.requests[1]) and len(screen.commands) == 1


def test_a_reply_with_too_many_actions_is_a_slip(screen, blobs):
    batch = gpt.computer(*[gpt.click(1, 1)] * (limits.ACTIONS_PER_STEP + 1))
    played = play(MockOpenAI([[batch]]), screen, blobs, max_slips=2)
    assert (played.stop.reason, screen.commands) == ("unparseable", [])


def test_no_arguments_of_claude_s_end_an_episode_or_leave_the_gui(screen, blobs):
    names = ["key", "hold_key", "type", "left_click", "left_click_drag", "scroll", "wait", "zoom"]
    fields = ["text", "coordinate", "start_coordinate", "duration", "region", "scroll_amount"]
    values = [None, "", "a", "'\nEOF\nrm x", "\0", -1, 3, 1e300, [], [1, 2], [0, 0, 1, 480], {}]
    pick = random.Random(0)
    script = [
        [computer(name, **{field: pick.choice(values) for field in pick.sample(fields, count)})]
        for name in names
        for count in (1, 1, 1, 2, 2)
    ]
    played = play(MockAnthropic(script), screen, blobs, max_steps=40, max_slips=99, max_images=2)
    assert played.stop.reason == "max_steps" and played.actions
    assert not any(action.refusal or action.used_cli for action in played.actions)


@each_vendor
def test_a_client_may_replay_an_episode_under_its_run_s_agent(vendor):
    spec = RunSpec.checked({"agent": {"kind": vendor.api.agent}, "policy": {"kind": "client"}})
    assert spec.agent.kind == vendor.api.agent


def test_a_model_that_sees_nothing_may_use_the_shell(screen, blobs):
    script = [[claude.tool("bash", command="ls")], []]
    played = play(MockAnthropic(script), screen, blobs, mode="cli", max_images=0)
    assert (screen.commands, Claude.pictures(played.requests[1])) == (["ls"], [])
    with pytest.raises(BadInput, match=r"^agent\.max_images: .*agent\.mode=cli"):
        agents.check(AgentSpec(kind="claude", max_images=0))


@pytest.mark.parametrize(
    ("model", "version"),
    [
        ("claude-opus-5-5", "computer_toolset_20260801"),
        ("a-later-model", "computer_toolset_20260801"),
        ("claude-opus-4-6-20260101", "computer_20251124"),
        ("claude-opus-4-8", "computer_20251124"),
        ("claude-sonnet-4-6", "computer_20251124"),
        ("claude-haiku-4-5", "computer_20250124"),
    ],
)
def test_the_tool_s_version_follows_from_the_model(model, version, screen, blobs):
    [request] = play(MockAnthropic([[claude.text("Done.")]], model), screen, blobs).requests
    assert request["tools"][0]["type"] == version


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("claude", {"tool_version": "computer_1"}, r"\.tool_version: .*'computer_20251124'"),
        ("claude", {"version": 1}, r"\.version: unknown key"),
        ("gpt", {"tool_version": "computer"}, ": the agent gpt takes none"),
    ],
)
def test_wrong_options_are_refused(kind, options, words):
    with pytest.raises(BadInput, match=rf"^agent\.options{words}"):
        agents.check(AgentSpec(kind=kind, options=options))
