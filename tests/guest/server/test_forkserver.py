import pytest

from tests.support.desktops import bash, gui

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
