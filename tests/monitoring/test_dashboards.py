"""tests/cluster/test_monitoring.py and tests/inference/test_vllm.py run the queries for real."""

import itertools
import json
import re
import subprocess

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from scripts import dashboards as source
from scripts.dashboards.runs import LEAST_SUCCESS, MOST_SUCCESS, RUN_SLIP_RATE, SLIP_RATE
from tests.support.prometheus import dashboards, program, queries, selectors

RUN, RUN_LABELS = 'farm="$farm", owner="alice", run="r"', '{owner="alice", run="r"}'
each_board = pytest.mark.parametrize("board", dashboards().values(), ids=dashboards())


def through_the_schema(board):
    register_default_plugins()
    return json.loads(json.dumps(Dashboard.from_json(board), cls=JSONEncoder))


def test_the_charts_files_are_what_their_source_builds():
    shipped = {file.name: file.read_text() for file in source.FOLDER.iterdir()}
    assert shipped == source.files(), "run: python -m scripts.dashboards"


@each_board
def test_grafanas_schema_keeps_every_field(board):
    assert through_the_schema(board) == board


def test_the_schema_would_notice_a_misspelt_option():
    board = dashboards()["farm"]
    board["panels"][1]["options"]["colourMode"] = "value"
    assert through_the_schema(board) != board


@each_board
def test_panels_tile_the_page_without_gap_or_overlap(board):
    cells = [
        (x, y)
        for at in (panel["gridPos"] for panel in board["panels"])
        for x in range(at["x"], at["x"] + at["w"])
        for y in range(at["y"], at["y"] + at["h"])
    ]
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))


@each_board
def test_every_panel_explains_itself_and_follows_the_chosen_data_source(board):
    panels = [panel for panel in board["panels"] if panel["type"] != "row"]
    assert all(panel["description"] and panel["targets"] for panel in panels)
    assert {target["datasource"]["uid"] for p in panels for target in p["targets"]} == {
        "$datasource"
    }


def test_no_query_mixes_farms_that_share_a_prometheus():
    for name, query in queries().items():
        if not name.endswith("$farm"):
            assert selectors(query) or "ALERTS" in query, name
            assert all('farm="$farm"' in selector for selector in selectors(query)), name


def assert_percents(folder, values, expected, labels):
    """`values` are each series', a minute apart. The queries are asked at the second minute."""
    filled = {"$owner": ".+", "$run": ".+", "$__rate_interval": "5m"}
    checks = []
    for query, percent in expected.items():
        assert query in queries().values()
        expr = re.sub(r"\$\w+", lambda found: filled.get(found[0], found[0]), query)
        samples = [{"labels": labels, "value": percent}]
        checks.append({"expr": f"round(100 * ({expr}))", "eval_time": "2m", "exp_samples": samples})
    series = [{"series": name, "values": str(value)} for name, value in values.items()]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (file := folder / "case.yaml").write_text(json.dumps({"tests": [case]}))
    subprocess.run([program("promtool"), "test", "rules", file], check=True, timeout=240)


def test_a_run_s_success_is_a_range_while_episodes_lack_scores(tmp_path):
    counts = {"scored": 4, "failed": 3, "cancelled": 1, "pending": 1, "running": 1}
    values = {f'deskfarm_run_episodes{{{RUN}, state="{state}"}}': n for state, n in counts.items()}
    values[f"deskfarm_run_succeeded{{{RUN}}}"] = 3
    assert_percents(tmp_path, values, {LEAST_SUCCESS: 30, MOST_SUCCESS: 90}, RUN_LABELS)


def test_a_run_s_slip_rate_holds_though_one_scheduler_is_scraped_later(tmp_path):
    values = {}
    for scheduler, (slips, steps) in {"early": (1, 10), "late": (10, 40)}.items():
        values[f'deskfarm_run_slips{{{RUN}, instance="{scheduler}"}}'] = slips
        values[f'deskfarm_run_scored_steps{{{RUN}, instance="{scheduler}"}}'] = steps
    assert_percents(tmp_path, values, {RUN_SLIP_RATE: 25}, RUN_LABELS)


def test_the_farm_s_slip_rate_weighs_each_worker_by_its_steps(tmp_path):
    values = {}
    for worker, (slips, steps) in {"busy": (3, 90), "slow": (5, 10)}.items():
        labels = f'farm="$farm", instance="{worker}"'
        values[f"deskfarm_slips_total{{{labels}}}"] = f"0+{slips}x2"
        values[f"deskfarm_scored_steps_total{{{labels}}}"] = f"0+{steps}x2"
    assert_percents(tmp_path, values, {SLIP_RATE: 8}, "{}")
