import pytest

from deskfarm.actions.classifier.cells import cell_kind
from deskfarm.actions.reply_protocol import gui_command


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("import pyautogui\nfor n in range(3):\n    pyautogui.press('tab')", "gui"),
        ("pyautogui.click(1, 2)\ntime.sleep(1)\nscreenshot()", "gui"),
        ("screenshot()", "gui"),
        ("import os\npyautogui.double_click(1, 2", "gui"),
        ("time.sleep(2)", "control"),
        ("%%bash\nsleep 2", "control"),
        ("time.sleep(2)\nprint(defined_earlier)", "cli"),
        (f"%%bash\n{gui_command('pyautogui.click(1, 2)')}", "gui"),
        ("pyautogui.click(1, 2)\ndefined_earlier()", "mixed"),
        ("pyautogui.write(open('a').read())", "mixed"),
        ("gui.click(*gui.locate('OK'))", "mixed"),
        ("print(open('a').read())\nscreenshot()", "cli"),
        ("x = 1  # pyautogui.click(1, 2)", "cli"),
        ("%%bash\nls", "cli"),
        ("def (\0", "cli"),
    ],
)
def test_a_cell_is_gui_only_if_all_that_it_uses_is_known(cell, kind):
    assert cell_kind(cell) == kind


def test_upstream_s_rule_goes_by_the_word():
    assert cell_kind("x = 1  # pyautogui", "upstream") == "gui"
