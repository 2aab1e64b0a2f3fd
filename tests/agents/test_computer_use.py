import io
import json
from contextlib import ExitStack, suppress

import PIL.Image
import pytest

from deskfarm import agents
from deskfarm.agents import Observation
from deskfarm.agents.actions import to_action
from deskfarm.agents.prompts import system_prompt
from deskfarm.agents.replies import parse_reply
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, Prompt
from deskfarm.core.errors import Unparseable
from deskfarm.core.records import Step
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.rules import ModeGate
from tests.support.model import Fault, Say, ScriptedModel, answer, bash, done, gui
from tests.support.policies import policy_for

SIZE = (1920, 1080)


def png(colour="red"):
    data = io.BytesIO()
    PIL.Image.new("RGB", SIZE, colour).save(data, "PNG", compress_level=1)
    return data.getvalue()


@pytest.fixture
def start(blobs):
    with ExitStack() as stack:

        def start(script, **fields):
            model = stack.enter_context(ScriptedModel(script))
            policy = stack.enter_context(policy_for(model.spec(), blobs))
            agent = agents.create(AgentSpec(**fields), "Tidy up.", policy, blobs, SIZE)
            return agent, model, policy

        yield start


def test_the_model_sees_its_task_its_reply_the_output_and_the_new_screen(start):
    agent, model, _ = start([bash("ls", say="Look."), done()], output_chars=5)
    turn = agent.act(Observation(png("red"), []))
    result = ActionRecord(**turn.actions[0].model_dump(), output="a.txt b.txt", exit_code=0)
    agent.act(Observation(png("blue"), [result]))

    request = model.requests[1]
    assert turn.text == "Look."
    assert "Tidy up." in request.text
    assert request.messages[2] == {"role": "assistant", "content": bash("ls", say="Look.")}
    assert request.last_text.startswith("<tool_response>\na.\n[6 characters cut.]\ntxt")
    assert [part["type"] for part in request.messages[3]["content"]] == ["text", "image_url"]
    assert request.images == [png("red"), png("blue")]


def test_a_refusal_is_shown_to_the_model(start):
    agent, model, _ = start([bash("ls"), done()], mode="gui")
    [action] = agent.act(Observation(png(), [])).actions
    refusal = ModeGate(AgentSpec(mode="gui")).check(action)
    agent.act(Observation(png(), [ActionRecord(**action.model_dump(), refusal=refusal)]))
    assert refusal in model.requests[1].last_text


def test_the_trainer_gets_the_very_pixels_that_the_model_saw(start, blobs):
    agent, model, policy = start([done()], image_size=640)
    agent.act(Observation(png(), []))

    [call] = policy.take_calls()
    messages = [blobs.load(Message, m) for m in blobs.load(Prompt, call.prompt).messages]
    stored = [blobs.get(p.image) for m in messages for p in m.parts if isinstance(p, Image)]
    assert stored == model.requests[0].images
    assert PIL.Image.open(io.BytesIO(stored[0])).size == (640, 360)


def test_a_click_is_the_same_action_whatever_the_size_of_the_screenshot(start):
    turns = [
        start([gui("pyautogui.click(999, 0)")], image_size=size)[0].act(Observation(png(), []))
        for size in (None, 320)
    ]
    assert turns[0] == turns[1]
    assert turns[0].actions[0].grid == 999


def test_a_screenshot_is_never_enlarged(start):
    agent, model, _ = start([done()], image_size=4000)
    agent.act(Observation(png(), []))
    assert model.requests[0].images == [png()]


def test_an_agent_without_images_sends_plain_text(start):
    agent, model, _ = start([done()], max_images=0)
    agent.act(Observation(png(), []))
    assert not agent.sees_screen
    assert all(isinstance(message["content"], str) for message in model.requests[0].messages)
    assert "screenshot" not in model.requests[0].text


def test_a_users_own_prompt_is_sent_as_it_is(start):
    agent, model, _ = start([done()], prompt="Be {brief}.\n")
    agent.act(Observation(png(), []))
    assert model.requests[0].messages[0] == {"role": "system", "content": "Be {brief}.\n"}


@pytest.mark.parametrize("mode", ["hybrid", "gui", "cli"])
def test_the_example_in_each_system_prompt_is_an_action_that_its_mode_allows(mode):
    spec = AgentSpec(mode=mode)
    prompt = system_prompt(spec, SIZE)
    [call] = parse_reply(prompt).calls
    assert ModeGate(spec).check(to_action(call, spec)) is None
    assert ("0 to 999" in prompt) == (mode != "cli")
    assert ("is refused" in prompt) == (mode != "hybrid")


def test_native_tool_calls_are_acted_on(start):
    function = {"name": "computer_use", "arguments": '{"action": "wait", "time": 2}'}
    agent, _, _ = start([Say(None, message={"tool_calls": [{"function": function}]})])
    assert agent.act(Observation(png(), [])).actions[0].time_limit == 2


def test_an_unparseable_reply_is_still_recorded(start):
    agent, _, policy = start(["I would rather not."])
    with pytest.raises(Unparseable):
        agent.act(Observation(png(), []))
    assert [call.text for call in policy.take_calls()] == ["I would rather not."]


def raw(message, **choice):
    body = {"choices": [{"message": message, **choice}], "usage": {"prompt_tokens": 10**400}}
    return Fault(200, body=json.dumps(body).encode().replace(b"BAD", b"\xff\xfe"))


@pytest.mark.parametrize(
    "reply",
    [
        bash("echo \ud800", say="\udfff \0"),
        answer("\0\ud800"),
        raw({"content": "a" * 200_000 + done()}),
        raw({"content": bash("echo BAD")}),
        raw({"content": 7, "reasoning": "\ud800", "tool_calls": [None, {"function": 3}]}),
        raw({"content": done()}, logprobs={"content": [{"logprob": float("nan")}]}),
        raw({"content": done()}, token_ids=[1.5, None], finish_reason={"a": "\ud800"}),
    ],
    ids=range(7),
)
def test_an_odd_reply_leaves_a_step_that_can_be_stored_and_a_history_that_can_be_sent(start, reply):
    agent, _, policy = start([reply, done()])
    text, results = "", []
    with suppress(Unparseable):
        turn = agent.act(Observation(None, []))
        text, results = turn.text, [ActionRecord(**a.model_dump()) for a in turn.actions]
    step = Step(text=text, calls=policy.take_calls(), actions=results)
    assert len(step.calls) == 1
    assert Step.model_validate_json(step.to_bytes()) == step
    assert agent.act(Observation(None, results)).actions[0].name == "terminate"
