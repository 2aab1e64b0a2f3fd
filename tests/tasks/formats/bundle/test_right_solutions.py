"""Graders as other people write them give a right solution 1, and idleness 0."""

from pathlib import Path

import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from deskfarm.tasks.grader_crashes import GraderCrashed
from tests.support.bundles import harness_for, load, write_bundle
from tests.support.desktops import gui, output_of, running

SITE = "/usr/local/lib/python3.11/dist-packages"


@pytest.fixture(scope="module")
def desktop():
    with running() as started:
        yield started


@pytest.mark.slow
def test_a_grader_that_presses_ctrl_s_saves_the_agents_work(desktop, blobs):
    [loaded] = load(Path(__file__).with_name("grader-saves"))
    with harness_for(loaded, desktop, blobs, Settings()) as harness:
        harness.set_up()
        desktop.call("/setup/activate_window", {"window_name": "b.xlsx", "timeout": 90})
        desktop.observe()
        assert harness.grade(Ending()).score == 0
        for step in loaded.task.solutions["gui"]:
            if step.gui:
                desktop.run(gui(step.gui))
        assert harness.grade(Ending()).score == 1


@pytest.mark.parametrize(
    ("instruction", "check", "solution"),
    [
        ("Set it.", "'on' in open('/etc/app.conf').read()", "echo on | sudo tee /etc/app.conf"),
        (
            "Install the package fruit.",
            "__import__('fruit').RIPE",
            f"mkdir {SITE}/fruit; echo 'RIPE = True' > {SITE}/fruit/__init__.py",
        ),
        (
            "Start it.",
            "os.kill(int(open('/tmp/pid').read()), 0) is None",
            "sleep 600 & echo $! > /tmp/pid",
        ),
    ],
)
def test_work_outside_the_home_is_graded(desktop, blobs, tmp_path, instruction, check, solution):
    files = {"reward.py": f"import os\nprint('REWARD:', int({check}))"}
    [loaded] = load(write_bundle(tmp_path / "task", files, instruction=instruction))
    with harness_for(loaded, desktop, blobs, Settings()) as harness:
        with pytest.raises(GraderCrashed):
            harness.grade(Ending())
        output_of(desktop, solution)
        assert harness.grade(Ending()).score == 1


def test_deleting_a_program_that_the_grader_needs_is_no_escape_from_a_zero(
    desktop, blobs, tmp_path
):
    files = {"reward.py": "import subprocess\nsubprocess.run(['bc'])\nprint('REWARD: 0')"}
    [loaded] = load(write_bundle(tmp_path / "task", files))
    output_of(desktop, "rm /usr/bin/bc")
    with harness_for(loaded, desktop, blobs, Settings()) as harness, pytest.raises(GraderCrashed):
        harness.grade(Ending())
