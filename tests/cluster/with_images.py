"""A user's own image, OSWorld's, and a VM's. Only scripts/cluster/with-images runs it."""

import json
import shutil
import sys

import pytest

from deskfarm.tasks.formats.osworld import IMAGE
from deskfarm.tasks.isolation import grader_venv
from tests.cluster.helm import output
from tests.cluster.release import Release
from tests.cluster.user import command_for, variables_for
from tests.support.farm import write_task
from tests.support.osworld_scripts import INFEASIBLE, WRITE_NOTE

NAME = "images"
BACKENDS = ("pod", "vm")

PLOT = """\
from pathlib import Path
import sympy
plot = Path("/home/user/plot.svg")
print("REWARD:", int(plot.exists() and f">{sympy.diff('x**3')}<" in plot.read_text()))
"""

SCRIPT = """
import json, sys
from {module} import DesktopEnv

with DesktopEnv("docker", spec={spec}) as env:
    for task, actions in json.loads(sys.argv[1]):
        env.reset(task_config=task)
        for action in actions:
            env.step(action, 0)
        print(env.evaluate())
"""
TYPE_NOTE = ["pyautogui.hotkey('ctrl', 'alt', 't')", "pyautogui.write('echo \"a<b\" > note\\n')"]
EPISODES = json.dumps([(WRITE_NOTE, TYPE_NOTE), (WRITE_NOTE, ["DONE"]), (INFEASIBLE, ["FAIL"])])


@pytest.fixture(scope="module")
def release(node):
    release = Release(NAME)
    try:
        with release.enforced():
            images = f"desktops.pod.images={{base,science,{IMAGE}}}"
            where = [rf"desktops.{b}.nodeSelector.kubernetes\.io/hostname=node1" for b in BACKENDS]
            backends = f"desktops.backends={{{','.join(BACKENDS)}}}"
            release.install(images, backends, *where, "workers.osworldGraders=true")
            yield release
    finally:
        release.remove()


@pytest.fixture
def command(release, tmp_path):
    return command_for(release, tmp_path)


def test_a_task_has_the_programs_modules_and_files_of_a_recipe(command, client, run_name, tmp_path):
    solution = ["plot '3*x**2' > plot.svg"]
    tasks = f"tasks.path={write_task(tmp_path / 'a', reward=PLOT, solution=solution)}"
    refusal = command("run", tasks, status=2).stderr
    assert "lacks the Python module sympy" in refusal and "--desktop NAME" in refusal

    command("run", f"name={run_name}", tasks, "desktop.image=science")
    assert [result.score for result in client.run(run_name).results()] == [1]
    command("tasks", "check", tmp_path / "a", "desktop.image=science")


def test_a_task_that_needs_more_than_the_recipe_has_gets_no_score(client, tmp_path):
    task = write_task(tmp_path / "a", reward="import astropy\nprint('REWARD: 1')\n")
    [result] = client.submit({"tasks": {"path": task}, "desktop": {"image": "science"}}).results()
    assert result.score is None and "astropy" in result.error


def test_osworlds_graders_score_a_script_that_imports_our_class(
    release, client, run_name, tmp_path
):
    script = SCRIPT.format(module="deskfarm.osworld", spec={"name": run_name})
    variables = [f"{name}={value}" for name, value in variables_for(release, tmp_path).items()]

    printed = output("env", *variables, sys.executable, "-c", script, EPISODES)

    assert printed.split() == ["1.0", "0.0", "1.0"]
    assert [result.score for result in client.run(run_name).results(wait=False)] == [1, 0, 1]


def test_an_unchanged_script_is_scored_by_its_own_checkout(command, settings, tmp_path):
    package = grader_venv.require(settings).package("desktop_env")
    shutil.copytree(package, tmp_path / "fork" / "desktop_env")
    with (tmp_path / "fork/desktop_env/evaluators/metrics/general.py").open("a") as file:
        file.write("\n\ndef exact_match(result, rules):\n    return 0.25\n")
    (script := tmp_path / "fork" / "run.py").write_text(
        SCRIPT.format(module="desktop_env.desktop_env", spec=None)
    )
    assert command("osworld", script, json.dumps([(WRITE_NOTE, [])])).stdout == "0.25\n"


def test_a_vm_pod_finds_its_disk_in_its_image(client):
    tasks, desktop = {"ids": ["files-sort-downloads"]}, {"backend": "vm"}
    run = client.submit({"tasks": tasks, "agent": {"mode": "cli"}, "desktop": desktop})
    [result] = run.results()
    assert (result.score, [attempt.error for attempt in run.attempts(result.id)]) == (1, [None])
