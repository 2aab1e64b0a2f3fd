"""Messages that hold tools, tool calls, their results and opaque reasoning."""

import pytest
from pydantic import ValidationError

from deskfarm.agents import Context
from deskfarm.core.calls import Image, Message, ModelCall, Prompt, Tool, ToolCall
from deskfarm.core.spec import AgentSpec
from tests.support.model import Say, ScriptedModel
from tests.support.policies import HELLO, policy_for

ZOOM = Tool(name="zoom", description="Magnify.")
OPENING = [Message(role="system", parts=["Be brief."], tools=[ZOOM]), *HELLO]
DETAILS = [{"type": "reasoning.encrypted", "data": "c2VjcmV0"}]


def zoom(**fields):
    return {**fields, "type": "function", "function": {"name": "zoom", "arguments": '{"by": 2}'}}


def test_records_without_tools_keep_the_bytes_of_format_1():
    message = Message(role="user", parts=["Look:", Image(image="0" * 64)])
    assert message.to_bytes() == (
        b'{"format_version":1,"role":"user","parts":["Look:",{"image":"' + b"0" * 64 + b'"}]}'
    )
    assert ToolCall(name="a", arguments="{}").to_bytes() == b'{"name":"a","arguments":"{}"}'
    assert b"opaque" not in ModelCall(prompt="0" * 64, model="m", text="").to_bytes()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"role": "user", "tools": [ZOOM]}, "only a system message"),
        ({"role": "user", "opaque_reasoning": "x"}, "only an assistant message"),
        ({"role": "assistant", "tool_calls": [{"name": "a", "arguments": ""}]}, "needs an id"),
        ({"role": "user", "tool_call_id": "a"}, "only a tool message"),
        ({"role": "tool"}, "needs a tool_call_id"),
    ],
)
def test_a_message_that_no_api_would_take_cannot_be_made(fields, words):
    with pytest.raises(ValidationError, match=words):
        Message(parts=[], **fields)


def test_a_turn_with_tools_is_sent_in_openais_form_and_stored_whole(blobs):
    image = Image(image=blobs.put(b"png"))
    fields = {"tool_calls": [zoom(id="a"), zoom(id="b")], "reasoning_details": DETAILS}
    script = [Say(None, "tool_calls", message=fields), "Hi."]
    with ScriptedModel(script) as model, policy_for(model.spec(), blobs) as policy:
        messages = [
            *OPENING,
            policy.complete(OPENING).as_message(),
            Message(role="tool", tool_call_id="a", parts=[image]),
            Message(role="tool", tool_call_id="b", parts=["No.", "Too far."], is_error=True),
        ]
        call = policy.complete(messages)

    schema = {"type": "object", "properties": {}}
    function = {"name": "zoom", "description": "Magnify.", "parameters": schema}
    assert model.requests[1].body["tools"] == [{"type": "function", "function": function}]
    shown = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}
    assert model.requests[1].messages[2:] == [
        {"role": "assistant", "content": None, **fields},
        {"role": "tool", "tool_call_id": "a", "content": "[The result is the image that follows.]"},
        {"role": "tool", "tool_call_id": "b", "content": "No.\nToo far."},
        {"role": "user", "content": [shown]},
    ]
    stored = [blobs.load(Message, digest) for digest in blobs.load(Prompt, call.prompt).messages]
    assert stored == messages
    # Blob collection and training look for images there, and nowhere else.
    assert image in stored[3].parts


def test_a_vendors_own_tool_is_sent_as_it_is_and_needs_no_system_text(blobs):
    tool = Tool(name="computer", native={"type": "computer"})
    with ScriptedModel(["Hi."]) as model, policy_for(model.spec(), blobs) as policy:
        policy.complete([Message(role="system", parts=[], tools=[tool]), *HELLO])
    assert model.requests[0].body["tools"] == [{"type": "computer"}]
    assert model.requests[0].messages == [{"role": "user", "content": "Hello."}]


def test_ids_and_opaque_reasoning_are_added_only_where_the_prompt_has_tools(blobs):
    fields = {"tool_calls": [zoom(), zoom()], "reasoning_details": DETAILS}
    with (
        ScriptedModel([Say(None, message=fields)]) as model,
        policy_for(model.spec(), blobs) as policy,
    ):
        plain, first, second = map(policy.complete, [HELLO, OPENING, [*OPENING, *HELLO]])
    assert "tools" not in model.requests[0].body
    assert [call.id for call in plain.tool_calls] == [None, None] and not plain.opaque_reasoning
    assert len({call.id for call in first.tool_calls + second.tool_calls} - {None}) == 4


def test_an_agents_messages_keep_their_tools_but_hold_no_special_token(blobs):
    call = ToolCall(name="zoom", arguments='"<|image_pad|>"', id="a")
    turn = [
        Message(role="assistant", parts=[], tool_calls=[call]),
        Message(role="tool", tool_call_id="a", parts=["<|image_pad|>"]),
    ]
    with ScriptedModel(["Hi."]) as model, policy_for(model.spec(), blobs) as policy:
        Context("Zoom.", (640, 480), "linux", AgentSpec(), policy, blobs).complete(OPENING + turn)
    *_, calling, result = model.requests[0].messages
    assert calling["tool_calls"][0]["function"]["arguments"] == '"<\u200b|image_pad|>"'
    assert result == {"role": "tool", "tool_call_id": "a", "content": "<\u200b|image_pad|>"}
    assert len(model.requests[0].body["tools"]) == 1
