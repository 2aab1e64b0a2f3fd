"""Pods die and the chart changes under a run. It loses nothing, and does nothing twice."""

import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from deskfarm.store.archive import Archive
from tests.cluster.helm import get, kubectl
from tests.cluster.holding import held_task, is_held, let_go_until
from tests.cluster.release import DESKTOPS, NAME, NAMESPACE
from tests.support.desktops import eventually
from tests.support.farm import write_task

SAMPLES = 3


def await_episode(release, seen):
    """The pod of a new attempt that is half done. Those of earlier ones may still be ending."""

    def held():
        pods = (pod for pod in release.desktops() if pod not in seen)
        return next((pod for pod in pods if is_held(release, pod)), None)

    seen.append(eventually(held, seconds=300))
    return seen[-1]


def test_a_run_survives_lost_pods_and_an_upgrade(release, client, run_name, tmp_path):
    task = held_task(tmp_path)
    spec = {"name": run_name, "tasks": {"path": task}, "samples": SAMPLES, "concurrency": 1}
    run, token = client.submit(spec), release.secret("token")
    seen = []
    with ThreadPoolExecutor(1) as pool:
        try:
            feed = pool.submit(lambda: list(run.results()))
            pod = await_episode(release, seen)
            kubectl("delete", "pod", pod, "--wait=false", namespace=DESKTOPS)

            await_episode(release, seen)
            release.kubectl("delete", "pod", "--selector=app.kubernetes.io/component=worker")

            # A worker that is killed outright tidies up nothing.
            orphan = await_episode(release, seen)
            [worker] = [pod["metadata"]["name"] for pod in release.pods("worker")]
            kill = ["exec", worker, "-c", "worker", "--", "bash", "-c", "kill -9 -1"]
            subprocess.run(["kubectl", "-n", NAMESPACE, *kill], capture_output=True, timeout=120)
            await_episode(release, seen)
            eventually(lambda: orphan not in release.desktops(), seconds=180)

            before = {
                p["metadata"]["name"] for c in ("scheduler", "worker") for p in release.pods(c)
            }
            changed = ["scheduler.env[0].name=ROLL", f"scheduler.env[0].value={run_name}"]
            assert run.info().provenance.deviations == []
            release.install(*changed, "workers.slots=3", "desktops.isolation.required=false")
            eventually(lambda: not before & {p["metadata"]["name"] for p in all_pods()}, 180)

            with release.plugin.off():
                let_go_until(release, feed.done)
        finally:
            if not feed.done():
                run.cancel()

    assert release.secret("token") == token
    with release.start("report", run_name) as report:
        assert "Desktops ran without network isolation" in report.stdout.read()
    expected = {f"held.{sample}": 1 for sample in range(SAMPLES)}
    assert Counter(result.id for result in feed.result()) == expected
    archive = Archive(release.store())
    assert {id_: result.score for id_, result in archive.results(run_name).items()} == expected
    errors = [attempt.error for attempt in archive.all_attempts(run_name)]
    assert errors.count(None) == SAMPLES
    assert "evicted: the desktop's pod was deleted" in errors
    assert sum(result.attempts for result in feed.result()) >= SAMPLES + 4
    release.await_no_desktops()


def test_runs_and_the_token_outlast_an_uninstall(release, run_name, tmp_path):
    with release.client() as client:
        run = client.submit({"name": run_name, "tasks": {"path": write_task(tmp_path / "a")}})
        [result] = run.results()
    token = release.secret("token")

    release.helm("uninstall", NAME, "--wait")
    release.kubectl("delete", "pod", f"{NAME}-test", f"{NAME}-test-image", "--ignore-not-found")
    eventually(lambda: not all_pods(), seconds=180)
    release.install()

    assert release.secret("token") == token
    with release.client() as client:
        assert list(client.run(run_name).results()) == [result]


def all_pods():
    return get("pods", namespace=NAMESPACE)
