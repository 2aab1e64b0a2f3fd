"""A runbook names only what exists. tests/cluster/test_monitoring.py runs its kubectl commands."""

import re

import pytest
import yaml

from deskfarm.core.spec import RunSpec
from scripts.reference import alerts
from tests.compatibility import shown
from tests.support.prometheus import MONITORING, dashboards, rules, runbook_commands

MOST_WORDS = 160
RUNBOOKS = {rule["alert"]: rule["annotations"].get("runbook", "") for rule in rules()}
OF_KUBERNETES = {"spec.resources.requests.storage"}

each_runbook = pytest.mark.parametrize("runbook", RUNBOOKS.values(), ids=RUNBOOKS)


def is_value(name):
    """Whether the chart has it. A pool takes the keys of `defaults`, and those of its source."""
    values = yaml.safe_load((MONITORING.parents[1] / "values.yaml").read_text())
    for chart in MONITORING.parent.iterdir():
        values[chart.name] = yaml.safe_load((chart / "values.yaml").read_text())
    values["inference"]["pools"] = {"POOL": values["inference"]["defaults"] | {"urls": []}}
    for key in name.split("."):
        if not isinstance(values, dict) or key not in values:
            return False
        values = values[key]
    return True


@each_runbook
def test_it_says_briefly_what_is_wrong_what_to_look_at_and_what_to_do(runbook):
    meaning, commands, remedy = runbook.strip().split("\n\n")
    assert meaning.endswith(".") and remedy.endswith(".")
    assert all(re.match("    (kubectl|deskfarm) ", line) for line in commands.splitlines())
    assert len(runbook.split()) <= MOST_WORDS


@each_runbook
def test_its_commands_change_nothing(runbook):
    for words in runbook_commands(runbook, run="run", pool="pool"):
        if words[0] == "kubectl":
            assert words[3] in ("get", "describe", "logs") or words[6:8] == ["redis-cli", "info"]
        else:
            assert words[1] in ("approvals", "attach", "doctor", "episodes", "jobs", "runs")


def test_the_deskfarm_commands_parse():
    mentions = set(shown.mentions("\n\n".join(alerts.page())))
    assert {"command attach RUN", "phrase delete NAME"} <= mentions
    assert {mention: found for mention in mentions if (found := shown.problem(mention))} == {}


@each_runbook
def test_the_values_keys_and_panels_exist(runbook):
    values = set(re.findall(r"`(\w+(?:\.\w+)+)`", runbook)) - OF_KUBERNETES
    assert [name for name in values if not is_value(name)] == []
    assert set(re.findall(r"run's\s+`(\w+)`", runbook)) <= RunSpec.model_fields.keys()
    titles = {panel["title"] for board in dashboards().values() for panel in board["panels"]}
    assert {" ".join(name.split()) for name in re.findall(r'panel\s+"([^"]+)"', runbook)} <= titles


def test_a_misspelt_value_would_be_noticed():
    assert is_value("monitoring.keda.enabled") and is_value("inference.pools.POOL.queue")
    assert not is_value("workers.replica") and not is_value("workers.replicas.count")
