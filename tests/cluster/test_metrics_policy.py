"""Who may read the metrics, by the chart's rendered rules. It needs helm, but no cluster."""

from tests.cluster.helm import render

OWN = {"podSelector": {"matchLabels": {"app.kubernetes.io/instance": "farm"}}}
THEIRS = {"namespaceSelector": {"matchLabels": {"team": "operations"}}}


def ingress(objects, component):
    return objects["NetworkPolicy", f"farm-{component}"]["spec"]["ingress"]


def test_by_default_only_the_release_reads_the_metrics_and_anyone_reaches_the_api():
    objects = render({})
    [scheduler] = objects["Deployment", "farm-scheduler"]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: [{"port": port["containerPort"]}] for port in scheduler["ports"]}
    assert ingress(objects, "prometheus") == [{"from": [OWN]}]
    assert ingress(objects, "scheduler") == [
        {"ports": ports.pop("http")},
        {"ports": ports.pop("metrics"), "from": [OWN]},
    ]
    assert not ports


def test_keda_and_listed_peers_are_admitted_and_a_service_monitor_can_scrape():
    on = {"enabled": True}
    objects = render({"monitoring": {"keda": on, "serviceMonitor": on, "allowFrom": [THEIRS]}})
    keda = {"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "keda-operator"}}}
    assert ingress(objects, "prometheus") == [{"from": [OWN, THEIRS, keda]}]
    assert ("NetworkPolicy", "farm-scheduler") not in objects
