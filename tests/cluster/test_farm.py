"""The installed farm, as its user meets it."""

import json
import re
import subprocess
from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs
from tests.cluster.helm import kubectl
from tests.cluster.nodes import NODES, cordoned
from tests.cluster.release import DESKTOPS, NAME, NAMESPACE, no_quota
from tests.support.desktops import pixels
from tests.support.farm import write_task
from tests.support.tutorial import follow

STARTER = ["browser-pick-desk", "calc-raise-prices"]


@contextmanager
def port_forward():
    command = ["kubectl", "-n", NAMESPACE, "port-forward", f"service/{NAME}-scheduler", ":8765"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
        try:
            yield "http://" + re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
        finally:
            forward.kill()


def stored_episodes(release, name):
    archive = Archive(release.store())
    return [archive.episode(name, result) for result in archive.results(name).values()]


def test_helm_test_runs_an_episode(release):
    assert "files-sort-downloads" in release.helm("test", NAME, "--logs", "--timeout=9m")


def test_starter_tasks_run_through_a_port_forward_and_are_kept_in_minio(release, run_name):
    arguments = ["run", f"name={run_name}", f"tasks.ids=[{','.join(STARTER)}]"]
    with port_forward() as url, release.start(*arguments, url=url) as command:
        printed = command.stdout.read()
    assert command.returncode == 0, printed

    episodes, blobs = stored_episodes(release, run_name), Blobs(release.store())
    assert {e.task_id: (e.score, e.attempts) for e in episodes} == dict.fromkeys(STARTER, (1, 1))
    for episode in episodes:
        screens = [step.screenshot for step in episode.steps if step.screenshot]
        assert screens and {pixels(blobs.get(digest)).size for digest in screens} == {(1920, 1080)}
    release.await_no_desktops()


def test_a_miniwob_page_is_solved_in_a_pod(release, run_name):
    arguments = ["run", f"name={run_name}", "tasks=miniwob", "tasks.ids=[click-test]"]
    with release.start(*arguments) as command:
        printed = command.stdout.read()
    assert [episode.score for episode in stored_episodes(release, run_name)] == [1], printed
    release.await_no_desktops()


def test_the_tutorials_task_runs_here_as_it_does_on_one_machine(release, tmp_path):
    farm = {"DESKFARM_URL": release.url(), "DESKFARM_TOKEN": release.secret("token")}
    follow("Write a task", tmp_path, **farm)
    follow("Go to a cluster", tmp_path, **farm)
    assert [episode.score for episode in stored_episodes(release, "on-cluster")] == [1] * 4
    release.await_no_desktops()


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer " + "x" * 40}])
def test_a_request_without_the_token_gets_401(release, headers):
    reply = httpx.get(f"{release.url()}/v1/runs", headers=headers, timeout=60, trust_env=False)
    assert reply.status_code == 401


@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [
        (partial(cordoned, *NODES), "cannot be scheduled: 0/3 nodes are available"),
        (no_quota, "exceeded quota: none"),
    ],
)
def test_a_pod_that_must_wait_says_why_and_spends_no_attempt(
    release, run_name, tmp_path, obstacle, cause
):
    release.await_no_desktops()  # A warm one would meet no obstacle.
    arguments = [f"name={run_name}", f"tasks.path={write_task(tmp_path / 'a')}", "max_attempts=1"]
    with obstacle():
        command = release.start("run", *arguments)
        assert any(cause in line for line in command.stdout)
    printed, _ = command.communicate()
    assert command.returncode == 0, printed


def test_an_image_that_is_not_there_fails_the_run_with_its_name(release, run_name, tmp_path):
    arguments = [f"name={run_name}", f"tasks.path={write_task(tmp_path / 'a')}", "max_attempts=1"]
    with release.start("run", *arguments, "desktop.image=absent") as command:
        printed = command.stdout.read()
    assert command.returncode == 1
    assert "ErrImageNeverPull" in printed and "localhost/deskfarm-desktop-absent:test" in printed
    assert [(e.status, e.score) for e in stored_episodes(release, run_name)] == [("failed", None)]


@pytest.mark.parametrize(
    ("request_", "namespace", "allowed"),
    [
        ("create pods", DESKTOPS, True),
        ("create pods --subresource=exec", DESKTOPS, False),
        ("get secrets", DESKTOPS, False),
        ("delete networkpolicies", DESKTOPS, False),
        ("create pods", NAMESPACE, False),
        ("get secrets", NAMESPACE, False),
    ],
)
def test_a_worker_may_make_desktops_and_nothing_else(release, request_, namespace, allowed):
    assert release.may("worker", request_, namespace) == allowed


def test_every_pod_meets_the_restricted_standard(release):
    label = "pod-security.kubernetes.io/enforce=restricted"
    kubectl("label", "namespace", NAMESPACE, label, "--dry-run=server", "--warnings-as-errors")


def test_logs_are_json_that_names_the_run_and_the_episode(release, client, run_name, tmp_path):
    run = client.submit({"name": run_name, "tasks": {"path": write_task(tmp_path / "a")}})
    assert [result.score for result in run.results()] == [1]
    logs = release.kubectl("logs", f"deployment/{NAME}-worker", "--container=worker")
    subjects = {
        (line.get("run"), line.get("episode")) for line in map(json.loads, logs.splitlines())
    }
    assert (run_name, "a.0") in subjects
