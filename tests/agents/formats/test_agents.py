"""What holds in every format."""

import pytest

from deskfarm import agents
from deskfarm.agents import Observation
from deskfarm.agents.actions import to_action
from deskfarm.agents.formats import FORMATS
from deskfarm.agents.prompts import system_prompt
from deskfarm.agents.screens import shown_size
from deskfarm.cli.config import Composition
from deskfarm.core.actions import ActionRecord
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec, PolicySpec
from deskfarm.workers.episode.rules import ModeGate
from tests.support.farm import write_task
from tests.support.formats import block, click, finish, qwen, shell, ui_tars
from tests.support.model import ScriptedModel, by_turn
from tests.support.policies import policy_for
from tests.support.trajectories import png

SIZE = (640, 480)
every_format = pytest.mark.parametrize("kind", FORMATS)


def converse(blobs, replies, *, output="", **fields):
    """The requests of an episode with these replies, whose actions all print `output`."""
    spec, results = AgentSpec(**fields), []
    with ScriptedModel(replies) as model, policy_for(model.spec(), blobs) as policy:
        agent = agents.create(spec, "Tidy up.", policy, blobs, SIZE)
        for _ in replies:
            results = [
                ActionRecord(**dict(a), refusal=ModeGate(spec).check(a), output=output, exit_code=0)
                for a in agent.act(Observation(png(0, SIZE), results)).actions
            ]
    return model.requests


@every_format
def test_a_format_is_chosen_by_name_and_has_no_shell_until_it_is_given_one(kind):
    plain = Composition([f"agent={kind}"]).spec().agent
    assert (plain.kind, plain.mode) == (kind, "gui")
    assert "shell" not in system_prompt(plain, SIZE) and "bash" not in system_prompt(plain, SIZE)


@every_format
def test_the_switch_decides_whether_a_command_runs(blobs, kind):
    replies = [shell(kind, "ls"), finish(kind)]
    *_, without = converse(blobs, replies, output="a.txt", kind=kind, mode="gui")
    *_, with_one = converse(blobs, replies, output="a.txt", kind=kind, mode="hybrid")
    assert "Refused" in without.last_text and "a.txt" not in without.last_text
    assert with_one.last_text == "<tool_response>\na.txt\n</tool_response>"


@every_format
def test_the_examples_in_a_prompt_are_actions_of_their_kinds(kind):
    format_, spec = FORMATS[kind], AgentSpec(kind=kind)
    instructions = format_.instructions(spec).partition("These are the actions")[0]
    assert format_.shell in system_prompt(spec, SIZE)
    for example, expected in ((instructions, "gui"), (format_.shell, "cli")):
        [call] = format_.read(example, (), spec).calls
        assert to_action(call, spec).kind == expected


@every_format
def test_a_gesture_is_answered_by_a_screenshot_alone(blobs, kind):
    *_, request = converse(blobs, [click(kind, 5, 7), finish(kind)], kind=kind)
    assert [part["type"] for part in request.messages[-1]["content"]] == ["image_url"]


def test_ui_tars_gets_its_instructions_beside_the_task_and_its_box_tokens_back(blobs):
    *_, request = converse(blobs, [click("ui-tars-1.5", 5, 7)] * 2, kind="ui-tars-1.5")
    assert [message["role"] for message in request.messages] == ["user", "assistant", "user"]
    assert request.messages[0]["content"][0]["text"].endswith("Task: Tidy up.")
    assert request.messages[1]["content"].endswith("'<|box_start|>(5,7)<|box_end|>')")


def test_a_users_own_prompt_is_filled_in_and_serves_with_and_without_a_shell(blobs):
    fields = {"kind": "qwen2.5-vl", "prompt": '{"size": "{width}x{height}"}'}
    [plain] = converse(blobs, [finish("qwen")], mode="gui", **fields)
    [hybrid] = converse(blobs, [finish("qwen")], mode="hybrid", **fields)
    assert plain.messages[0] == {"role": "system", "content": '{"size": "644x476"}'}
    assert hybrid.messages[0]["content"].startswith('{"size": "644x476"}\n\nYou also have a shell')


@pytest.mark.parametrize(
    ("kind", "reply", "offer"),
    [
        ("deskfarm", qwen(action="ask", text="When?"), "- ask:"),
        ("qwen3-vl", qwen(action="ask", text="When?"), '"ask"'),
        ("ui-tars", ui_tars("call_user(content='When?')"), "call_user(content="),
        ("pyautogui", block("ASK When?", ""), "- ASK"),
    ],
)
def test_an_agent_may_ask_only_a_user_who_is_there(blobs, kind, reply, offer):
    *_, request = converse(blobs, [reply, finish(kind)], output="Noon.", kind=kind, ask_user=True)
    assert offer in request.text and "The user says: Noon." in request.last_text
    assert offer not in system_prompt(AgentSpec(kind=kind), SIZE)
    if kind != "ui-tars":  # It gives up.
        with pytest.raises(Unparseable, match="ask_user"):
            converse(blobs, [reply], kind=kind)


@pytest.mark.parametrize("kind", ["deskfarm", "pyautogui"])
def test_a_prompt_tells_of_windows_and_of_single_actions(kind):
    windows = system_prompt(AgentSpec(kind=kind), SIZE, "windows")
    assert "PowerShell" in windows and "/home" not in windows and "Linux" not in windows
    assert "exactly one" in system_prompt(AgentSpec(kind=kind, batch=False), SIZE)
    assert "exactly one" not in windows


def test_a_policy_without_a_model_checks_a_run_in_any_format(blobs):
    with policy_for(PolicySpec(kind="noop"), blobs) as policy:
        agent = agents.create(AgentSpec(kind="ui-tars"), "Tidy up.", policy, blobs, SIZE)
        assert [action.command for action in agent.act(Observation()).actions] == ["success"]


@pytest.mark.parametrize(
    ("screen", "longest", "shown"),
    [
        ((1920, 1080), None, (1932, 1092)),
        ((1920, 1080), 1280, (1288, 728)),
        ((7680, 4320), None, (4760, 2688)),
        ((1920, 1080), 64, (56, 56)),
    ],
)
def test_a_picture_in_patches_is_one_that_qwens_processor_leaves_alone(screen, longest, shown):
    assert shown_size(screen, longest, 28) == shown


@pytest.mark.slow
def test_one_sweep_tries_each_agent_with_and_without_a_shell(command, tmp_path):
    kinds = {"<tools>": "qwen3-vl", "Thought:": "ui-tars-1.5", "```python": "pyautogui"}

    def reach_for_the_shell(request):
        kind = next(kind for sign, kind in kinds.items() if sign in request.text)
        return by_turn(shell(kind, "touch ~/done"), finish(kind))(request)

    sweep = ["name=shell", f"agent={','.join(kinds.values())}", "agent.mode=gui,hybrid"]
    small = ["desktop.width=640", "desktop.height=480", f"tasks.path={write_task(tmp_path / 'a')}"]
    with ScriptedModel(reach_for_the_shell) as model:
        command("run", "-m", *sweep, *small, *model.overrides)
    runs = command.objects("runs")
    assert {run["agent"]: (run["scored"], run["succeeded"]) for run in runs} == {
        f"{kind} {mode}": (1, succeeded)
        for kind in kinds.values()
        for mode, succeeded in (("gui", 0), ("hybrid", 1))
    }
