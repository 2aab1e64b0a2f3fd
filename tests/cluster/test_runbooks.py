"""The objects that the runbooks name are the chart's. None of this needs the cluster."""

import yaml

from tests.cluster.helm import render
from tests.support.prometheus import runbook_commands


def test_each_kubectl_command_names_what_the_release_has():
    objects = render({"inference": {"pools": {"small": {"model": "org/small"}}}})
    names, pods = set(), []
    for (kind, name), item in objects.items():
        if kind in ("Deployment", "StatefulSet"):
            pods.append(item["spec"]["template"]["metadata"]["labels"])
            names.add(f"deployment/{name}" if kind == "Deployment" else f"pod/{name}-0")
            claims = item["spec"].get("volumeClaimTemplates", [])
            names |= {f"pvc/{claim['metadata']['name']}-{name}-0" for claim in claims}
    config = objects["ConfigMap", "farm-prometheus"]["data"]["alerts.yaml"]
    [group] = yaml.safe_load(config)["groups"]
    commands = [
        words
        for rule in group["rules"]
        for words in runbook_commands(rule["annotations"]["runbook"], pool="small", run="any")
        if words[0] == "kubectl"
    ]
    assert commands
    for words in commands:
        assert words[2] == "lab" or ("Namespace", words[2]) in objects, words
        if "-l" in words:
            wanted = dict(pair.split("=") for pair in words[words.index("-l") + 1].split(","))
            assert any(wanted.items() <= labels.items() for labels in pods), words
        else:
            assert words[4] in names | {"events"}, words
