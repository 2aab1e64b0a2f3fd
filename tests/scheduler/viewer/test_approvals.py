"""No press may decide on a command that it was not aimed at. Workers are played by hand."""

import itertools
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from deskfarm.core.actions import Action
from deskfarm.core.permissions import Decision
from deskfarm.protocol.runs import ApprovalRequest
from tests.support.farm import running_farm, write_task
from tests.support.hands import claim
from tests.support.viewer import NOON

pytestmark = pytest.mark.desktop

PAGES = {
    "episode": "/runs/{run}/job.0",
    "pair": "/pair/{run}/job.0/{run}/job.1",
    "run": "/runs/{run}",
    "approvals": "/asks",
}
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
NUMBERS = itertools.count()


class Held:
    """A run with two episodes, whose commands are held in the real ledger."""

    def __init__(self, farm, task):
        self.name = f"held-{next(NUMBERS)}"
        spec = {"name": self.name, "samples": 2, "tasks": {"path": task}}
        self.run, self._live = farm.client("alice").submit(spec), farm.services.live
        leases = [claim(farm, self.name).lease for _ in range(2)]
        self._leases = sorted(leases, key=lambda lease: lease.episode)

    def hold(self, command, sample=0):
        number, lease = next(NUMBERS), self._leases[sample]
        ask = ApprovalRequest(
            id=f"ask-{number}",
            run=self.name,
            episode=lease.episode,
            step=1,
            action=Action(name="bash", kind="cli", command=command),
            reason="",
            since=NOON + timedelta(seconds=number),
            expires=NOON + timedelta(hours=1),
        )
        self._live.request_approval(lease, ask)
        return ask

    def verdict(self, ask):
        decision = self._live.decide(ask)
        return decision and decision.verdict

    def decide_elsewhere(self, ask, verdict):
        self._live.decide(ask, Decision(verdict=verdict, by="admin", at=NOON))


@pytest.fixture(scope="module")
def approvals_farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), lease_seconds=600) as farm:
        yield farm


@pytest.fixture
def held(approvals_farm, tmp_path):
    held = Held(approvals_farm, write_task(tmp_path / "job"))
    yield held
    held.run.cancel()


@pytest.fixture
def show(visit, approvals_farm, held):
    return lambda page, user="alice": visit(page.format(run=held.name), approvals_farm, user)


def card_of(tab, command):
    return tab.get_by_role("region", name="Held action").filter(has_text=command)


def approve_of(tab, command):
    """Once it would take a press."""
    button = card_of(tab, command).get_by_role("button", name="Approve")
    expect(button).to_be_enabled()
    return button


def centre(button):
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@each_page
def test_a_second_click_does_not_approve_the_next_command(show, held, page):
    first, tab = held.hold("rm one"), show(page)
    pixel = centre(approve_of(tab, "rm one"))
    place = card_of(tab, "rm one").bounding_box()
    tab.mouse.click(*pixel)
    expect(card_of(tab, "rm one")).to_contain_text("approved by alice")
    assert held.verdict(first) == "approved"

    second = held.hold("rm two")
    button = approve_of(tab, "rm two")
    tab.mouse.click(*pixel)
    for key in ("Enter", "Enter"):
        tab.keyboard.down(key)
    tab.keyboard.up("Enter")
    assert card_of(tab, "rm one").bounding_box() == place
    expect(card_of(tab, "rm one")).not_to_contain_text("if nobody decides")
    assert held.verdict(second) is None

    tab.get_by_role("button", name="Clear decided").click()
    expect(card_of(tab, "rm one")).to_have_count(0)
    button.click()
    expect(card_of(tab, "rm two")).to_contain_text("approved by alice")


@each_page
def test_a_note_outlasts_its_card_and_the_keys_stay_in_it(show, held, page):
    first, tab = held.hold("rm one"), show(page)
    card = card_of(tab, "rm one")
    card.get_by_label("Note").fill("Not that ")
    place, url = card.bounding_box(), tab.url
    held.decide_elsewhere(first, "timed_out")
    held.hold("rm two")
    expect(card).to_contain_text("It waits no longer")
    approve_of(tab, "rm two")
    tab.keyboard.type("folder")
    expect(card.get_by_label("Note")).to_have_value("Not that folder")
    expect(card_of(tab, "rm two").get_by_label("Note")).to_be_empty()
    assert (card.bounding_box(), tab.url) == (place, url)


def test_a_note_follows_its_command_to_another_page_and_through_a_reload(show, held):
    held.hold("rm one")
    tab = show("/asks")
    tab.get_by_label("Note").fill("Half a th")
    card_of(tab, "rm one").get_by_role("link").click()
    expect(tab.locator(".player").get_by_label("Note")).to_have_value("Half a th")
    tab.reload()
    expect(tab.get_by_label("Note")).to_have_value("Half a th")


def test_an_error_and_another_user_s_decision_move_no_card_and_leave_nothing_stale(show, held):
    first, _ = held.hold("rm one"), held.hold("rm two", sample=1)
    tab = show("/asks")
    tab.route("**/v1/asks/*", lambda route: route.fulfill(status=503, json={"detail": "no Redis"}))
    above, below = card_of(tab, "rm one"), approve_of(tab, "rm two")
    place = below.bounding_box()
    approve_of(tab, "rm one").click()
    expect(above.get_by_role("alert")).to_have_text("Your last press failed (no Redis).")
    assert below.bounding_box() == place
    held.decide_elsewhere(first, "rejected")
    expect(above.locator(".decision")).to_have_text(
        "It waits no longer: it was decided elsewhere, timed out or was cancelled.",
        use_inner_text=True,
    )
    assert below.bounding_box() == place


@each_page
def test_only_those_who_may_decide_are_offered_to(show, held, page):
    held.hold("rm one")
    tab = show(page, user="bobby")
    card = card_of(tab, "rm one")
    expect(card).to_contain_text("Only alice or an admin may decide.")
    expect(card.get_by_role("button")).to_have_count(0)
    expect(tab.get_by_role("link", name="to approve")).to_have_count(0)
    approve_of(show(page, user="admin"), "rm one")
    expect(tab.get_by_role("link", name="1 to approve")).to_be_visible()


def test_a_button_that_has_just_moved_ignores_a_press(show, held):
    ask, tab = held.hold("rm one"), show("/runs/{run}")
    button = approve_of(tab, "rm one")
    # In one task of the page's, so that no time passes between the shift and the press.
    is_sent = button.evaluate(
        """button => {
            const real = fetch;
            let isSent = false;
            fetch = (...parts) => ((isSent = true), real(...parts));
            document.querySelector("h1").style.height = "200px";
            button.click();
            fetch = real;
            return isSent;
        }"""
    )
    assert not is_sent
    approve_of(tab, "rm one").click()
    expect(card_of(tab, "rm one")).to_contain_text("approved by alice")
    assert held.verdict(ask) == "approved"


def test_a_key_that_is_held_down_decides_nothing(show, held):
    ask, tab = held.hold("rm one"), show("/asks")
    card, posts = card_of(tab, "rm one"), []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    button = approve_of(tab, "rm one")
    card.get_by_label("Note").focus()
    tab.keyboard.down("Enter")
    button.focus()
    tab.keyboard.down("Enter")
    tab.keyboard.up("Enter")
    card.get_by_role("button", name="Reject").press("Enter")
    expect(card).to_contain_text("rejected by alice")
    assert (held.verdict(ask), len(posts)) == ("rejected", 1)
