"""What charts/inference and charts/monitoring render. None of it needs the cluster."""

import json
import subprocess

import kubernetes_validate
import pytest
import yaml

from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec
from deskfarm.inference.serving import command as launch
from tests.cluster.helm import CHART, render, template, variables
from tests.support.prometheus import dashboards, program, rules

POOLS = {
    "hub": {
        "model": "org/big",
        "gpus": 4,
        "tensorParallel": 2,
        "args": ["--max-model-len", 1048576],
    },
    "disk": {"model": "tuned", "volume": {"claim": "runs", "path": "/a/b"}, "gpus": 0},
    "learning": {"model": "org/small", "weights": ["lora", "full"], "keySecret": "keys"},
    "own-ones": {"model": "mine", "urls": ["http://gpu-1:8000/v1"], "keySecret": "keys"},
}
ON = {"enabled": True, "labels": {"release": "theirs"}}


@pytest.fixture(scope="module")
def objects():
    prometheus = {"alertmanagers": ["alerts:9093"], "vllmServers": {"own-ones": ["gpu-1:8000"]}}
    extras = {"serviceMonitor": ON, "prometheusRule": ON, "keda": {"enabled": True}}
    return render(
        {"inference": {"pools": POOLS}, "monitoring": {"prometheus": prometheus, **extras}}
    )


def pod(objects, name):
    return objects["Deployment", f"farm-{name}"]["spec"]["template"]["spec"]


def test_the_scheduler_and_the_workers_are_told_of_every_pool(objects):
    for component in ("scheduler", "worker"):
        told = json.loads(variables(objects["Deployment", f"farm-{component}"])["DESKFARM_POOLS"])
        pools = Settings(pools=told).pools
        assert {model: (p.urls, p.discover, p.max_images) for model, p in pools.items()} == {
            "org/big": (["http://farm-vllm-hub:8000/v1"], True, AgentSpec().max_images),
            "tuned": (["http://farm-vllm-disk:8000/v1"], True, AgentSpec().max_images),
            "org/small": (["http://farm-vllm-learning:8000/v1"], True, AgentSpec().max_images),
            "mine": (["http://gpu-1:8000/v1"], False, None),
        }
        assert {m: p.weights for m, p in pools.items() if p.weights} == {
            "org/small": ["lora", "full"]
        }
        env = {v["name"]: v for v in pod(objects, component)["containers"][0]["env"]}
        assert env[pools["mine"].key_variable]["valueFrom"]["secretKeyRef"]["name"] == "keys"
    assert ("Deployment", "farm-vllm-own-ones") not in objects


def test_a_replica_gets_its_gpus_and_the_users_arguments_last(objects):
    [vllm] = pod(objects, "vllm-hub")["containers"]
    assert vllm["resources"]["limits"] == {"nvidia.com/gpu": 4}
    assert {"--tensor-parallel-size=2", "--pipeline-parallel-size=2"} <= set(vllm["args"])
    assert (vllm["args"][0], *vllm["args"][-2:]) == ("org/big", "--max-model-len", "1048576")


def test_a_model_on_a_volume_is_mounted_read_only_and_served_by_its_name(objects):
    [vllm] = pod(objects, "vllm-disk")["containers"]
    assert vllm["args"][:2] == ["/model", "--served-model-name=tuned"]
    mount = {"name": "model", "mountPath": "/model", "readOnly": True, "subPath": "a/b"}
    assert mount in vllm["volumeMounts"] and "limits" not in vllm["resources"]


def test_a_pool_samples_and_reports_as_one_machines_server_does(objects):
    words = [w for arg in pod(objects, "vllm-hub")["containers"][0]["args"] for w in arg.split("=")]
    local = launch.arguments(
        PolicySpec(kind="vllm", model="org/big"), AgentSpec(), 8000, on_cpu=False
    )
    assert set(local) - set(words) == {"serve", "127.0.0.1"}


def test_a_pool_of_qwen3_vl_starts_as_one_machines_server_does_and_fits_a_small_node():
    model = "Qwen/Qwen3-VL-8B-Instruct"
    objects = render({"inference": {"pools": {"q": {"model": "baseline", "hub": model}}}})
    [vllm] = pod(objects, "vllm-q")["containers"]
    words = [word for arg in vllm["args"] for word in arg.split("=")]
    local = launch.arguments(PolicySpec(kind="vllm", model=model), AgentSpec(), 8000, on_cpu=False)
    assert set(local) - set(words) == {"serve", "127.0.0.1"}
    requests = vllm["resources"]["requests"]
    assert int(requests["cpu"]) < 4 and int(requests["memory"].removesuffix("Gi")) < 12


def test_a_pool_that_takes_weights_has_vllm_behind_the_proxy_as_one_machine_does(objects):
    kubernetes_validate.validate(objects["Deployment", "farm-vllm-learning"], "1.34", strict=True)
    replica = pod(objects, "vllm-learning")
    [proxy], [vllm] = replica["initContainers"], replica["containers"]
    words = [word for arg in vllm["args"] for word in arg.split("=")]
    policy = PolicySpec(kind="vllm", model="org/small", weights="any")
    assert set(launch.arguments(policy, AgentSpec(), 8001, on_cpu=False)) - set(words) == {"serve"}
    given = variables(objects["Deployment", "farm-vllm-learning"])
    assert launch.weights_environment(policy).items() <= given.items()

    *_, upstream, folder, host, port = proxy["command"]
    assert f"{upstream}/v1" == launch.base_url(vllm["args"])
    assert (host, port) == ("--host=::", f"--port={vllm['ports'][0]['containerPort']}")
    assert proxy["restartPolicy"] == "Always"
    for container in (proxy, vllm):
        assert {m["mountPath"]: m["name"] for m in container["volumeMounts"]}[folder] == "weights"
        assert "VLLM_API_KEY" in [variable["name"] for variable in container["env"]]
    assert "DESKFARM_STORE" not in given
    # The proxy reads the base model from vLLM's cache.
    assert {"name": "HF_HOME", "value": given["HF_HOME"]} in proxy["env"]
    assert {"name": "home", "mountPath": given["HOME"], "readOnly": True} in proxy["volumeMounts"]


def test_a_pool_that_takes_no_weights_has_no_route_that_changes_its_model(objects):
    assert "initContainers" not in pod(objects, "vllm-hub")
    switches = launch.weights_environment(PolicySpec()).keys()
    assert not switches & variables(objects["Deployment", "farm-vllm-hub"]).keys()


def test_promtool_accepts_the_configuration_and_its_rules(objects, tmp_path):
    files = objects["ConfigMap", "farm-prometheus"]["data"]
    config = yaml.safe_load(files["prometheus.yaml"])
    # Debian builds promtool without it. The cluster's own Prometheus runs that part.
    del config["scrape_configs"][0]["kubernetes_sd_configs"]
    for name, text in (files | {"prometheus.yaml": json.dumps(config)}).items():
        (tmp_path / name).write_text(text)
    command = [program("promtool"), "check", "config", tmp_path / "prometheus.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and f"{len(rules())} rules found" in done.stdout, done.stderr


def test_grafana_and_a_sidecar_get_the_dashboards_unchanged(objects):
    shipped = objects["ConfigMap", "farm-dashboards"]
    assert shipped["metadata"]["labels"]["grafana_dashboard"] == "1"
    expected = {f"deskfarm-{name}.json": board for name, board in dashboards().items()}
    assert {name: json.loads(text) for name, text in shipped["data"].items()} == expected
    [volume] = [v for v in pod(objects, "grafana")["volumes"] if v["name"] == "dashboards"]
    assert {item["key"] for item in volume["configMap"]["items"]} == expected.keys()


def test_the_operator_is_given_the_same_targets_labels_and_rules(objects):
    monitor, config = (
        objects["ServiceMonitor", "farm-monitor"],
        objects["ConfigMap", "farm-prometheus"],
    )
    selected = monitor["spec"]["selector"]["matchLabels"].items()
    ports = {
        port["name"]
        for (kind, _), service in objects.items()
        if kind == "Service" and selected <= service["metadata"]["labels"].items()
        for port in service["spec"]["ports"]
    }
    for endpoint in monitor["spec"]["endpoints"]:
        assert endpoint["port"] in ports
        labels = {step["targetLabel"] for step in endpoint["relabelings"]}
        assert labels == {"farm", "component", "pool", "instance"}
    rule = objects["PrometheusRule", "farm-alerts"]
    assert rule["spec"] == yaml.safe_load(config["data"]["alerts.yaml"])
    assert rule["metadata"]["labels"]["release"] == "theirs"


def test_keda_owns_the_workers_number_and_adds_one_for_each_workers_slots(objects):
    worker, scaled = objects["Deployment", "farm-worker"], objects["ScaledObject", "farm-worker"]
    assert "replicas" not in worker["spec"]
    assert (
        scaled["spec"]["triggers"][0]["metadata"]["threshold"]
        == variables(worker)["DESKFARM_SLOTS"]
    )


def test_a_prometheus_of_ones_own_replaces_the_charts():
    objects = render(
        {"monitoring": {"prometheus": {"enabled": False, "url": "http://theirs:9090"}}}
    )
    assert not [name for _, name in objects if "prometheus" in name]
    sources = yaml.safe_load(objects["ConfigMap", "farm-grafana"]["data"]["datasources.yaml"])
    assert sources["datasources"][0]["url"] == "http://theirs:9090"


def pools(**given):
    return {"inference": {"pools": given}}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (pools(a={"replicas": 1}), "model"),
        (pools(a={"model": "m", "gpu": 1}), "gpu"),
        (pools(a={"model": "m", "urls": ["http://host:8000"]}), "/pools/a/urls/0"),
        (pools(a={"model": "m", "hub": "x", "store": "z"}), "inference.pools.a has hub and store"),
        (pools(a={"model": "m", "weights": ["dora"]}), "/pools/a/weights/0"),
        (pools(a={"model": "m", "weights": ["full"], "args": ["--revision=v1"]}), "--revision"),
        (pools(a={"model": "m"}, b={"model": "m"}), "inference.pools.b.model"),
        (
            pools(a={"model": "m", "gpus": 3, "tensorParallel": 2}),
            "inference.pools.a.tensorParallel",
        ),
        ({"monitoring": {"prometheus": {"enabled": False}}}, "monitoring.prometheus.url"),
        ({"monitoring": {"keda": {"enabled": True, "minReplicas": 99}}}, "keda.minReplicas"),
    ],
)
def test_a_wrong_value_ends_the_install_and_is_named(values, named):
    done = template(values)
    assert done.returncode != 0 and named in done.stderr


def test_the_subcharts_use_the_farms_own_image_tag():
    charts = [yaml.safe_load(file.read_text()) for file in CHART.rglob("Chart.yaml")]
    assert len({chart["appVersion"] for chart in charts}) == 1
