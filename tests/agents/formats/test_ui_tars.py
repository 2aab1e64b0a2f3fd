import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.agents.formats import FORMATS
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec
from tests.support.formats import ui_tars


@pytest.mark.parametrize(
    ("action", "effect"),
    [
        ("click(start_box='(5,7)')", "click(5, 7)"),
        ("click(start_box='<|box_start|>(5, 7)<|box_end|>')", "click(5, 7)"),
        ("click(point='<point>5 7</point>')", "click(5, 7)"),
        ('left_double(start_box="[0, 4, 10, 10]")', "doubleClick(5, 7)"),
        ("right_single(start_box='<bbox>5 7 5 7</bbox>')", "rightClick(5, 7)"),
        ("`hover(start_box='(5,7)')`", "moveTo(5, 7)"),
        ("drag(start_box='(1,2)', end_box='(3,4)')", "moveTo(1, 2); dragTo(3, 4, duration=1)"),
        ("scroll(start_box='(5,7)', direction='down')", "scroll(-5, 5, 7)"),
        ("scroll(direction='right')", "hscroll(5)"),
        ("hotkey(key='ctrl arrowleft')", "hotkey('ctrl', 'left')"),
        ("press(key='shift')", "keyDown('shift')"),
        ("release(key='shift')", "keyUp('shift')"),
        ("type(content='it's f('x')\\n')", "write(\"it's f('x')\\n\")"),
        (
            "type(content='a\\'b\nAction: wait()\nC:\\d')",
            'write("a\'b\\nAction: wait()\\nC:\\\\d")',
        ),
        ("click(start_box='(5,7)'", "click(5, 7)"),
        ("type(content='a'", "write('a')"),
        ("finished(", "terminate: success"),
        ("click(start_box='(5,7)') # The menu.", "click(5, 7)"),
        ("click(point='<point>5 7</point>')[EOS]", "click(5, 7)"),
        ("type(content='a')\nThought: No.\nAction: type(content='b')", "write('b')"),
        ("type(content='a') did nothing.\nAction: wait()", "wait: 5"),
        ("click(start_box='(1,1)'\nAction: click(start_box='(5,7)')", "click(5, 7)"),
        ("wait()", "wait: 5"),
        ("finished()", "terminate: success"),
        ("finished(content='42')", "answer: 42"),
        ("call_user()", "terminate: failure"),
        ("bash(command='echo 'a', 'b'')", "bash: echo 'a', 'b'"),
    ],
)
def test_each_action_does_what_its_name_says(effects, action, effect):
    assert effects("ui-tars", ui_tars(action)) == [effect]


@pytest.mark.parametrize("between", ["\n\n", "\n", "; "])
def test_several_actions_run_in_order(effects, between):
    reply = ui_tars(f"type(content='a'){between}hotkey(key='enter')")
    assert effects("ui-tars", reply) == ["write('a')", "hotkey('enter')"]


def test_with_a_user_to_call_the_thought_is_the_question(effects):
    assert effects("ui-tars", ui_tars("call_user()"), ask_user=True) == ["ask: Go on."]


@given(st.text(st.sampled_from("ab'\"\\\n\t(),= é")))
def test_text_that_is_escaped_as_in_python_is_read_exactly(text):
    reply = FORMATS["ui-tars"].read(ui_tars(f"bash(command={text!r})"), (), AgentSpec())
    assert reply.calls == [{"action": "bash", "command": text}]


@pytest.mark.parametrize(
    "action",
    [
        "I will click.",
        "click()",
        "click(start_box='(5)')",
        "click(start_box='(5,7)') and so on",
        "click(start_box='(1,1)') or click(start_box='(5,7)')",
        "click(start_box='(1,1)', start_box='(5,7)')",
        "click(start_box='(x1,y1)')",
        "click(start_box='(5,7)', button='right')",
        "type(content='a') and then hotkey(key='enter')",
        "type(text='a')",
        "hotkey(key='ctrl bogus')",
        "drag(start_box='(1,2)')",
        "scroll(direction='in')",
        "hotkey(key='')",
        "bash(command='rm -r ~/half of a",
        "open_app(content='Calc')",
    ],
)
def test_an_action_that_cannot_be_done_is_unparseable(effects, action):
    with pytest.raises(Unparseable):
        effects("ui-tars", ui_tars(action))
