import pytest

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.agents.actions import to_action
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.rules import ModeGate

CALLS = {
    "gui": {"action": "bash", "command": gui_command("pyautogui.click(1, 2)")},
    "cli": {"action": "bash", "command": "ls # pyautogui"},
    "mixed": {"action": "bash", "command": gui_command("import os\nos.remove('a')")},
    "sleep": {"action": "bash", "command": "sleep 1"},
    "wait": {"action": "wait", "time": "1"},
    "answer": {"action": "answer", "text": "7"},
    "terminate": {"action": "terminate", "status": "failure"},
}


def refusals(**fields):
    spec = AgentSpec(**fields)
    verdicts = {name: ModeGate(spec).check(to_action(call, spec)) for name, call in CALLS.items()}
    return {name: refusal for name, refusal in verdicts.items() if refusal is not None}


@pytest.mark.parametrize(
    ("mode", "refused"), [("hybrid", set()), ("gui", {"cli", "mixed"}), ("cli", {"gui", "mixed"})]
)
def test_a_mode_refuses_what_lies_outside_it_and_nothing_else(mode, refused):
    assert refusals(mode=mode).keys() == refused


def test_a_refusal_names_what_to_take_out():
    assert "`os`" in refusals(mode="gui")["mixed"]
    assert "without pyautogui" in refusals(mode="cli")["gui"]


def test_under_upstreams_rule_a_comment_gets_past_the_gate():
    assert refusals(mode="gui", kind_rule="upstream").keys() == {"sleep"}
