"""The episode loop, with each agent and a model that slips. The desktop only notes its commands."""

from dataclasses import dataclass, field

import pytest

from deskfarm import agents
from deskfarm.agents import Message, Turn, Unparseable, actions
from deskfarm.analysis.steps import tally
from deskfarm.client.samples import samples_of
from deskfarm.core import limits
from deskfarm.core.actions import Completed
from deskfarm.core.advantages import RewardSpec
from deskfarm.core.desktop import Outcome
from deskfarm.core.records import Episode
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.training.dataset.trajectory import from_episode
from deskfarm.workers.episode.guard import GuardResult
from deskfarm.workers.episode.loop import Phase, StepLoop
from deskfarm.workers.episode.recorder import Recorder
from tests.support.formats import block, click, finish, qwen, ui_tars
from tests.support.model import Say, ScriptedModel, bash, done, python
from tests.support.policies import policy_for
from tests.support.trajectories import png

SIZE = (64, 48)
KINDS = ["deskfarm", "code", "qwen2.5-vl", "qwen3-vl", "qwen3.5", "ui-tars", "ui-tars-1.5"]
every_agent = pytest.mark.parametrize("kind", [*KINDS, "pyautogui"])


@dataclass
class Played:
    commands: list = field(default_factory=list)

    def run(self, action, *, screenshot=True):
        self.commands.append(action.command)
        return Outcome(Completed(exit_code=0), self.observe())

    def observe(self):
        return png(0, SIZE)

    def episode(self):
        ids = {"id": "t.0", "group": "t", "task_id": "t", "sample": 0}
        return Episode(**ids, status="scored", steps=self.steps)


@pytest.fixture
def play(blobs):
    def play(script, kind="deskfarm", own=None, **fields):
        spec = AgentSpec(**fields, **{"mode": "code"} if kind == "code" else {"kind": kind})
        played, recorder = Played(), Recorder("attempt", "worker", blobs)
        with ScriptedModel(script) as model, policy_for(model.spec(), blobs) as policy:
            recorder.take_calls = policy.take_calls
            agent = own(policy) if own else agents.create(spec, "Tidy up.", policy, blobs, SIZE)
            loop = StepLoop(played, lambda _: GuardResult(), spec, recorder, CancelToken())
            played.stop = loop.run_steps(agent, Phase(0, "Tidy up.", played.observe()))
        played.steps, played.requests = recorder.record().steps, model.requests
        return played

    return play


def act(kind):
    return python("print(5, 7)") if kind == "code" else click(kind, 5, 7)


@every_agent
def test_a_slip_costs_a_step_and_the_model_is_told_what_was_wrong(play, kind):
    played = play(["I wonder.", act(kind), finish(kind)], kind)
    assert (played.stop.reason, len(played.commands)) == ("done", 1)
    slip = played.steps[0].slip
    assert slip.startswith("Nothing was run: the reply has no")
    assert played.requests[1].messages[-2] == {"role": "assistant", "content": "I wonder."}
    assert slip in played.requests[1].last_text and slip not in played.requests[2].last_text
    assert (tally(played.steps)["slips"], tally(played.steps)["step_count"]) == (1, 3)


@every_agent
def test_only_slips_in_a_row_end_the_episode(play, kind):
    played = play(["Hm.", "Hm.", act(kind), "Hm.", "Hm.", act(kind), "Hm."], kind, max_slips=3)
    assert (played.stop.reason, len(played.steps)) == ("unparseable", 9)
    assert played.stop.detail in played.steps[-1].slip


def test_slips_count_towards_the_limits_on_steps_and_on_time(play):
    assert play(["Hm."], max_steps=2).stop.reason == "max_steps"
    assert play(["Hm."], max_seconds=1e-9).stop.reason == "max_seconds"


@every_agent
@pytest.mark.parametrize("around", ["{}", "<think>Perhaps {}", "<think>Yes.</think>{}"])
def test_nothing_in_a_cut_reply_runs(play, kind, around):
    played = play([Say(around.format(act(kind)), finish_reason="length"), finish(kind)], kind)
    assert (played.stop.reason, played.commands) == ("done", [])
    assert "cut short" in played.steps[0].slip and "cut short" in played.requests[1].last_text


@every_agent
@pytest.mark.parametrize(
    "around", ["<think>{}</think>", "{}\n</think>\n", "<think>{}", "<think>{}</think>Done that."]
)
def test_a_finished_replys_only_call_runs_from_inside_its_thinking(play, kind, around):
    played = play([around.format(act(kind)), finish(kind)], kind)
    assert played.commands == play([act(kind), finish(kind)], kind).commands != []
    assert "think>" not in played.requests[1].text and not played.steps[0].slip


@every_agent
def test_a_call_that_the_server_filed_under_reasoning_runs_unless_there_is_another(play, kind):
    script = [Say(None, message={"reasoning": act(kind)})]
    script += [Say(finish(kind), message={"reasoning": act(kind)})]
    played = play(script, kind)
    assert (played.stop.reason, len(played.commands)) == ("done", 1)


@pytest.mark.parametrize(
    ("kind", "reply", "cause"),
    [
        ("deskfarm", qwen(action="click") + bash("ls"), "no action 'click'"),
        ("deskfarm", bash("rm a").replace("</parameter>", "", 1) + bash("ls"), "not closed"),
        ("deskfarm", f"<tool_call>\nls\n</tool_call>\n{bash('ls')}", "neither JSON"),
        ("code", bash("ls") + python("1"), "no action 'bash'"),
        ("qwen3-vl", qwen(action="wait").replace("}}", "}") + act("qwen3-vl"), "not valid JSON"),
        ("qwen3-vl", act("qwen3-vl") + qwen(action="key", keys=["hyper"]), "no key 'hyper'"),
        ("ui-tars", ui_tars("type(content='a')\n\nopen_app(name='b')"), "no action 'open_app'"),
        ("pyautogui", block("pyautogui.click()") + "\n```bash\nrm -r ~/half", "not closed"),
    ],
)
def test_a_bad_call_is_skipped_and_the_others_run(play, kind, reply, cause):
    played = play([reply, reply, finish(kind)], kind, max_slips=1)
    assert (played.stop.reason, len(played.commands)) == ("done", 2)
    assert cause in played.steps[0].slip and cause in played.requests[1].last_text


@pytest.mark.parametrize("before", ["", bash("ls")])
def test_a_reply_with_a_bad_call_does_not_end_the_episode(play, before):
    played = play([before + qwen(action="save") + done(), bash("save"), done()])
    assert (played.commands[-1], len(played.steps)) == ("save", 3)


@pytest.mark.parametrize(
    ("kind", "reply", "name"),
    [
        ("deskfarm", bash("ls", cwd="/tmp"), "cwd"),
        ("code", qwen(action="python", code="1", timeout=5), "timeout"),
        ("qwen3-vl", qwen(action="type", text="a", coordinate=[5, 7]), "coordinate"),
        ("qwen3-vl", qwen(action="left_click", text="File", coordinate=[5, 7]), "text"),
        ("ui-tars", ui_tars("scroll(direction='down', amount=3)"), "amount"),
    ],
)
def test_the_model_is_told_of_a_parameter_that_was_left_out(play, kind, reply, name):
    played = play([reply, finish(kind)], kind)
    assert len(played.commands) == 1 and not played.steps[0].slip
    assert f"ran without {name}," in played.requests[1].last_text


@pytest.mark.parametrize("kind", ["deskfarm", "code"])
def test_rambling_and_unreadable_replies_leave_a_short_history_with_no_empty_turn(
    play, kind, monkeypatch
):
    monkeypatch.setattr(limits, "REPLY_BYTES", 1_000_000)
    cut = [Say(text, finish_reason="length") for text in ("la " * 5000, "<think>")]
    played = play([*cut, "a" * 1_000_000, done()], kind)
    said = [m["content"] for m in played.requests[-1].messages if m["role"] == "assistant"]
    assert len(said) == 3 and all(0 < len(text) < 2100 for text in said)
    assert [bool(step.slip) for step in played.steps] == [True, True, True, False]


class Typist:
    """A user's own agent, which runs whatever its model says."""

    sees_screen = False

    def __init__(self, policy):
        self._policy = policy

    def act(self, observation):
        news = [observation.slip or "Go.", *(r.refusal or "Ran." for r in observation.results)]
        text = self._policy.complete([Message(role="user", parts=news)]).text
        if text == "?":
            raise Unparseable("that is no command")
        return Turn(text, [actions.terminate() if text == "done" else actions.bash(text)])


def test_a_users_own_agent_goes_on_after_a_slip_and_never_runs_half_a_reply(play):
    played = play(["?", Say("rm -r ~/", finish_reason="length"), "ls", "done"], own=Typist)
    assert (played.stop.reason, played.commands) == ("done", ["ls"])
    assert "that is no command" in played.requests[1].text
    assert played.requests[2].text.count("cut short") == 2


def test_a_slip_is_a_sample_for_rl_and_no_target_for_supervised_training(play, blobs):
    episode = play(["I wonder.", bash("ls"), done()]).episode()
    samples = samples_of(episode, 1, RewardSpec(), blobs.get)
    assert [sample.text for sample in samples] == ["I wonder.", bash("ls"), done()]
    steps = from_episode("run", episode, None, DesktopSpec()).steps
    assert [step.reply for step in steps] == [bash("ls"), done()]


def test_a_command_that_only_sleeps_is_a_step_of_neither_interface(play):
    figures = tally(play([bash("sleep 2"), bash("ls"), done()]).steps)
    assert (figures["executed_steps"], figures["cli_steps"]) == (1, 1)
