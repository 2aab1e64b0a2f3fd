import subprocess
from pathlib import Path

import yaml

from scripts.reference.alerts import LABEL
from tests.support.prometheus import MONITORING, program, rules

CASES = Path(__file__).with_name("alerts.test.yaml")


def with_runbooks(cases):
    """Each alert that fires must also carry its runbook, with its own labels filled in."""
    runbooks = {rule["alert"]: rule["annotations"]["runbook"] for rule in rules()}
    for check in (check for case in cases["tests"] for check in case["alert_rule_test"]):
        for alert in check.get("exp_alerts", []):
            runbook = runbooks[check["alertname"]]
            labels = alert["exp_labels"]
            alert["exp_annotations"]["runbook"] = LABEL.sub(lambda m, of=labels: of[m[1]], runbook)
    return cases | {"rule_files": [str(MONITORING / "alerts.yaml")]}


def test_promtool_passes_every_case(tmp_path):
    # As strings, or the series `0x40` would become the number 64.
    cases = with_runbooks(yaml.load(CASES.read_text(), yaml.BaseLoader))
    (file := tmp_path / "cases.yaml").write_text(yaml.safe_dump(cases))
    command = [program("promtool"), "test", "rules", file]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_seen_both_firing_and_quiet():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    seen = {(t["alertname"], "exp_alerts" in t) for case in cases for t in case["alert_rule_test"]}
    assert seen == {(rule["alert"], firing) for rule in rules() for firing in (True, False)}
