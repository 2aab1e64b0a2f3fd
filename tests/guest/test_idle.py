import re

import pytest

from deskfarm.guest import idle
from tests.support.desktops import eventually, gui


class Desktop:
    """A clock, and a desktop that does each thing until a given time."""

    def __init__(self, monkeypatch, draws=0, computes=0, starves=0):
        self.now, self.draws = 0.0, draws
        monkeypatch.setattr(idle, "time", self)
        ticking = lambda: {7: int(min(self.now, computes) * 1e9 + self.now * 1e7)}  # noqa: E731
        monkeypatch.setattr(idle.processes, "cpu_times", ticking)
        monkeypatch.setattr(idle.processes, "any_has_work", lambda: self.now < starves)
        queued = lambda: {7: int(min(self.now, starves) * 1e9)}  # noqa: E731
        monkeypatch.setattr(idle.processes, "queued_times", queued)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def drew(self):
        return self.now < self.draws


@pytest.mark.parametrize("activity", ["draws", "computes", "starves"])
def test_settling_outlasts_any_activity_but_not_by_much(monkeypatch, activity):
    desktop = Desktop(monkeypatch, **{activity: 1.2})
    assert idle.wait(desktop.drew, cap=10)
    assert 1.2 <= desktop.now < 1.2 + idle.QUIET + 2 * idle.POLL


def test_the_x_server_is_rarely_asked_while_no_process_runs_but_has_the_last_word(monkeypatch):
    desktop, asked = Desktop(monkeypatch), []
    monkeypatch.setattr(idle.processes, "cpu_times", lambda: {7: 0})

    def drew_once_at_a_tenth_of_a_second():
        asked.append(desktop.now)
        return len(asked) > 1 and asked[-2] < 0.1 <= asked[-1]

    assert idle.wait(drew_once_at_a_tenth_of_a_second, cap=10)
    assert asked[-1] == desktop.now >= 0.1 + idle.QUIET
    assert len(asked) < desktop.now / idle.POLL / 3


def test_a_desktop_that_never_rests_is_given_up_at_the_cap(monkeypatch):
    desktop = Desktop(monkeypatch, draws=99)
    assert not idle.wait(desktop.drew, cap=2)
    assert desktop.now == pytest.approx(2, abs=2 * idle.POLL)


@pytest.mark.parametrize(("starves", "ends"), [(3, 5), (99, 6)])
def test_waiting_for_a_core_stretches_the_cap_but_not_for_ever(monkeypatch, starves, ends):
    desktop = Desktop(monkeypatch, draws=99, starves=starves)
    assert not idle.wait(desktop.drew, cap=2)
    assert desktop.now == pytest.approx(ends, abs=2 * idle.POLL)


def test_a_poll_that_was_held_up_is_not_a_quiet_spell(monkeypatch):
    desktop, stalls = Desktop(monkeypatch), [0, 1]
    assert idle.wait(lambda: desktop.sleep(stalls.pop(0) if stalls else 0), cap=10)
    assert desktop.now >= 1 + idle.QUIET - 2 * idle.POLL


@pytest.mark.parametrize(("starves", "ends"), [(0, 0), (1.2, 1.2), (99, idle.SHORT_TIMEOUT)])
def test_a_scripts_pause_lasts_until_applications_have_had_a_core(monkeypatch, starves, ends):
    desktop = Desktop(monkeypatch, starves=starves)
    assert idle.catch_up(lambda: None) == (starves < idle.SHORT_TIMEOUT)
    assert desktop.now == pytest.approx(ends, abs=idle.POLL)


def test_one_slow_start_does_not_shorten_the_next_wait():
    assert idle.cap_after(0) == idle.cap_after(1) > idle.cap_after(2)


def test_a_process_that_comes_or_goes_is_activity():
    assert idle.worked({7: 0}, {7: 0, 8: 0}) and idle.worked({7: 0, 8: 0}, {7: 0})


@pytest.mark.parametrize(
    ("code", "quiet"),
    [
        ("import pyautogui\npyautogui.doubleClick(x=1, y=2)\n", idle.BRIEF_QUIET),
        ("ls -l", idle.BRIEF_QUIET),
        ("pyautogui.click(1, 2); pyautogui.press('enter')", idle.QUIET),
        ("pyautogui.moveTo(1, 2)", idle.QUIET),
        ("xdotool key Return", idle.QUIET),
    ],
)
def test_keys_and_hovering_get_longer_than_clicks(code, quiet):
    assert idle.quiet_after(code, in_dialog=lambda: False) == quiet


@pytest.mark.parametrize(
    ("code", "quiet"), [("pyautogui.click(1, 2)", idle.QUIET), ("ls", idle.BRIEF_QUIET)]
)
def test_a_click_in_a_dialog_gets_as_long_as_a_key(code, quiet):
    assert idle.quiet_after(code, in_dialog=lambda: True) == quiet


def test_a_file_chooser_has_saved_when_the_click_on_its_button_returns(desktop):
    desktop.call("/setup/launch", {"command": ["mousepad"]})
    eventually(lambda: "Mousepad" in desktop.execute("wmctrl -l").output)
    desktop.run(gui("pyautogui.write('kept'); pyautogui.hotkey('ctrl', 's')"))
    eventually(lambda: "Save As" in desktop.execute("wmctrl -l").output)
    desktop.run(gui("pyautogui.hotkey('ctrl', 'a'); pyautogui.write('note.txt')"))
    geometry = desktop.execute("xwininfo -name 'Save As'").output
    x, y, width, height = map(int, re.findall(r"(?:Absolute.*|Width|Height): +(\d+)", geometry))
    desktop.run(gui(f"pyautogui.click({x + width - 45}, {y + height - 22})"), screenshot=False)
    assert desktop.execute("cat note.txt").output == "kept"


def test_a_document_is_saved_when_the_step_that_confirms_it_returns(desktop):
    desktop.execute(["python3", "-c", "import openpyxl; openpyxl.Workbook().save('sheet.xlsx')"])
    before = desktop.download("sheet.xlsx")
    desktop.call("/setup/open_file", {"path": "sheet.xlsx"})
    desktop.run(gui("pyautogui.hotkey('ctrl', 's')"))
    assert desktop.download("sheet.xlsx") == before
    desktop.run(gui("pyautogui.press('enter')"))
    assert desktop.download("sheet.xlsx") != before


def test_alt_tab_always_changes_the_window(desktop):
    for program in ("mousepad", "lxterminal"):
        desktop.call("/setup/launch", {"command": [program]})
    eventually(lambda: len(desktop.execute("wmctrl -l").output.splitlines()) == 4)
    desktop.observe()
    # On a busy host, the keys are then released before the window manager can react.
    desktop.execute(["sh", "-c", "renice 5 $(pgrep openbox)"])
    active = []
    for _ in range(6):
        desktop.run(gui("pyautogui.hotkey('alt', 'tab')"), screenshot=False)
        active.append(desktop.execute("xdotool getactivewindow").output)
    assert active == active[:2] * 3 and active[0] != active[1]
