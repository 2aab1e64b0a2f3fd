"""Each page on a laptop and on a phone: its main figures are in view, and anyone can read it."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from deskfarm.core.actions import Action
from deskfarm.core.jobs import SUMMARY, JobSpec
from deskfarm.core.records import Explanation, Step
from deskfarm.core.task import Grade
from deskfarm.evolution.population import Population
from deskfarm.evolution.variant import FIRST_RUN, Variant
from deskfarm.protocol.runs import ApprovalRequest
from deskfarm.training.label import LabelSummary
from tests.support.axe import serious_violations
from tests.support.farm import running_farm, write_task
from tests.support.hands import claim
from tests.support.viewer import (
    NOON,
    SCREENS,
    StoredRun,
    check_fits,
    gui_step,
    open_tab,
    shell_step,
)

pytestmark = pytest.mark.desktop

OLD, NEW = "osworld-qwen3-vl-8b-instruct-gui-4f1c2a", "osworld-qwen3-vl-8b-instruct-hybrid-9b03de"
TASK = "libreoffice-calc-raise-every-price-by-a-tenth"
INSTRUCTION = "Raise every price in the sheet by a tenth, and leave the rest as it is. " * 12
EPISODE, PAIR = f"/runs/{OLD}/{TASK}.0", f"/pair/{OLD}/{TASK}.0/{NEW}/{TASK}.0"

PAGES = {
    "runs": ("/", ["td:text-is('66.7–100.0%')", "td:text-is('0.0–33.3%')"]),
    "run": (f"/runs/{OLD}", [".tiles b >> nth=0", ".tiles b >> nth=1", ".groups li >> nth=0"]),
    "episodes": (f"/runs/{OLD}?cause=stuck&q=price", ["td.main", "td .badge", "tr.note"]),
    "comparison": (
        f"/compare/{OLD}/{NEW}",
        ["h1", ".lead-line", "td.main >> nth=0", "td.main >> nth=1"],
    ),
    "episode": (f"{EPISODE}?step=9", [".headline .badge", ".screen img", ".current .step-text"]),
    "ending": (f"{EPISODE}?step=13&tab=prompt", [".current .step-text"]),
    **{
        f"pair at {step}": (
            f"{PAIR}?a={step}&b={step}",
            [".screen img", ".current .step-text", ".play"],
        )
        for step in (1, 5, 12)
    },
    "jobs": ("/jobs", ["td .badge"]),
    "label": ("/jobs/labels", [".tiles b", ".command-line code"]),
    "train": ("/jobs/grpo", [".heading .badge", ".curve .reading"]),
    "evolve": ("/jobs/tools", [".lineage a", ".point"]),
    "variant": ("/jobs/tools/v0", [".facts", ".diff summary"]),
    "approvals": ("/asks", [".command", "button:text-is('Approve')"]),
    "missing": ("/runs/none", [".empty p >> nth=0"]),
}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), lease_seconds=3600) as farm:
        _hold_a_command(farm, write_task(tmp_path_factory.mktemp("tasks") / "job"))
        for name, mode, score in ((OLD, "gui", 0), (NEW, "hybrid", 1)):
            _play(farm, name, mode, score)
        sentence = "The agent kept clicking a button that the open dialog had disabled."
        written = Explanation(episode=f"{TASK}.0", model="judge", sentence=sentence)
        farm.client().run(OLD).add_explanations([written])
        _run_jobs(farm.client(), tmp_path_factory.mktemp("output"))
        yield farm


def _play(farm, name, mode, score):
    tasks = dict.fromkeys([TASK, "rename", "upload"], "libreoffice_calc")
    policy = {
        "kind": "openai",
        "model": "Qwen/Qwen3-VL-8B-Instruct",
        "url": "http://127.0.0.1:1/v1",
    }
    spec = {"sweep": "modes", "agent": {"mode": mode}, "policy": policy}
    run = StoredRun(farm.store, name, tasks, instruction=INSTRUCTION, **spec)
    grey = run.screenshot("grey")
    steps = [
        Step(slip="It held no call.", screenshot=grey),
        shell_step(
            "List.", "ls /", output="bin\n" * 80, stderr="No.", exit_code=2, screenshot=grey
        ),
        *[gui_step("Open the menu.", "pyautogui.click(250, 750)", screenshot=grey)] * 10,
    ]
    grade = Grade(
        score=score, checkpoints={"raised": bool(score), "kept": True}, output="Line\n" * 80
    )
    run.attempt(f"{TASK}.0", error=f"desktop: it vanished {'/very/long/path' * 12}")
    attempt = run.attempt(f"{TASK}.0", steps, first_screenshot=grey, grade=grade)
    run.end(f"{TASK}.0", score, attempt, checkpoints=grade.checkpoints, stop_reason="max_steps")
    run.end("rename.0", score or 0.5)
    run.end("upload.0", None, error="desktop: it vanished")


def _hold_a_command(farm, task):
    farm.client("alice").submit({"name": "held", "tasks": {"path": task}})
    action, lease = Action(name="bash", kind="cli", command="rm -r ~/x"), claim(farm, "held").lease
    times = {"since": NOON, "expires": NOON + timedelta(hours=1)}
    request = ApprovalRequest(
        id="a1", run="held", episode="job.0", step=1, action=action, reason="", **times
    )
    farm.services.live.request_approval(lease, request)


def _run_jobs(client, output):
    (output / "labels.jsonl").write_text("{}")
    with client.open_job("label", JobSpec(name="labels")) as job:
        job.save_folder("output", output)
        summary = LabelSummary(
            cli=7, gui=12, unsolved=1, incomplete=0, winners={"cli": {"steps": 7}}
        )
        job.put(SUMMARY, summary.to_bytes())
    with client.open_job("train", JobSpec(name="grpo")) as job:
        job.record(1, {"reward": 0.5})
        job.say("Step 1.")
    with client.open_job("evolve", JobSpec(name="tools")) as job:
        population = Population(job)
        seed = population.commit(Variant.new(0, []), {"helpers/gui.py": b"pass\n"}, b"")
        population.save(seed.with_score(FIRST_RUN, 0.5).replace(status="evaluated"))


@pytest.fixture(params=SCREENS)
def tab(chromium, request):
    with open_tab(chromium, viewport=SCREENS[request.param]) as page:
        yield page


@pytest.mark.parametrize(("page", "figures"), PAGES.values(), ids=PAGES)
def test_a_pages_main_figures_are_in_view_and_nothing_serious_bars_a_reader(
    tab, farm, page, figures
):
    tab.goto(farm.link(page))
    check_fits(tab, figures)


def test_the_sign_in_page_too(tab, farm):
    tab.goto(f"{farm.url}/#token=old")
    check_fits(tab, ["h1", "input", "button.primary"])


@pytest.mark.parametrize(
    ("key", "parts"),
    [
        ("4", [".panel td.prose >> nth=0", ".panel td.main >> nth=0"]),
        ("b", ["dialog code", "dialog button"]),
        ("?", ["dialog h2"]),
    ],
)
def test_what_a_key_opens_is_in_view(tab, farm, key, parts):
    tab.goto(farm.link(EPISODE))
    expect(tab.locator(".screen img")).to_be_visible()
    tab.keyboard.press(key)
    check_fits(tab, parts)


def test_a_menu_and_the_pins_badge_stay_on_the_screen(tab, farm):
    tab.goto(farm.link(EPISODE))
    tab.get_by_text("Compare with").click()
    tab.get_by_role("button", name="Pin, or").click()
    tab.get_by_text("Compare with").click()
    check_fits(tab, [".menu a", ".menu button", ".pin", "#badges a", "#tools button:visible"])


def test_a_long_instruction_shows_that_it_is_cut_and_opens(tab, farm):
    tab.goto(farm.link(EPISODE))
    is_cut = "text => text.scrollHeight > text.clientHeight"
    assert tab.locator(".instruction").evaluate(is_cut)
    tab.get_by_role("button", name="Show all").click()
    assert not tab.locator(".instruction").evaluate(is_cut)
    tab.goto(farm.link("/runs/held/job.0"))
    expect(tab.locator(".instruction")).to_contain_text("Make a file")
    expect(tab.get_by_role("button", name="Show all")).to_be_hidden()


def test_the_theme_can_be_changed(tab, farm):
    tab.goto(farm.link("/"))
    tab.get_by_role("button", name="Theme").click()
    expect(tab.locator("html")).to_have_css("color-scheme", "dark")


def test_the_check_finds_a_badge_that_is_too_faint(tab, farm):
    tab.goto(farm.link("/jobs"))
    tab.locator("td .badge").first.evaluate("badge => (badge.style.color = '#999')")
    assert [rule for rule, *_ in serious_violations(tab)] == ["color-contrast"]
