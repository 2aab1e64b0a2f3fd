"""Whole episodes on a pool of one machine, with a real scheduler and real workers."""

import signal
import sys

import pytest

from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.machines import SERVER_PORT, SMALL, machine

pytestmark = pytest.mark.slow

RESET = """
import http.client, json, sys
command = {"command": "pkill -f '^sleep 600'; rm -rf ~/used ~/done", "shell": True}
guest = http.client.HTTPConnection(sys.argv[1])
guest.request("POST", "/execute", json.dumps(command))
sys.exit(guest.getresponse().status != 200)
"""


@pytest.fixture(scope="module")
def sandbox():
    with machine(**SMALL) as started:
        eventually(lambda: f":{SERVER_PORT}" in started.execute("ss -ltn").output)
        yield started


@pytest.fixture(scope="module")
def farm(sandbox, tmp_path_factory):
    reset = [sys.executable, "-I", "-S", "-c", RESET, sandbox.address]
    pools = {"lab": {"hosts": {"a": sandbox.address}, "reset": reset, **SMALL}}
    with running_farm(tmp_path_factory.mktemp("farm"), machines=pools, lease_seconds=3) as farm:
        farm.worker = farm.start_worker()
        yield farm


def submit(farm, task):
    """With one attempt, so that nothing which spends one can pass."""
    desktop = {"backend": "attach", "image": "lab", **SMALL}
    return farm.client().submit({"tasks": {"path": task}, "desktop": desktop, "max_attempts": 1})


def test_the_one_machine_is_also_the_untouched_one_that_clears_a_grader(farm, tmp_path):
    reward = "import os\nassert not os.path.exists('/home/user/done')\nprint('REWARD: 0.5')"
    [episode] = submit(farm, write_task(tmp_path / "task", reward=reward)).episodes()
    assert (episode.status, episode.score, episode.flag) == ("scored", 0, "ungradable")


def test_a_frozen_workers_machine_is_reclaimed_and_reset(farm, sandbox, tmp_path):
    only_if_fresh = "mkdir ~/used && { [ -e /tmp/go ] || exec sleep 600; touch ~/done; }"
    run = submit(farm, write_task(tmp_path / "task", solution=[only_if_fresh]))
    eventually(lambda: sandbox.execute("pgrep -f '^sleep 600'").output, 180)
    farm.worker.send_signal(signal.SIGSTOP)
    sandbox.upload("/tmp/go", b"")
    farm.start_worker()
    [episode] = run.episodes()
    assert (episode.status, episode.score) == ("scored", 1) and episode.attempts > 1
