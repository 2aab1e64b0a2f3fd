"""From a run's page to what went wrong, to its step, and on to that step's desktop."""

import re

import pytest
from playwright.sync_api import expect

from deskfarm.core.records import Explanation
from tests.support.farm import write_task
from tests.support.hands import end
from tests.support.viewer import StoredRun, gui_step, shell_step

pytestmark = pytest.mark.desktop

MARKUP = '<img id="made" src="x"><b>bold</b>'


@pytest.fixture
def troubled(farm):
    run = StoredRun(farm.store, "troubled", {"a": "os", "b": "os", "c": "os", "d": "os"})
    red = run.screenshot("red")
    looks = [
        shell_step(f"Look {n}.", f"ls {n}", output=f"{MARKUP} {n}", screenshot=red) for n in (1, 2)
    ]
    clicks = [gui_step("Click.", "pyautogui.click(5, 5)", screenshot=red)] * 3
    for episode, steps in {"a.0": looks + clicks, "b.0": looks[:1] + clicks}.items():
        run.end(
            episode, 0, run.attempt(episode, steps, first_screenshot=red), stop_reason="max_steps"
        )
    run.end("c.0", 0, run.attempt("c.0", looks[:1]), stop_reason="gave_up")
    run.end("d.0", 1)
    return farm


def current_step(tab):
    return tab.locator(".steps .current .index")


def test_a_runs_page_groups_the_causes_and_each_leads_to_its_step(visit, troubled):
    tab = visit("/runs/troubled", troubled)
    card = tab.get_by_role("region", name="What went wrong")
    expect(card.get_by_role("heading")).to_contain_text("3 of 4 episodes")
    expect(card.locator("li .number")).to_have_text(["2 (50.0%)", "1 (25.0%)"])
    card.get_by_role("link", name="a.0, step 3").click()
    expect(current_step(tab)).to_have_text("3")
    expect(tab.locator(".steps .current .badge").first).to_have_text("stuck")
    tab.get_by_role("button", name="Next", exact=True).click()
    expect(tab.locator("h1")).to_have_text("b #0")
    expect(current_step(tab)).to_have_text("2")
    tab.keyboard.press("End")
    tab.get_by_role("button", name="stuck at step 2").click()
    expect(current_step(tab)).to_have_text("2")

    visit("/runs/troubled", troubled)
    card.get_by_role("button", name="gave up").click()
    expect(tab.locator("a.row")).to_have_text(["c"])


def test_a_run_with_no_failures_and_one_that_is_still_going_say_so(visit, farm, tmp_path):
    farm.client().submit(
        {"name": "fine", "samples": 2, "tasks": {"path": write_task(tmp_path / "a")}}
    )
    end(farm, "fine")
    card = visit("/runs/fine", farm).get_by_role("region", name="What went wrong")
    expect(card).to_contain_text("no failures in 1 episode so far, and the run is still going")
    end(farm, "fine")
    expect(card).to_have_text("What went wrong · no failures in 2 episodes")


def test_a_comparison_shows_how_the_causes_changed(visit, troubled):
    mended = StoredRun(troubled.store, "mended", dict.fromkeys("abcd", "os"))
    for episode, score in zip("abcd", (1, 1, 0, 0), strict=True):
        mended.end(f"{episode}.0", score, stop_reason="done" if score else "gave_up")
    tab = visit("/compare/troubled/mended", troubled)
    rows = tab.get_by_role("region", name="What went wrong").locator("tbody tr")
    expect(rows).to_have_text(["gave up1 (25.0%)2 (50.0%)+25.0", "stuck2 (50.0%)0 (0.0%)−50.0"])
    rows.last.get_by_role("link").click()
    expect(tab.locator("a.row")).to_have_text(["a", "b"])
    expect(tab.locator("a.row").first).to_be_in_viewport()


def test_a_judges_sentences_arrive_marked_as_a_models_and_stay_text(visit, troubled):
    tab = visit("/runs/troubled", troubled)
    expect(tab.locator("a.row")).to_have_count(4)
    sentences = {"a.0": f"It clicked {MARKUP}.", "b.0": f"It clicks {MARKUP}!", "c.0": "It left."}
    written = [Explanation(episode=id, model="judge-7b", sentence=s) for id, s in sentences.items()]
    troubled.client().run("troubled").add_explanations(written)
    card = tab.get_by_role("region", name="In a model's words")
    expect(card.get_by_role("heading")).to_contain_text(
        "judge-7b read 3 episodes, and may be wrong"
    )
    expect(card.locator("li button")).to_have_text([sentences["a.0"], "It left."])
    card.locator("li button").first.click()
    expect(tab.locator("a.row")).to_have_text(["a", "b"])
    expect(tab.locator("tr.note").last).to_have_text(
        f"A model (judge-7b) wrote: {sentences['b.0']}"
    )
    expect(tab.locator("#made")).to_have_count(0)
    tab.locator("tr.note").last.click()
    expect(current_step(tab)).to_have_text("2")
    expect(tab.locator(".headline")).to_contain_text(
        f"A model (judge-7b) wrote: {sentences['b.0']}"
    )
    expect(tab.locator("#made")).to_have_count(0)


def test_a_search_of_output_leads_to_its_step_and_its_snippet_stays_text(visit, troubled):
    tab = visit("/runs/troubled", troubled)
    tab.get_by_label("Search episodes").fill("gave up ")
    expect(tab.locator("a.row")).to_have_text(["c"])
    tab.get_by_label("Search episodes").fill("BOLD</b> 2")
    expect(tab.locator(".snippet")).to_have_text(f"In the output of step 2: {MARKUP} 2")
    expect(tab.locator(".snippet mark")).to_have_text("bold</b> 2")
    expect(tab.locator("#made")).to_have_count(0)
    tab.locator("a.row").click()
    expect(tab.locator(".steps .current .output")).to_have_text(f"{MARKUP} 2")


def test_the_next_episode_of_a_search_opens_at_its_own_match(visit, troubled):
    tab = visit("/runs/troubled?q=click(5", troubled)
    tab.locator("a.row").first.click()
    expect(current_step(tab)).to_have_text("3")
    tab.keyboard.press("]")
    expect(tab.locator("h1")).to_have_text("b #0")
    expect(current_step(tab)).to_have_text("2")


@pytest.mark.parametrize(("ending", "step"), [("max_steps", 2), ("max_seconds", 1)])
def test_the_last_screen_offers_the_last_state_that_can_be_branched(visit, farm, ending, step):
    run = StoredRun(farm.store, "r", {"a": "os"})
    attempt = run.attempt("a.0", [shell_step("Look.", "ls")] * 2)
    run.end("a.0", 0, attempt, stop_reason=ending)
    tab = visit("/runs/r/a.0?step=3", farm)
    tab.get_by_role("button", name="Branch or open").click()
    expect(tab.locator(".command-line code").last).to_have_text(
        f"deskfarm branch r a.0 --step {step}"
    )


def test_the_player_and_the_commands_give_a_screen_the_same_number(visit, farm, tmp_path):
    steps = [f"echo {n} >> ~/trail" for n in ("one", "two", "three")]
    farm.start_worker()
    spec = {"name": "past", "tasks": {"path": write_task(tmp_path / "job", solution=steps)}}
    list(farm.client("alice").submit(spec).results())
    tab = visit("/runs/past/job.0?step=3", farm, user="bobby")
    expect(tab.locator(".caption")).to_have_text("Step 3 of 4, on the screen after step 2")
    tab.get_by_role("button", name="Branch or open").click()
    dialog = tab.get_by_role("dialog")
    commands = dialog.locator(".command-line code")
    expected = "deskfarm open job.0 --run past --step {0}", "deskfarm branch past job.0 --step {0}"
    dialog.get_by_label("After step 3").check()
    expect(commands).to_have_text([each.format(3) for each in expected])
    dialog.get_by_label("After step 2: the screen shown").check()
    expect(commands).to_have_text([each.format(2) for each in expected])

    dialog.get_by_role("button", name="Open the desktop").click()
    expect(tab.locator(".headline .badge")).to_have_text("Live")
    tab.get_by_label("Shell command").fill("cat ~/trail")
    tab.keyboard.press("Enter")
    expect(tab.locator(".transcript .output")).to_have_text("one two")
    tab.get_by_role("button", name="Give back").click()
    expect(tab.locator(".headline .badge")).to_have_text("Given back")

    tab.get_by_role("link", name="Its record").click()
    tab.get_by_role("link", name="job.0 of past after step 2").click()
    expect(tab.locator(".caption")).to_contain_text("after step 2")
    for key in ("End", "b"):  # Nothing can follow the step that ended the episode.
        tab.keyboard.press(key)
    expect(commands.last).to_have_text(re.compile("--step 3$"))
