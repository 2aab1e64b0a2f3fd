import pytest

from deskfarm.analysis.steps import purposes, tally
from deskfarm.core.actions import ActionRecord
from deskfarm.core.records import Step


def step(command, text="", **fields):
    kind = "gui" if "pyautogui" in command else "cli"
    fields = {"name": "bash", "kind": kind, "command": command, "exit_code": 0} | fields
    return Step(text=text, actions=[ActionRecord(**fields)])


@pytest.mark.parametrize(
    ("command", "text", "purpose"),
    [
        ("pyautogui.dragTo(5, 5)", "Check the chart.", "spatial"),
        ("pyautogui.write('42')", "", "edit"),
        ("pyautogui.click(5, 5)", "Open the Format menu.", "navigate"),
        ("pyautogui.hotkey('ctrl', 's')", "Save the sheet.", "edit"),
        ("sed -i s/a/b/ notes", "Look at this.", "edit"),
        ("python3 -c 'book.save(path)'", "", "edit"),
        ("echo total > out.txt", "", "edit"),
        ("cat notes 2>/dev/null", "", "navigate"),
        ("ls", "I will verify the result.", "verify"),
    ],
)
def test_a_step_s_purpose(command, text, purpose):
    assert list(purposes([step(command, text)])) == [purpose]


def test_steps_are_counted_by_what_ran():
    steps = [
        step("ls"),
        step("pyautogui.click(5, 5)"),
        step("rm -r ~", refusal="Refused."),
        step("pyautogui.write('x')"),
        step("grep x notes", exit_code=1),
        step("cat absent", exit_code=1, stderr="No such file"),
        Step(slip="The reply held no call."),
        step("success", name="terminate", kind="control"),
    ]
    assert tally(steps) == {
        "weight_version": None,
        "step_count": 8,
        "slips": 1,
        "executed_steps": 5,
        "cli_steps": 3,
        "failed_cli_steps": 1,
        "switches": 2,
        "purposes": {"navigate:cli": 1, "navigate:gui": 1, "edit:gui": 1, "verify:cli": 2},
        "tools": {},
    }
