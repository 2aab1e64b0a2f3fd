"""Replies as real models and servers write them, and the X events that each must lead to.

Each file in `replies/` is model-written, after a fault that was reported on another project.
"""

import json
from pathlib import Path

import pytest

from tests.support import events
from tests.support.formats import block, click, finish, qwen, qwen_xml
from tests.support.model import Fault, Say, by_turn, done, gui, python

CASES = sorted((Path(__file__).parent / "replies").glob("*.json"))


@pytest.fixture
def watch(play):
    """Plays a script, and gives the episode, the events that arrived, and the model."""

    def watch(script, **agent):
        task = {"setup": events.START, "reward": events.REPORT}
        played = play(script, task=task, agent=agent)
        episode = played.episode()
        assert (episode.status, episode.attempts) == ("scored", 1), episode.error
        [attempt] = played.run.attempts(episode.id)
        return episode, events.events_in(attempt.grade.output), played.model

    return watch


def item(reply):
    return reply if isinstance(reply, str) else Fault(reply["status"], body=reply["body"])


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_each_case_gives_its_right_result(watch, path):
    case = json.loads(path.read_text())
    first = [item(case["first"])] if "first" in case else []
    in_turn = by_turn(*map(item, case["replies"]), finish(case["agent"]))

    episode, arrived, _ = watch(
        lambda request: first.pop() if first else in_turn(request), kind=case["agent"], mode="gui"
    )

    assert arrived in case["right"]["events"]
    assert (episode.stop_reason, episode.slips) == (case["right"].get("stop_reason", "done"), 0)


def test_modifiers_directions_and_signs_arrive_and_an_unknown_key_presses_nothing(watch):
    at = {"coordinate": [500, 500]}
    script = [
        qwen_xml(action="left_click", keys='["Shift_L"]', **at),
        qwen(action="scroll", direction="down", pixels=1, text="ctrl", **at),
        qwen(action="key", keys=["ctrl", "Bogus"]),
        qwen(action="key", text="ctrl+plus") + qwen(action="key", keys=["A"]),
        qwen(action="key", keys=["Super_L", "bracketleft"]) + qwen(action="key", keys="Prior"),
        done(),
    ]
    episode, arrived, model = watch(script, kind="qwen3.5", mode="gui")
    assert arrived.split() == [
        *("shift+down1@50,50", "shift+up1@50,50", "ctrl+down5@50,50", "ctrl+up5@50,50"),
        *("ctrl+shift+equal", "shift+a", "win+bracketleft", "Page_Up"),
    ]
    assert episode.slips == 1 and "there is no key 'Bogus'" in model.requests[3].last_text


@pytest.mark.parametrize(
    ("write", "agent"),
    [
        (gui, {}),
        (block, {"kind": "pyautogui", "mode": "gui"}),
        (lambda code: python(f"import pyautogui\n{code}"), {"mode": "code"}),
    ],
    ids=["ours", "pyautogui", "code"],
)
def test_a_models_own_pyautogui_takes_x11s_names_and_fails_on_an_unknown_key(watch, write, agent):
    codes = [
        "pyautogui.hotkey('Control_L', 'minus'); pyautogui.press('Page_Down')",
        "pyautogui.hotkey('ctrl', 'bogus', 'a')",
        "pyautogui.press('b')",
    ]
    _, arrived, model = watch([*map(write, codes), finish(agent.get("kind", ""))], **agent)
    assert arrived == "ctrl+minus Page_Down b"
    assert "there is no key 'bogus'" in model.requests[2].last_text


def test_a_cut_reply_runs_nothing_even_where_a_bracket_would_mend_it(watch):
    cut = Say(click("ui-tars", 900, 900)[:-1], finish_reason="length")
    script = [cut, click("ui-tars", 250, 250), finish("ui-tars")]
    episode, arrived, model = watch(script, kind="ui-tars", mode="gui")
    assert arrived == "down1@25,25 up1@25,25"
    step = episode.steps[0]
    assert (step.reply.finish_reason, step.actions) == ("length", [])
    assert "cut short" in step.slip and step.slip in model.requests[1].last_text
