"""Whatever a model writes, every reader gives actions or `Unparseable`, and soon."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.actions.pointer import marks
from deskfarm.agents.actions import to_action
from deskfarm.agents.formats import FORMATS
from deskfarm.agents.history import View, build_prompt
from deskfarm.agents.replies import parse_reply
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.calls import Message, ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec
from tests.support.formats import block, qwen, qwen_xml, ui_tars
from tests.support.model import bash, python

READERS = {
    "hybrid": AgentSpec(ask_user=True),
    "code": AgentSpec(mode="code"),
    **{kind: AgentSpec(kind=kind, ask_user=True) for kind in ("qwen3-vl", "ui-tars", "pyautogui")},
}
GOOD = {
    "hybrid": [bash("ls @", timeout="@")],
    "code": [python("print(@)")],
    "qwen3-vl": [
        qwen(action="left_click", coordinate=[1, 2], text="@"),
        qwen_xml(action="scroll", coordinate="[@1, 2]", pixels="@3"),
        qwen_xml(action="key", keys="@"),
        qwen_xml(action="type", text="@"),
    ],
    "ui-tars": [
        ui_tars("drag(start_box='(@1,2)', end_box='(3,4)')"),
        ui_tars("hotkey(key='a @')"),
        ui_tars("type(content='@')\n\nwait()"),
    ],
    "pyautogui": [block("@pyautogui.click(1, 2)"), block("ls @", "bash"), "```ANSWER @```"],
}
PIECES = [
    *("<tool_call>", "</tool_call>", "<function=", "<parameter=a>", "</parameter>", "</function>"),
    *('{"name": "computer_use"', '{"a":', "<think>", "</think>", "Action:", "type(content='"),
    *("', key='", "')", "wait()", "```", "```python\n", "DONE", "ANSWER ", "<|", "_box='(1,"),
    *"[({'\"`\\+-., \t\n\r\09a",
]

noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=4).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | noise,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(noise, inner, max_size=1),
    max_leaves=5,
)


def read(name, text, native=()):
    """All that the farm does with a reply, from reading it to drawing it and sending it back."""
    spec = READERS[name]
    format_ = FORMATS.get(spec.kind)
    reply = format_.read(text, native, spec) if format_ else parse_reply(text, native)
    actions = [to_action(call, spec) for call in reply.calls]
    assert 0 < len(actions) <= limits.ACTIONS_PER_STEP
    assert [Action.model_validate_json(action.to_bytes()) for action in actions] == actions
    marks([actions], (1920, 1080))
    for message in build_prompt(spec, "", "", [View("", None)] * 2, [reply]):
        assert Message.model_validate_json(message.to_bytes()) == message
    return actions


def test_every_format_is_read_by_one_of_these_readers():
    tested = {FORMATS[name].read for name in READERS if name in FORMATS}
    assert tested == {format_.read for format_ in FORMATS.values()}


@pytest.mark.parametrize("name", READERS)
@given(data=st.data())
def test_a_damaged_reply_gives_actions_or_is_unparseable(name, data):
    text = data.draw(st.sampled_from(GOOD[name])).replace("@", data.draw(noise))
    for _ in range(data.draw(st.integers(0, 2))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(noise) + text[at + data.draw(st.integers(0, 9)) :]
    with suppress(Unparseable):
        read(name, text)


@given(
    st.sampled_from(["left_click", "left_click_drag", "scroll", "key", "type", "wait", "ask"]),
    st.dictionaries(st.sampled_from(["coordinate", "pixels", "keys", "text", "time"]), values),
)
def test_a_gesture_with_any_arguments_is_only_a_gesture(action, arguments):
    with suppress(Unparseable):
        [made] = read("qwen3-vl", qwen(action=action, **arguments))
        assert made.kind in ("gui", "control")


@given(noise)
def test_a_native_call_with_any_arguments_gives_actions_or_is_unparseable(arguments):
    for text in (arguments, f'{{"action": "type", "text": "{arguments}"}}'):
        with suppress(Unparseable):
            read("qwen3-vl", "", [ToolCall(name="computer_use", arguments=text)])


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
def test_a_model_that_repeats_itself_overflows_no_stack(name):
    for piece in PIECES:
        for text in ["@", *GOOD[name]]:
            with suppress(Unparseable):
                read(name, text.replace("@", piece * 1500, 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        *(("hybrid", "", piece) for piece in ("<think>", "<tool_call> ", "<function=", "\n{")),
        ("hybrid", "<function=computer_use><parameter=a>", "</parameter> "),
        ("qwen3-vl", "<function=computer_use><parameter=keys>", "a+"),
        ("ui-tars", "", "Action: a"),
        *(("ui-tars", "Action: type(content='", piece) for piece in ("' ", "') ", "', key", " ")),
        ("ui-tars", "Action: ", "wait()"),
        *(("pyautogui", "```", piece) for piece in ("`", "a", "\n", "```   ", "ANSWER ")),
    ],
)
def test_a_reply_of_a_million_characters_does_not_hang(name, start, piece):
    """A quadratic search of it would take hours, and so meet the test's time limit."""
    ends = {"qwen3-vl": "</parameter><parameter=action>key</parameter></function>"}
    with pytest.raises(Unparseable):
        read(name, start + piece * (10**6 // len(piece)) + ends.get(name, "\0```"))
