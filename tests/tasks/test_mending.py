"""In every format, a grader may be mended, and nothing that the agent met may change."""

import ast
import json
import textwrap

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.task import Task
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from deskfarm.tasks import Format, errands
from deskfarm.tasks.formats.osworld_v2.checkout import TASKS
from deskfarm.tasks.formats.osworld_v2.set_up_code import without_graders
from deskfarm.tasks.mending import changes_beyond_grading
from tests.support.bundles import load


def download(url):
    return {"type": "download", "parameters": {"files": [{"url": url, "path": f"/tmp/{url}"}]}}


def changes(old, new, before=None, after=None, blobs=None):
    return changes_beyond_grading(
        old, new, blobs, old_settings=before or Settings(), new_settings=after or Settings()
    )


GOLD = {"type": "cloud_file", "path": "gold.txt", "dest": "gold.txt"}
MADE = {"type": "vm_file", "path": "/tmp/made.txt", "dest": "made.txt"}
OSWORLD = {
    "instruction": "Add them up.",
    "config": [download("start.txt")],
    "evaluator": {"func": "compare_text_file", "result": MADE, "expected": GOLD},
}
FILES = {
    "bundle": {
        "task.json": {"instruction": "Add them up.", "config": [download("start.txt")]},
        "reward.py": "print('REWARD: 1')",
        "initial_setup.py": "print(1)\n",
    },
    "osworld": {"task.json": OSWORLD},
    "mattoolbench": {"task.json": OSWORLD | {"id": "sum-wos"}},
    "scienceboard": {
        "task.json": {
            "type": "KAlgebra",
            "sort": "VM",
            "version": "0.1",
            "steps": 15,
            "instruction": "Add them up.",
            "initialize": [{"func": "touch", "path": "/tmp/start.txt"}],
            "evaluate": [{"type": "stop", "value": "DONE"}],
        }
    },
    "synthetic": {
        "task.json": {
            "verification": "dummy_constant_zero",
            "instruction": "Add them up.",
            "config": [{"type": "launch", "parameters": {"command": ["gedit", "/tmp/start.txt"]}}],
        }
    },
}


def edited(tmp_path, format_, file, edit):
    """What a regrade finds changed, once `edit` has turned the file's text into new bytes."""
    blobs = Blobs(FolderStore(tmp_path / "store"))
    (folder := tmp_path / "sum").mkdir()
    for name, text in ({"start.txt": "1 2\n", "gold.txt": "3"} | FILES[format_]).items():
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    [before] = load(folder)
    blobs.put((folder / file).read_bytes())
    (folder / file).write_bytes(edit((folder / file).read_text()))
    [after] = load(folder)
    blobs.put((folder / file).read_bytes())
    assert before.task != after.task
    return changes(before.task, after.task, blobs=blobs)


@pytest.mark.parametrize(
    ("format_", "file", "old", "new", "expected"),
    [
        *((format_, "task.json", "Add", "Sum", ["instruction"]) for format_ in FILES),
        ("bundle", "reward.py", "1", "0", []),
        ("bundle", "gold.txt", "3", "4", []),
        ("bundle", "task.json", "{", '{"checkpoints": ["saved"], ', []),
        (
            "bundle",
            "start.txt",
            "\n",
            "",
            ["set-up file start.txt's line ends, spaces or encoding"],
        ),
        ("bundle", "initial_setup.py", "1", "2", ["set-up file initial_setup.py"]),
        *(
            case
            for format_ in ("bundle", "osworld", "mattoolbench")
            for case in [
                (format_, "start.txt", "1", "2", ["set-up file start.txt"]),
                (format_, "task.json", "/tmp/start", "/tmp/other", ["set-up steps"]),
            ]
        ),
        ("osworld", "gold.txt", "3", "4", []),
        ("osworld", "task.json", "compare_text_file", "diff_text_file", []),
        ("mattoolbench", "gold.txt", "3", "4", []),
        ("scienceboard", "task.json", "DONE", "FAIL", []),
        ("scienceboard", "task.json", "15", "16", ["limit on steps"]),
        ("scienceboard", "task.json", "start", "other", ['"initialize"']),
        ("synthetic", "task.json", "start", "other", ["definition"]),
    ],
)
def test_what_changed_is_named(tmp_path, format_, file, old, new, expected):
    assert (
        edited(tmp_path, format_, file, lambda text: text.replace(old, new, 1).encode()) == expected
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("format_", "file", "expected"),
    [
        ("bundle", "initial_setup.py", []),
        ("bundle", "start.txt", ["set-up file start.txt's line ends, spaces or encoding"]),
        ("osworld", "start.txt", ["set-up file start.txt's line ends, spaces or encoding"]),
    ],
)
def test_a_file_saved_on_windows_counts_only_if_the_desktop_would_get_other_bytes(
    tmp_path, format_, file, encoding, expected
):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    assert edited(tmp_path, format_, file, saved) == expected


def test_a_format_that_does_not_say_what_its_set_up_is_lets_nothing_change(monkeypatch):
    class Plain(Format):
        claims = load = harness = None

    monkeypatch.setattr("deskfarm.tasks.mending.format_named", lambda _: Plain())
    task = Task(id="a", format="plain", instruction="Go.", files={"check.py": "0" * 64})
    other = task.model_copy(update={"definition": {"goal": 2}, "files": {}})
    assert changes(task, other) == ["definition", "set-up file check.py"]
    assert changes(task, task.model_copy(update={"format": "osworld"})) == ["format"]
    assert changes(task, task.model_copy(update={"domain": "os"})) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"verify": "false"}, []),
        ({"prepare": "false"}, ["prepare command"]),
        ({"inputs": {"in": b"1"}, "outputs": ["out"]}, ["inputs", "outputs"]),
    ],
)
def test_only_an_errands_verify_may_change(fields, expected):
    old, new = errands.errand("a", "Go."), errands.errand("a", "Go.", **fields)
    assert changes(old.task, new.task) == expected


V2_TASK = textwrap.dedent("""
    from desktop_env.task_base import BaseTask
    import json

    PATH, LIMIT = "/tmp/sum", 5
    GOAL = 42
    SEED = 7

    def numbers():
        return [SEED, 35]

    def read(env):
        return json.loads(env.controller.get_file(PATH))

    class Task001(BaseTask):
        id = "001"
        instruction = "Add them up."
        user_simulator = None

        def setup(self, setup_controller, use_proxy=False):
            setup_controller.execute(["echo", str(numbers())])

        def get_phases(self):
            return [{"instruction": "First.", "evaluate": self._first}]

        def _first(self, env):
            return 0.25

        def evaluate(self, env):
            return read(env) == GOAL == sum(numbers()) and not self.user_simulator
""")


@pytest.mark.parametrize(
    ("old", "new", "is_grading"),
    [
        ("== GOAL", ">= GOAL", True),
        ("42", "43", True),
        ("json.loads", "int", True),
        ("import json", "import json, math  # For later.", True),
        ("0.25", "0.5", True),
        ("SEED = 7", "SEED = 8", False),
        ("35", "36", False),
        ("echo", "touch", False),
        ("First.", "Second.", False),
        ("/tmp/sum", "/tmp/other", False),
        ("simulator = None", "simulator = {}", False),
    ],
)
def test_a_task_class_may_change_only_where_its_graders_alone_reach(old, new, is_grading):
    before, after = (without_graders(ast.parse(t)) for t in (V2_TASK, V2_TASK.replace(old, new)))
    assert old in V2_TASK and (before == after) == is_grading


def test_a_task_class_is_compared_in_each_runs_own_checkout(tmp_path):
    def checkout(name, text):
        root = tmp_path / name
        for path in ("desktop_env/task_base.py", "task_loader.py", f"{TASKS}/task_001.py"):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        return load(root / TASKS)[0].task, Settings(checkouts={"osworld-v2": root})

    old, before = checkout("old", V2_TASK)
    mended, after = checkout("mended", V2_TASK.replace("42", "43"))
    assert changes(old, mended, before, after) == []
    with pytest.raises(BadInput, match=r"no longer has the task_001\.py that was played"):
        changes(old, mended, after, after)
    other, after = checkout("other", V2_TASK.replace("35", "36"))
    assert changes(old, other, before, after) == ["code outside its graders"]
