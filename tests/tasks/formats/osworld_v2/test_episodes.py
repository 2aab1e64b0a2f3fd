"""V2's tasks from submission to report, on a real farm. Only the models are scripted."""

import json
from contextlib import ExitStack

import pytest

from deskfarm.actions.reply_protocol import write_reply
from deskfarm.analysis.summary import report_on
from deskfarm.core.calls import Message, Prompt
from deskfarm.core.errors import BadInput
from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs
from deskfarm.tasks.formats.osworld_v2.checkout import ASSETS, TASKS
from tests.support.command import Command
from tests.support.farm import running_farm
from tests.support.model import MODEL, ScriptedModel, bash, by_turn, done
from tests.support.osworld_v2 import write_checkout, write_class

pytestmark = pytest.mark.slow

IMPORTS = """
    import os
    from desktop_env.evaluators.model_client import generate_text
"""
TOTAL = """
    instruction = f"Add up {len(os.listdir(os.environ['OSWORLD_FILE_BASE_URL']))} file. NAME"
    user_simulator = {"type": "llm", "knowledge": "The sum goes in total.txt."}

    def setup(self, setup_controller, use_proxy):
        local = os.environ["OSWORLD_FILE_BASE_URL"] + "/task_001/numbers.txt"
        self.total = sum(map(int, open(local)))
        setup_controller._upload_file_setup([{"local_path": local, "path": "/home/user/n.txt"}])

    def evaluate(self, env):
        text = env.controller.get_file("/home/user/total.txt").decode()
        open("screen.png", "wb").write(env.controller.get_screenshot())
        is_right = generate_text(f"Is {text.strip()} {self.total}?", ["screen.png"]) == "YES"
        parts = {"written": {"score": 1, "weight": 0.25}}
        parts["right"] = {"score": is_right, "weight": 0.75}
        return {"score": 0.25 + 0.75 * is_right, "partial_scores": parts}
"""
PHASES = """
    def get_phases(self):
        def phase(name):
            def evaluate(env):
                return 0.5 * (env.controller.get_file(f"/home/user/{name}/done") is not None)

            def setup(controller, use_proxy):
                controller._execute_setup(["mkdir", f"/home/user/{name}"])

            given = {"instruction": f"Finish {name}.", "pause_after_setup_seconds": 0}
            return {"name": name, "weight": 0.5, "setup": setup, "evaluate": evaluate, **given}
        return [phase("one"), phase("two")]

    def setup(self, setup_controller, use_proxy):
        self.get_phases()[0]["setup"](setup_controller, use_proxy)
"""
SMALL = {"width": 800, "height": 600}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = write_checkout(tmp_path_factory.mktemp("checkout"))
    for name in ("careful", "careless"):
        write_class(root, name, TOTAL.replace("NAME", f"Be {name}."), above=IMPORTS)
    write_class(root, "phases", PHASES)
    return root


@pytest.fixture(scope="module")
def farm(checkout, tmp_path_factory):
    """Its worker has the checkout only by way of the store, as on a cluster."""
    home = tmp_path_factory.mktemp("farm")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("DESKFARM_ASSET_CACHE", str(home / "assets"))
        started = stack.enter_context(running_farm(home))
        parts = {"checkout": checkout, "tasks": checkout / TASKS, "downloads": checkout / ASSETS}
        started.client().assets.add("osworld-v2", **parts)
        started.start_worker()
        yield started


def batch(*commands):
    return write_reply("Work.", [{"action": "bash", "command": command} for command in commands])


def agent(request):
    total = "awk '{ s += $1 } END { print s }' n.txt" if "Be careful." in request.text else "echo 7"
    ask = write_reply("Ask.", [{"action": "ask", "text": "Where does the sum go?"}])
    return by_turn(ask, batch(f"{total} > sum", "mv sum total.txt"), done())(request)


def judge(request):
    if "Where does" in request.last_text:
        return request.messages[0]["content"]
    return "YES" if "Is 42 42?" in request.last_text else "NO"


def test_one_task_passes_and_one_fails_with_a_user_a_judge_and_batches(farm, tmp_path):
    with ScriptedModel(agent) as model, ScriptedModel(judge, key="the-key") as judging:
        (farm.settings.home / "credentials").mkdir()
        credential = json.dumps({"url": judging.url, "key": "the-key"})
        (farm.settings.home / "credentials" / "judge.json").write_text(credential)
        spec = {
            "tasks": {"suite": "osworld-v2", "ids": ["careful", "careless"]},
            "policy": model.spec(),
            "agent": {"ask_user": True},
            "desktop": SMALL,
        }
        chosen = {"url": judging.url, "model": MODEL, "prices": {"output": 1e6}}
        with pytest.raises(BadInput, match=r"set judge\.url and judge\.model"):
            farm.client().submit(spec)
        with pytest.raises(BadInput, match=r"judge\.url: .* needs a key"):
            farm.client().submit(spec | {"judge": chosen})
        run = farm.client().submit(spec | {"judge": chosen | {"credential": "judge"}})
        passed, failed = sorted(run.episodes(), key=lambda episode: episode.task_id)

    assert (passed.score, passed.checkpoints) == (1, {"written": True, "right": True}), passed.error
    assert (failed.score, failed.checkpoints) == (0.25, {"written": True, "right": False})
    listed = Command(tmp_path, farm.environment()).objects("episodes", run.name)
    assert [(each["score"], each["succeeded"]) for each in listed] == [(1, True), (0.25, False)]
    report = report_on([passed, failed])
    assert (report.success_rate, report.partial_score) == (0.5, 0.625)

    assert passed.steps[0].actions[0].output == "The sum goes in total.txt."
    assert "The sum goes in total.txt." in model.requests[-1].text
    assert [len(request.images) for request in judging.requests].count(1) == 2
    attempts = Archive(farm.store).all_attempts(run.name)
    [attempt] = [each for each in attempts if each.id == passed.attempt]
    assert attempt.instructions == ["Add up 1 file. Be careful."]
    assert [call.text for call in attempt.judge_calls] == ["The sum goes in total.txt.", "YES"]
    assert passed.usage.cost == sum(len(call.text) for call in attempt.judge_calls)
    blobs = Blobs(farm.store)
    question = blobs.load(Prompt, attempt.judge_calls[1].prompt).messages[-1]
    assert blobs.load(Message, question).parts[0] == "Is 42 42?"


def test_each_phase_gets_a_new_agent_and_single_mode_runs_one_action_a_step(farm, checkout):
    def script(request):
        is_first = "Finish one." in request.text
        work = bash("touch one/done") if is_first else batch("test -d two", "touch two/done")
        return by_turn(work, done())(request)

    with ScriptedModel(script) as model:
        tasks = {"path": checkout, "ids": ["phases"]}
        spec = {"tasks": tasks, "policy": model.spec(), "agent": {"batch": False}, "desktop": SMALL}
        [episode] = farm.client().submit(spec).episodes()
    assert (episode.score, episode.checkpoints) == (0.5, {"one": True, "two": False}), episode.error
    assert [step.phase for step in episode.steps] == [0, 0, 1, 1]
    ran, refused = episode.steps[2].actions
    assert (ran.exit_code, refused.executed) == (0, False)


def test_a_branch_goes_on_from_any_phase(farm, checkout):
    def script(request):
        folder = "one" if "Finish one." in request.text else "two"
        return by_turn(bash(f"mkdir {folder}/new && touch {folder}/done"), done())(request)

    with ScriptedModel(script) as model:
        tasks = {"path": checkout, "ids": ["phases"]}
        source = farm.client().submit({"tasks": tasks, "policy": model.spec(), "desktop": SMALL})
        [whole] = source.episodes()
        for step in (1, 2, 3):
            asked = len(model.requests)
            [branch] = farm.client().branch(source.name, whole.id, step).episodes()
            assert branch.score == 1, branch.error
            assert [each.phase for each in branch.steps] == [0, 0, 1, 1]
            assert model.requests[asked].text == model.requests[step].text
            assert len(model.requests) == asked + 4 - step
