import pytest

from tests.support.desktops import gui

WATCH = """
import os, threading, time
from Xlib import X, display

x = display.Display()
events = X.ButtonPressMask | X.ButtonReleaseMask | X.ExposureMask
window = x.screen().root.create_window(0, 0, 400, 400, 0, 0, event_mask=events)
window.map()
x.next_event()
middle = x.screen().root.translate_coords(window, 200, 200)
pyautogui.moveTo(middle.x, middle.y)
"""
REPORT = """
heard = ""
while (event := x.next_event()).type != X.ButtonRelease or event.detail != 2:
    heard += {X.ButtonPress: "v", X.ButtonRelease: "^", X.MotionNotify: "m"}.get(event.type, "")
print(heard[:-1], end="")
"""


def heard(desktop, code):
    """The presses (v), releases (^) and motions (m) that a window gets, until a middle click."""
    action = gui(f"{WATCH}\n{code}\npyautogui.middleClick()\n{REPORT}")
    return desktop.run(action, screenshot=False).completed.output


@pytest.mark.parametrize("button", ["left", "right"])
def test_no_click_is_lost_while_the_window_manager_is_behind(shared_desktop, button):
    code = f"""
os.system("pkill -STOP openbox")
resume = threading.Timer(0.5, os.system, ["pkill -CONT openbox"])
resume.start()
pyautogui.click(button="{button}")
pyautogui.mouseDown(button="{button}")
resume.join()
time.sleep(0.2)
pyautogui.mouseUp(button="{button}")
"""
    assert heard(shared_desktop, code) == "v^v^"


def test_a_click_ends_though_the_window_manager_never_answers(shared_desktop):
    action = gui("import os; os.system('pkill -STOP openbox'); pyautogui.click(900, 500)")
    try:
        assert shared_desktop.run(action, screenshot=False).completed.exit_code == 0
    finally:
        shared_desktop.execute("pkill -CONT openbox")


def test_no_two_presses_have_the_same_time(shared_desktop):
    code = """
pyautogui.click(clicks=200)
events = (x.next_event() for _ in iter(int, 1))
presses = (event.time for event in events if event.type == X.ButtonPress)
print(len({next(presses) for _ in range(200)}), end="")
"""
    assert shared_desktop.run(gui(WATCH + code), screenshot=False).completed.output == "200"


@pytest.mark.parametrize(("between", "expected"), [("", "v^"), ("pyautogui.move(5, 0)", "vm^")])
def test_a_held_button_reports_motion_only_if_the_pointer_moves(shared_desktop, between, expected):
    code = f"""
window.change_attributes(event_mask=events | X.Button1MotionMask)
x.sync()
pyautogui.mouseDown()
time.sleep(0.2)
{between}
pyautogui.mouseUp()
"""
    assert heard(shared_desktop, code) == expected
