"""The command on its own stack, as a user runs it."""

import os
import signal
import threading

import psutil
import pytest

from tests.support.desktops import eventually, is_alive
from tests.support.farm import processes_of, write_task
from tests.support.model import Hang, ScriptedModel, bash, by_turn, done
from tests.support.stored_text import unpacked

pytestmark = pytest.mark.desktop

SMALL = ["desktop.width=800", "desktop.height=600"]
SOLVING = by_turn(bash("touch ~/done"), done())


@pytest.fixture
def tasks(tmp_path):
    folder = tmp_path / "mes tâches (1)"
    write_task(folder / "a")
    write_task(folder / "b", instruction="The second task.")
    return [f"tasks.path={folder}", *SMALL]


class StuckOnSecondTask:
    def __init__(self):
        self.stuck, self.free = threading.Event(), threading.Event()

    def __call__(self, request):
        if "The second task." in request.text and not self.free.is_set():
            self.stuck.set()
            return Hang()
        return SOLVING(request)


def test_a_run_with_a_failure_reports_a_range_and_leaves_nothing(command, tasks, tmp_path):
    write_task(tmp_path / "mes tâches (1)" / "broken é", setup="raise SystemExit('no data')")
    printed = command("run", *tasks, "name=first", "max_attempts=1", status=1).stdout
    assert "66.7-100.0%" in printed
    assert "1 episode failed" in printed
    assert "no data" in printed
    assert "no model's score" in printed
    assert processes_of(command.home) == []
    assert not (command.home / "stack").is_symlink()

    solved, _, failed = command.objects("episodes", "first")
    assert (failed["task_id"], failed["status"], failed["score"]) == ("broken é", "failed", None)
    assert solved.items() >= {"sample": 0, "score": 1, "stop_reason": "done", "attempts": 1}.items()
    action = {"kind": "cli", "command": "touch ~/done", "output": "", "exit_code": 0}
    assert solved["steps"][0]["actions"][0].items() >= action.items()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_keeps_its_scores_and_resumes(command, tasks, ending):
    script = StuckOnSecondTask()
    with ScriptedModel(script, key="sk-test") as model:
        arguments = ["run", *tasks, *model.overrides, "concurrency=1"]
        command.variables["OPENAI_API_KEY"] = "sk-test"
        with command.start(*arguments) as process:
            assert script.stuck.wait(200)
            everything = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, ending)
            _, errors = process.communicate()
        assert "Traceback" not in errors
        assert process.returncode == (130 if ending == signal.SIGINT else -ending)
        eventually(lambda: not any(map(is_alive, everything)))

        script.free.set()
        asked = len(model.requests)
        assert "1 scored, 1 episode to go" in command(*arguments).stderr
        assert all("The second task." in request.text for request in model.requests[asked:])
    stored = (unpacked(path) for path in command.home.rglob("*") if path.is_file())
    assert not any(b"sk-test" in content for content in stored)


def test_a_detached_sweep_runs_its_jobs_together_and_can_be_attached(command, tasks):
    together, attached = threading.Barrier(2, timeout=200), threading.Event()

    def script(request):
        if request.turn == 0:
            together.wait()
            attached.wait(200)
        return SOLVING(request)

    with ScriptedModel(script) as model:
        sweep = ["agent=gui,cli", "name=modes", "tasks.ids=[a]", *tasks, *model.overrides]
        assert "deskfarm attach modes" in command("run", "-m", "--detach", *sweep).stderr
        states = {run["name"]: run["state"] for run in command.objects("runs")}
        assert states == {"modes-gui": "running", "modes-cli": "running"}
        assert "DESKFARM_SLOTS" in command("runs", status=2, DESKFARM_SLOTS="3").stderr
        attached.set()
        printed = command("attach", "modes").stdout
    assert "100.0%" in printed
    assert " 0.0%" in printed
    eventually(lambda: not processes_of(command.home))


def test_tasks_check_catches_a_free_score_and_a_wrong_solution(command, tmp_path):
    write_task(tmp_path / "tasks" / "free", reward="print('REWARD: 1')", solution=None)
    write_task(tmp_path / "tasks" / "good")
    write_task(tmp_path / "tasks" / "wrong", solution=["touch ~/other"])
    free, good, wrong = command.objects("tasks", "check", tmp_path / "tasks", *SMALL, status=1)
    assert "doing nothing scores 1" in free["problems"][0]
    assert (good["ok"], good["scores"]) == (True, {"noop": 0, "cli": 1})
    assert "missing done" in wrong["problems"][0]
