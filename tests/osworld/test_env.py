"""The class by its one-line import, on real desktops."""

import ast
import io
import os
import pickle
import socket
import sys
import tempfile
import xml.etree.ElementTree as ET
from inspect import getsource

import pytest
from PIL import Image

from deskfarm.agents.actions import terminate
from deskfarm.core.errors import BadInput, EpisodeLost
from deskfarm.osworld import DesktopEnv
from deskfarm.osworld.channel import SOCKET_VARIABLE
from deskfarm.osworld.controller import Controller
from deskfarm.protocol.leased_desktops import StepRequest
from deskfarm.tasks.isolation import grader_venv
from tests.support.desktops import eventually, pixels
from tests.support.farm import running_farm
from tests.support.osworld_scripts import INFEASIBLE, OFFLINE, WRITE_NOTE


@pytest.fixture(scope="module")
def shared_farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), lease_seconds=10) as farm:
        farm.start_worker()
        yield farm


@pytest.fixture(scope="module")
def env(shared_farm):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in shared_farm.environment().items():
            patch.setenv(name, value)
        with DesktopEnv("docker", screen_size=(1280, 720), spec=OFFLINE) as shared:
            yield shared


def recorded(farm, env):
    run = farm.client().run(env.run_name)
    return run, next(each for each in run.episodes(wait=False) if each.id == env.episode)


@pytest.mark.desktop
@pytest.mark.parametrize(
    ("ours", "module"), [(DesktopEnv, "desktop_env.py"), (Controller, "controllers/python.py")]
)
def test_the_methods_take_the_arguments_of_upstreams_release(ours, module, settings):
    source = (grader_venv.require(settings).package("desktop_env") / module).read_text()
    theirs = next(node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
    signatures = [signatures_of(each) for each in (theirs, *ast.parse(getsource(ours)).body)]
    shared = signatures[0].keys() & signatures[1].keys()
    if ours is Controller:
        shared.remove("__init__")  # No script makes a controller.
    assert len(shared) > 10
    for name in shared:
        assert signatures[0][name] == signatures[1][name], name


def signatures_of(class_):
    """Each method's positional parameters, and their defaults as the class's module has them."""
    names = vars(sys.modules[DesktopEnv.__module__])
    return {
        method.name: (
            [each.arg for each in method.args.args],
            [eval(ast.unparse(default), dict(names)) for default in method.args.defaults],
        )
        for method in class_.body
        if isinstance(method, ast.FunctionDef)
    }


def test_the_constructor_refuses_by_name_before_any_farm_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("DESKFARM_HOME", str(tmp_path / "home"))
    with pytest.raises(BadInput, match=r"^path_to_vm='Mine.vmx'"):
        DesktopEnv("vmware", None, "Mine.vmx")
    with pytest.raises(BadInput, match=r"^action_space='xdotool'"):
        DesktopEnv(action_space="xdotool")
    with pytest.raises(BadInput, match=r"^screen_size='large'"):
        DesktopEnv(screen_size="large")
    monkeypatch.setenv("DESKFARM_SLOTS", "many")
    with pytest.raises(BadInput, match=r"^DESKFARM_SLOTS"):
        DesktopEnv()
    assert not (tmp_path / "home").exists()


@pytest.mark.desktop
def test_an_episode_is_played_graded_and_recorded(shared_farm, env, tmp_path, monkeypatch):
    first = env.reset(task_config=WRITE_NOTE)
    assert (first["instruction"], first["terminal"]) == (WRITE_NOTE["instruction"], None)
    assert Image.open(io.BytesIO(first["screenshot"])).size == (1280, 720)
    assert ET.fromstring(first["accessibility_tree"]).tag == "desktop-frame"
    assert (env.vm_platform, env.vm_screen_size) == ("Linux", {"width": 1280, "height": 720})
    monkeypatch.setattr(env, "require_a11y_tree", False)
    env.controller.start_recording()

    assert env.step("1 / 0", 0)[1:] == (0, False, {})
    assert env.step("\0", 0)[1:] == (0, False, {})
    assert env.step("FAIL", 0)[1:] == (0, True, {"fail": True})
    env.step({"action_type": "tool_use", "command": "pyautogui.hotkey('ctrl', 'alt', 't')"}, 0)
    env.step("WAIT", 0.25)
    monkeypatch.setattr(env, "action_space", "computer_13")
    monkeypatch.setattr(env, "require_terminal", True)
    for kind, key in (("KEY_DOWN", "shift"), ("PRESS", "a"), ("KEY_UP", "shift")):
        env.step({"action_type": kind, "parameters": {"key": key}}, 0)
    seen, *_ = env.step({"action_type": "TYPING", "text": "=1 echo 'a<b' | tee note\n"}, 0.1)
    assert "A=1 echo 'a<b' | tee note\na<b" in seen["terminal"]
    assert env.controller.get_file("/home/user/note") == b"a<b\n"
    assert env.controller.get_file("/home/user/nothing") is None
    assert env.step("DONE", 0)[1:] == (0, True, {"done": True})

    assert env.evaluate() == env.evaluate() == 1
    assert len(env.action_history) == 10
    assert env._get_obs()["screenshot"].startswith(b"\x89PNG")
    with pytest.raises(BadInput, match="evaluate has ended the episode"):
        env.step("WAIT")
    env.controller.end_recording(tmp_path / "recording.mp4")

    run, episode = recorded(shared_farm, env)
    assert (episode.score, episode.stop_reason, episode.slips) == (1, "done", 1)
    raised, _, _, waited, *_, typed, _ = episode.steps
    assert "ZeroDivisionError" in raised.actions[0].stderr
    assert [(a.name, a.time_limit) for a in waited.actions] == [("wait", 0.5)]
    assert [(a.kind, a.time_limit) for a in typed.actions] == [("gui", 120), ("control", 0.1)]
    assert pixels(run.blob(typed.screenshot)) == pixels(seen["screenshot"])
    assert Image.open(tmp_path / "recording.gif").n_frames == len(episode.steps) + 2


@pytest.mark.desktop
@pytest.mark.slow
def test_the_controller_answers_as_upstreams_and_its_code_is_recorded(shared_farm, env):
    env.reset(WRITE_NOTE)
    controller = env.controller
    assert controller.execute_python_command(
        "print(platform.system(), time.sleep(0)); exit(3)"
    ) == {
        "status": "success",
        "output": "Linux None\n",
        "error": "",
        "returncode": 3,
    }
    failed = controller.run_python_script("print('EOF')\nexit('why')")
    assert (failed["status"], failed["return_code"]) == ("error", 1)
    assert (failed["output"], failed["error"], failed["message"]) == (
        "EOF\n",
        "why\n",
        "EOF\n\nwhy\n",
    )
    assert controller.run_bash_script("echo 'a<b' > ../note; pwd >&2", working_dir="~/Desktop") == {
        "status": "success",
        "output": "/home/user/Desktop\n",
        "error": "",
        "returncode": 0,
    }
    slow = controller.run_bash_script("sleep 600", timeout=1)
    assert (slow["status"], slow["returncode"]) == ("error", -1)
    assert "stopped after 1 s" in slow["output"]

    env.action_history.append("FAIL")  # As some of upstream's loops do at their step limit.
    assert env.evaluate() == 0
    _, episode = recorded(shared_farm, env)
    assert (episode.stop_reason, episode.executed_steps) == ("gave_up", 4)
    env.action_history.pop()
    with pytest.raises(BadInput, match="graded once"):
        env.evaluate()


@pytest.mark.desktop
def test_code_runs_on_past_an_unknown_key_and_a_script_too_long_leaves_no_score(env):
    env.reset(INFEASIBLE)
    code = "pyautogui.hotkey('shift', 'no-such-key')\nimport pyautogui\nprint('went on')"
    assert env.controller.execute_python_command(code)["output"] == "went on\n"
    with pytest.raises(BadInput, match=r"^script: the farm runs none over"):
        env.controller.run_python_script("#" * 200_000)
    with pytest.raises(BadInput, match="has no episode"):
        env.evaluate()


def test_a_value_of_the_scripts_own_type_is_refused_with_that_type():
    with pytest.raises(BadInput, match=r"only the script knows .*'Provider'"):
        DesktopEnv(provider_name=ScriptsOwn())


class ScriptsOwn:
    """It is pickled as a class of the script's `__main__` would be."""

    def __reduce__(self):
        return getattr, (str, "Provider")


def test_a_socket_of_another_user_is_sent_nothing(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as other:
        other.bind(path := f"{folder}/host.sock")
        other.listen()
        monkeypatch.setenv(SOCKET_VARIABLE, path)
        monkeypatch.setattr("os.geteuid", lambda: os.getuid() + 1)
        with pytest.raises(EpisodeLost, match="has ended"):
            DesktopEnv()
        with other.accept()[0] as link:
            assert link.recv(1) == b""


@pytest.mark.desktop
def test_a_task_that_is_refused_does_not_get_the_last_ones_score(env):
    env.reset(INFEASIBLE)
    env.step("FAIL", 0)
    assert env.evaluate() == 1
    refused = {"as a dict": "a.json", "JSON": INFEASIBLE | {"id": object()}, "evaluator": {}}
    for cause, broken in refused.items():
        with pytest.raises(BadInput, match=cause):
            env.reset(broken)
        with pytest.raises(BadInput, match="call reset first"):
            env.evaluate()


@pytest.mark.desktop
def test_a_lost_episode_has_no_score_and_the_next_one_starts(shared_farm, env, tmp_path):
    env.reset(INFEASIBLE)
    shared_farm.client().run(env.run_name).cancel()
    with pytest.raises(EpisodeLost):
        env.step("pyautogui.click()", 0)
    with pytest.raises(EpisodeLost):
        env.evaluate()
    env.controller.end_recording(tmp_path / "recording.mp4")
    assert (tmp_path / "recording.gif").exists()

    assert env.reset()["screenshot"]
    with pytest.raises(BadInput, match="nothing to evaluate"):
        env.evaluate()
    with pytest.raises(BadInput, match="call reset first"):
        pickle.loads(pickle.dumps(env)).step("WAIT")
    env.close()
    assert recorded(shared_farm, env)[1].status == "cancelled"


@pytest.mark.desktop
@pytest.mark.slow
def test_a_subclass_can_reset_by_upstreams_private_methods(env, tmp_path):
    (tmp_path / "tool").write_bytes(content := bytes(range(256)) * 300)
    env._revert_to_snapshot()
    env._start_emulator()
    env._set_task_info(WRITE_NOTE)
    setup = env.setup_controller
    setup.reset_cache_dir(env.cache_dir)
    assert setup.setup(env.config, False)
    setup._upload_file_setup([{"local_path": tmp_path / "tool", "path": "~/it's/tool"}])
    setup._launch_setup("echo 'a<b' >> note; sleep 600", shell=True)
    assert env.controller.get_file("/home/user/it's/tool") == content
    eventually(lambda: env.controller.get_file("/home/user/note"))
    with pytest.raises(BadInput, match="_upload_file_setup failed"):
        setup._upload_file_setup([{"local_path": tmp_path / "tool", "path": "~/note/tool"}])
    with pytest.raises(BadInput, match="set up once"):
        setup.setup([])
    assert env.evaluate() == 1


@pytest.mark.desktop
@pytest.mark.slow
def test_an_episode_that_ends_between_steps_is_done_and_keeps_its_score(shared_farm, env):
    env.reset(INFEASIBLE)
    give_up = StepRequest(step=1, actions=[terminate("failure")]).model_dump(mode="json")
    path = f"/desktops/{env.run_name}/{env.episode}/steps"  # As the viewer's button does.
    shared_farm.client().connection.send("POST", path, json=give_up, params={"wait": 20})
    assert env._get_obs()["accessibility_tree"] is None
    assert env.step("pyautogui.click()", 0)[2] is True
    assert env.evaluate() == 1
