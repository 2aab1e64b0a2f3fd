import pytest

from deskfarm.core.permissions import Decision
from deskfarm.core.task import Grade
from tests.support.farm import running_farm
from tests.support.viewer import NOON, StoredRun, gui_step, open_tab, running_chromium, shell_step


@pytest.fixture(scope="module")
def chromium():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    with open_tab(chromium) as page:
        yield page


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """A farm with a sweep of two runs, and a run of several pages."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        tasks = {"chart": "calc", "rename": "os", "upload": "chrome"}
        _hybrid(StoredRun(farm.store, "modes-hybrid", tasks, sweep="modes"))
        _gui(StoredRun(farm.store, "modes-gui", tasks, sweep="modes", agent={"mode": "gui"}))
        wide = StoredRun(farm.store, "wide", {"a": "calc", "b": "os"}, samples=60)
        for sample in range(60):
            wide.end(f"a.{sample}", 1, step_count=sample)
            wide.end(f"b.{sample}", 0, step_count=100 + sample, stop_reason="max_steps")
        yield farm


@pytest.fixture
def visit(stocked, tab):
    """Opens a page of the stocked farm, as the link of `deskfarm view` does."""

    def go(page, farm=stocked, user="alice"):
        tab.goto(farm.link(page, user))
        return tab

    return go


def _hybrid(run):
    red, green, blue = map(run.screenshot, ("red", "lime", "blue"))
    steps = [
        gui_step(
            "Open the menu.",
            "pyautogui.click(250, 750)",
            screenshot=green,
            calls=[run.call("Here is the screen.", red, "I will open the menu.")],
        ),
        shell_step(
            "List the files.",
            "ls Documents",
            output="sales.xlsx\n",
            screenshot=blue,
            decision=Decision(verdict="approved", by="alice", at=NOON, note="Only reads."),
        ),
        gui_step("Pull it.", "pyautogui.dragTo(500, 500); pyautogui.scroll(-3)", screenshot=red),
    ]
    grade = Grade(score=1, checkpoints={"drawn": True, "titled": True}, output="REWARD: 1")
    attempt = run.attempt("chart.0", steps, first_screenshot=red, grade=grade)
    run.end("chart.0", 1, attempt, checkpoints=grade.checkpoints)
    run.end("rename.0", 1)
    run.end("upload.0", 1)


def _gui(run):
    white = run.screenshot("white")
    steps = [gui_step(f"Try {n}.", "pyautogui.click(5, 5)", screenshot=white) for n in (1, 2)]
    grade = Grade(score=0.5, checkpoints={"drawn": True, "titled": False}, output="No title.")
    attempt = run.attempt("chart.0", steps, first_screenshot=white, grade=grade)
    run.end("chart.0", 0.5, attempt, checkpoints=grade.checkpoints, stop_reason="max_steps")
    run.end("rename.0", 1)
    run.attempt("upload.0", error="desktop: it vanished", desktop_exit="killed by signal 9")
    last = run.attempt("upload.0", error="grader: it crashed", setup_log="Wrote rota.csv")
    run.end("upload.0", None, last, error=last.error, attempts=2)
