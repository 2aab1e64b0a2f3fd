from deskfarm.core.calls import ModelCall
from deskfarm.core.model import digest_of
from deskfarm.core.records import Episode, Step
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.training.dataset.rows import rows_of
from deskfarm.training.dataset.trajectory import from_episode
from tests.support.trajectories import keys, shell, task

CLICK = keys("pyautogui.click(1, 2)").actions
LIST = shell("ls").actions


def read(*recorded):
    episode = Episode(id="a.0", group="a", task_id="a", sample=0, status="scored", steps=recorded)
    return from_episode("run", episode, task(), DesktopSpec())


def test_refused_actions_and_unparseable_replies_are_not_taught():
    refused = shell("ls", refusal="Refused.").actions
    found = read(Step(actions=refused), Step(actions=refused + CLICK), Step())
    assert [step.actions for step in found.steps] == [CLICK]


def test_what_ran_of_a_slip_is_history_and_is_no_target(tmp_path):
    failed = [CLICK[0].model_copy(update={"exit_code": 1, "stderr": "UnknownKey: 'Entr'"})]
    slips = [
        Step(slip="No call."),
        Step(actions=CLICK, slip="No such action."),
        Step(actions=failed),
    ]
    [row] = rows_of(read(*slips, Step(actions=LIST)), AgentSpec(max_images=0), None, tmp_path)
    replies = [turn.content[0].text for turn in row.messages if turn.role == "assistant"]
    assert ["click(1, 2)" in reply for reply in replies] == [True, True, False]


def test_a_step_after_a_slip_is_shown_the_screen_that_its_teacher_saw():
    a, b, c = map(digest_of, (b"a", b"b", b"c"))
    recorded = [Step(screenshot=a), Step(actions=CLICK, screenshot=b), Step(screenshot=c)]
    found = read(*recorded, Step(actions=CLICK))
    assert (found.first_screen, found.steps[0].screen) == (a, c)


def test_thinking_that_held_the_call_does_not_become_the_sentence():
    thought = "The gear, perhaps. <tool_call>...</tool_call>"
    call = ModelCall(prompt=digest_of(b""), model="m", text=thought, reasoning=thought)
    [step] = read(Step(text="The gear, perhaps.", calls=[call], actions=CLICK)).steps
    assert step.sentence == "Click."


def test_a_stored_episode_is_of_the_kind_that_its_actions_show():
    kinds = [read(Step(actions=actions)).kind for actions in (CLICK, LIST, CLICK + LIST)]
    assert kinds == ["gui", "cli", "interleaved"]


def test_a_model_s_time_limit_is_taught_and_a_replay_s_is_not():
    slow = [LIST[0].model_copy(update={"time_limit": 180})]

    def reply(model):
        call = ModelCall(prompt=digest_of(b""), model=model, text="")
        return read(Step(calls=[call], actions=slow)).steps[0].reply

    assert "<parameter=timeout>\n180\n" in reply("teacher")
    assert "timeout" not in reply("reference:cli")
