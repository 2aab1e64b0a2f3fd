import pytest

from tests.support.desktops import bash, eventually, gui, output_of

SCRIPTS = [
    "import sys; print('é', __name__, sys.path[0] == ''); print('bad', file=sys.stderr)",
    "raise SystemExit(3)",
    "raise SystemExit('why')",
    "def f(): 1 / 0\nf()",
    "pyautogui.click(",
    "out = open('/dev/stdout', 'w'); out.write('never closed')",
    "import atexit, threading as t; atexit.register(print, 2); t.Timer(0.1, print, [1]).start()",
    "import os; os.system('pwd'); os.kill(os.getpid(), 9)",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_forked_script_behaves_as_in_a_new_python(shared_desktop, script):
    forked = shared_desktop.run(gui(script), screenshot=False)
    fresh = shared_desktop.run(bash(f"exec {gui(script).command}"), screenshot=False)
    assert forked == fresh


def test_a_gui_script_is_forked_and_leaves_nothing_for_the_next(shared_desktop):
    script = "import os; print(open(f'/proc/{os.getppid()}/cmdline').read()); pyautogui.PAUSE = 9"
    assert "forkserver" in shared_desktop.run(gui(script)).completed.output
    assert shared_desktop.run(gui("print(pyautogui.PAUSE)")).completed.output == "0.1\n"


def forks(desktop):
    return desktop.execute("pgrep -f forkserver").output.split()[1:]


def test_gestures_share_a_fork_which_the_next_script_finds_as_new(shared_desktop):
    on_grid = gui("pyautogui.moveTo(500, 500)", grid=1000)
    shared_desktop.run(on_grid, screenshot=False)
    (fork,) = forks(shared_desktop)
    shared_desktop.run(gui("pyautogui.moveTo(30, 40)"), screenshot=False)
    script = "import os; print(os.getpid(), pyautogui.PAUSE, *pyautogui.position())"
    assert shared_desktop.run(gui(script)).completed.output == f"{fork} 0.1 30 40\n"
    assert not forks(shared_desktop)


@pytest.mark.parametrize("script", ["pyautogui.press('nokey')", *SCRIPTS])
def test_a_script_after_gestures_behaves_as_in_a_new_python(shared_desktop, script):
    fresh = shared_desktop.run(bash(f"exec {gui(script).command}"), screenshot=False)
    shared_desktop.run(gui("pyautogui.moveTo(9, 9)"), screenshot=False)
    forked = shared_desktop.run(gui(script), screenshot=False)
    assert forked.completed.exit_code == fresh.completed.exit_code
    assert forked.completed.output == fresh.completed.output
    assert forked.completed.stderr.splitlines()[-1:] == fresh.completed.stderr.splitlines()[-1:]


def test_a_gesture_arrives_after_the_waiting_fork_was_killed(shared_desktop):
    shared_desktop.run(gui("pyautogui.moveTo(9, 9)"), screenshot=False)
    output_of(shared_desktop, f"kill -9 {forks(shared_desktop)[0]}")
    eventually(lambda: not forks(shared_desktop))
    assert shared_desktop.run(gui("pyautogui.moveTo(70, 80)")).completed.exit_code == 0
    assert output_of(shared_desktop, "xdotool getmouselocation").startswith("x:70 y:80 ")
    assert forks(shared_desktop)


def test_gestures_that_run_out_of_time_are_stopped(shared_desktop):
    slow = gui("import time; time.sleep(60)", time_limit=0.3)
    assert shared_desktop.run(slow, screenshot=False).completed.timed_out
    eventually(lambda: not forks(shared_desktop))
    assert shared_desktop.run(gui("pyautogui.moveTo(9, 9)")).completed.exit_code == 0
