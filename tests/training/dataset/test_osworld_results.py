import json
from pathlib import Path

import pytest

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.training.dataset.conversion import UnusableTrajectory
from deskfarm.training.dataset.osworld_results import read_result, result_folders
from deskfarm.training.dataset.rows import rows_of, with_screenshots_for
from tests.support.trajectories import png, task, write_result

CLICK = "pyautogui.click(400, 150)"
SIZE = (800, 600)


def read(folder):
    return read_result(folder, task(), DesktopSpec())


def test_a_result_is_read_at_the_size_of_its_screenshots(tmp_path):
    said = {"response": "Thought: hm.\nAction: Open the menu.\n```python\n...```"}
    found = read(write_result(tmp_path, [(CLICK, said), "WAIT", "DONE"], size=SIZE))
    assert (found.kind, found.desktop.width, found.desktop.height) == ("gui", *SIZE)
    assert found.steps[0].actions[0].command == gui_command("pyautogui.click(500, 250)")
    assert [step.sentence for step in found.steps] == [
        "Open the menu.",
        "Wait.",
        "The task is done.",
    ]
    assert [step.actions[0].name for step in found.steps] == ["bash", "wait", "terminate"]


def test_another_harness_s_coordinates_never_become_a_sentence(tmp_path):
    said = {"response": "Action: click(start_box='(400,150)')"}
    assert read(write_result(tmp_path, [(CLICK, said)], size=SIZE)).steps[0].sentence == "Click."


def test_the_rows_keep_a_teacher_s_gesture_and_not_its_thought(tmp_path):
    case = json.loads((Path(__file__).parents[1] / "cases" / "11-thought-in-rows.json").read_text())
    steps = [(step["action"], {"response": step["response"]}) for step in case["steps"]]
    shown = with_screenshots_for(AgentSpec(), read(write_result(tmp_path, steps)))
    rows = [row.model_dump_json() for row in rows_of(shown, AgentSpec(), Path.read_bytes, tmp_path)]
    assert len(rows) == 2 and case["right"]["present"] in rows[0]
    assert case["right"]["absent"] not in "".join(rows)


@pytest.mark.parametrize(
    ("action", "response", "sentence"),
    [
        (CLICK, "<think>\nAction: Delete it all\n</think>\nAction: Open it.", "Open it."),
        (CLICK, "# My plan\nAction: Delete it all\nNo.\nAction: click(1, 2)", "Click."),
        (f"'''\n# A thought\nAction: A draft\n'''\n{CLICK}", "", "Click."),
        ("pyautogui.write('''\n# A heading\n''')", "", "Type the text."),
        (f"# Open it.\n{CLICK}", "", "Open it."),
    ],
)
def test_a_sentence_is_never_taken_from_a_thought_or_from_typed_text(
    tmp_path, action, response, sentence
):
    folder = write_result(tmp_path, [(action, {"response": response})], size=SIZE)
    assert read(folder).steps[0].sentence == sentence


def test_the_actions_of_one_reply_are_one_step_which_ends_on_its_last_screenshot(tmp_path):
    [step] = read(write_result(tmp_path, [CLICK, (CLICK, {"step_num": 1})], size=SIZE)).steps
    assert len(step.actions) == 2
    assert step.screen.read_bytes() == png(2, SIZE)


def test_only_the_last_try_in_a_file_counts(tmp_path):
    write_result(tmp_path, [CLICK, CLICK, "FAIL"], size=SIZE)
    assert len(read(write_result(tmp_path, [CLICK, "DONE"], size=SIZE)).steps) == 2


def test_without_a_first_screenshot_rows_start_after_the_first_action(tmp_path):
    write_result(tmp_path, [CLICK, "WAIT", "DONE"], size=SIZE)
    shown = with_screenshots_for(AgentSpec(), read(tmp_path))
    assert (shown.first_screen.read_bytes(), len(shown.steps)) == (png(1, SIZE), 2)
    (tmp_path / "step_0.png").write_bytes(png(0, SIZE))
    assert len(with_screenshots_for(AgentSpec(), read(tmp_path)).steps) == 3


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("result.txt", "0.5\n", "did not succeed"),
        ("result.txt", "", "did not succeed"),
        ("traj.jsonl", '{"step_num": 1, "act', "damaged"),
        ("step_1_20250101@000001.png", "", "not a whole PNG"),
    ],
)
def test_a_failed_or_damaged_result_is_left_out_with_its_cause(tmp_path, name, content, why):
    (write_result(tmp_path, [CLICK], size=SIZE) / name).write_text(content)
    with pytest.raises(UnusableTrajectory, match=why):
        read(tmp_path)


def test_results_of_other_tasks_are_refused(tmp_path):
    write_result(tmp_path / "chrome" / "b", [CLICK], size=SIZE)
    with pytest.raises(BadInput, match=r"tasks\.path"):
        result_folders(tmp_path, [task("a")])
