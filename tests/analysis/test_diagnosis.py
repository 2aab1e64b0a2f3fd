"""Each letter of a script is one step, so that a case can be read at a glance."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.analysis.diagnosis import CAUSES, diagnosed, diagnosis_of
from deskfarm.analysis.steps import tally
from deskfarm.analysis.summary import report_on
from deskfarm.analysis.triage import Triage
from deskfarm.core.actions import ActionRecord
from deskfarm.core.model import digest_of
from deskfarm.core.origins import BranchPoint
from deskfarm.core.permissions import Decision
from deskfarm.core.records import Diagnosis, Step
from tests.support.results import made_up
from tests.support.viewer import gui_step, shell_step

DENIED = Decision(verdict="denied", by="rules[0]", at=datetime.now(UTC))
STOPS = {"done": "success", "gave_up": "failure"}


def screen(name):
    return digest_of(str(name).encode())


def step_for(letter, number):
    """`.` gets on, `s` slips, `r` is refused, `e` errs, `w` waits, and any other is that key."""
    if letter == "s":
        return Step(slip="It held no call.", screenshot=screen("same"))
    if letter == "r":
        return shell_step("Go.", "rm a", exit_code=None, refusal="No.", decision=DENIED)
    if letter == "e":
        return shell_step("Go.", f"tool-{number}", exit_code=127, stderr="not found")
    if letter == "w":
        return Step(actions=[ActionRecord(name="wait", kind="control")], screenshot=screen("same"))
    if letter == ".":
        return gui_step("Go.", f"pyautogui.click({number}, 9)", screenshot=screen(number))
    return gui_step(f"Try {number}.", f"pyautogui.press('{letter}')", screenshot=screen(letter))


def diagnose(steps, ending, score=0):
    if isinstance(steps, str):
        steps = [step_for(letter, number) for number, letter in enumerate(steps)]
    if ending in STOPS:
        stop = ActionRecord(name="terminate", kind="control", command=STOPS[ending])
        steps = [*steps, Step(actions=[stop])]
    _, [result] = made_up({"a": [score]}, stop_reason=ending, **tally(steps))
    found = diagnosed(result, steps).diagnosis
    return found and (found.cause, found.step)


@pytest.mark.parametrize(
    ("script", "ending", "cause", "step"),
    [
        ("..sssss", "unparseable", "slips", 3),
        (".s.sssss", "unparseable", "slips", 4),
        (".s.s.ss.", "max_steps", "slips", 2),
        ("......sss", "gave_up", "slips", 7),
        ("..xxxxx", "max_steps", "stuck", 3),
        ("........xxx", "max_steps", "stuck", 9),
        ("..xxx", "done", "stuck", 3),
        ("..xxx", "gave_up", "stuck", 3),
        (".xxxxxx..", "max_steps", "stuck", 2),
        ("..xyxyxy", "max_steps", "looping", 3),
        ("........xyzxyzxyzx", "max_steps", "looping", 9),
        (".r", "done", "refused", 2),
        (".r..", "gave_up", "refused", 2),
        (".rrrrrr", "max_steps", "refused", 2),
        ("r.r.r.r...", "max_steps", "out_of_steps", 10),
        ("........r.", "max_steps", "out_of_steps", 10),
        ("rrrrrr...", "done", "refused", 1),
        ("s....ssssss", "max_steps", "slips", 6),
        ("xxx....yyyyyyy", "max_steps", "stuck", 8),
        ("........xxxs", "max_steps", "stuck", 9),
        ("........xxxy", "gave_up", "stuck", 9),
        ("xxsxxsxxs", "max_steps", "stuck", 1),
        ("..www", "max_steps", "stuck", 3),
        ("r.rr.rr...", "max_steps", "refused", 1),
        ("....eee", "gave_up", "command_errors", 5),
        ("xxxxr", "gave_up", "stuck", 1),
        ("", "done", "false_success", 1),
        ("...", "done", "false_success", 4),
        ("...", "answered", "wrong_answer", 3),
        ("...", "gave_up", "gave_up", 4),
        (".....", "max_steps", "out_of_steps", 5),
        ("...", "max_seconds", "out_of_time", 3),
        ("...", "context_full", "context_full", 3),
        ("xxxx", "desktop_broken", "desktop_broken", 4),
        ("..r", "safety_check", "refused", 3),
        ("", "interface_broken", "interface_broken", None),
    ],
)
def test_each_kind_has_its_cause_and_the_step_where_it_began(script, ending, cause, step):
    assert diagnose(script, ending) == (cause, step)


@pytest.mark.parametrize(
    "script", ["s.", "..s", "ss..", "xxxx...", "..xx", "r..", "..e", "xyxy", ".www"]
)
def test_trouble_that_the_agent_got_past_or_met_once_is_not_the_cause(script):
    assert diagnose(script, "done") == ("false_success", len(script) + 1)


def repeated(code, screens, **fields):
    return [gui_step("Go.", code, screenshot=screen(each), **fields) for each in screens]


def test_one_action_is_stuck_only_once_the_screen_stops_changing():
    scroll = "pyautogui.scroll(-5)"
    assert diagnose(repeated(scroll, "abcdef"), "max_steps") == ("out_of_steps", 6)
    assert diagnose(repeated(scroll, "abcccc"), "max_steps") == ("stuck", 3)


def test_a_blinking_caret_and_a_new_comment_hide_no_repeat():
    assert diagnose(repeated("pyautogui.click(1, 1)", "aababb"), "max_steps") == ("stuck", 1)
    steps = [each for n in range(4) for each in repeated(f"# Try {n}\npyautogui.click()", "a")]
    assert diagnose(steps, "max_steps") == ("stuck", 1)


def test_clicks_a_few_pixels_apart_are_one_action_and_those_elsewhere_are_not():
    def clicks(*places):
        return [each for x in places for each in repeated(f"pyautogui.click({x}, 300)", "a")]

    assert diagnose(clicks(500, 502, 499, 501), "max_steps") == ("stuck", 1)
    assert diagnose(clicks(500, 520, 540, 560), "max_steps") == ("out_of_steps", 4)
    touches = [shell_step("Make it.", f"touch part{n}") for n in range(4)]
    assert diagnose(touches, "max_steps") == ("out_of_steps", 4)


def test_without_screenshots_the_output_tells_progress_from_repeating():
    polls = [shell_step("Wait.", "cat log", output=f"{n}%") for n in (10, 50, 90, 90, 90)]
    assert diagnose(polls[:3], "max_steps") == ("out_of_steps", 3)
    assert diagnose(polls, "max_steps") == ("stuck", 3)


ENDINGS = ["done", "gave_up", "max_steps", "max_seconds", "unparseable", "answered"]


@given(st.text(".srewxyz", min_size=1, max_size=25), st.sampled_from(ENDINGS))
def test_every_episode_that_fell_short_has_a_known_cause_at_one_of_its_steps(script, ending):
    cause, step = diagnose(script, ending, score=0.5)
    assert cause in CAUSES
    assert 1 <= step <= len(script) + (ending in STOPS)
    assert diagnose(script, ending, score=1) is None


def test_a_fault_of_the_farm_is_never_the_agents_and_a_cancelled_episode_has_no_cause():
    [group], [failed] = made_up({"a": [None]}, step_count=4)
    stuck = [step_for("x", number) for number in range(4)]
    assert diagnosed(failed, stuck).diagnosis == Diagnosis(cause="farm_fault", step=4)
    for result in (group.result("a.0", "cancelled"), group.result("a.0", "scored")):
        assert diagnosis_of(result) is None


def test_triage_and_the_report_agree_and_keep_branches_apart():
    groups, results = made_up({"b": [0, 0], "a": [1, 0], "c": [None, 0.5]}, step_count=2)
    point = BranchPoint(run="r", episode="t0.0", attempt="x", step=1)
    branch = results[0].model_copy(update={"id": "t9.0", "branch": point, "stop_reason": "gave_up"})
    report, triage = report_on([*results, branch], groups), Triage.of([*results, branch])
    assert report.causes == {"false_success": 4, "farm_fault": 1}
    assert report.causes == {group.cause: len(group.episodes) for group in triage.whole}
    examples = [each.episode for each in report.examples["false_success"]]
    assert examples == [each.result.id for each in triage.whole[0].examples]
    assert examples == ["t1.1", "t0.0", "t2.1"]
    assert report.branches.causes == {"gave_up": 1}
    assert ([group.cause for group in triage.branches], triage.judged) == (["gave_up"], 6)


def test_an_episode_that_failed_and_then_succeeded_on_a_retry_is_no_failure():
    (_, [failed]), (_, [scored]) = made_up({"a": [None]}), made_up({"a": [1]})
    triage = Triage.of([failed, scored])
    assert (triage.whole, triage.ended) == ([], 1)
