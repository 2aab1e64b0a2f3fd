import json

import pytest

from deskfarm.core.errors import BadInput
from tests.support.bundles import load
from tests.support.osworld_v2 import write_checkout, write_class


def task_of(tmp_path, body, above=""):
    [loaded] = load(write_class(tmp_path, "001", body, above=above))
    return loaded.task


def test_a_task_class_is_read_without_being_run_and_none_of_its_code_is_sent(tmp_path):
    ran = tmp_path / "ran"
    body = f"instruction = open({str(ran)!r}, 'w').name\nsecret = 'the answer'"
    task = task_of(tmp_path, body, above=f"open({str(ran)!r}, 'w')")
    assert not ran.exists()
    assert (task.id, task.format, task.files) == ("001", "osworld-v2", {})
    assert b"the answer" not in task.to_bytes()


@pytest.mark.parametrize(
    ("body", "above", "shown"),
    [
        ("instruction: str = ('Sort ' 'it.')", "", "Sort it."),
        ("instruction = f'Open {URL}/{PAGE}.'", "URL = site('a')\nPAGE = 3", "Open {site('a')}/3."),
        ("text = '  Sort'\ninstruction = (text + ' it. ').strip()", "", "Sort it."),
        ("instruction = 'Own.'", "class Base:\n    instruction = 'Shared.'", "Own."),
        ("instruction = None", "", "{the instruction of task_001.py}"),
        ("instruction = '\\ud800'", "", "?"),
    ],
)
def test_the_listed_instruction_marks_what_only_running_could_tell(tmp_path, body, above, shown):
    assert task_of(tmp_path, body, above).instruction == shown


def test_a_string_that_doubles_on_each_line_fills_no_memory(tmp_path):
    task = task_of(
        tmp_path, "instruction = text", above="text = 'x'\n" + "text = text + text\n" * 99
    )
    assert set(task.instruction) == {"x"}


@pytest.mark.parametrize(
    ("body", "above", "needs"),
    [
        ("user_simulator = None\nproxy = False", "# build_website_url, gitlab", []),
        ("related_apps = ['Chrome', 'kicad']", "", ["chrome"]),
        ("user_simulator = {'knowledge': FACTS}", "", ["judge", "simulated-user"]),
        ("user_simulator = {'type': 'scripted'}", "", ["simulated-user"]),
        ("def evaluate(self, env): metrics.compare_text_with_llm()", "", ["judge"]),
        ("", "from desktop_env.evaluators.model_client import ask", ["judge"]),
        ("", "from desktop_env.controllers import website", ["mock-sites", "network"]),
        ("", "import desktop_env.controllers.gitlab", ["gitlab"]),
        ("proxy = True", "", ["network", "proxy"]),
        ("platform = 'windows'", "", ["windows"]),
    ],
)
def test_needs_are_told_from_the_text(tmp_path, body, above, needs):
    assert task_of(tmp_path, body, above).needs == sorted(["downloads", *needs])


def test_a_checkout_its_index_or_its_folder_gives_the_classes_and_no_helper(tmp_path):
    root = write_checkout(tmp_path, runnable=False)
    folder = write_class(root, "001", "").parent
    write_class(root, "002", "")
    (folder / "generated_task_utils.py").write_text("import desktop_env")
    (root / "task_runner.py").write_text("print('no task')")
    (index := folder.with_name("test_v2.json")).write_text(json.dumps({"tasks": ["002"]}))
    found = [[loaded.task.id for loaded in load(path)] for path in (root, folder, index)]
    assert found == [["001", "002"], ["001", "002"], ["002"]]


def test_a_class_saved_on_windows_is_the_same_task(tmp_path):
    path = write_class(tmp_path, "001", "instruction = 'Café.'")
    [before] = load(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(path)[0].task == before.task


@pytest.mark.parametrize("body", ["def", "instruction = " + "'a' + " * 5000 + "'a'"], ids=len)
def test_a_class_that_cannot_be_read_is_named_and_spares_the_others(tmp_path, body):
    write_class(tmp_path, "001", "")
    write_class(tmp_path, "002", body)
    with pytest.raises(BadInput, match=r"task_002\.py: "):
        load(tmp_path)
    assert len(load(tmp_path, ["001"])) == 1
