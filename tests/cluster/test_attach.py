"""A machine and a site that the operator runs outside the cluster, named in the chart's values."""

import json
from contextlib import closing

import pytest

from deskfarm import desktops
from deskfarm.core.spec import DesktopSpec
from tests.cluster.nodes import CONTROL_IP
from tests.cluster.user import command_for
from tests.support.desktops import output_of
from tests.support.farm import write_task
from tests.support.machines import SERVER_PORT, SMALL, serve_osworld_guest
from tests.tasks.formats.bundle.test_sites import CHAT, REWARD, SETUP, hosted

REVERT = """#!/bin/bash
python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1], sys.argv[2].encode())' "$@"
"""


@pytest.fixture(scope="module")
def chat(node):
    with hosted(CONTROL_IP) as server:
        yield server


@pytest.fixture(scope="module")
def hypervisor(node):
    """Its `state` is the last machine that it was asked to revert."""
    with hosted(CONTROL_IP) as server:
        yield server


@pytest.fixture(scope="module")
def desk(worker_settings):
    """A pod that the farm knows nothing of plays the machine, since no sandbox starts on a node."""
    with closing(desktops.start(DesktopSpec(**SMALL), worker_settings)) as pod:
        serve_osworld_guest(pod)
        yield pod


@pytest.fixture(scope="module")
def command(release, chat, hypervisor, desk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operator")
    reset = ["/etc/deskfarm/reset/revert", hypervisor.url, "{name}"]
    pool = {
        "hosts": {"desk1": f"{desk.address[0]}:{SERVER_PORT}"},
        "reset": reset,
        "resetSeconds": 60,
        **SMALL,
    }
    attach = {"pools": {"lab": pool}, "resetSecret": "revert"}
    values = {"sites": {"team_chat": chat.url}, "desktops": {"attach": attach}}
    (folder / "values.json").write_text(json.dumps(values))
    release.kubectl("create", "secret", "generic", "revert", f"--from-literal=revert={REVERT}")
    try:
        release.install(files=[folder / "values.json"])
        yield command_for(release, folder)
    finally:
        release.install()
        release.kubectl("delete", "secret", "revert")


@pytest.fixture
def web_task(chat, tmp_path):
    chat.state = b""
    solution = [f"curl -sf {CHAT}/state > seen && curl -s --data read {CHAT}/state"]
    return write_task(tmp_path / "a", setup=SETUP, reward=REWARD, solution=solution)


def scores(client, name):
    return [(result.score, result.attempts) for result in client.run(name).results()]


def test_a_pod_without_a_network_reaches_its_tasks_site(command, client, chat, web_task, run_name):
    command("run", f"name={run_name}", f"tasks.path={web_task}")
    assert (scores(client, run_name), chat.state) == ([(1, 1)], b"read")


def test_a_worker_resets_a_machine_and_plays_a_web_task_on_it(
    command, client, desk, hypervisor, web_task, run_name
):
    screen = [f"desktop.{name}={size}" for name, size in SMALL.items()]
    arguments = [f"name={run_name}", f"tasks.path={web_task}", *screen]
    command("run", "desktop=attach", "desktop.image=lab", *arguments)
    assert (scores(client, run_name), hypervisor.state) == ([(1, 1)], b"desk1")
    assert output_of(desk, "cat seen") == "unread"
    assert [(each.name, each.state) for each in client.machines()] == [("desk1", "free")]
