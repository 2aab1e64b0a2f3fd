import re

import pytest
from playwright.sync_api import expect

from deskfarm.core.task import BrokenTask
from deskfarm.desktops.isolation.survey import WAIVED
from tests.support.farm import TOKENS
from tests.support.results import made_up, store_run, store_stopped_run
from tests.support.viewer import StoredRun

pytestmark = pytest.mark.desktop


def test_the_links_token_leaves_the_address_bar_and_is_in_no_request_url(stocked, tab, visit):
    urls = []
    tab.on("request", lambda request: urls.append(request.url.partition("#")[0]))
    visit("/runs/wide")
    expect(tab.get_by_role("heading", name="wide")).to_be_visible()
    assert tab.url == f"{stocked.url}/#/runs/wide"
    assert not [url for url in urls if TOKENS["alice"] in url]


def test_without_a_token_it_asks_for_one_and_then_shows_the_page_asked_for(stocked, tab):
    tab.goto(f"{stocked.url}/#/runs/wide")
    for wrong in ("not-the-token", "nor—this"):
        tab.get_by_label("Token").fill(wrong)
        tab.keyboard.press("Enter")
        expect(tab.get_by_label("Token")).to_be_empty()
        expect(tab.get_by_text("refused that token")).to_be_visible()
    tab.get_by_label("Token").fill(TOKENS["bobby"])
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", name="wide")).to_be_visible()
    tab.get_by_role("button", name="Sign out bobby").click()
    tab.reload()
    expect(tab.get_by_label("Token")).to_be_visible()


def test_a_sweep_leads_to_its_comparison_and_that_to_the_task_that_regressed(visit):
    tab = visit("/")
    expect(tab.locator(".sweep .chip")).to_have_text(["agent.mode=hybrid", "agent.mode=gui"])
    expect(tab.get_by_role("row").filter(has_text="modes-gui")).to_contain_text("33.3–66.7%")
    tab.get_by_role("link", name="modes", exact=True).click()
    gui = tab.get_by_role("row").filter(has_text="agent.mode=gui")
    # Paired on the two tasks that both scored: the one that failed is not counted as a loss.
    expect(gui).to_contain_text("−50.0")
    expect(gui).to_contain_text("all tasks: −66.7 to −33.3")
    expect(tab.locator("main")).to_contain_text("2 tasks")
    expect(tab.locator("main")).to_contain_text("could not change this verdict")
    tab.get_by_role("link", name="chart", exact=True).click()
    expect(tab.locator(".side-by-side .heading .badge")).to_have_text(["Succeeded", "Partial"])


def test_a_failure_makes_the_score_a_range_and_a_chart_filters_the_episodes(visit):
    tab = visit("/runs/modes-gui")
    expect(tab.locator(".tiles b").first).to_have_text("33.3–66.7%")
    expect(tab.locator(".notice")).to_contain_text("1 failed")
    expect(tab.locator(".charts")).to_contain_text("0.0–100.0% of 1")
    expect(tab.locator("a.row")).to_have_text(["chart", "rename", "upload"])
    tab.locator(".charts").get_by_role("button", name="titled").click()
    expect(tab.locator("a.row")).to_have_text(["chart"])
    tab.go_back()
    expect(tab.locator("a.row")).to_have_count(3)
    tab.get_by_label("Search episodes").fill("CRASHED")
    expect(tab.locator("a.row")).to_have_text(["upload"])
    tab.get_by_label("Outcome").select_option("succeeded")
    expect(tab.get_by_text("No episode matches")).to_be_visible()


def test_a_stop_and_a_lack_of_isolation_are_shown_with_the_scores(visit, farm):
    for name in "ab":
        store_stopped_run(farm.services.runs.archive, name, "the account is empty", [WAIVED])
    for page, title in {"/runs/a": "a", "/compare/a/b": "Nothing separates a and b"}.items():
        tab = visit(page, farm)
        expect(tab.locator("h1")).to_have_text(title)
        expect(tab.locator(".notice").filter(has_text=WAIVED)).to_be_visible()
        expect(tab.locator(".notice.bad").first).to_contain_text("the account is empty")


def test_tasks_that_were_left_out_are_counted_beside_the_scores(visit, farm):
    archive, broken = farm.services.runs.archive, BrokenTask(id="torn", reason="<b>Not</b> JSON")
    for name in "ab":
        store_run(archive, name, *made_up({"whole": [1]}))
        archive.update(archive.record(name).model_copy(update={"left_out": [broken]}))
    for page in ("/", "/compare/a/b", "/runs/a"):
        tab = visit(page, farm)
        expect(tab.locator("main")).to_contain_text("1 broken task left out")
    tab.get_by_text("not those of the whole set").click()
    expect(tab.get_by_text("torn <b>Not</b> JSON")).to_be_visible()


def test_a_run_with_no_grader_is_not_listed_as_solving_nothing(visit, farm):
    groups, results = made_up({"a": [0]})
    ungraded = [each.model_copy(update={"score": None}) for each in results]
    store_run(farm.services.runs.archive, "played", groups, ungraded)
    row = visit("/", farm).get_by_role("row").filter(has_text="played")
    expect(row).to_contain_text("0 of 1 scored")
    expect(row).not_to_contain_text("%")


def test_the_browser_is_sent_one_page_of_episodes_at_a_time(visit):
    tab = visit("/runs/wide")
    expect(tab.locator(".pager")).to_contain_text("1–50 of 120")
    with tab.expect_response(re.compile("/episodes")) as reply:
        tab.keyboard.press("]")
    assert len(reply.value.json()["rows"]) == 50
    expect(tab.locator("td.name").first).to_have_text("a #50")
    tab.get_by_role("button", name="Last").click()
    tab.reload()
    expect(tab.locator(".pager")).to_contain_text("101–120 of 120")
    for first in ("a #0", "b #59"):
        tab.get_by_role("button", name="Steps", exact=True).click()
        expect(tab.locator("td.name").first).to_have_text(first)


def test_going_up_from_an_episode_returns_to_its_row(visit):
    tab = visit("/runs/wide/b.45")
    tab.get_by_role("link", name="wide").click()
    expect(tab.locator(".pager")).to_contain_text("101–120 of 120")
    expect(tab.locator("td.name:focus-within")).to_have_text("b #45")


def test_the_keyboard_opens_walks_and_pairs_the_episodes_of_a_filtered_list(visit):
    tab = visit("/runs/wide?domain=os&sort=-steps")
    expect(tab.locator("a.row")).to_have_count(50)
    for key in ("j", "j", "j", "k", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_have_text("b #58")
    tab.keyboard.press("?")
    expect(tab.get_by_role("dialog")).to_contain_text("Next episode")
    for key in ("Escape", "c", "]"):
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_have_text("b #57")
    tab.keyboard.press("u")
    expect(tab.locator(".pager")).to_contain_text("of 60")
    for key in "jc":
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_have_text(["b #58", "b #56"])


def test_the_theme_is_the_systems_until_it_is_switched(visit):
    tab = visit("/")
    expect(tab.locator("a.row").first).to_be_visible()
    light = tab.locator("html").evaluate("html => getComputedStyle(html).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("html")).not_to_have_css("background-color", light)
    tab.keyboard.press("t")
    tab.reload()
    expect(tab.locator("html")).to_have_css("background-color", light)


def test_a_wrong_link_says_what_is_wrong(visit):
    for page, words in {
        "/runs/modes-hybird": "did you mean modes-hybrid",
        "/runs/modes-gui/chrat.0": "did you mean chart.0",
        "/runs/wide?sort=colour": "sort",
        "/runs/../me": "There is no such page",
    }.items():
        expect(visit(page).locator(".empty")).to_contain_text(words)


def test_a_page_outlasts_a_proxy_that_has_dropped_its_route(visit):
    tab = visit("/")
    expect(tab.locator("a.row").first).to_be_visible()
    tab.route("**/v1/**", lambda route: route.fulfill(status=404, body="404 page not found"))
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tab.locator("a.row").first).to_be_visible()


def test_a_page_says_when_the_scheduler_is_away_and_catches_up_after(visit, farm):
    tab = visit("/", farm)
    expect(tab.get_by_text("There are no runs yet")).to_be_visible()
    farm.stop_scheduler()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    StoredRun(farm.store, "late", {"a": "os"})
    farm.start_scheduler()
    expect(tab.locator("a.row")).to_have_text("late")
    expect(tab.get_by_role("alert")).to_be_hidden()
