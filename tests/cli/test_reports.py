import csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt

from deskfarm.desktops.isolation.survey import WAIVED
from tests.support.results import made_up, store_run, store_stopped_run

HOSTILE = "=cmd|' /C calc'!A0 <img src=x> [red]*b*[/red] [a](http://x) \x1b[2J"


@pytest.fixture(autouse=True)
def runs(farm):
    archive = farm.services.runs.archive
    for mode, scores in {"gui": [1, 1, 0], "cli": [0, 1, None]}.items():
        tasks = dict(zip([HOSTILE, "b", "c"], ([score] for score in scores), strict=True))
        extra = {"only here": [1]} if mode == "gui" else {}
        groups, results = made_up(tasks | extra, domain=HOSTILE, error=f"# {HOSTILE}")
        store_run(archive, f"modes-{mode}", groups, results, sweep="modes", agent={"mode": mode})


def test_a_failure_makes_a_report_s_scores_ranges(printed):
    text = printed("report", "modes-cli")
    ends = re.search(r"33\.3-66\.7% \[(.+?), (.+?)\]", text).groups()
    # Clopper and Pearson's, for 1 of 3 and for 2 of 3. Ours are drawn, to within the last digit.
    assert list(map(float, ends)) == pytest.approx([0.84, 99.16], abs=0.1)
    assert "1 episode failed, with no score." in text
    assert "[red]*b*[/red]" in text
    assert "\x1b" not in text


def test_a_third_solved_and_the_rest_failed_is_nowhere_a_plain_100_percent(printed, farm):
    archive = farm.services.runs.archive
    scores = {f"t{n}": [1, 1] if n < 2 else [None, None] for n in range(6)}
    store_run(archive, "third", *made_up(scores, step_count=8, slips=1))
    store_run(archive, "half", *made_up({task: [1, 0] for task in scores}))

    listed = next(line for line in printed("runs").splitlines() if line.startswith("third"))
    assert "33.3-100.0%" in listed
    compared = printed("compare", "half", "third")
    report = printed("report", "third").partition("Stop reason")[0]
    for text in (compared, report):
        assert "33.3-100.0%" in text
        assert "0.333-1.000" in text
        assert "12.5%" in text
        assert " 100.0%" not in text.replace("to 100.0%", "")
    [row] = (
        row
        for row in map(json.loads, printed("runs", "--json").splitlines())
        if row["name"] == "third"
    )
    figures = json.loads(printed("report", "third", "--json"))
    assert row["success_range"] == figures["success_range"] == {"low": 1 / 3, "high": 1}
    assert figures["slip_rate"] == 1 / 8


def test_a_report_counts_calls_and_errors_by_tool_in_scored_episodes(printed, farm):
    tools = {"gui.click": {"calls": 1}, "gui.locate": {"calls": 3, "errors": 2}}
    store_run(farm.services.runs.archive, "tools", *made_up({"a": [1, 0, None]}, tools=tools))
    expected = [["gui.locate", "6", "4", "2"], ["gui.click", "2", "0", "2"]]

    lines = printed("report", "tools").splitlines()
    assert [line.split() for line in lines if "gui." in line] == expected
    rows = list(csv.DictReader(io.StringIO(printed("report", "tools", "--format=csv"))))
    assert [
        [row[k] for k in ("value", "calls", "errors", "episodes")] for row in rows[-2:]
    ] == expected


def test_a_sweep_s_name_compares_its_runs_on_their_overlap(printed):
    text = printed("compare", "modes")
    assert "2 runs compared on 3 tasks" in text
    assert "without 1 of modes-gui's" in text
    assert "Regressed in cli: =cmd" in text
    assert "Ahead so far: gui. On the 2 tasks that both scored, it leads" in text
    assert "could change this verdict" in text
    assert "In cli: 1 episode failed" in text


@pytest.mark.parametrize("args", [("report", "modes-cli"), ("compare", "modes")])
def test_markdown_holds_only_our_own_markup(printed, args):
    html = MarkdownIt("gfm-like", {"linkify": False}).render(printed(*args, "--format=markdown"))
    assert "<table>" in html
    assert "&lt;img src=x&gt; [red]*b*[/red] [a](http://x)" in html
    assert "<h1>" not in html


@pytest.mark.parametrize("args", [("report", "modes-cli"), ("compare", "modes")])
def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(printed, args):
    rows = list(csv.DictReader(io.StringIO(printed(*args, "--format=csv"))))
    cells = [cell for row in rows for cell in row.values()]
    assert any(cell.startswith("'=cmd") for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
    assert "0.5" in cells
    assert args[0] == "report" or rows[1]["difference.success"] == "-0.5"


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json"])
def test_a_stop_and_a_lack_of_isolation_are_in_every_form(printed, farm, form):
    for name in ("open", "stopped"):
        store_stopped_run(farm.services.runs.archive, name, "the account is empty", [WAIVED])
    for args in (["report", "stopped"], ["compare", "open", "stopped"]):
        text = printed(*args, f"--format={form}")
        assert "The run stopped was stopped: the account is empty." in text
        assert "without network isolation" in text


def test_json_keeps_text_exactly(printed):
    report = json.loads(printed("report", "modes-cli", "--json"))
    assert (list(report["domains"]), report["failed"]) == ([HOSTILE], 1)
    gui, cli = map(json.loads, printed("compare", "modes-gui", "modes-cli", "--json").splitlines())
    assert gui["could_change"]
    assert (gui["best"], cli["difference"]["regressed"][0]["task_id"]) == (True, HOSTILE)
