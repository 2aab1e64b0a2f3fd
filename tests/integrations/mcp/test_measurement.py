"""The tools on a real farm and worker, whose desktops are stand-ins."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.stand_in import StandIn
from deskfarm import BadInput
from deskfarm.analysis.summary import report_on
from deskfarm.core.errors import DesktopBroken, DesktopLost, InterfaceBroken
from deskfarm.core.spec import RunSpec
from deskfarm.integrations.mcp.measurement import Measurement
from tests.support.desktops import pixels
from tests.support.farm import running_farm, write_task
from tests.support.stand_ins import stand_in_worker

REWARD = """\
try:
    done = open("/home/user/done").read() == "yes\\n"
except FileNotFoundError:
    done = False
print("CHECKPOINT secret_step:", "PASS" if done else "FAIL")
print("REWARD:", int(done))
"""
SOLVE = {"command": "echo yes >> ~/done"}
SECRET = "/graders/reward.py wants the word yes"


class Losable(StandIn):
    is_doomed = False

    def observe(self):
        if self.is_doomed:
            raise DesktopBroken("its display has gone")
        return super().observe()

    def run(self, action, *, screenshot=True):
        if action.command == "lose":
            raise DesktopLost(SECRET)
        outcome = super().run(action, screenshot=screenshot)
        self.is_doomed = action.command == "break it later"
        return outcome


class TwoPhases:
    def __init__(self, *_):
        self.instructions = ["First this.", "Then that."]

    def instruction(self):
        return self.instructions[0]

    def reply(self, question):
        return f"Yes to {question}"

    def advance(self, ending):
        del self.instructions[0]
        return bool(self.instructions)


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.tasks = tmp_path_factory.mktemp("tasks")
        for name in ("first", "second"):
            write_task(farm.tasks / name, reward=REWARD, checkpoints=["secret_step"])
        with stand_in_worker(farm, slots=2, desktop=Losable):
            yield farm


class Servers:
    """Starts servers, each as if it were a new process, under one run's name."""

    def __init__(self, farm):
        self.farm, self.name = farm.client(), f"run-{secrets.token_hex(4)}"
        self._spec = {"name": self.name, "tasks": {"path": farm.tasks}}

    def start(self, task=None, **spec):
        server = Measurement(self.farm, RunSpec.checked(self._spec | spec))
        if task:
            self.opening = server.call("start_task", {"task": task})
            assert not self.opening.is_error, self.opening.text
        return server

    @property
    def run(self):
        return self.farm.run(self.name)


@pytest.fixture
def servers(standing):
    servers = Servers(standing)
    with servers.farm:
        yield servers


def test_an_episode_is_recorded_and_the_client_learns_only_its_score(servers):
    server = servers.start("first")
    assert servers.opening.text.endswith("Task: Make a file named done in your home folder.")
    assert server.call("shell", SOLVE).text == "[No output.]"
    assert server.call("finish", {}).text == "Done.\n\nfirst has ended, with the score 1 of 1."
    [episode] = servers.run.episodes()
    assert [step.text for step in episode.steps] == [
        'shell {"command": "echo yes >> ~/done"}',
        "finish {}",
    ]
    for name in ("finish", "shell", "screenshot"):
        refusal = server.call(name, {})
        assert refusal.is_error
        assert "no task is running. first has ended" in refusal.text
    assert list(servers.run.episodes()) == [episode]


@pytest.mark.parametrize(
    ("arguments", "reason", "answer"),
    [({"status": "infeasible"}, "gave_up", None), ({"answer": "42"}, "answered", "42")],
)
def test_the_way_of_finishing_reaches_the_record(servers, arguments, reason, answer):
    servers.start("first").call("finish", arguments)
    [result] = servers.run.results()
    assert (result.stop_reason, result.answer) == (reason, answer)


def test_a_task_has_its_samples_and_no_more_across_restarts(servers):
    servers.start("first", samples=2).call("finish", {})
    server = servers.start(samples=2)
    assert server.call("list_tasks", {}).text.splitlines()[1:] == [
        "first: 1 of 2 left",
        "second: 2 of 2 left",
    ]
    server.call("start_task", {"task": "first"})
    server.call("finish", {})
    for again in (server, servers.start(samples=2)):
        assert "first has had its 2 of 2" in again.call("start_task", {"task": "first"}).text
    (raised := servers.start("first", samples=3)).call("finish", {})
    assert "first has had its 3 of 3" in raised.call("start_task", {"task": "first"}).text
    lowered = servers.start(samples=2).call("start_task", {"task": "second"})
    assert lowered.is_error
    assert "another experiment: samples was 3" in lowered.text
    assert [result.score for result in servers.run.results()] == [0, 0, 0]
    assert servers.run.info().progress.total == 6


def test_servers_that_start_a_task_together_get_one_episode_between_them(servers):
    rivals = [servers.start() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda rival: rival.call("start_task", {"task": "first"}), rivals))
    assert sorted(reply.is_error for reply in replies) == [False, True, True]
    assert servers.run.info().progress.running == 1


def test_a_task_that_is_skipped_counts_against_the_score(servers):
    server = servers.start("first", samples=2)
    server.call("shell", SOLVE)
    server.call("finish", {})
    report = report_on(servers.run.results(), servers.run.groups())
    assert (report.episodes, report.unfinished, report.success_range.low) == (4, 3, 0.25)


def test_a_running_task_can_be_neither_swapped_nor_started_over(servers):
    server = servers.start("first")
    server.call("shell", SOLVE)
    assert "first is running: finish it first" in server.call("start_task", {"task": "second"}).text
    assert "Task: Make a file" in server.call("start_task", {"task": "first"}).text
    assert "score 1 of 1" in server.call("finish", {}).text
    assert len(list(servers.run.results())) == 1


def test_leaving_a_failing_episode_does_not_raise_the_score(servers):
    for task, steps in (("first", [SOLVE]), ("second", [])):
        server = servers.start(task)
        for step in steps:
            server.call("shell", step)
        server.grade_as_it_stands("The client left.")
    assert report_on(servers.run.results(), servers.run.groups()).success_rate == 0.5
    assert {episode.steps[-1].text for episode in servers.run.episodes()} == {"The client left."}


def test_only_a_step_gives_the_client_more_time(servers, monkeypatch):
    server = servers.start(policy={"timeout": 1000})
    assert server.seconds_to_act is None
    server.call("start_task", {"task": "first"})
    assert servers.run.info().spec.policy.timeout > 1000  # Or the farm would cancel it first.
    later = time.monotonic() + 1001
    monkeypatch.setattr("deskfarm.integrations.mcp.measurement.monotonic", lambda: later)
    server.call("screenshot", {})
    assert server.seconds_to_act == 0
    server.call("wait", {"seconds": 0})
    assert server.seconds_to_act == pytest.approx(1000)


def test_a_wrong_call_costs_a_step_and_several_end_the_episode(servers):
    server = servers.start("first", agent={"mode": "gui", "max_slips": 2})
    shell = server.call("shell", SOLVE)
    assert (shell.text, shell.is_error) == (
        "Nothing was run: there is no tool 'shell'. Try again.",
        True,
    )
    last = server.call("click", {"x": 1900, "y": 5}).text
    assert "x is off the screen" in last
    assert "Too many calls in a row were wrong. first has ended, with the score 0" in last
    [result] = servers.run.results()
    assert (result.stop_reason, result.slips) == ("unparseable", 2)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("start_task", {}, "task: Missing"),
        ("start_task", {"task": 7}, "valid string"),
        ("start_task", {"task": "frist"}, "did you mean first"),
        ("click", {"x": 1, "y": 1}, "no task is running. Call start_task."),
    ],
)
def test_a_wrong_call_before_an_episode_starts_nothing(servers, name, arguments, cause):
    reply = servers.start().call(name, arguments)
    assert reply.is_error
    assert cause in reply.text
    assert servers.name not in [run.name for run in servers.farm.runs()]


def test_rules_and_the_step_limit_hold_and_looking_is_free(servers):
    rules = [{"decision": "deny", "command": "echo *", "reason": "Be quiet."}]
    server = servers.start("first", rules=rules, agent={"max_steps": 2})
    assert "You have 2 steps" in servers.opening.text
    refused = server.call("shell", SOLVE)
    assert refused.is_error
    assert refused.text.endswith("not permitted here. Be quiet.")
    assert [server.call(name, {}).is_error for name in ("screenshot", "status")] == [False, False]
    assert "used all your steps. first has ended, with the score 0" in server.call("wait", {}).text


def test_each_phase_is_told_and_only_the_last_gives_a_score(servers, monkeypatch):
    monkeypatch.setattr("deskfarm.tasks.dialogue_of", TwoPhases)
    server = servers.start("first", agent={"ask_user": True})
    assert servers.opening.text.endswith("Task: First this.")
    assert server.call("ask_user", {"question": "tea"}).text == "The user says: Yes to tea"
    between = server.call("finish", {}).text
    assert between == "That part is over. Do the next, and call finish.\n\nTask: Then that."
    assert server.call("status", {}).text.endswith("Task: Then that.")
    assert "with the score 0" in server.call("finish", {}).text

    servers.start("second", agent={"ask_user": True}).grade_as_it_stands("The client left.")
    assert [result.status for result in servers.run.results()] == ["scored", "scored"]


@pytest.mark.parametrize(
    ("spec", "size"),
    [
        ({}, (1280, 720)),
        ({"desktop": {"width": 800, "height": 600}}, (800, 600)),
        ({"agent": {"image_size": 640}}, (640, 360)),
    ],
)
def test_the_client_points_in_the_picture_that_it_is_shown(servers, spec, size):
    server = servers.start("first", **spec)
    replies = [
        servers.opening,
        server.call("screenshot", {}),
        server.call("move", {"x": 1, "y": 1}),
    ]
    assert [pixels(png).size for reply in replies for png in reply.images] == [size] * 3
    assert "pixels of a {}x{} screenshot".format(*size) in servers.opening.text
    server.call("finish", {})
    [episode] = servers.run.episodes()
    assert episode.steps[0].actions[0].grid == size


def test_a_client_that_reads_only_text_is_shown_no_screen(servers):
    server = servers.start("first", agent={"mode": "cli", "max_images": 0})
    names = [tool.__name__ for tool in server.tools]
    assert names == ["list_tasks", "start_task", "status", "shell", "wait", "finish"]
    assert [*servers.opening.images, *server.call("shell", SOLVE).images] == []


def test_a_fault_of_the_farm_is_no_score_and_its_cause_goes_only_to_the_log(servers, caplog):
    server = servers.start("first")
    fault = server.call("shell", {"command": "lose"})
    assert fault.is_error
    assert "not your doing" in fault.text
    assert SECRET in caplog.text
    assert SECRET not in fault.text + server.call("status", {}).text
    [result] = servers.run.results()
    assert (result.status, result.score) == ("failed", None)
    assert not server.call("start_task", {"task": "second"}).is_error


def test_a_fault_in_one_call_is_no_way_out_of_a_failing_episode(servers, monkeypatch, caplog):
    def fail(*_):
        raise OSError(SECRET)

    server = servers.start("first")
    assert not server.call("shell", {"command": "echo \ud800"}).is_error
    with monkeypatch.context() as patch:
        patch.setattr("deskfarm.integrations.mcp.measurement.resize", fail)
        for name in ("screenshot", "wait"):
            fault = server.call(name, {})
            assert (fault.is_error, SECRET in fault.text) == (True, False)
            assert "The task goes on" in fault.text
    assert SECRET in caplog.text
    assert "with the score 0 of 1" in server.call("finish", {}).text


def test_why_an_episode_ended_before_it_began_is_kept_from_the_client(servers, monkeypatch, caplog):
    def fail(*_):
        raise InterfaceBroken("the grader wants the word yes")

    monkeypatch.setattr("deskfarm.workers.episode.agent_source.PolicySource.open", fail)
    reply = servers.start().call("start_task", {"task": "first"})
    assert (reply.is_error, "word yes" in reply.text) == (True, False)
    assert "word yes" in caplog.text


def test_breaking_the_desktop_between_steps_is_told_as_the_score_that_it_earns(servers):
    server = servers.start("first")
    server.call("shell", {"command": "break it later"})
    server.call("screenshot", {})
    told = server.call("wait", {}).text
    assert told.endswith("broken from inside. first has ended, with the score 0 of 1.")
    assert [result.score for result in servers.run.results()] == [0]


def test_a_refusal_that_names_a_tasks_file_is_kept_from_the_client(servers, tmp_path, caplog):
    folder = write_task(tmp_path / "moved", reward="print('REWARD: 0.25')")
    server = servers.start(tasks={"path": folder})
    (folder / "reward.py").unlink()
    reply = server.call("start_task", {"task": "moved"})
    assert reply.is_error
    assert "reward.py" in caplog.text
    assert "reward.py" not in reply.text


@pytest.mark.parametrize(
    "spec",
    [
        {"agent": {"kind": "qwen3-vl"}},
        {"agent": {"prompt": "Be brief."}},
        {"policy": {"kind": "vllm", "model": "m"}},
    ],
)
def test_a_key_that_only_another_agent_could_honour_is_refused(servers, spec):
    with pytest.raises(BadInput, match="the MCP client is the agent"):
        servers.start(**spec)
