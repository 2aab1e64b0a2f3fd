"""An open page shows what is true now, whatever happens to its subject."""

import json

import pytest
from playwright.sync_api import expect

from deskfarm.core.jobs import JobSpec
from deskfarm.evolution.population import Population
from deskfarm.evolution.variant import Variant
from tests.support.farm import write_task
from tests.support.hands import claim, end
from tests.support.viewer import StoredRun, open_tab, shell_step

pytestmark = pytest.mark.desktop


def test_a_sweep_that_is_cancelled_and_resumed_moves_every_page_on(chromium, farm, tmp_path):
    task = write_task(tmp_path / "job")
    specs = [{"name": name, "sweep": "s", "tasks": {"path": task}} for name in "ab"]
    for spec in specs:
        farm.client().submit(spec).cancel()
    pages = {
        "/compare/a/b": ("h1", "Too little has been scored to compare", "Best: b"),
        "/runs/b/job.0": (".headline .badge", "Cancelled", "Succeeded"),
        "/pair/a/job.0/b/job.0": (".side .badge >> nth=1", "Cancelled", "Succeeded"),
        "/runs/b": ("td .badge", "Cancelled", "Succeeded"),
        "/": ("td .badge >> nth=1", "Cancelled", "Finished"),
    }
    with open_tab(chromium) as first:
        tabs = {page: first.context.new_page() for page in pages}
        for page, (place, before, _) in pages.items():
            tabs[page].goto(farm.link(page))
            expect(tabs[page].locator(place)).to_have_text(before)
        for score, spec in enumerate(specs):
            farm.client().submit(spec)
            end(farm, spec["name"], score=score)
        for page, (place, _, after) in pages.items():
            expect(tabs[page].locator(place)).to_have_text(after)


def played(farm, command, score):
    run = StoredRun(farm.store, "again", {"a": "os"}, instruction=f"Run {command}.")
    run.end("a.0", score, run.attempt("a.0", [shell_step("Go.", command)]), stop_detail=command)


@pytest.mark.parametrize("page", ["/runs/again", "/runs/again/a.0", "/pair/again/a.0/again/a.0"])
@pytest.mark.parametrize("is_seen_gone", [False, True])
def test_a_run_that_is_made_again_under_its_name_replaces_the_old(visit, farm, page, is_seen_gone):
    played(farm, "the-old-one", 1)
    tab = visit(page, farm)
    expect(tab.locator("main")).to_contain_text("the-old-one")
    tab.context.set_offline(not is_seen_gone)
    farm.client().run("again").delete()
    if is_seen_gone:
        expect(tab.locator("main")).to_contain_text("there is no run named 'again'")
    played(farm, "the-new-one", 0)
    tab.context.set_offline(False)
    expect(tab.locator("main")).to_contain_text("the-new-one")
    for stale in ("the-old-one", "Succeeded #", "Success100"):
        expect(tab.locator("main")).not_to_contain_text(stale)


@pytest.mark.parametrize("page", ["/jobs/again?tab=log", "/jobs/again/v0"])
def test_a_job_that_is_made_again_under_its_name_replaces_the_old(visit, farm, page):
    def run(words):
        with farm.client().open_job("evolve", JobSpec(name="again")) as job:
            job.say(words)
            Population(job).save(Variant.new(0, []).replace(summary=words))

    run("the-old-one")
    tab = visit(page, farm)
    expect(tab.locator("main")).to_contain_text("the-old-one")
    tab.context.set_offline(True)
    farm.client().job("again").delete()
    run("the-new-one")
    tab.context.set_offline(False)
    expect(tab.get_by_text("the-new-one").first).to_be_visible()
    expect(tab.locator("main")).not_to_contain_text("the-old-one")


def test_a_paused_run_says_why_until_it_goes_on(visit, farm, tmp_path):
    farm.client().submit({"name": "r", "tasks": {"path": write_task(tmp_path / "a")}})
    tab = visit("/runs/r", farm)
    expect(tab.locator(".heading .badge")).to_have_text("Running")
    farm.services.leases.release(claim(farm, "r").lease, cost=0, pause="the store is away")
    expect(tab.locator(".heading .badge")).to_have_text("Paused")
    expect(tab.locator(".notice").first).to_have_text("Paused: the store is away")
    end(farm, "r")
    expect(tab.locator(".heading .badge")).to_have_text("Finished")
    expect(tab.locator("main")).not_to_contain_text("Paused")


def test_the_next_episode_can_be_reached_once_it_has_ended(visit, farm, tmp_path):
    farm.client().submit({"name": "r", "samples": 2, "tasks": {"path": write_task(tmp_path / "a")}})
    end(farm, "r")
    after = visit("/runs/r/a.0", farm).get_by_role("button", name="Next", exact=True)
    expect(after).to_be_disabled()
    end(farm, "r")
    expect(after).to_be_enabled()


def test_a_jobs_result_appears_when_it_is_done(visit, farm):
    with farm.client().open_job("mine", JobSpec(name="own")) as job:
        tab = visit("/jobs/own", farm)
        expect(tab.locator(".heading .badge")).to_have_text("Running")
        job.put("summary.json", json.dumps({"wins": "<b>3</b>"}).encode())
    expect(tab.get_by_role("region", name="Result")).to_have_text('Result{ "wins": "<b>3</b>" }')
