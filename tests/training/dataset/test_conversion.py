import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.actions.reply_protocol import GRID, gui_command
from deskfarm.guest.input.grid import to_pixel
from deskfarm.training.dataset.conversion import (
    UnusableTrajectory,
    from_computer_13,
    to_grid_command,
)

SCREEN = (1920, 1080)


@pytest.mark.parametrize(
    ("pixels", "grid"),
    [
        ("click(960, 270)", "click(500, 250)"),
        ("click(y=270, x=960, clicks=2)", "click(y=250, x=500, clicks=2)"),
        ("doubleClick((960, 270))", "doubleClick((500, 250))"),
        ("dragTo(1920.0, 5000, 1.5)", "dragTo(999, 999, 1.5)"),
        ("moveRel(-192, 108)", "moveRel(-100, 100)"),
        ("scroll(-500, 960, 270)", "scroll(-500, 500, 250)"),
        ("moveTo(None, 270)", "moveTo(None, 250)"),
        ("write('click(960, 270)')", "write('click(960, 270)')"),
    ],
)
def test_coordinates_go_on_the_grid_and_nothing_else_changes(pixels, grid):
    assert to_grid_command(f"pyautogui.{pixels}", SCREEN) == gui_command(f"pyautogui.{grid}")


@given(st.integers(0, 1919), st.integers(0, 1079))
def test_a_converted_click_lands_within_a_pixel(x, y):
    command = to_grid_command(f"pyautogui.click({x}, {y})", SCREEN)
    point = map(int, re.search(r"\((\d+), (\d+)\)", command).groups())
    landed = [to_pixel(value, size, GRID) for value, size in zip(point, SCREEN, strict=True)]
    assert landed == pytest.approx([x, y], abs=1)


@pytest.mark.parametrize(
    "prose",
    [
        "'''\nThought:\nThe gear.\n'''",
        "# The gear.",
        "thought = 'The gear.'",
        "print('The gear.')",
        "f'The gear, {0}.'",
    ],
)
def test_a_thought_is_no_part_of_the_command_wherever_it_stands(prose):
    code = "{0}\nfor _ in range(2):\n    {0}\n    pyautogui.press('a')\n{0}"
    plain = "for _ in range(2):\n    pyautogui.press('a')"
    assert to_grid_command(code.format(prose), SCREEN) == gui_command(plain)
    assert to_grid_command(f"import pyautogui\n{prose}", SCREEN) is None


def test_text_that_is_typed_is_no_thought():
    code = "text = 'The gear.'\npyautogui.write(text)"
    assert to_grid_command(code, SCREEN) == gui_command(code)


def test_time_is_imported_as_osworld_does_it():
    assert "import time\n" in to_grid_command("pyautogui.click(); time.sleep(1)", SCREEN)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("x = 5\npyautogui.click(x, 5)", "computes"),
        ("pyautogui.click(*[5, 5])", "computes"),
        ("pyautogui.click('button.png')", "computes"),
        ("import pyautogui as pg\npg.click(5, 5)", "another name"),
        ("from pyautogui import click\nclick(5, 5)", "another name"),
        ("press = pyautogui.click\npress(5, 5)", "another name"),
        ("import os\nos.system('ls')", "more than"),
        ("pyautogui.click(x=0.53, y=0.2)", "fractions"),
        ("click the button", "not Python"),
    ],
)
def test_code_that_would_be_converted_wrongly_is_refused(code, why):
    with pytest.raises(UnusableTrajectory, match=why):
        to_grid_command(code, SCREEN)


@pytest.mark.parametrize(
    ("kind", "parameters", "code"),
    [
        ("CLICK", {"x": 9, "y": 8, "num_clicks": 2}, "pyautogui.click(x=9, y=8, clicks=2)"),
        ("TYPING", {"text": "it's"}, 'pyautogui.write("it\'s")'),
        ("HOTKEY", {"keys": ["ctrl", "s"]}, "pyautogui.hotkey('ctrl', 's')"),
        ("SCROLL", {"dx": 0, "dy": -3}, "pyautogui.scroll(-3)"),
        ("DRAG_TO", {"x": 9, "y": 8}, "pyautogui.dragTo(9, 8, duration=1.0)"),
    ],
)
def test_structured_actions_become_pyautogui(kind, parameters, code):
    assert from_computer_13({"action_type": kind, "parameters": parameters}) == code
    assert from_computer_13({"action_type": kind, **parameters}) == code
