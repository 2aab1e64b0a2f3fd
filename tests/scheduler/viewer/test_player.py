import io
import re

import PIL.Image
import pytest
from playwright.sync_api import expect

from deskfarm.core.actions import ActionRecord, ToolUse
from deskfarm.core.records import Step
from deskfarm.core.task import Grade
from deskfarm.osworld.host import commands
from tests.support.desktops import eventually
from tests.support.farm import running_farm
from tests.support.viewer import StoredRun, shell_step

pytestmark = pytest.mark.desktop

CHART = "/runs/modes-hybrid/chart.0"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Shared by the tests that store something of their own, each under its own name."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


def colour_of(locator):
    picture = PIL.Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    return picture.getpixel((picture.width * 3 // 4, picture.height // 4))


def place_of(mark, tab):
    expect(mark).to_be_attached()
    screen, spot = tab.locator(".screen img").bounding_box(), mark.bounding_box()
    across, down = spot["x"] - screen["x"], spot["y"] - screen["y"]
    return pytest.approx((across / screen["width"], down / screen["height"]), abs=0.003)


def test_each_step_is_drawn_on_the_screen_that_came_before_it(visit):
    tab = visit(CHART)
    current = tab.locator(".steps .current")
    expect(current).to_contain_text("Open the menu.")
    assert place_of(tab.locator(".mark.click"), tab) == (0.25, 0.75)
    assert colour_of(tab.locator(".screen")) == (255, 0, 0)

    tab.keyboard.press("ArrowRight")
    expect(current.locator(".command")).to_have_text("ls Documents")
    expect(current.locator(".output")).to_have_text("sales.xlsx")
    expect(current).to_contain_text("approved by alice, 5 Jan 2026, 12:00:00")
    expect(tab.locator(".mark")).to_have_count(0)
    assert colour_of(tab.locator(".screen")) == (0, 255, 0)

    tab.keyboard.press("j")
    assert place_of(tab.locator(".mark.from"), tab) == (0.25, 0.75)
    assert place_of(tab.locator(".mark.drag"), tab) == (0.5, 0.5)
    expect(tab.locator(".mark.scroll")).to_contain_text("scroll ↓ 3")

    tab.keyboard.press("End")
    expect(current.locator(".checkpoints li")).to_have_text(["✓drawn", "✓titled"])


def test_a_link_leads_back_to_the_same_step_and_its_exact_prompt(visit):
    tab = visit(f"{CHART}?step=2")
    expect(tab.locator(".steps .current")).to_contain_text("List the files.")
    tab.keyboard.press("k")
    tab.get_by_role("tab", name="Prompt").click()
    expect(tab).to_have_url(re.compile(r"chart\.0\?step=1&tab=prompt$"))
    tab.reload()
    expect(tab.locator(".message pre")).to_have_text(
        ["Here is the screen.", "I will open the menu."]
    )
    eventually(lambda: colour_of(tab.locator(".message img")) == (255, 0, 0))


def test_a_cell_is_shown_with_its_tools_its_images_and_what_they_asked_the_model(visit, farm):
    run = StoredRun(farm.store, "code", {"a": "os"}, agent={"mode": "code", "interface": "seed"})
    red, blue = map(run.screenshot, ("red", "blue"))
    cell = ActionRecord(
        name="python",
        kind="cli",
        command="gui.locate('<b>it</b>')",
        output="(3, 4)",
        tools={"gui.locate": ToolUse(calls=2, errors=1)},
        images=[blue],
        notice="The kernel ended.",
    )
    asked = run.call("Where?", red, "Top left.").model_copy(update={"purpose": "tool"})
    step = Step(calls=[run.call("Go.", red, "Find it."), asked], actions=[cell], screenshot=red)
    run.end("a.0", 1, run.attempt("a.0", [step], first_screenshot=red))

    tab = visit("/runs/code/a.0", farm)
    current = tab.locator(".steps .current")
    expect(current.locator(".command")).to_have_text(cell.command)
    expect(current.locator(".output")).to_have_text("(3, 4)")
    expect(current.locator(".tools")).to_have_text("gui.locate ×2, 1 error")
    expect(current).to_contain_text("The kernel ended.")
    expect(current.locator("details")).to_contain_text("asked by a toolTop left.")
    eventually(lambda: colour_of(current.locator(".attached img")) == (0, 0, 255))
    tab.goto(f"{farm.url}/#/runs/code")
    expect(tab.locator(".charts")).to_contain_text("gui.locate")


def test_a_slip_and_a_reply_that_was_cut_short_are_shown(visit, farm):
    run = StoredRun(farm.store, "slips", {"a": "os"})
    red = run.screenshot("red")
    cut = run.call("Go.", red, "<tool_ca").model_copy(update={"finish_reason": "length"})
    steps = [
        Step(calls=[run.call("Go.", red, "Hello!")], slip="It held no call."),
        Step(calls=[cut], slip="It was too long."),
        *(shell_step("Look.", "ls") for _ in range(2)),
    ]
    run.end("a.0", 1, run.attempt("a.0", steps, first_screenshot=red))

    tab = visit("/runs/slips/a.0", farm)
    expect(tab.locator(".steps .line .bad")).to_have_text(["slip", "cut short"])
    expect(tab.locator(".steps .current pre")).to_have_text(["Hello!", "It held no call."])
    tab.keyboard.press("j")
    expect(tab.locator(".steps .current")).to_contain_text("The server cut a reply short")
    tab.keyboard.press("u")
    expect(tab.locator(".tiles")).to_contain_text("Slips50.0%2 steps lost")


def test_a_scripts_step_is_listed_by_its_own_code(visit):
    step = {"actions": [{"command": commands.pyautogui("pyautogui.click(10, 20)")}]}
    summary = "async (step) => (await import('/viewer/step.js')).summaryOf(step)"
    assert visit(CHART).evaluate(summary, step) == "pyautogui.click(10, 20)"


def test_playing_runs_to_the_end_and_stops(visit):
    tab = visit(f"{CHART}?step=3")
    expect(tab.locator(".steps .current")).to_contain_text("Pull it.")
    tab.keyboard.press(" ")
    expect(tab.locator(".steps .current")).to_contain_text("The end")
    expect(tab.get_by_role("button", name="Play")).to_be_visible()


def test_a_failed_episode_shows_every_attempt_and_why_each_failed(visit):
    tab = visit("/runs/modes-gui/upload.0")
    panel = tab.get_by_role("tabpanel")
    expect(tab.locator(".headline .badge")).to_have_text("Failed")
    expect(panel).to_contain_text("grader: it crashed")
    tab.keyboard.press("3")
    expect(panel).to_have_text("Wrote rota.csv")
    tab.keyboard.press("4")
    tab.get_by_role("button", name="Attempt 1", exact=True).click()
    expect(tab.locator(".steps .current")).to_contain_text("killed by signal 9")
    expect(tab.locator(".headline")).to_contain_text("attempt 1 of 2")


def test_a_partial_score_shows_the_graders_output_and_the_checkpoint_missed(visit):
    panel = visit("/runs/modes-gui/chart.0").get_by_role("tabpanel")
    expect(panel).to_contain_text("The agent ran out of steps.")
    expect(panel).to_contain_text("No title.")
    expect(panel.locator(".checkpoints li")).to_have_text(["✓drawn", "✕titled"])


def test_two_episodes_step_together_or_apart(visit):
    tab = visit(CHART)
    tab.get_by_text("Compare with").click()
    tab.get_by_role("link", name="This task in modes-gui").click()
    texts = tab.locator(".side-by-side .current .step-text")
    expect(texts).to_have_text(["Open the menu.", "Try 1."])
    tab.keyboard.press("ArrowRight")
    expect(texts).to_have_text(["List the files.", "Try 2."])
    tab.keyboard.press(",")
    tab.reload()
    expect(texts).to_have_text(["List the files.", "Try 1."])


def test_text_from_a_model_a_task_or_a_desktop_stays_text(visit, farm):
    markup = '<img id="made" src="x"><b>bold</b>'
    run = StoredRun(farm.store, "odd", {"task": markup}, instruction=markup)
    call = run.call(markup, run.screenshot("red"), markup).model_copy(update={"reasoning": markup})
    step = shell_step(markup, "echo \x1b[31m \u202etxt.exe", output=markup, calls=[call])
    grade = Grade(score=0, checkpoints={markup: False}, output=markup)
    attempt = run.attempt("task.0", [step], grade=grade, setup_log=markup)
    run.end("task.0", 0, attempt, checkpoints=grade.checkpoints, stop_detail=markup)

    tab = visit("/runs/odd", farm)
    expect(tab.locator("td.ending")).to_contain_text(markup)
    expect(tab.locator(".charts")).to_contain_text(markup)
    expect(tab.locator("#made")).to_have_count(0)
    tab.locator("a.row").click()
    expect(tab.locator(".command")).to_have_text("echo ‹1B›[31m ‹202E›txt.exe")
    for place in (".instruction", ".current .step-text", ".output"):
        expect(tab.locator(place)).to_have_text(markup)
    for key in "321":
        tab.keyboard.press(key)
        expect(tab.get_by_role("tabpanel")).to_contain_text(markup)
        expect(tab.locator("#made")).to_have_count(0)


def test_a_damaged_attempt_says_so_and_does_not_pass_for_ungraded(farm, visit):
    run = StoredRun(farm.store, "hurt", {"a": "os"})
    run.end("a.0", 1, run.attempt("a.0"))
    farm.store.put(key := "runs/hurt/trajectories/a.0/attempt-1.pack", b"")
    page = visit("/runs/hurt/a.0", farm).locator("body")
    expect(page).to_contain_text(f"{key} is damaged")
    expect(page).not_to_contain_text("It has not been graded")
