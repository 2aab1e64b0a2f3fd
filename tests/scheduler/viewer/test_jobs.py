import re

import pytest
from playwright.sync_api import expect

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import SUMMARY, JobSpec, Line
from deskfarm.evolution import builder_notes
from deskfarm.evolution.population import Population
from deskfarm.evolution.variant import FIRST_RUN, Variant
from deskfarm.store.jobs import StoredJob
from tests.support.farm import running_farm
from tests.support.viewer import NOON, StoredRun

pytestmark = pytest.mark.desktop

MARKUP = "<img src=x onerror=alert(1)>"
CLICK = b"def click():\n    pass\n"


def grow(population, parents, score=None, files=None, note="", **fields):
    """The next variant. With no `files` it has no repository."""
    variant = Variant.new(len(list(population)), parents).replace(**fields)
    if files:
        inherited = builder_notes.merge(map(population.notebook, parents))
        notes = builder_notes.extend(inherited, note.encode(), variant.id)
        variant = population.commit(variant, files, notes)
    if score is not None:
        variant = variant.with_score(FIRST_RUN, score).replace(status="evaluated")
    return population.save(variant)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A farm with a training job that failed, and an evolution that is done."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        client = farm.client("alice")
        with pytest.raises(BadInput), client.open_job("train", JobSpec(name="grpo")) as job:
            for step, reward in enumerate((0.2, 0.6, 0.4), start=1):
                shares = {"cli_share": 0.64, "error_rate": 0.115}
                job.record(step, {"lr": 1e-6, "kl": 0, "steps": 14, "reward": reward, **shares})
            policy = {"kind": "vllm", "model": "smol", "weights": "grpo@3"}
            StoredRun(farm.store, "grpo-eval", {"a": "os"}, sweep="grpo", policy=policy)
            StoredJob(farm.store, "grpo").add_run("grpo-eval")
            raise BadInput(f"the tokenizer differs {MARKUP}")
        with client.open_job("evolve", JobSpec(name="tools")) as job:
            _evolve(Population(job))
            job.put(SUMMARY, b'{"winner": "v3"}')
        yield farm


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Shared by the tests that store something of their own, each under its own name."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


def _evolve(population):
    seed = {"helpers/gui.py": CLICK, "helpers/old one.py": b"-- a\n"}
    cells = {"helpers/gui.py": CLICK, "helpers/calc.py": f"++ {MARKUP}\ndiff --git x\n".encode()}
    grow(population, [], 0.25, seed, tools=["gui.click", "old.one"])
    grow(population, ["v0"], 0.5, cells, MARKUP, tools=["calc.cells", "gui.click"], summary=MARKUP)
    grow(population, ["v0"], status="broken", error="SyntaxError: in gui.py")
    grow(population, ["v1", "v0"], 0.75, cells | seed, "Both help.", runs={"train": "grpo-eval"})


@pytest.fixture
def visit(visit, busy):
    return lambda page, farm=busy: visit(page, farm)


def test_the_keyboard_leads_from_the_runs_to_a_job_its_run_and_back(visit):
    tab = visit("/")
    expect(tab.locator("tbody")).to_have_text(re.compile("grpo · 1 run of a job"))
    tab.keyboard.press("J")
    expect(tab.locator("a.row")).to_have_text(["tools", "grpo"])
    expect(tab.locator("td .badge")).to_have_text(["Done", "Failed"])
    tab.get_by_label("Search jobs").fill("TRAIN")
    for key in ("Escape", "j", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator(".notice")).to_contain_text(f"the tokenizer differs {MARKUP}")
    for key in ("2", "j", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator(".facts")).to_contain_text("smol with grpo@3")
    tab.keyboard.press("u")
    expect(tab.get_by_role("tab", selected=True)).to_have_text("Runs 1")


def test_the_curves_that_matter_come_first_and_give_the_value_under_the_pointer(visit):
    tab = visit("/jobs/grpo")
    expect(tab.locator(".curve h3:visible")).to_have_text(
        [
            f"{curve} at step 3"
            for curve in ("Reward0.4", "Steps14", "CLI share64%", "Error rate11.5%", "KL0")
        ]
    )
    reward = tab.get_by_role("region", name="Reward")
    low, high, middle = (dot.bounding_box() for dot in reward.locator(".point").all())
    assert low["x"] < high["x"] < middle["x"]
    assert middle["y"] == pytest.approx((low["y"] + high["y"]) / 2, abs=1)
    assert high["y"] < low["y"]
    reward.locator(".frame").hover()
    expect(reward.locator(".reading")).to_have_text("0.6 at step 2")

    tab.get_by_text("1 more curve").click()
    expect(tab).to_have_url(re.compile(r"\?more=1$"))
    tab.reload()
    expect(tab.get_by_role("region", name="lr").locator("b:visible")).to_have_text("1e-6")


def test_a_score_s_two_curves_are_drawn_as_one_range(visit, farm):
    with farm.client().open_job("train", JobSpec(name="ranged")) as job:
        job.record(1, {"eval_success_rate": 0.5, "eval_success_rate_high": 0.5})
        job.record(2, {"eval_success_rate": 0.25, "eval_success_rate_high": 1})
    tab = visit("/jobs/ranged", farm)
    expect(tab.locator(".curve h3")).to_have_text(["Success in evaluation25–100% at step 2"])
    expect(tab.locator(".curve polygon")).to_be_visible()


def test_a_running_job_is_followed_from_the_end_of_its_log(visit, farm):
    with farm.client().open_job("sft", JobSpec(name="tuning")) as job:
        for number in range(230):
            StoredJob(farm.store, "tuning").add_line(Line(at=NOON, text=f"line {number}"))
        tab = visit("/jobs/tuning", farm)
        lines = tab.get_by_role("log").locator("li span")
        expect(tab.locator(".heading .badge")).to_have_text("Running")
        expect(lines).to_have_text([f"line {number}" for number in range(30, 230)])
        tab.get_by_role("button", name="Earlier lines").click()
        expect(lines).to_have_count(230)
        job.record(1, {"loss": 2.5})
        job.say(MARKUP)
    expect(tab.locator(".heading .badge")).to_have_text("Done")
    expect(tab.get_by_role("region", name="Loss")).to_contain_text("2.5 at step 1")
    assert lines.all_inner_texts()[:231] == [*(f"line {n}" for n in range(230)), MARKUP]


def test_the_lineage_shows_both_parents_of_a_crossover_and_the_winners_line(visit):
    tab = visit("/jobs/tools")
    graph = tab.get_by_role("region", name="Lineage")
    expect(graph.get_by_role("link")).to_have_text(["v00.250", "v10.500", "v2broken", "v30.750"])
    expect(graph.locator("a.chosen strong")).to_have_text(["v0", "v1", "v3"])
    edges = graph.locator("path").evaluate_all("paths => paths.map(path => path.dataset.edge)")
    assert sorted(edges) == ["v0 v1", "v0 v2", "v0 v3", "v1 v3"]
    expect(graph.locator("path.second")).to_have_attribute("data-edge", "v0 v3")
    expect(tab.locator("td .badge")).to_have_text(["Evaluated", "Evaluated", "Broken", "Winner"])

    scores = tab.get_by_role("region", name="Score by step").get_by_role("link")
    expect(scores).to_have_count(3)
    scores.last.click()
    expect(tab.locator(".facts")).to_contain_text("crossover of v1 and v0")
    tab.get_by_role("link", name="train").click()
    expect(tab.locator("h1")).to_have_text("grpo-eval")


def test_a_variant_shows_its_diff_notebook_and_tools_as_text(visit):
    tab = visit("/jobs/tools/v1")
    expect(tab.locator(".diff summary")).to_have_text(
        [
            "shadow_interface/helpers/calc.pynew+2−0",
            "shadow_interface/helpers/old one.pydeleted+0−1",
        ]
    )
    expect(tab.locator(".added")).to_have_text([f"+++ {MARKUP}", "+diff --git x"])
    expect(tab.locator(".removed")).to_have_text("--- a")
    tab.keyboard.press("3")
    expect(tab.locator(".tools li")).to_have_text(["calc.cellsnew", "gui.click", "old.oneremoved"])

    for key in "2]":
        tab.keyboard.press(key)
    expect(tab.locator(".stderr")).to_have_text("SyntaxError: in gui.py")
    expect(tab.get_by_role("tabpanel")).to_have_text("It has no repository.")
    tab.keyboard.press("]")
    expect(tab.locator(".notes li")).to_have_text([f"v1{MARKUP}", "v3Both help."])
    tab.keyboard.press("p")
    expect(tab.locator("h1")).to_have_text("v1")
    assert tab.url.endswith("#/jobs/tools/v1?tab=notebook")


def test_a_variant_that_is_being_built_fills_in(visit, farm):
    with farm.client().open_job("evolve", JobSpec(name="young")) as job:
        tab = visit("/jobs/young", farm)
        expect(tab.get_by_role("tabpanel")).to_have_text("It has no variant yet.")
        population = Population(job)
        seed = grow(population, [])
        tab.get_by_role("region", name="Lineage").get_by_role("link").click()
        expect(tab.get_by_role("tabpanel")).to_have_text("It has no repository yet.")
        population.save(population.commit(seed, {"helpers/gui.py": CLICK}, b""))
        expect(tab.locator(".added").first).to_have_text("+def click():")


def test_a_wrong_link_says_what_is_wrong(visit):
    for page, words in {
        "/jobs/grop": "did you mean grpo",
        "/jobs/tools/v9": "no variant v9",
    }.items():
        expect(visit(page).locator(".empty")).to_contain_text(words)


def test_the_command_opens_a_job_by_its_name(busy, command):
    done = command("view", "tools", "--no-browser", **busy.environment())
    assert done.stdout.strip().endswith("&to=/jobs/tools")
