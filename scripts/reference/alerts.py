"""alerts.md, from the chart's alerting rules."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

RULES = Path(__file__).parents[2] / "deploy/helm/deskfarm/charts/monitoring/alerts.yaml"
LABEL = re.compile(r"\{\{ \$labels\.(\w+) \}\}")


def page() -> Iterator[str]:
    yield "# Alerts and runbooks"
    yield (
        "Each alert carries its runbook in the annotation `runbook`, with your release's names "
        "filled in. Here the release is `farm`, in the namespace `NAMESPACE`, and desktops are in "
        "their default namespace. `deskfarm` needs [`DESKFARM_URL` and `DESKFARM_TOKEN`]"
        "(../guides/kubernetes.md#install). To change a value of the chart, run:"
    )
    yield (
        "```sh\nhelm -n NAMESPACE upgrade farm deploy/helm/deskfarm --reset-then-reuse-values "
        "--set KEY=VALUE\n```"
    )
    [group] = yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]:
        minutes, severity = int(rule["for"].removesuffix("m")), rule["labels"]["severity"]
        runbook = LABEL.sub(lambda found: found[1].upper(), rule["annotations"]["runbook"])
        runbook = runbook.replace("$namespace", "NAMESPACE").replace("$release", "farm")
        meaning, commands, remedy = runbook.strip().split("\n\n")
        yield f"## {rule['alert']}"
        yield f"Severity `{severity}`, after {minutes} minutes. {meaning}"
        yield "\n".join(["```sh", *map(str.strip, commands.splitlines()), "```"])
        yield remedy
