"""A node is cut off, drained or lost under a run, which loses nothing and does nothing twice.

No other test may use the cluster meanwhile.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml

import deskfarm
from deskfarm.core.errors import Evicted
from deskfarm.guest.init import gateway
from deskfarm.store.archive import Archive
from tests.cluster import nodes
from tests.cluster.helm import get, kubectl, output
from tests.cluster.holding import held_task, is_held, let_go_until
from tests.cluster.release import JOBS, no_quota
from tests.cluster.user import command_for
from tests.support.desktops import bash, eventually
from tests.support.farm import write_task

SAMPLES = 5
"""Three workers have six slots, so each has an episode, and one slot is spare."""
REDIS_AND_STORE = (6379, 9000)


def node_of(pod):
    return pod["spec"].get("nodeName")


def worker_of(desktop):
    """Its Lease is named after the worker's pod."""
    return desktop["metadata"]["labels"]["deskfarm/worker"].rpartition("-")[0]


def serving(release, component):
    """The names and nodes of the pods that are ready, and not on their way out."""
    return {
        pod["metadata"]["name"]: node_of(pod)
        for pod in release.pods(component)
        if "deletionTimestamp" not in pod["metadata"] and nodes.is_ready(pod)
    }


def nodes_with_data(release):
    return {*serving(release, "redis").values(), *serving(release, "minio").values()}


@pytest.fixture(scope="module")
def farm(release, tmp_path_factory):
    """It has a worker on each node. Redis and MinIO take the second node, or else the third."""
    preferences = [
        {
            "weight": weight,
            "preference": {
                "matchExpressions": [
                    {"key": "kubernetes.io/hostname", "operator": "In", "values": names}
                ]
            },
        }
        for weight, names in ((100, ["node2", "node3"]), (100, ["node2"]))
    ]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}
    values = {
        "redis": {"affinity": affinity},
        "minio": {"affinity": affinity},
        "scheduler": {"replicas": 2},
        "workers": {"replicas": 3, "warmDesktops": 0},
        "desktops": {"isolation": {"listener": {"replicas": 2}}},
    }
    file = tmp_path_factory.mktemp("nodes") / "values.yaml"
    file.write_text(yaml.safe_dump(values))
    release.install(files=[file])
    yield release
    release.install()


def spread_workers(farm):
    """Kubernetes spreads pods only as it places them."""

    def is_spread():
        workers = farm.pods("worker")
        if len(workers) != 3 or len(serving(farm, "worker")) != 3:
            return False
        crowded = {node_of(pod): pod for pod in workers}
        for pod in workers:
            if crowded[node_of(pod)] is not pod:
                farm.kubectl("delete", "pod", pod["metadata"]["name"])
        return len(crowded) == 3

    eventually(is_spread, seconds=300)


def held_desktops(farm):
    """Once every episode is halfway."""

    def held():
        pods = [
            pod
            for pod in farm.desktop_pods()
            if "deletionTimestamp" not in pod["metadata"] and is_held(farm, pod["metadata"]["name"])
        ]
        return pods if len(pods) == SAMPLES else None

    return eventually(held, seconds=400)


def names(pods):
    return {pod["metadata"]["name"] for pod in pods}


@contextmanager
def run_under_way(farm, name, folder):
    """Gives its desktops. After the block, every episode must score on its only allowed attempt."""
    spread_workers(farm)
    spec = {"name": name, "tasks": {"path": held_task(folder)}, "samples": SAMPLES}
    spec |= {"max_attempts": 1, "desktop": {"width": 640, "height": 480}}
    with farm.client() as client, ThreadPoolExecutor(1) as pool:
        run = client.submit(spec)
        feed = pool.submit(lambda: list(run.results()))
        try:
            yield held_desktops(farm)
            let_go_until(farm, feed.done)
        finally:
            if not feed.done():
                run.cancel()
    expected = {f"held.{sample}": 1 for sample in range(SAMPLES)}
    assert Counter(result.id for result in feed.result()) == expected
    stored = Archive(farm.store()).results(name)
    assert {id_: result.score for id_, result in stored.items()} == expected
    assert sum(result.attempts for result in stored.values()) > SAMPLES
    farm.await_no_desktops()


def has_lost_a_lease(farm, name):
    """Through a scheduler that still has Redis."""
    pod = next(pod for pod in farm.pods("scheduler") if node_of(pod) != "node3")
    url = f"http://{nodes.authority(pod['status']['podIP'], 8765)}"
    with deskfarm.connect(url, farm.secret("token")) as client:
        return client.run(name).info().progress.running < SAMPLES


def test_a_node_is_cut_off_from_redis_and_the_store_and_comes_back(farm, run_name, tmp_path):
    with run_under_way(farm, run_name, tmp_path) as desktops:
        assert nodes_with_data(farm) == {"node2"}
        [worker] = [name for name, node in serving(farm, "worker").items() if node == "node3"]
        its_own = names(pod for pod in desktops if worker_of(pod) == worker)
        with nodes.cut_off("node3", ports=REDIS_AND_STORE):
            eventually(lambda: has_lost_a_lease(farm, run_name), seconds=180)
        eventually(lambda: not its_own & set(farm.desktops()), seconds=180)
        assert worker in {worker_of(pod) for pod in held_desktops(farm)}


def test_kubectl_drains_a_node_with_desktops_a_worker_redis_and_the_store(farm, run_name, tmp_path):
    with run_under_way(farm, run_name, tmp_path) as desktops:
        assert "node2" in map(node_of, desktops)
        assert nodes_with_data(farm) == {"node2"}
        with nodes.cordoned("node2"):
            options = ["--ignore-daemonsets", "--delete-emptydir-data", "--timeout=8m"]
            kubectl("drain", "node2", *options)
            assert "node2" not in map(node_of, held_desktops(farm))


def test_a_node_is_lost_with_desktops_a_worker_redis_and_the_store(farm, run_name, tmp_path):
    with run_under_way(farm, run_name, tmp_path) as desktops:
        [node] = nodes_with_data(farm)
        assert node in map(node_of, desktops)
        with nodes.lost(node):
            # A cloud removes a node once it is unready and its machine is gone.
            eventually(lambda: not nodes.is_ready(get("node", node)), seconds=180)
            kubectl("delete", "node", node)
            eventually(lambda: node not in map(node_of, farm.desktop_pods()), seconds=300)
            held_desktops(farm)


def test_a_job_resumes_elsewhere_when_its_node_is_lost(farm, client, run_name, tmp_path):
    doomed = min(set(nodes.NODES[1:]) - nodes_with_data(farm))
    arguments = [f"name={run_name}", f"tasks.path={write_task(tmp_path / 'a')}", "--cluster", "-d"]
    command = command_for(farm, tmp_path)
    with no_quota():
        with nodes.cordoned(*set(nodes.NODES) - {doomed}):
            command("dataset", "mix.gui=0", "mix.interleaved=0", *arguments)
            job = client.job(run_name)
            eventually(job.runs, seconds=300)
        first = job.info().holder.host
        with nodes.lost(doomed):
            eventually(lambda: "node does not answer" in (job.info().detail or ""), seconds=300)
            # Kubernetes does this by itself, five minutes later.
            kubectl("delete", "pod", first, "--grace-period=1", "--wait=false", namespace=JOBS)
            eventually(lambda: job.info().holder.host != first, seconds=300)
            assert get("pod", first, namespace=JOBS)["status"]["phase"] == "Running"
    command("attach", run_name)
    assert sum(line.text.startswith("Running in the pod") for line in job.log()) == 2


def test_a_link_that_is_cut_mid_step_and_then_back_is_no_fault_of_the_agents(start_desktop):
    with nodes.cordoned("node1", "node2"):
        desktop = start_desktop()
    with ThreadPoolExecutor(1) as pool:
        step = pool.submit(desktop.run, bash("touch begun; sleep 170", time_limit=180))
        eventually(lambda: desktop.download("begun") is not None)
        with nodes.cut_off("node3", ports=[gateway.PORT]):
            connections = ["ss", "-Htn", "state", "established", "dst", desktop.address[0]]
            eventually(lambda: not output(*connections), seconds=120)
        with pytest.raises(Evicted, match="out of reach"):
            step.result()
