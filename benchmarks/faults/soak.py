"""An open training run beside an evaluation, on the test cluster, while its pods are evicted.

scripts/cluster/enter .venv/bin/python -m benchmarks.faults.soak
"""

import argparse
import json
import random
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from redis import Redis

from benchmarks import rig
from benchmarks.faults.balancer import balancing
from benchmarks.faults.checks import Audit, Finding, report
from benchmarks.faults.known import Solver, known_tasks
from benchmarks.faults.workload import Workload
from tests.cluster.helm import CHART, get
from tests.cluster.nodes import CONTROL_IP, NODES, run_on
from tests.cluster.release import Release
from tests.support.model import ScriptedModel

NAME = "soak"
ROUND = ["desktop"] * 4 + ["worker"] * 2 + ["scheduler"] * 2 + ["redis", "minio"]

_VALUES = Path(__file__).parents[2] / "tests" / "cluster" / "values" / "farm.yaml"
_SETTINGS = (
    f"global.tag={NAME}",
    "scheduler.replicas=2",
    "workers.replicas=2",
    f"allowedHosts={{{CONTROL_IP}}}",  # The scripted model.
    "workers.warmDesktops=0",
    "monitoring.prometheus.enabled=false",
    "monitoring.grafana.enabled=false",
)


@contextmanager
def installed() -> Iterator[Release]:
    """Under a tag of its own, so that no later build changes the farm in mid-run."""
    for image in ("localhost/deskfarm", "localhost/deskfarm-desktop-base"):
        tag = ["images", "tag", "--force", f"{image}:test", f"{image}:{NAME}"]
        for node in NODES:
            run_on(node, "ctr", "--namespace=k8s.io", *tag)
    release, options = Release(NAME), [f"--set={setting}" for setting in _SETTINGS]
    try:
        options += [f"--values={_VALUES}", "--create-namespace", "--wait", "--timeout=9m"]
        with release.enforced():
            release.helm("install", NAME, CHART, *options)
            yield release
    finally:
        release.remove()


def evict(release: Release, component: str, dice: random.Random) -> bool:
    """As a node's drain does. False if there is no such pod, or its disruption budget forbids."""
    pods = release.desktop_pods() if component == "desktop" else release.pods(component)
    staying = [pod["metadata"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    if not staying:
        return False
    pod = dice.choice(staying)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["name"]}}
    route = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}/eviction"
    command = ["kubectl", "create", "--raw", route, "-f", "-"]
    sent = subprocess.run(
        command, input=json.dumps(eviction).encode(), capture_output=True, timeout=120
    )
    return sent.returncode == 0


def leftovers(release: Release) -> Iterator[str]:
    """Desktops, dead workers' Leases, and in each worker any other process or temporary file."""
    yield from (f"the pod {name}" for name in release.desktops())
    workers = [pod["metadata"]["name"] for pod in release.pods("worker")]
    for lease in get("leases", namespace=release.desktop_namespace):
        if not lease["metadata"]["name"].startswith(tuple(workers)):
            yield f"the Lease {lease['metadata']['name']}"
    look = "find /tmp -mindepth 1; for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || cat $p/comm; done"
    for worker in workers:
        found = release.kubectl("exec", worker, "-c", "worker", "--", "sh", "-c", look).split()
        strays = Counter(found) - Counter(["catatonit", "python"])
        yield from (f"{thing} in {worker}" for thing in strays)


def soak(stack: ExitStack, args: argparse.Namespace) -> bool:
    release, dice = stack.enter_context(installed()), random.Random(args.seed)
    model = stack.enter_context(ScriptedModel(Solver(args.seed, pause=args.pause)))
    url = stack.enter_context(balancing([model.port], host=CONTROL_IP))
    farm = stack.enter_context(release.client())
    tasks = known_tasks(Path(stack.enter_context(tempfile.TemporaryDirectory())), count=3)
    spec = {
        "policy": model.spec(url=f"{url}/v1"),
        "desktop": {"width": 640, "height": 480},
        "concurrency": args.desktops,
    }
    workload, evicted, began = Workload(farm, tasks), Counter[str](), time.monotonic()
    size = max(1, round(args.minutes * args.desktops * 0.8))
    workload.evaluate("evaluation", spec, size=size, then=max(size // 20, args.desktops))
    workload.train("training", spec, group=2)
    count = round(60 * args.minutes / args.every)
    victims = [victim for _ in range(count) for victim in dice.sample(ROUND, len(ROUND))]
    for number, victim in enumerate(victims[:count], 1):
        due = began + number * args.every
        if workload.wait(lambda due=due: time.monotonic() >= due) and evict(release, victim, dice):
            evicted[f"{victim} evicted"] += 1
            print(f"{due - began:6.0f} s, {workload.ended():5,} ended: {victim} evicted")
    workload.may_end.set()
    workload.wait()

    for kind in ("deployment", "statefulset"):
        release.kubectl("rollout", "status", kind)
    address = release.url("redis").removeprefix("http://")
    redis = Redis.from_url(f"redis://{address}", password=release.secret("redis-password"))
    audit = Audit(farm, release.store(), redis)
    for pod in get("pods", namespace=NAME):
        if any(status["restartCount"] for status in pod["status"]["containerStatuses"]):
            audit.findings.append(Finding("crashed", f"{pod['metadata']['name']} was restarted"))
    audit.check_runs(workload)
    audit.check_gone(lambda: leftovers(release))
    audit.check_emptied(workload)
    title = f"\nSeed {args.seed}, {(time.monotonic() - began) / 60:.0f} min, {rig.machine()}"
    print(report(title, evicted, workload, audit))
    return not audit.findings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--every", type=float, default=25, help="seconds between evictions")
    parser.add_argument("--desktops", type=int, default=1, help="at once, for each of the two runs")
    parser.add_argument("--pause", type=float, default=3, help="seconds that each reply takes")
    args = parser.parse_args()
    if socket.gethostname() != "node1":
        parser.error("this evicts pods, so it runs only through scripts/cluster/enter")
    with ExitStack() as stack:
        passed = soak(stack, args)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
