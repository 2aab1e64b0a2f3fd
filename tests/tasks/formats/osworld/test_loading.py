import json
from collections import Counter

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.tasks.formats.osworld.harness import pause_before_grading
from deskfarm.tasks.formats.osworld.loading import Definition, Evaluator
from tests.support.bundles import load, write_osworld_task

RULE = {"type": "rule", "rules": {}}


def test_all_of_osworld_loads_with_its_domains_and_evaluators_unchanged(osworld_data):
    suite = load(osworld_data / "test_all.json")
    assert [t.task for t in suite] == [t.task for t in load(osworld_data / "examples")]
    assert len(suite) == 369
    assert sum(loaded.task.infeasible for loaded in suite) == 29
    assert sum("downloads" in loaded.task.needs for loaded in suite) == 270
    for loaded in suite:
        assert loaded.task.domain == loaded.source.parent.name
        evaluator = json.loads(loaded.source.read_bytes())["evaluator"]
        evaluator.pop("postconfig", None)
        ours = Definition.model_validate(loaded.task.definition).evaluator.for_upstream()
        assert ours == {"conj": "and", **evaluator}


def test_only_tasks_that_read_it_wait_for_chrome_to_write_its_profile(osworld_data):
    waiting = [
        loaded.task.id[:8]
        for loaded in load(osworld_data / "test_all.json")
        if pause_before_grading(Definition.model_validate(loaded.task.definition).evaluator)
    ]
    assert len(waiting) == 9
    assert "2ad9387a" in waiting


def test_the_index_without_google_drive_leaves_out_just_the_tasks_that_need_it(osworld_data):
    suite = [loaded.task for loaded in load(osworld_data / "test_all.json")]
    without = [loaded.task for loaded in load(osworld_data / "test_nogdrive.json")]
    assert without == [task for task in suite if "google-account" not in task.needs]
    assert (len(without), sum("proxy" in task.needs for task in suite)) == (361, 66)


def test_the_windows_tasks_load_and_list_what_they_need(osworld_data, command):
    listed = command.objects("tasks", "list", osworld_data / "examples_windows")
    needs = Counter(need for task in listed for need in task["needs"])
    assert len(listed) == needs["windows"] == 49
    assert (needs["excel"], needs["word"], needs["powerpoint"]) == (21, 15, 9)
    assert needs["google-account"] == 2


def test_a_run_that_waits_as_upstream_does_waits_no_longer_for_chrome():
    evaluator = Evaluator(func="f", result={"type": "bookmarks"})
    assert [pause_before_grading(evaluator, waited) for waited in (0, 15, 60)] == [20, 5, 0]


def test_the_offline_tasks_need_nothing_from_outside(osworld_data):
    needs = [set(loaded.task.needs) for loaded in load(osworld_data / "offline.json")]
    assert len(needs) == 54
    assert not set().union(*needs) & {"network", "downloads", "windows", "google-account"}


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        ({"result": RULE}, 'evaluator has no "func"'),
        ({"func": 3, "result": RULE}, '"func" must be the name of a metric'),
        ({"func": "f"}, '"result" is missing'),
        ({"func": ["f", "g"], "result": [RULE]}, '"result" must be a list of 2'),
        ({"func": "f", "result": RULE, "expected": [RULE]}, '"expected" must be an object'),
        ({"func": "f", "result": {"path": "x"}}, 'needs a "type"'),
        ({"func": "f", "result": {"type": "vm_file", "path": "x"}}, 'a vm_file has no "dest"'),
        ({"func": "f", "result": {"type": "googledrive_file", "dest": "x"}}, 'with a "query"'),
        ({"func": "f", "result": RULE, "conj": "xor"}, "evaluator.conj"),
        ({"func": "infeasible", "result": {"path": "x"}}, 'needs a "type"'),
        (
            {"func": "f", "result": {"type": "cloud_file", "path": "../gold", "dest": "x"}},
            "leaves",
        ),
    ],
)
def test_a_malformed_evaluator_is_explained(tmp_path, evaluator, message):
    with pytest.raises(BadInput, match=f"a.json: .*{message}"):
        load(write_osworld_task(tmp_path / "a.json", evaluator))
