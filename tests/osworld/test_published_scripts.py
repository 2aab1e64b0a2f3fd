"""Published run scripts, unchanged and with their own agents.

DESKFARM_TEST_DESKCRAFT names a checkout of mrwwk/DeskCraft, a fork of OSWorld that has 31 of them.
"""

import ast
import inspect
import json
import os
import shutil
from operator import attrgetter
from pathlib import Path

import pytest

from deskfarm.actions.reply_protocol import write_reply
from deskfarm.osworld import DesktopEnv, replacements
from tests.support.environments import python_beside
from tests.support.model import MODEL, ScriptedModel
from tests.support.stored_text import unpacked

pytestmark = pytest.mark.integration

SOLVED = "e0df059f-28a6-4169-924f-b9623e7184cc"
UNSOLVED = "bedcedc4-4d72-425e-ad62-21960b11fe0d"


@pytest.fixture(scope="module")
def checkout():
    if not (folder := os.environ.get("DESKFARM_TEST_DESKCRAFT")):
        pytest.skip("DESKFARM_TEST_DESKCRAFT does not name a checkout of mrwwk/DeskCraft")
    return Path(folder)


@pytest.fixture
def copy(checkout, tmp_path):
    """The scripts write their logs beside themselves."""
    left_out = shutil.ignore_patterns(".*", "assets", "docs", "evaluation_examples")
    shutil.copytree(checkout, tmp_path / "copy", ignore=left_out)
    (tmp_path / "copy" / "logs").mkdir()
    return tmp_path / "copy"


def in_json(call):
    body = json.dumps({"name": "computer_use", "arguments": call})
    return f"Action: Go on.\n<tool_call>\n{body}\n</tool_call>"


def in_xml(call):
    texts = {
        name: each if isinstance(each, str) else json.dumps(each) for name, each in call.items()
    }
    return write_reply("Go on.", [texts])


def model_that_solves_one(osworld_data, write):
    """It types one task's known answer into a terminal, and only says that the other is done."""
    [answer] = json.loads((osworld_data / "known-answers.json").read_bytes())[SOLVED]["commands"]
    calls = [
        {"action": "key", "keys": ["ctrl", "alt", "t"]},
        {"action": "type", "text": answer},
        {"action": "key", "keys": ["enter"]},
    ]
    done = {"action": "terminate", "status": "success"}

    def reply(request):
        is_solving = "todo_list_Jan_1" in request.text and request.turn < len(calls)
        return write(calls[request.turn] if is_solving else done)

    return ScriptedModel(reply)


@pytest.mark.desktop
@pytest.mark.parametrize(
    ("script", "write"),
    [
        ("run_multienv_qwen3vl.py", in_json),
        ("run_multienv_qwen35vl.py", in_xml),
    ],
)
def test_the_result_folder_agrees_with_the_report(
    command, copy, osworld_data, tmp_path, script, write
):
    (index := tmp_path / "index.json").write_text(json.dumps({"os": [SOLVED, UNSOLVED]}))
    with model_that_solves_one(osworld_data, write) as model:
        command(
            *("osworld", "name=published", "desktop.network=false"),
            *(python_beside("osworld"), copy / "runners" / script),
            *("--num_envs", 2, "--provider_name", "docker", "--result_dir", tmp_path / "results"),
            *("--test_all_meta_path", index, "--test_config_base_dir", osworld_data),
            *("--model", MODEL, "--max_steps", 5),
            OPENAI_BASE_URL=model.url,
            OPENAI_API_KEY="a-secret-key",
        )
    folders = {path.parent.name: path.parent for path in tmp_path.glob("results/**/result.txt")}
    scores = {task: float((folder / "result.txt").read_text()) for task, folder in folders.items()}
    assert scores == {SOLVED: 1, UNSOLVED: 0}

    [report] = command.objects("report", "published")
    assert (report["episodes"], report["scored"], report["partial_score"]) == (2, 2, 0.5)
    episodes = command.objects("episodes", "published")
    for episode in episodes:
        folder = folders[episode["task_id"]]
        assert episode["score"] == scores[episode["task_id"]]
        assert episode["step_count"] == len((folder / "traj.jsonl").read_text().splitlines())
        assert (folder / "recording.gif").exists()
    assert all(request.images for request in model.requests)
    stored = (path for path in command.home.rglob("*") if path.is_file())
    assert not any(b"a-secret-key" in unpacked(path) for path in stored)


def test_every_script_finds_what_it_uses(checkout):
    scripts = [*checkout.glob("runners/*.py"), *checkout.glob("lib_run*.py")]
    nodes = [node for path in scripts for node in ast.walk(ast.parse(path.read_text()))]
    imported, keywords, members = set(), set(), set()
    for node in nodes:
        match node:
            case ast.ImportFrom(str(module), names) if module.startswith("desktop_env"):
                imported |= {each.name for each in names}
            case ast.Call(ast.Name(name), _, given) if name.endswith("DesktopEnv"):
                keywords |= {each.arg for each in given}
            case ast.Attribute(ast.Name("env") | ast.Attribute(ast.Name("env"), "controller")):
                members.add(ast.unparse(node))
    assert min(map(len, (imported, keywords, members))) > 3
    assert imported <= set(vars(replacements))
    assert keywords <= set(inspect.signature(DesktopEnv).parameters)
    with DesktopEnv() as env:
        for member in members:
            attrgetter(member.removeprefix("env."))(env)
