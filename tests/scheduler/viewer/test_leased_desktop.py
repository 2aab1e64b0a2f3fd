"""What a person enters on a live desktop runs, or else the page says that it did not."""

import pytest
from playwright.sync_api import expect

from deskfarm.core.person import for_a_person
from deskfarm.core.spec import RunSpec
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.viewer import SCREENS, check_fits

pytestmark = pytest.mark.desktop

SLOW = "sleep 3; echo first"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.start_worker()
        yield farm


@pytest.fixture
def desktop(farm, tmp_path):
    spec = for_a_person(RunSpec(tasks={"path": write_task(tmp_path / "job")}))
    with farm.client("alice").lease(spec) as desktop:
        desktop.reset()
        yield desktop


@pytest.fixture
def live(visit, farm, desktop):
    tab = visit(f"/live/{desktop.run.name}/{desktop.episode}", farm)
    expect(tab.locator(".headline .badge")).to_have_text("Live")
    return tab


def enter(tab, *commands):
    for command in commands:
        tab.get_by_label("Shell command").fill(command)
        tab.keyboard.press("Enter")


def test_commands_run_on_while_the_user_is_away_and_every_page_leads_back(live):
    enter(live, SLOW, "echo second")
    expect(live.locator(".pending")).to_contain_text("Nextecho second")
    live.get_by_label("Shell command").fill("half a comm")
    live.get_by_role("link", name="deskfarm").click()
    live.get_by_role("link", name="Back to your desktop").click()
    expect(live.locator(".transcript .output")).to_have_text(["first", "second"])
    expect(live.get_by_label("Shell command")).to_have_value("half a comm")


def test_a_command_that_a_reload_cuts_off_is_warned_of_and_then_shown_as_not_run(live):
    warnings = []
    live.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    live.get_by_label("Shell command").click()
    enter(live, "sleep 50", "echo second")
    live.reload()
    expect(live.locator(".pending")).to_contain_text("Not run, as the page was reloaded")
    expect(live.locator(".pending .command")).to_have_text("echo second")
    assert warnings == ["beforeunload"]


def test_a_command_that_follows_the_end_is_shown_as_not_run(live, desktop):
    enter(live, "sleep 50", "echo second")
    expect(live.locator(".pending")).to_contain_text("Runningsleep 50")
    desktop.close()
    expect(live.locator(".headline .badge")).to_have_text("Given back")
    expect(live.locator(".pending")).to_contain_text(
        "Not run, as the episode had ended:echo second"
    )


def test_a_desktop_that_cannot_be_reached_is_not_shown_as_live_and_loses_no_command(live):
    enter(live, f"echo once >> log; {SLOW}")
    expect(live.locator(".pending")).to_contain_text("Running")
    live.context.set_offline(True)
    enter(live, "cat log")
    expect(live.locator(".headline .badge")).to_have_text("Disconnected")
    live.context.set_offline(False)
    expect(live.locator(".transcript .output")).to_have_text(["first", "once"])
    expect(live.locator(".headline .badge")).to_have_text("Live")


def test_a_command_that_got_no_answer_is_not_said_to_have_not_run(live):
    answers = iter([lambda route: route.abort(), lambda route: route.fulfill(status=401, json={})])
    live.route("**/steps?*", lambda route: next(answers)(route))
    enter(live, "echo first", "echo second")
    expect(live.locator(".pending")).to_contain_text(
        "so this may have run:echo firstNot run, as you were signed out:echo second"
    )


def test_a_desktop_that_ends_while_the_user_is_elsewhere_says_so(live, desktop):
    live.get_by_role("link", name="deskfarm").click()
    expect(live.get_by_role("link", name="Back to your desktop")).to_be_visible()
    desktop.close()
    expect(live.get_by_text("Your desktop has ended: Given back.")).to_be_visible()
    expect(live.get_by_role("link", name="Back to your desktop")).to_have_count(0)


def test_its_record_leads_back_to_it_for_its_owner_alone(visit, farm, desktop):
    record = f"/runs/{desktop.run.name}/{desktop.episode}"
    tab = visit(record, farm, user="bobby")
    expect(tab.locator(".headline .badge")).to_have_text("Running")
    expect(tab.get_by_role("link", name="Back to the desktop")).to_be_hidden()
    visit(record, farm).get_by_role("link", name="Back to the desktop").click()
    expect(tab.locator(".headline .badge")).to_have_text("Live")


@pytest.mark.parametrize("screen", SCREENS)
def test_it_fits_the_screen(live, screen):
    live.set_viewport_size(SCREENS[screen])
    eventually(lambda: live.locator(".screen img").get_attribute("src"))
    check_fits(live, [".headline .badge", ".screen", "input", "button.primary"])
