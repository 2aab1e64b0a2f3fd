"""What the chart renders. These need helm, but no cluster."""

import json
import os
import re
import subprocess
import tomllib
from ipaddress import ip_address, ip_network

import kubernetes_validate
import pytest
import yaml

from deskfarm.core.jobs import Launch
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.pod.config import PodConfig
from deskfarm.desktops.pod.keys import Keys
from deskfarm.desktops.pod.manifest import manifest
from deskfarm.desktops.sample_pods import sample_pods
from deskfarm.guest.init import gateway
from deskfarm.scheduler.doctor.probes import desktop_probes, job_probes
from deskfarm.scheduler.jobs.manifest import ClusterJobs, job_for
from tests.cluster.helm import CHART, ROOT, render, template, variables
from tests.support.desktops import eventually

EXAMPLES = sorted((CHART.parent / "examples").glob("*.yaml"))
OWN_SERVICES = {
    "global": {"store": {"url": "https://s3.test/runs", "secret": "my-store"}},
    "minio": {"enabled": False},
    "redis": {"enabled": False, "urlSecret": "my-redis", "caSecret": "my-ca"},
    "allowedHosts": ["models.test:8000", "10.1.0.0/16"],
    "ingress": {"enabled": True, "host": "farm.test", "tlsSecret": "tls", "className": "any"},
    "usersSecret": "users",
    "credentialsSecret": "keys",
    "accountsSecret": "accounts",
    "workers": {"osworldGraders": True},
}


@pytest.fixture(scope="module")
def default():
    return render({"desktops": {"internet": {"closedRanges": ["203.0.113.0/24"]}}})


def pod_specs(objects):
    for (kind, name), item in objects.items():
        if kind in ("Deployment", "StatefulSet", "DaemonSet", "Pod"):
            yield name, item["spec"].get("template", item)["spec"]


def desktop_pod(objects, monkeypatch, **spec):
    """The pod that a worker would make, given the chart's variables."""
    for name, value in variables(objects["Deployment", "farm-worker"]).items():
        monkeypatch.setenv(name, value)
    pod = manifest("desktop-1", DesktopSpec(**spec), PodConfig.of(Settings.load()), Keys())
    return {"apiVersion": "v1", "kind": "Pod", **pod}


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items()


def egress_blocks(objects, pod):
    policies = [
        item["spec"]
        for (kind, _), item in objects.items()
        if kind == "NetworkPolicy" and item["metadata"]["namespace"] == "farm-desktops"
    ]
    applying = [p for p in policies if selects(p["podSelector"], pod["metadata"]["labels"])]
    assert any("Egress" in policy["policyTypes"] for policy in applying)
    return [
        peer["ipBlock"] for p in applying for rule in p.get("egress", []) for peer in rule["to"]
    ]


def admits(block, address):
    within = [ip_address(address) in ip_network(cidr) for cidr in (block["cidr"], *block["except"])]
    return within[0] and not any(within[1:])


@pytest.mark.parametrize(
    "arguments",
    [(OWN_SERVICES,), *(({}, path) for path in EXAMPLES)],
    ids=lambda a: str(a[-1])[-14:],
)
def test_every_object_and_desktop_pod_is_valid(arguments, monkeypatch):
    objects = render(*arguments)
    backends = json.loads(variables(objects["Deployment", "farm-worker"])["DESKFARM_BACKENDS"])
    pods = [desktop_pod(objects, monkeypatch, backend=backend) for backend in backends]
    for item in (*objects.values(), *pods):
        if item["kind"] not in ("ScaledObject", "ServiceMonitor", "PodMonitor", "PrometheusRule"):
            kubernetes_validate.validate(item, "1.34", strict=True)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"worker": {"slots": 2}}, "worker"),
        ({"workers": {"slot": 2}}, "slot"),
        ({"workers": {"slots": 0}}, "slots"),
        ({"workers": {"replicas": "two"}}, "replicas"),
        ({"workers": {"resources": {"limits": {"memory": "4GB"}}}}, "memory"),
        ({"redis": {"image": "redis"}}, "image"),
        ({"redis": {"enabled": False}}, "redis.urlSecret"),
        ({"minio": {"enabled": False}}, "global.store.url"),
        ({"global": {"store": {"url": "https://s3.test/runs"}}}, "minio.enabled"),
        ({"global": {"imagePullSecret": "mine"}}, "imagePullSecret"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"desktops": {"backends": ["sandbox"]}}, "backends"),
        ({"desktops": {"namespace": "lab"}}, "desktops.namespace"),
        ({"jobs": {"namespace": "farm-desktops"}}, "jobs.namespace"),
        ({"jobs": {"trainer": {"gpus": 9}}}, "jobs.trainer.maxGpus"),
        ({"jobs": {"light": {"gpus": 1}}}, "gpus"),
        ({"desktops": {"pod": {"images": ["osworld"]}}}, "workers.osworldGraders"),
        ({"desktops": {"vm": {"ownDisks": {"a": "a.qcow2"}}}}, "desktops.vm.disksClaim"),
        ({"desktops": {"internet": {"closedRanges": ["10.0.0.1"]}}}, "closedRanges"),
        ({"desktops": {"isolation": {"required": "no"}}}, "required"),
        ({"desktops": {"isolation": {"required": None}}}, "required"),
        ({"desktops": {"isolation": None}}, "isolation"),
        ({"desktops": {"isolation": {"listener": {"replicas": 0}}}}, "replicas"),
        ({"allowedHosts": ["http://models.test"]}, "allowedHosts"),
        ({"redis": {"caSecret": "my-ca"}}, "redis.caSecret"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_value_is_refused_by_its_key(values, key):
    done = template(values)
    assert done.returncode != 0 and key in done.stderr


def test_every_container_has_a_pinned_image_and_resources_and_every_server_a_probe(default):
    for name, spec in pod_specs(default):
        for container in (*spec.get("initContainers", []), *spec["containers"]):
            assert container["image"].rpartition(":")[2] not in (container["image"], "latest"), name
            assert container["resources"]["requests"], name
            assert "ports" not in container or "livenessProbe" in container, name


def test_every_component_goes_where_it_is_told(monkeypatch):
    def place(name):
        toleration = {"key": name, "operator": "Exists"}
        return {
            "nodeSelector": {"for": name},
            "tolerations": [toleration],
            "priorityClassName": name,
        }

    values = {name: place(name) for name in ("scheduler", "workers", "redis", "minio")}
    desktops = {"backends": ["pod", "vm"], "pod": place("pod"), "vm": place("vm")}
    objects = render(values | {"desktops": desktops})
    specs = dict(pod_specs(objects))
    for name in values:
        assert place(name).items() <= specs[f"farm-{name}".replace("workers", "worker")].items()
    assert place("workers").items() <= specs["farm-listener"].items()
    for name in ("pod", "vm"):
        assert place(name).items() <= specs[f"canary-{name}"].items()
        assert (
            place(name).items() <= desktop_pod(objects, monkeypatch, backend=name)["spec"].items()
        )


@pytest.mark.parametrize(("asked", "gpus"), [(None, 2), (8, 8), (0, None)])
def test_a_trainers_job_is_valid_and_gets_what_the_values_say(asked, gpus):
    trainer = {"enabled": True, "gpus": 2, "nodeSelector": {"pool": "gpu"}}
    objects = render({"jobs": {"trainer": trainer, "cacheClaim": "models"}})
    given = variables(objects["Deployment", "farm-scheduler"])["DESKFARM_JOBS"]
    launch = Launch(profile="trainer", gpus=asked)
    job = job_for("My_job." + "x" * 93, launch, ClusterJobs.model_validate_json(given))
    kubernetes_validate.validate(job, "1.34", strict=True)
    pod = job["spec"]["template"]["spec"]
    assert re.fullmatch(r"[a-z0-9-]{1,57}", job["metadata"]["name"])
    assert pod["nodeSelector"] == {"pool": "gpu"} and '"claimName": "models"' in json.dumps(pod)
    assert pod["containers"][0]["resources"]["limits"].get("nvidia.com/gpu") == gpus


def trainers_pod(gpus, **trainer):
    objects = render({"jobs": {"trainer": {"enabled": True, **trainer}}})
    given = variables(objects["Deployment", "farm-scheduler"])["DESKFARM_JOBS"]
    job = job_for("a", Launch(profile="trainer", gpus=gpus), ClusterJobs.model_validate_json(given))
    kubernetes_validate.validate(job, "1.34", strict=True)
    return job["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("gpus", "limits", "memory"),
    [(1, {}, "32Gi"), (8, {}, str(192 * 2**30)), (8, {"memory": "100Gi"}, str(100 * 2**30))],
)
def test_a_trainer_requests_memory_for_each_gpu_within_its_limit(gpus, limits, memory):
    [container] = trainers_pod(gpus, resources={"limits": limits})["containers"]
    assert container["resources"]["requests"]["memory"] == memory


def test_a_trainers_checkpoints_can_pass_through_a_volume_of_its_own():
    volumes = trainers_pod(8, scratch={"size": "300Gi", "className": "fast"})["volumes"]
    [claim] = (v["ephemeral"]["volumeClaimTemplate"]["spec"] for v in volumes if v["name"] == "tmp")
    assert claim["resources"]["requests"] == {"storage": "300Gi"}
    assert claim["storageClassName"] == "fast"


@pytest.mark.parametrize(
    ("trains", "given", "size"), [(False, "", "100Gi"), (True, "", "1Ti"), (True, "5Gi", "5Gi")]
)
def test_a_farm_that_trains_has_room_for_checkpoints_and_knows_how_much(trains, given, size):
    values = {"jobs": {"trainer": {"enabled": trains}}, "minio": {"storage": {"size": given}}}
    objects = render(values)
    [claim] = objects["StatefulSet", "farm-minio"]["spec"]["volumeClaimTemplates"]
    assert claim["spec"]["resources"]["requests"]["storage"] == size
    metrics = variables(objects["Deployment", "farm-scheduler"])["DESKFARM_STORE_METRICS"]
    assert metrics == "http://farm-minio:9000/minio/v2/metrics/cluster"


def test_without_jobs_there_is_no_namespace_for_them():
    objects = render({"jobs": {"light": {"enabled": False}}})
    assert ("Namespace", "farm-jobs") not in objects
    assert "farm-jobs" not in {item["metadata"].get("namespace") for item in objects.values()}


def test_the_doctor_only_lists_in_the_release_and_reads_no_desktop_but_its_probes(monkeypatch):
    vm = {"kvmResource": "devices.test/kvm", "disksClaim": "d", "ownDisks": {"Own_1": "a.qcow2"}}
    desktops = {"backends": ["pod", "vm"], "pod": {"images": ["base", "b"]}, "vm": vm}
    objects = render({"desktops": desktops, "jobs": {"trainer": {"enabled": True}}})
    assert not [kind for kind, _ in objects if kind.startswith("Cluster")]
    assert [rule["verbs"] for rule in objects["Role", "farm-doctor"]["rules"]] == [["list"]]

    for name, value in variables(objects["Deployment", "farm-scheduler"]).items():
        monkeypatch.setenv(name, value)
    settings = Settings.load()
    for role, probes in {
        "desktop-probes": list(desktop_probes(sample_pods("", settings), None)),
        "job-probes": list(job_probes(ClusterJobs.model_validate(settings.jobs))),
    }.items():
        rules = [rule for rule in objects["Role", role]["rules"] if "pods" in rule["resources"]]
        [named] = [rule for rule in rules if rule["verbs"] != ["create"]]
        assert sorted(named["resourceNames"]) == sorted(probe.name for probe in probes)
        for probe in probes:
            pod = {"apiVersion": "v1", "kind": "Pod", **probe.pod}
            kubernetes_validate.validate(pod, "1.34", strict=True)
            assert pod["spec"]["automountServiceAccountToken"] is False


@pytest.mark.parametrize("event", ["post-install", "post-upgrade", "test"])
def test_the_first_hook_needs_no_image_of_the_registry(default, event):
    hooks = [
        (int(notes.get("helm.sh/hook-weight", 0)), name, item)
        for (_, name), item in default.items()
        if event in (notes := item["metadata"].get("annotations", {})).get("helm.sh/hook", "")
    ]
    [container] = min(hooks)[2]["spec"]["containers"]
    assert not container["image"].startswith("r.test") and len(hooks) > 1


def test_services_of_ones_own_replace_the_charts():
    objects = render(OWN_SERVICES)
    assert not [name for _, name in objects if name in ("farm-redis", "farm-minio")]
    for component in ("scheduler", "worker"):
        text = json.dumps(objects["Deployment", f"farm-{component}"])
        assert all(word in text for word in ("https://s3.test/runs", "my-store", "my-redis"))
        assert all(word in text for word in ("my-ca", "/etc/deskfarm/redis", "models.test:8000"))


def test_only_workers_may_reach_a_desktop_and_only_its_porter(default):
    closed = default["NetworkPolicy", "closed"]["spec"]
    assert closed["podSelector"] == {} and "Ingress" in closed["policyTypes"]
    assert "ingress" not in default["NetworkPolicy", "internet"]["spec"]
    [rule] = closed["ingress"]
    [peer] = rule["from"]
    assert rule["ports"] == [{"protocol": "TCP", "port": gateway.PORT}]
    assert peer["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "lab"}}
    admitted = [
        name
        for (kind, name), item in default.items()
        if kind in ("Deployment", "StatefulSet")
        and selects(peer["podSelector"], item["spec"]["template"]["metadata"]["labels"])
    ]
    assert admitted == ["farm-worker"]


def test_a_desktop_may_reach_nothing_unless_its_run_says_so(default, monkeypatch):
    assert egress_blocks(default, desktop_pod(default, monkeypatch)) == []


def test_a_canary_is_under_the_desktops_own_policy_and_a_node_needs_only_one():
    objects = render({"desktops": {"backends": ["pod", "vm"]}})
    [canaries] = [item for (kind, _), item in objects.items() if kind == "DaemonSet"]
    assert canaries["metadata"]["namespace"] == "farm-desktops"
    assert egress_blocks(objects, canaries["spec"]["template"]) == []
    assert objects["NetworkPolicy", "canary"]["spec"]["policyTypes"] == ["Ingress"]


def test_only_one_value_turns_the_check_of_isolation_off():
    def required(objects):
        farm = [objects["Deployment", f"farm-{name}"] for name in ("scheduler", "worker")]
        return {variables(each)["DESKFARM_ISOLATION_REQUIRED"] for each in farm}

    assert required(render({"networkPolicy": False})) == {"true"}
    waived = render({"desktops": {"isolation": {"required": False}}})
    assert required(waived) == {"false"} and ("NetworkPolicy", "closed") in waived
    assert not [name for _, name in waived if re.search("canary|listener|enforced", name)]


def test_the_internet_leaves_out_the_cluster_and_link_local_addresses(default, monkeypatch):
    pod = desktop_pod(default, monkeypatch, network=True)
    [block] = egress_blocks(default, pod)
    assert all(admits(block, a) for a in ("198.51.100.1", *pod["spec"]["dnsConfig"]["nameservers"]))
    closed = ("10.96.0.1", "172.20.0.10", "192.168.1.1", "100.64.0.1", "169.254.0.1", "203.0.113.9")
    assert not any(admits(block, address) for address in closed)


def test_the_chart_installs_this_version_of_the_images():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_jobs_may_upload_to_the_store_and_not_reach_redis(default):
    def admits_jobs(name):
        return "farm-jobs" in json.dumps(default["NetworkPolicy", name]["spec"]["ingress"])

    assert admits_jobs("farm-minio") and not admits_jobs("farm-redis")


ROLE = {"annotations": {"eks.amazonaws.com/role-arn": "arn:role"}, "labels": {"team": "a"}}
POOLS = {
    "plain": {"model": "a"},
    "kept": {"model": "b", "store": "models/b"},
    "trained": {"model": "c", "weights": ["lora"]},
}


def with_bucket(store, **shared):
    shared["store"] = {"url": "https://s3.test/runs", **store}
    return render({"global": shared, "minio": {"enabled": False}, "inference": {"pools": POOLS}})


def env_of(spec):
    containers = (*spec.get("initContainers", []), *spec["containers"])
    return {item["name"]: item for container in containers for item in container.get("env", [])}


def test_exactly_the_pods_that_open_the_store_get_its_identity():
    objects = with_bucket({"serviceAccount": ROLE})
    accounts = {
        name
        for (kind, name), item in objects.items()
        if kind == "ServiceAccount"
        and all(ROLE[key].items() <= item["metadata"].get(key, {}).items() for key in ROLE)
    }
    specs = dict(pod_specs(objects))
    opening = {name for name, spec in specs.items() if "DESKFARM_STORE" in env_of(spec)}
    assert opening == {"farm-scheduler", "farm-worker", "farm-vllm-kept", "farm-vllm-trained"}
    assert {n for n, spec in specs.items() if spec.get("serviceAccountName") in accounts} == opening
    # An account serves only its own namespace, and no egress rule there keeps a pod from its keys.
    assert {objects["ServiceAccount", name]["metadata"]["namespace"] for name in accounts} == {
        "lab"
    }
    for (kind, _), item in objects.items():
        if kind == "NetworkPolicy" and item["metadata"]["namespace"] == "lab":
            assert item["spec"]["policyTypes"] == ["Ingress"]


@pytest.mark.parametrize(
    ("store", "shared", "source"),
    [
        ({}, {}, None),
        ({}, {"existingSecret": "all"}, {"name": "all", "optional": True}),
        ({"secret": "mine"}, {"existingSecret": "all"}, {"name": "mine", "optional": False}),
    ],
)
def test_a_bucket_gets_keys_only_from_a_secret_of_the_users(store, shared, source):
    for _, spec in pod_specs(with_bucket(store, **shared)):
        if "DESKFARM_STORE" in (env := env_of(spec)):
            given = env.get("DESKFARM_STORE_ACCESS_KEY", {}).get("valueFrom", {})
            assert given.get("secretKeyRef") == (source and source | {"key": "store-access-key"})


@pytest.mark.parametrize("password", ["-", "--sentinel", "a b\"'\\n$(A)`b`#@:/%41é\n" * 3])
def test_redis_and_its_probe_take_any_password(tmp_path, password):
    specs = dict(pod_specs(render({"global": {"existingSecret": "mine"}})))
    [container] = specs["farm-redis"]["containers"]
    socket = tmp_path / "redis.sock"

    def run(command, given):
        local = [
            part.replace("--dir /data", f"--dir {tmp_path} --port 0 --unixsocket {socket}").replace(
                "redis-cli", f"redis-cli -s {socket}"
            )
            for part in command
        ]
        return subprocess.Popen(local, env=os.environ | {"REDISCLI_AUTH": given})

    probe = container["startupProbe"]["exec"]["command"]
    with run(container["command"], password) as server:
        try:
            eventually(lambda: run(probe, password).wait() == 0)
            assert run(probe, password[:-1] + "x").wait() != 0
        finally:
            server.terminate()
    for name in ("farm-scheduler", "farm-worker"):
        env = env_of(specs[name])
        assert env["DESKFARM_REDIS_URL"]["value"] == "redis://farm-redis:6379"
        assert env["DESKFARM_REDIS_PASSWORD"]["valueFrom"] == container["env"][0]["valueFrom"]
