"""The user keeps their place, and every click and key does what it seems to."""

import pytest
from playwright.sync_api import expect

from tests.support.desktops import eventually
from tests.support.farm import running_farm
from tests.support.viewer import StoredRun, shell_step

pytestmark = pytest.mark.desktop

PAIR = "/pair/long/t00.0/short/t00.0"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Three runs of 40 tasks, of which `short` fails all."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        tasks = {f"t{n:02}": "os" for n in range(40)}
        for name, length, score in (("long", 6, 1), ("short", 2, 0), ("third", 1, 1)):
            run = StoredRun(farm.store, name, tasks, sweep="all", max_attempts=length)
            steps = [shell_step(f"{name} {n}", f"echo {n}") for n in range(1, length + 1)]
            run.end("t00.0", score, run.attempt("t00.0", steps))
            for task in list(tasks)[1:]:
                run.end(f"{task}.0", score)
        yield farm


@pytest.fixture
def visit(visit, farm):
    return lambda page: visit(page, farm)


def expect_steps(tab, *texts):
    expect(tab.locator(".current .step-text")).to_have_text(list(texts))


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def test_two_episodes_keep_in_step_after_one_has_ended(visit):
    tab = visit(PAIR)
    expect_steps(tab, "long 1", "short 1")
    press(tab, *"jjjj")
    expect_steps(tab, "long 5", "The end")
    tab.reload()
    expect_steps(tab, "long 5", "The end")
    press(tab, *"kkk")
    expect_steps(tab, "long 2", "short 2")
    press(tab, "End", *"jjj", *"kkkkk")
    expect_steps(tab, "long 2", "short 2")


def test_both_sides_move_on_from_the_start_whatever_their_gap_was(visit):
    tab = visit(f"{PAIR}?a=3&b=1")
    expect_steps(tab, "long 3", "short 1")
    press(tab, *"kkj")
    expect_steps(tab, "long 2", "short 2")


def test_swapping_keeps_each_sides_step_and_the_gap_between_them(visit):
    tab = visit(f"{PAIR}?a=3&b=3")
    expect_steps(tab, "long 3", "The end")
    press(tab, ",")
    tab.get_by_role("button", name="Swap").click()
    expect_steps(tab, "short 2", "long 3")
    press(tab, "k")
    expect_steps(tab, "short 1", "long 2")


@pytest.mark.parametrize("way", ["back", "crumb", "key"])
def test_side_by_side_leads_back_to_its_comparison_where_it_was_left(visit, way):
    tab = visit("/compare/long/short/third")
    row = tab.get_by_role("link", name="t39")
    row.scroll_into_view_if_needed()
    place = row.bounding_box()
    assert tab.evaluate("scrollY") > 0
    row.click()
    tab.get_by_role("button", name="Swap").click()
    expect(tab.locator(".side > a")).to_have_text(["short", "long"])
    {
        "back": tab.go_back,
        "crumb": tab.get_by_role("link", name="Comparison").click,
        "key": lambda: press(tab, "u"),
    }[way]()
    expect(row).to_be_in_viewport()
    assert row.bounding_box() == place
    assert tab.url.endswith("/compare/long/short/third")


def test_a_reload_keeps_the_scroll_and_a_new_visit_starts_at_the_top(visit):
    tab = visit("/runs/short")
    row = tab.get_by_role("link", name="t39", exact=True)
    row.scroll_into_view_if_needed()
    tab.reload()
    expect(row).to_be_in_viewport()
    press(tab, "r")
    tab.get_by_role("link", name="short").click()
    expect(tab.get_by_role("heading", name="short")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("page", "part"),
    [
        ("/", ".chip"),
        ("/", ".stack"),
        ("/", "time"),
        ("/", ".badge"),
        ("/compare/long/short", ".range"),
    ],
)
def test_every_part_of_a_row_leads_to_its_run(visit, page, part):
    tab = visit(page)
    row = tab.get_by_role("row").filter(has=tab.get_by_role("link", name="short", exact=True))
    box = eventually(row.locator(part).first.bounding_box)
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(tab.locator("h1")).to_have_text("short")


@pytest.mark.parametrize("clicked", ["Next step", "Attempts"])
def test_space_plays_after_a_click_on_any_button(visit, clicked):
    tab = visit("/runs/long/t00.0")
    tab.locator("main").get_by_label(clicked).or_(tab.get_by_role("tab", name=clicked)).click()
    press(tab, " ")
    expect(tab.get_by_role("button", name="Pause")).to_be_visible()


def test_space_presses_a_button_that_the_keyboard_reached(visit):
    tab = visit("/runs/long/t00.0")
    tab.get_by_role("button", name="Play").focus()
    press(tab, "Tab", " ")
    expect_steps(tab, "long 2")
    expect(tab.get_by_role("button", name="Play")).to_be_visible()


def test_esc_or_a_click_outside_closes_a_menu(visit):
    tab = visit("/runs/long/t00.0")
    item = tab.get_by_role("link", name="This task in short")
    for close in (lambda: press(tab, "Escape"), tab.locator("h1").click):
        tab.get_by_text("Compare with").click()
        expect(item).to_be_visible()
        close()
        expect(item).to_be_hidden()
