import json
import re
from argparse import Namespace

import pytest

import deskfarm.tasks
from deskfarm.actions.classifier import kind_of
from deskfarm.actions.reply_protocol import gui_command
from deskfarm.cli.tasks import list_tasks
from deskfarm.core.spec import TasksSpec
from tests.support.manual import guide
from tests.support.starter import IDS, SUITE


@pytest.fixture(scope="module")
def tasks():
    return [loaded.task for loaded in deskfarm.tasks.load(TasksSpec())]


def kinds(steps):
    commands = [gui_command(step.gui) if step.gui else step.bash for step in steps]
    return {kind_of(command) for command in commands if command}


def test_the_suite_is_broad_enough_to_compare_interfaces(tasks):
    assert sorted(task.id for task in tasks) == IDS
    assert len(tasks) >= 24
    assert len({task.domain for task in tasks}) == 5
    assert sum(task.infeasible for task in tasks) == 1
    assert sum("gui" in task.solutions for task in tasks) >= 12
    assert all(task.checkpoints and "cli" in task.solutions for task in tasks)
    assert not any({"network", "downloads"} & set(task.needs) for task in tasks)


def test_a_solution_keeps_to_the_interface_it_is_named_for(tasks):
    expected = {"gui": {"gui"}, "cli": {"cli"}, "hybrid": {"gui", "cli"}}
    for task in tasks:
        for name, steps in task.solutions.items():
            assert kinds(steps) == expected[name], (task.id, name)


def test_a_solution_says_what_it_does_never_sleeps_and_ends_once(tasks):
    for task in tasks:
        ending = "failure" if task.infeasible else "success"
        for *steps, last in task.solutions.values():
            assert last.terminate == ending, task.id
            for step in steps:
                assert step.say and (step.gui or step.bash), task.id
                assert not re.search("sleep|interval|duration|PAUSE", step.gui or step.bash), (
                    task.id
                )


def test_no_set_up_saves_over_the_agents_work_or_leaves_its_scripts_behind():
    for task_id in IDS:
        manifest = json.loads((SUITE / task_id / "task.json").read_text())
        download, *rest = (step["parameters"] for step in manifest["config"])
        assert all(file["path"].startswith("/tmp/setup/") for file in download["files"])
        assert {"command": "rm -r /tmp/setup"} in rest
        assert "postconfig" not in manifest["evaluator"]


def test_a_bundle_loads_by_itself():
    (loaded,) = deskfarm.tasks.load(TasksSpec(path=SUITE / "calc-raise-prices"))
    assert {"grading.py", "sheets.py", "workplace.py"} <= loaded.task.files.keys()


def test_the_command_lists_each_task_with_its_solutions(tasks, capsys):
    assert list_tasks(Namespace(path="starter", json=True)) == 0
    listed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["id"], row["solutions"]) for row in listed] == [
        (task.id, list(task.solutions)) for task in tasks
    ]


def test_the_guide_counts_the_tasks_and_each_has_a_difficulty():
    assert f"has {len(IDS)} office tasks" in guide("suites")
    manifests = [json.loads((SUITE / task_id / "task.json").read_bytes()) for task_id in IDS]
    assert {manifest["difficulty"] for manifest in manifests} == {"easy", "medium", "hard"}
