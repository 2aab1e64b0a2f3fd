import pytest

from deskfarm.training.dataset.folding import fold
from tests.support.trajectories import STOP, keys

OPEN = keys("pyautogui.hotkey('ctrl', 'alt', 't')", "Open a terminal.")
ENTER = keys("pyautogui.press('enter')")


def typed(text, say="Go on."):
    return keys(f"pyautogui.write({text!r}, interval=0.01)", say)


def folded(*steps):
    return [step.bash or step.gui or step.terminate for step in fold(steps)]


@pytest.mark.parametrize(
    "steps",
    [
        [OPEN, typed("touch a"), ENTER],
        [OPEN, typed("touch"), keys("pyautogui.press('space')"), typed("a\n")],
        [OPEN, typed("touch a\n"), typed("exit\n")],
        [OPEN, typed("touch a\n"), keys("pyautogui.hotkey('ctrl', 'd')")],
        [keys("pyautogui.click(40, 980)", "Launch the terminal."), typed("touch a\n")],
        [
            keys(
                "import time\npyautogui.hotkey('ctrl', 'alt', 't')\ntime.sleep(1)\n"
                "pyautogui.typewrite('touch a'); pyautogui.press('Return')"
            )
        ],
    ],
)
def test_opening_typing_and_enter_become_one_command(steps):
    assert folded(*steps, STOP) == ["touch a", "success"]


def test_the_steps_around_a_terminal_stay_as_they_were():
    before = keys("import time\npyautogui.click(1, 2)\ntime.sleep(1)")
    assert folded(before, OPEN, typed("ls\n"), keys("pyautogui.click(3, 4)"), typed("x\n")) == [
        "import time\npyautogui.click(1, 2)\ntime.sleep(1)",
        "ls",
        "pyautogui.click(3, 4)",
        "pyautogui.write('x\\n', interval=0.01)",
    ]


def test_later_commands_keep_the_folder_and_variables_of_earlier_ones():
    lines = ["cd 'My Files'\n", "export A=1 && ls\n", "pwd\n"]
    assert folded(OPEN, *map(typed, lines)) == [
        "cd 'My Files'\nexport A=1 && ls",
        "cd 'My Files'\nexport A=1\npwd",
    ]


def test_a_sentence_is_kept_unless_it_speaks_of_typing():
    steps = [OPEN, typed("ls", "List the files."), ENTER, typed("pwd\n", "Type pwd.")]
    assert [step.say for step in fold(steps)] == ["List the files.", "Run the command in a shell."]


@pytest.mark.parametrize(
    "steps",
    [
        [typed("=SUM(A1:A9)\n")],
        [OPEN, typed("touch a")],
        [OPEN, typed("cat Doc\t\n")],
        [OPEN, keys("pyautogui.press('up')"), ENTER],
        [OPEN, keys("pyautogui.write('a' * 3)"), ENTER],
    ],
)
def test_typing_that_is_no_whole_command_in_a_terminal_is_not_folded(steps):
    assert fold([*steps, STOP]) is None
