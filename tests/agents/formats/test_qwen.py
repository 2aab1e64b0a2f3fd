import pytest

from deskfarm.core.errors import Unparseable
from tests.support.formats import qwen, qwen_xml


@pytest.mark.parametrize("write", [qwen, qwen_xml])
@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        ({"action": "left_click", "coordinate": [5, 7.5]}, "click(5, 7.5)"),
        ({"action": "left_click", "coordinate": [], "text": "File"}, "click()"),
        ({"action": "right_click", "coordinate": [0, 0, 10, 20]}, "rightClick(5, 10)"),
        ({"action": "middle_click", "coordinate": "(5, 7)"}, "middleClick(5, 7)"),
        ({"action": "triple_click", "coordinate": [5, 7]}, "tripleClick(5, 7)"),
        (
            {"action": "double_click", "text": "Ctrl+shift"},
            "keyDown('ctrl'); keyDown('shift'); doubleClick(); keyUp('shift'); keyUp('ctrl')",
        ),
        ({"action": "mouse_move", "coordinate": [5, 7]}, "moveTo(5, 7)"),
        ({"action": "left_click_drag", "coordinate": [5, 7]}, "dragTo(5, 7, duration=0.5)"),
        (
            {"action": "left_click_drag", "start_coordinate": [1, 2], "coordinate": [5, 7]},
            "moveTo(1, 2); dragTo(5, 7, duration=0.5)",
        ),
        (
            {"action": "left_click_drag", "coordinate": [1, 2], "coordinate2": [5, 7]},
            "moveTo(1, 2); dragTo(5, 7, duration=0.5)",
        ),
        (
            {"action": "left_click_drag", "coordinate": [5, 7], "duration": 2, "text": "alt"},
            "keyDown('alt'); dragTo(5, 7, duration=2); keyUp('alt')",
        ),
        ({"action": "left_click", "keys": ["ctrl"]}, "keyDown('ctrl'); click(); keyUp('ctrl')"),
        ({"action": "Left_Click", "x": 5, "y": 7, "button": "left"}, "click(5, 7)"),
        ({"action": "scroll", "pixels": 3, "direction": "down"}, "scroll(-3)"),
        ({"action": "scroll", "scroll_direction": "left", "scroll_amount": 2}, "hscroll(-2)"),
        ({"action": "key", "text": "Return"}, "hotkey('return')"),
        ({"action": "key", "keys": ["s"], "text": "ctrl"}, "hotkey('ctrl', 's')"),
        ({"action": "wait", "duration": 3}, "wait: 3"),
        ({"action": "scroll", "pixels": -3.0}, "scroll(-3)"),
        ({"action": "hscroll", "pixels": 2, "coordinate": [5, 7]}, "hscroll(2, 5, 7)"),
        ({"action": "key", "keys": '["Control", "ArrowDown"]'}, "hotkey('ctrl', 'down')"),
        ({"action": "key", "keys": "ctrl++"}, "hotkey('ctrl', '+')"),
        ({"action": "key", "keys": "Page_Down"}, "hotkey('pagedown')"),
        ({"action": "type", "text": "it's\nEOF\né"}, 'write("it\'s\\nEOF\\né")'),
        ({"action": "type", "text": "007"}, "write('007')"),
        ({"action": "wait", "time": 3}, "wait: 3"),
        ({"action": "answer", "text": "42"}, "answer: 42"),
        ({"action": "terminate"}, "terminate: success"),
        ({"action": "terminate", "status": "failure"}, "terminate: failure"),
        ({"action": "bash", "command": "ls"}, "bash: ls"),
    ],
)
def test_each_action_does_what_its_name_says(effects, write, arguments, effect):
    assert effects("qwen3-vl", write(**arguments)) == [effect]


def test_a_call_that_lost_its_tags_still_counts(effects):
    reply = qwen(action="key", keys=["alt", "tab"]).replace("<tool_call>", "📐")
    assert effects("qwen2.5-vl", reply) == ["hotkey('alt', 'tab')"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "left_click", "coordinate": [1]},
        {"action": "left_click", "coordinate": [[1, 2], [3, 4]]},
        {"action": "left_click", "coordinate": [float("nan"), 1]},
        {"action": "left_click", "coordinate": ["__import__('os')", 1]},
        {"action": "left_click", "position": [5, 7]},
        {"action": "left_click", "coordinate": [5, 7], "button": "right"},
        {"action": "left_click", "coordinate": [5, 7], "clicks": 2},
        {"action": "left_click", "coordinate": [5, 7], "text": "ctrl+shfit"},
        {"action": "left_click", "coordinate": [5, 7], "start_coordinate": [1, 2]},
        {"action": "left_click_drag", "coordinate": [1, 2, 5, 7]},
        {"action": "left_click_drag", "start_coordinate": [1, 2]},
        {"action": "left_click_drag", "coordinate": [1, 2], "to_coordinate": [5, 7]},
        {"action": "left_click_drag", "startCoordinate": [1, 2], "coordinate": [5, 7]},
        {"action": "scroll", "pixels": 3, "direction": "in"},
        {"action": "key", "keys": ["down"], "repeat": 3},
        {"action": "mouse_move"},
        {"action": "scroll"},
        {"action": "scroll", "pixels": float("inf")},
        {"action": "key", "keys": []},
        {"action": "key", "keys": [None]},
        {"action": "type"},
        {"action": "python", "code": "1"},
        {"action": "swipe"},
    ],
)
def test_an_action_that_cannot_be_done_is_unparseable(effects, arguments):
    with pytest.raises(Unparseable):
        effects("qwen3-vl", qwen(**arguments))
