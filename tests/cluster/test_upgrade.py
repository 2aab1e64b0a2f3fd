"""`helm upgrade` from the last release's chart and images, which scripts/cluster/release-images
loads. Old and new workers play one run side by side, and nothing is lost.
"""

import json
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.release import COMMIT, tree
from deskfarm.scheduler.provenance import TWO_RELEASES
from tests.cluster.helm import CHART, get
from tests.cluster.holding import held_task, is_held, let_go
from tests.cluster.release import Release
from tests.compatibility.last_release import printed, start_client
from tests.compatibility.test_stored import holds
from tests.support.desktops import eventually, pixels
from tests.support.farm import write_task

NAME = "upgrade"
SAMPLES = 3
# The old worker's episodes must outlast the upgrade, however slow it is.
OLD_SETTINGS = [f"global.tag={COMMIT}", "workers.drainSeconds=1200", "workers.warmDesktops=0"]
LEASE_SECONDS = 30
PULLS_NOTHING = ["--set=imageCheck.image=localhost/deskfarm:test"]


@pytest.fixture
def old_tree():
    with tree() as folder:
        yield folder


@pytest.fixture
def release(node, old_tree):
    with Release(NAME).enforced() as release:
        values = (old_tree / "tests" / "cluster" / "values").iterdir()
        options = [f"--values={file}" for file in sorted(values)]
        options += [f"--set={setting}" for setting in OLD_SETTINGS]
        lease = [{"name": "DESKFARM_LEASE_SECONDS", "value": str(LEASE_SECONDS)}]
        options += [
            f"--set-json={part}.env={json.dumps(lease)}" for part in ("workers", "scheduler")
        ]
        chart = old_tree / "deploy" / "helm" / "deskfarm"
        try:
            release.helm("install", NAME, chart, *options, "--create-namespace", "--wait")
            eventually(release.answers, seconds=300)
            yield release
        finally:
            remove(release)


def remove(release):
    release.helm("uninstall", NAME, "--ignore-not-found")
    for worker in release.pods("worker"):  # After a failure, it would drain for 20 minutes.
        kill(worker["metadata"]["name"])
    # Or the namespace would wait for half of a worker's grace period.
    eventually(lambda: not release.pods("worker"), seconds=300)
    release.remove()


def kill(worker):
    command = ["exec", worker, "-c", "worker", "--", "bash", "-c", "kill -9 -1"]
    subprocess.run(["kubectl", "--namespace", NAME, *command], capture_output=True, timeout=120)


def refusal_of(*options):
    command = ["helm", "--namespace", NAME, "upgrade", NAME, CHART, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode != 0
    return done.stderr


def named(pods, tag):
    """Those of one release."""
    images = {pod["metadata"]["name"]: pod["spec"]["containers"][0]["image"] for pod in pods}
    return sorted(name for name, image in images.items() if image.endswith(f":{tag}"))


def uids_of(release, *components):
    return [pod["metadata"]["uid"] for each in components for pod in release.pods(each)]


def when_stopped(pod):
    about = f"--field-selector=involvedObject.name={pod},reason=Killing"
    return get("events", about, namespace=NAME)[0]["firstTimestamp"]


def when_ready(pod):
    conditions = get("pod", pod, namespace=NAME)["status"]["conditions"]
    return next(each["lastTransitionTime"] for each in conditions if each["type"] == "Ready")


def await_held(release, tag, count):
    def held():
        pods = named(release.desktop_pods(), tag)
        pods = [pod for pod in pods if is_held(release, pod)]
        return len(pods) == count and pods

    return eventually(held, seconds=600)


def objects_in(store, folder):
    if (data := store.get(folder)) is not None:
        return {folder: data}
    children = (objects_in(store, f"{folder}/{name}") for name in store.children(folder))
    return {key: data for each in children for key, data in each.items()}


def check_opens_as_stored(run, stored):
    [result] = run.results()
    [attempt] = run.attempts(result.id)
    for record, key in (
        (result, f"runs/{run.name}/results/{result.id}.json"),
        (attempt, f"runs/{run.name}/attempts/{result.id}/{attempt.id}.json"),
    ):
        assert holds(record.model_dump(mode="json"), json.loads(stored[key]))
    for shot in {attempt.first_screenshot, *(s.screenshot for s in attempt.steps if s.screenshot)}:
        assert pixels(run.blob(shot)) == pixels(stored[f"blobs/{shot[:2]}/{shot}"])


def test_an_upgrade_from_the_last_release_loses_nothing(release, old_tree, tmp_path):
    token, stack = release.secret("token"), ExitStack()
    quick = {"path": str(write_task(tmp_path / "quick"))}
    held = {"path": str(held_task(tmp_path))}
    script = f"""
        kinds = ("reference", "noop")
        runs = [farm.submit(dict(name=k, tasks={quick}, policy=dict(kind=k))) for k in kinds]
        print(*(result.score for run in runs for result in run.results()))
        input()
        for result in farm.submit(dict(name="held", tasks={held}, samples={SAMPLES})).results():
            print(result.id, result.score)
    """
    with stack:
        user = stack.enter_context(start_client(old_tree, release.url(), token, script))
        stack.callback(user.kill)
        assert user.stdout.readline() == "1.0 0.0\n"
        stored = objects_in(release.store(), "runs") | objects_in(release.store(), "blobs")
        print(file=user.stdin, flush=True)
        finishing, orphan = await_held(release, COMMIT, 2)

        # Neither mistake stops anything.
        stateful = uids_of(release, "redis", "minio")
        schedulers = named(release.pods("scheduler"), COMMIT)
        assert "missing property 'isolation'" in refusal_of("--reuse-values")
        wrong = "--reset-then-reuse-values", "--set=global.tag=absent", "--timeout=3s"
        assert "can-new-image-be-pulled" in refusal_of(*wrong)
        assert named(release.pods("scheduler"), COMMIT) == schedulers

        new = "--reset-then-reuse-values", "--set=global.tag=test", "--set=workers.slots=3"
        release.helm("upgrade", NAME, CHART, *new, *PULLS_NOTHING, "--wait", "--timeout=9m")
        assert when_stopped(*schedulers) < when_ready(*named(release.pods("scheduler"), "test"))
        assert uids_of(release, "redis", "minio") == stateful
        [beside] = await_held(release, "test", 1)
        assert named(release.desktop_pods(), COMMIT) == [finishing, orphan]
        followed = []
        for pod in (beside, finishing):
            assert let_go(release, pod)
            followed.append(user.stdout.readline().strip())
            assert followed[-1], "the old client has ended"

        # The new worker collects the desktop of an old one that is killed, and plays its episode.
        kill(*named(release.pods("worker"), COMMIT))
        eventually(lambda: beside not in release.desktops(), seconds=300)
        assert let_go(release, *await_held(release, "test", 1))
        followed += printed(user)

    assert sorted(followed) == [f"held.{sample} 1.0" for sample in range(SAMPLES)]
    assert release.secret("token") == token
    with release.client() as farm:
        run = farm.run("held")
        attempts = [(result.attempts, run.attempts(result.id)[-1]) for result in run.results()]
        assert [(count, a.format_version) for count, a in attempts] == [(1, 2), (1, 1), (2, 2)]
        assert all(pixels(run.blob(attempt.first_screenshot)) for _, attempt in attempts)
        eventually(lambda: TWO_RELEASES in run.info().provenance.deviations, seconds=120)
        for name in ("reference", "noop"):
            check_opens_as_stored(farm.run(name), stored)
    store = release.store()
    kept = {key: data for key, data in stored.items() if not key.endswith("/progress.json")}
    assert {key: store.get(key) for key in kept} == kept
    release.await_no_desktops()
    eventually(lambda: len(get("leases", namespace=release.desktop_namespace)) == 1, seconds=180)
