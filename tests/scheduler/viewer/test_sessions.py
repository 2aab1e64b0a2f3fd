"""Tabs share who is signed in, and none loses its page over it."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.desktops import eventually
from tests.support.farm import TOKENS
from tests.support.viewer import StoredRun

pytestmark = pytest.mark.desktop

PAGE = "/runs/modes-hybrid/chart.0?step=2"


def user_of(tab):
    return tab.get_by_role("button", name="Sign out")


def is_at_its_step(tab):
    expect(tab.locator(".steps .current")).to_contain_text("List the files.")


def test_a_tab_names_the_user_that_it_acts_as_when_another_tab_signs_in(stocked, visit):
    first = visit(PAGE)
    expect(user_of(first)).to_have_text("Sign out alice")
    first.context.new_page().goto(stocked.link("/", "bobby"))
    expect(user_of(first)).to_have_text("Sign out bobby")
    expect(first.get_by_text("Another tab signed in as bobby")).to_be_visible()
    is_at_its_step(first)
    with first.expect_request("**/v1/**") as asked:
        pass
    assert asked.value.headers["authorization"] == f"Bearer {TOKENS['bobby']}"


def test_an_old_link_signs_no_tab_out(stocked, visit):
    first = visit(PAGE)
    is_at_its_step(first)
    second = first.context.new_page()
    second.goto(f"{stocked.url}/#token=of-last-week&to=/runs/wide")
    expect(second.get_by_text("That link no longer works. You are still alice.")).to_be_visible()
    expect(second.locator("h1")).to_have_text("wide")
    first.reload()
    is_at_its_step(first)


def test_an_old_link_alone_says_that_it_is_old(stocked, tab):
    tab.goto(f"{stocked.url}/#token=of-last-week&to=/runs/wide")
    expect(tab.locator("h1")).to_have_text("That link no longer works")


def test_signing_out_is_explained_in_every_tab_and_a_pasted_link_brings_all_back(stocked, visit):
    first = visit(PAGE)
    is_at_its_step(first)
    second = first.context.new_page()
    second.goto(f"{stocked.url}/#/jobs")
    user_of(second).click()
    for tab in (first, second):
        expect(tab.locator("h1")).to_have_text("You have signed out")
    first.get_by_label("Token").fill(f" {stocked.link('/', 'alice')} ")
    first.keyboard.press("Enter")
    is_at_its_step(first)
    expect(second.locator("h1")).to_have_text("Jobs")


def test_a_link_for_another_address_leads_there_with_the_page(stocked, tab):
    tab.goto(f"{stocked.url}/#/runs/wide")
    tab.get_by_label("Token").fill("http://127.0.0.1:9/#token=theirs")
    tab.keyboard.press("Enter")
    link = tab.get_by_role("alert").get_by_role("link")
    expect(link).to_have_attribute("href", "http://127.0.0.1:9/#token=theirs&to=%2Fruns%2Fwide")


def test_a_token_that_is_withdrawn_signs_its_tab_out_and_says_why(visit, farm):
    StoredRun(farm.store, "r", {"a": "os"})
    tab = visit("/runs/r", farm)
    expect(tab.locator("h1")).to_have_text("r")
    farm.settings.users.write_text(yaml.safe_dump({"bobby": {"token": TOKENS["bobby"]}}))
    expect(tab.locator("h1")).to_have_text("You were signed out")
    expect(tab.locator("main")).to_contain_text("The farm no longer accepts its token.")


def test_a_new_link_keeps_its_own_tabs_page_and_a_new_tab_takes_one_that_is_open(stocked, visit):
    first = visit("/runs/wide")
    row = first.locator("a.row").last
    row.scroll_into_view_if_needed()
    second = first.context.new_page()
    second.goto(f"{stocked.url}/#/jobs")
    expect(second.locator("h1")).to_have_text("Jobs")
    first.goto(f"{stocked.url}/#token={TOKENS['bobby']}")
    for tab in (first, second):
        expect(user_of(tab)).to_have_text("Sign out bobby")
    expect(row).to_be_in_viewport()

    second.goto("about:blank")
    third = first.context.new_page()
    eventually(lambda: first.evaluate("localStorage['deskfarm.page']") == "#/runs/wide")
    third.goto(f"{stocked.url}/#token={TOKENS['admin']}")
    expect(third.locator("h1")).to_have_text("wide")
