import ast

import pytest

from deskfarm.guest.server.gestures import is_only_gestures


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("import pyautogui, time\npyautogui.click(1, y=2)\ntime.sleep(0.5)", True),
        ("pyautogui.scroll(-5); pyautogui.press(['a', 'b']); pyautogui.write('a\\n')", True),
        ("pyautogui.write('\\u00e9')", False),
        ("pyautogui.press(['é'])", False),
        ("pyautogui.PAUSE = 0", False),
        ("pyautogui.screenshot()", False),
        ("pyautogui.click(print(1))", False),
        ("pyautogui.click(x=print(1))", False),
        ("import os", False),
        ("import time as pyautogui", False),
    ],
)
def test_only_literal_gestures_may_share_a_process(script, verdict):
    assert is_only_gestures(ast.parse(script)) == verdict
