"""Whole episodes of the code agent, and of agents with an interface repository."""

import json

import pytest

from deskfarm.core.actions import ToolUse
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import AgentSpec
from tests.support.desktops import pixels
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, done, python

CODE = {"mode": "code"}
FINISH = "def finish():\n    open('/home/user/done', 'w').close()\n"


def repository(folder, **files):
    (folder / "helpers").mkdir(parents=True)
    (folder / "helpers" / "chores.py").write_text(FINISH)
    for name, text in files.items():
        (folder / f"{name}.sh").write_text(text)
    return str(folder)


def test_the_code_agent_sees_only_what_it_asks_for_and_its_cells_pass_the_rules(play):
    script = [
        python("from pathlib import Path\nname = 'done'"),
        python("import os\nPath(name).touch()\nscreenshot()"),
        python("os.system('rm -f done')"),
        python("import pyautogui\npyautogui.moveTo(500, 500)"),
        done(),
    ]
    played = play(script, agent=CODE, rules=[{"decision": "deny", "command": "rm *"}])
    episode, requests = played.episode(), played.model.requests

    assert (episode.score, episode.stop_reason) == (1, "done")
    assert [len(request.images) for request in requests] == [0, 0, 1, 1, 1]
    assert pixels(requests[2].images[0]).size == (800, 600)
    assert "shadow_interface" not in requests[0].text
    assert "not permitted" in requests[3].last_text
    cells = [step.actions[0] for step in episode.steps[:4]]
    assert [(cell.name, cell.kind, cell.executed) for cell in cells] == [
        ("python", "cli", True),
        ("python", "cli", True),
        ("python", "cli", False),
        ("python", "gui", True),
    ]
    assert all(step.screenshot for step in episode.steps)


@pytest.mark.parametrize(("policy", "score"), [("reference", 1), ("noop", 0)])
def test_policies_that_call_no_model_work_in_the_kernel(working, tmp_path, policy, score):
    spec = {"tasks": {"path": write_task(tmp_path / "a")}, "policy": {"kind": policy}}
    [episode] = working.client().submit(spec | {"agent": CODE}).episodes()

    assert (episode.score, episode.stop_reason) == (score, "done")
    assert [step.actions[0].name for step in episode.steps[:-1]] == ["python"] * score


def test_the_hybrid_agent_grounds_through_the_worker_which_records_it(play):
    locate = "python3 -m shadow_interface call gui.locate 'the clock'"
    script = [bash(f"{locate}; env | grep OPENAI"), "(999, 0)", bash(locate), done()]
    played = play(script, agent={"interface": "seed", "max_tool_requests": 1})
    episode = played.episode()

    asked, refused, _ = episode.steps
    assert "shadow_interface capabilities" in played.model.requests[0].text
    assert asked.actions[0].output.startswith("[799, 0]\n")
    assert played.model.url not in asked.actions[0].output
    assert [call.purpose for call in asked.calls] == ["act", "tool"]
    assert "agent.max_tool_requests" in refused.actions[0].stderr
    assert episode.tools == {"gui.locate": ToolUse(calls=2, errors=1)}
    calls = [call for step in episode.steps for call in step.calls]
    assert episode.usage.input_tokens == sum(call.usage.input_tokens for call in calls)


def test_the_model_s_key_never_enters_the_desktop_that_grounds_with_it(working, tmp_path):
    search = "cat /proc/*/environ; grep -rah . /dev/shm /tmp /run ~/shadow_interface"
    script = [
        python("from shadow_interface.helpers import gui\ngui.locate('the clock')"),
        "(999, 0)",
        python(f"%%bash\n({search}) 2>&- | grep -aoE 'OPENAI_API_KEY=|[a-z]+-held-key' | sort -u"),
        done(),
    ]
    with ScriptedModel(script, key="worker-held-key") as model:
        bound = working.settings.home / "credentials" / "keyed.json"
        bound.parent.mkdir(exist_ok=True)
        bound.write_text(json.dumps({"url": model.url, "key": model.key}))
        spec = {
            "tasks": {"path": write_task(tmp_path / "a")},
            "policy": model.spec(credential="keyed"),
            "agent": CODE | {"interface": "seed"},
        }
        [episode] = working.client().submit(spec).episodes()

    located, searched = (step.actions[0].output for step in episode.steps[:2])
    assert (located, searched) == ("(1919, 0)\n", "OPENAI_API_KEY=\n")


def test_a_mounted_tool_solves_the_task_and_the_run_resumes_only_with_the_same_files(
    play, working, tmp_path
):
    folder = repository(tmp_path / "tools", setup="echo made ready\r\n")
    script = [python("from shadow_interface.helpers import chores\nchores.finish()"), done()]
    played = play(script, agent=CODE | {"interface": folder})
    episode, farm = played.episode(), working.client()

    assert (episode.score, episode.tools) == (1, {"chores.finish": ToolUse(calls=1)})
    assert played.run.attempts(episode.id)[0].setup_log.endswith("made ready\n")
    spec = played.run.info().spec.model_copy(update={"agent": AgentSpec(mode="code")})
    files = farm.interface(folder)
    assert farm.submit(spec, interface=files).receipt.kept == 1
    with pytest.raises(BadInput, match=r"agent\.interface_digest was"):
        farm.submit(spec, interface=files | {"helpers/more.py": b""})


def test_a_broken_setup_script_is_scored_and_never_retried(play, tmp_path):
    folder = repository(tmp_path / "tools", setup="echo Fetching; echo no such package >&2; exit 3")
    played = play([done()], agent=CODE | {"interface": folder})
    episode = played.episode()

    assert (episode.status, episode.score, episode.attempts) == ("scored", 0, 1)
    assert episode.stop_reason == "interface_broken"
    assert episode.stop_detail == "setup.sh exited with 3: no such package"
    assert played.run.attempts(episode.id)[0].setup_log.endswith("Fetching\nno such package\n")
    assert not played.model.requests
