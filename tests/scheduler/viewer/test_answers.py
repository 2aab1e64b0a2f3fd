"""A page gives the figure that the user came for, as the command does."""

import re

import pytest
from playwright.sync_api import expect

from deskfarm.analysis.summary import summary_of
from deskfarm.cli.jobs.kinds import KINDS
from deskfarm.core.jobs import SUMMARY, JobSpec
from deskfarm.evolution.ablations import Ablation, AblationTable
from deskfarm.evolution.evolve import EvolveSummary
from deskfarm.evolution.synthesis import SynthesizeSummary
from deskfarm.evolution.synthesis.rounds import Verdict
from deskfarm.training.dataset import DatasetSummary
from deskfarm.training.evaluations import Evaluation
from deskfarm.training.label import LabelSummary
from deskfarm.training.sft import SftSummary
from deskfarm.training.train import TrainSummary
from tests.support.farm import running_farm, write_task
from tests.support.model import Say, ScriptedModel, bash, by_turn, done
from tests.support.results import made_up
from tests.support.viewer import StoredRun

pytestmark = pytest.mark.desktop

WINS = {
    ("noop", "gui"): 0,
    ("noop", "hybrid"): 0,
    ("reference", "gui"): 21,
    ("reference", "hybrid"): 27,
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        for (kind, mode), wins in WINS.items():
            spec = {"sweep": "grid", "policy": {"kind": kind}, "agent": {"mode": mode}}
            run = StoredRun(
                farm.store, f"{kind}-{mode}", {f"t{n}": "os" for n in range(27)}, **spec
            )
            for n in range(27):
                run.end(f"t{n}.0", int(n < wins))
        StoredRun(farm.store, "alone", {"a": "os"}, samples=3)
        yield farm


def test_a_sweeps_winner_is_marked_with_the_lead_that_the_command_prints(visit, swept, command):
    printed = command("compare", "grid", **swept.environment()).stdout
    lead, bounds, verdict = re.search(r"by (\S+)% (\[.*?\]), (.*)", printed).groups()
    assert lead == "+22.2"
    tab = visit("/", swept)
    tab.get_by_role("link", name="grid").click()
    expect(tab.locator("h1")).to_have_text("Best: reference-hybrid")
    expect(tab.locator(".lead-line")).to_contain_text(
        f"(reference-gui) by {lead} points {bounds}, {verdict}"
    )
    expect(tab.locator("td.lead", has_text="Best")).to_have_text("reference-hybrid Best")
    expect(tab.get_by_role("columnheader", name="Minus the baseline")).to_be_visible()
    link = command("view", "grid", "--no-browser", **swept.environment()).stdout.strip()
    assert link.partition("&to=")[2] == tab.url.partition("#")[2]


@pytest.mark.parametrize(
    ("text", "found"),
    [("agent.mode=gui ", 2), ("agent=gui policy=noop", 1), ("  77.8%", 1), ("finished NOOP", 2)],
)
def test_a_search_finds_what_a_row_shows_and_keeps_its_sweep_whole(visit, swept, text, found):
    tab = visit("/", swept)
    tab.get_by_label("Search runs").fill(text)
    expect(tab.locator("tr.found")).to_have_count(found)
    expect(tab.locator("a.row")).to_have_count(1 + len(WINS))
    tab.get_by_role("link", name="grid").click()
    expect(tab.locator("main")).to_contain_text("that all 4 runs have")


@pytest.mark.parametrize("text", ["cancelled", "samples=3"])
def test_a_search_leaves_out_a_sweep_in_which_it_finds_nothing(visit, swept, text):
    tab = visit("/", swept)
    tab.get_by_label("Search runs").fill(text)
    expect(tab.locator("a.row")).to_have_text(["alone"])


def test_a_number_in_a_setting_is_matched_whole(visit, swept):
    tab = visit("/?q=agent.max_slips=5", swept)
    expect(tab.locator("a.row")).to_have_count(2 + len(WINS))
    tab.get_by_label("Search runs").fill("desktop.width=19")
    expect(tab.get_by_text("No run matches")).to_be_visible()


HALF = summary_of(made_up({"a": [1], "b": [0]})[1])
SUMMARIES = {
    "label": (
        LabelSummary(cli=7, gui=12, unsolved=1, incomplete=0, winners={"cli": {"steps": 5}}),
        ["CLI preferred7", "GUI preferred12", "cli050"],
    ),
    "dataset": (
        DatasetSummary(
            kinds={"gui": {"available": 9, "trajectories": 8, "rows": 1234, "cli_rows": 0}},
            left_out={"too long": 2},
            tasks_left_out=1,
        ),
        ["Rows1,234", "gui981,2340", "too long2", "1 broken task left out"],
    ),
    "synthesize": (
        SynthesizeSummary(
            wanted=5,
            accepted={"os": 4},
            rejections=[Verdict(id="x", written_by="r/e", reason="instruction")],
        ),
        ["Accepted4of 5 wanted", "instruction1"],
    ),
    "sft": (
        SftSummary(
            examples=40, steps=9, first_loss=2, last_loss=0.5, validation={3: 0.75}, best_step=3
        ),
        ["Loss0.5000from 2.0000", "0.7500at step 3"],
    ),
    "train": (
        TrainSummary(
            steps=4,
            model="it's mine",
            weights="w@4",
            evaluations=[Evaluation(step=4, version=4, run="w-v4", summary=HALF)],
            best_step=4,
        ),
        ["Step 4 (best)50.0%", "policy.model='it'\\''s mine' policy.weights=w@4"],
    ),
    "evolve": (
        EvolveSummary.model_construct(
            name="evolve",
            winner="v0",
            table=AblationTable(
                rungs=[Ablation(label="Seed", run="e-test", summary=HALF)], gain=None
            ),
        ),
        ["Seed50.0%", "No child beat the seed", "agent.interface=job:evolve@v0"],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_finished_job_shows_its_summary_and_how_to_download_it(
    visit, swept, command, tmp_path, kind
):
    summary, figures = SUMMARIES[kind]
    (tmp_path / "made").mkdir()
    (tmp_path / "made" / "rows.jsonl").write_text("{}")
    with swept.client().open_job(kind, JobSpec(name=kind)) as job:
        job.save_folder("output", tmp_path / "made")
        job.put(SUMMARY, summary.to_bytes())
    result = visit(f"/jobs/{kind}", swept).get_by_role("region", name="Result")
    for figure in figures:
        expect(result).to_contain_text(figure)
    _, *words = result.locator(".command-line code").last.inner_text().split()
    command(*words, "-o", tmp_path / "got", **swept.environment())
    assert (tmp_path / "got" / "rows.jsonl").read_text() == "{}"


def test_a_failed_set_ups_log_has_what_its_script_printed(visit, farm, tmp_path):
    setup = "print('Made 3 of 5 invoices.')\nraise SystemExit('No room for the rest.')"
    farm.start_worker()
    spec = {
        "name": "r",
        "max_attempts": 1,
        "tasks": {"path": write_task(tmp_path / "a", setup=setup)},
    }
    list(farm.client().submit(spec).results())
    panel = visit("/runs/r/a.0?tab=setup", farm).get_by_role("tabpanel")
    expect(panel.locator("pre").first).to_contain_text("Made 3 of 5 invoices.")
    expect(panel.locator(".stderr")).to_contain_text("No room for the rest.")


def test_a_models_tokens_cost_and_reasoning_and_a_rejections_note_in_its_prompt(
    visit, farm, tmp_path
):
    first = Say(bash("rm -r ~/Documents"), message={"reasoning": "They look <i>old</i>."})
    farm.start_worker()
    with ScriptedModel(by_turn(first, done("failure"))) as model:
        spec = {
            "name": "r",
            "tasks": {"path": write_task(tmp_path / "a")},
            "policy": model.spec(prices={"input": 100, "output": 1000}),
            "rules": [{"decision": "ask", "command": "rm *"}],
        }
        run = farm.client("alice").submit(spec)
        tab = visit("/runs/r/a.0?step=1", farm)
        tab.get_by_label("Note").fill("Those are the only copies.")
        tab.get_by_role("button", name="Reject").click()
        [episode] = run.episodes()
    assert "Those are the only copies." in model.requests[1].last_text

    read, written = len(model.requests[0].text.encode()), len(first.text)
    step = tab.locator(".steps .current")
    cost = (100 * read + 1000 * written) / 1e6
    expect(step).to_contain_text(f"{read:,} tokens in, {written} out · ${cost:.3f}")
    step.get_by_text("Reasoning").click()
    expect(step.get_by_text("They look <i>old</i>.")).to_be_visible()
    expect(tab.get_by_role("tabpanel")).to_contain_text(f"Tokens{episode.usage.input_tokens:,} in")
    tab.get_by_role("button", name="Next step").click()
    tab.get_by_role("tab", name="Prompt").click()
    expect(tab.locator(".message").nth(-2)).to_contain_text("Those are the only copies.")
    tab.keyboard.press("u")
    expect(tab.locator(".tiles")).to_contain_text(f"Cost${episode.usage.cost:.3f}")
    expect(tab.locator(".tiles")).to_contain_text(f"{episode.usage.output_tokens} of them out")
