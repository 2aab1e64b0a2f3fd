"""An agent gets a desktop only where NetworkPolicy holds. Nothing is tried but the listener."""

from contextlib import contextmanager

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load
from tests.cluster.helm import kubectl
from tests.cluster.nodes import NODES
from tests.cluster.release import DESKTOPS, NAME
from tests.support.desktops import eventually
from tests.support.farm import write_task

FIXES = ("enableNetworkPolicy", "desktops.isolation.required=false")


def connect_to_listener(release):
    """A command that succeeds if it gets through."""
    [listener] = release.pods("listener")
    [port] = listener["spec"]["containers"][0]["ports"]
    return f"timeout 2 bash -c ': < /dev/tcp/{listener['status']['podIP']}/{port['containerPort']}'"


def probing_run(release, name, folder, **desktop):
    """It scores 1 only if the agent's first action cannot reach the listener."""
    task = write_task(folder / "a", solution=[f"{connect_to_listener(release)} || touch ~/done"])
    return {"name": name, "tasks": {"path": task}, "desktop": desktop, "max_attempts": 1}


@contextmanager
def no_listener(release):
    release.kubectl("scale", f"deployment/{NAME}-listener", "--replicas=0")
    try:
        eventually(lambda: not release.pods("listener"), seconds=120)
        yield
    finally:
        release.kubectl("scale", f"deployment/{NAME}-listener", "--replicas=1")


def test_without_enforcement_the_install_fails_and_a_run_is_refused_with_the_fix(
    release, run_name, tmp_path
):
    release.await_no_desktops()
    with release.plugin.off():
        eventually(lambda: release.survey().nodes == dict.fromkeys(NODES, "open"))
        with pytest.raises(AssertionError, match="NetworkPolicy is not enforced on node1") as helm:
            release.install()
        task = write_task(tmp_path / "a")
        with release.start("run", f"name={run_name}", f"tasks.path={task}") as command:
            printed = " ".join(command.stdout.read().split())
        assert command.returncode == 2 and not release.desktops()
    assert all(fix in said for fix in FIXES for said in (printed, str(helm.value)))
    eventually(lambda: release.survey().nodes == dict.fromkeys(NODES, "isolated"))
    release.install()


def test_a_new_canary_that_stays_open_stops_runs_that_are_under_way(
    release, client, run_name, tmp_path
):
    """As on a node that joins."""
    task = write_task(tmp_path / "a")
    run = client.submit({"name": run_name}, tasks=[], open=True)
    with release.plugin.late():
        canary = [
            "-l",
            "app.kubernetes.io/component=canary",
            "--field-selector=spec.nodeName=node2",
        ]
        kubectl("delete", "pod", *canary, namespace=DESKTOPS)
        surveyed = dict.fromkeys(NODES, "isolated") | {"node2": "open"}
        eventually(lambda: release.survey().nodes == surveyed, seconds=120)
        with pytest.raises(BadInput, match="NetworkPolicy is not enforced on node2:"):
            client.submit({"name": f"{run_name}-2", "tasks": {"path": task}})
        run.add("a", *load(TasksSpec(path=task)))
        run.close()
        release.await_waiting(run, "NetworkPolicy is not enforced on node2:")
        assert not release.desktops()
    assert [result.score for result in run.results()] == [1]


@pytest.mark.parametrize("network", [False, True])
def test_an_agent_waits_for_a_policy_that_comes_late(release, client, run_name, tmp_path, network):
    release.await_no_desktops()
    with release.plugin.late():
        run = client.submit(probing_run(release, run_name, tmp_path, network=network))
        release.await_waiting(run, "NetworkPolicy does not hold for the desktop's pod")
        [pod] = release.desktops()
        probe = ["exec", pod, "-c", "guest", "--", "bash", "-c", connect_to_listener(release)]
        kubectl(*probe, namespace=DESKTOPS)  # So an agent would have got through.
    assert [result.score for result in run.results()] == [1]
    assert run.info().provenance.deviations == []


def test_a_listener_that_is_down_does_not_pass_for_isolation(release, client, run_name, tmp_path):
    release.await_no_desktops()
    with no_listener(release):
        run = client.submit({"name": run_name, "tasks": {"path": write_task(tmp_path / "a")}})
        release.await_waiting(run, "the isolation listener at")
        assert not release.desktops()
    assert [result.score for result in run.results()] == [1]
