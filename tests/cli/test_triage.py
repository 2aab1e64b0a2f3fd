import itertools
import signal

import pytest

from deskfarm.core.errors import BadInput, Forbidden
from deskfarm.core.records import Explanation
from deskfarm.core.task import Grade
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.hands import end
from tests.support.model import (
    CONTEXT_FULL,
    MODEL,
    Fault,
    Hang,
    Say,
    ScriptedModel,
    answer,
    bash,
    done,
    gui,
)
from tests.support.results import MODEL as KEYLESS
from tests.support.viewer import StoredRun, gui_step, shell_step

NUMBERS = itertools.count()
LOOK, CLICK = bash("ls /"), gui("pyautogui.click(900, 400)")
SCRIPTS = {
    "slips": ([LOOK, LOOK + " ", "I would click now."], 3),
    "stuck": ([LOOK, CLICK], 2),
    "looping": ([LOOK, *[bash("echo on"), bash("echo off")] * 4], 2),
    "refused": ([LOOK, bash("rm -r ~/Documents"), done()], 2),
    "command_errors": ([LOOK, *(bash(f"no-such-tool-{n}") for n in range(3)), done("failure")], 2),
    "false_success": ([LOOK, "No action.", bash("touch ~/undone"), done()], 4),
    "wrong_answer": ([LOOK, answer("42")], 2),
    "gave_up": ([LOOK, bash("ls /etc"), done("failure")], 3),
    "out_of_steps": ([bash(f"echo {n}") for n in range(8)], 8),
    "context_full": ([LOOK, CONTEXT_FULL], 1),
    "succeeds": ([bash("touch ~/done"), done()], None),
}


@pytest.mark.desktop
def test_scripted_episodes_of_each_kind_get_their_cause_and_step(command, tmp_path):
    for kind in SCRIPTS:
        write_task(tmp_path / "tasks" / kind, instruction=f"Play the part <{kind}>.")

    def play(request):
        [replies] = (
            replies for kind, (replies, _) in SCRIPTS.items() if f"<{kind}>" in request.text
        )
        return replies[min(request.turn, len(replies) - 1)]

    rules = "rules=[{decision:deny,command:'rm *'}]"
    with ScriptedModel(play) as model:
        keys = ["name=r", f"tasks.path={tmp_path / 'tasks'}", "agent.max_steps=8", rules]
        assert "`deskfarm triage r`" in command("run", *keys, *model.overrides).stdout
    found = {
        each["episode"]: (each["cause"], each["step"]) for each in command.objects("triage", "r")
    }
    assert found == {f"{kind}.0": (kind, step) for kind, (_, step) in SCRIPTS.items() if step}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def alice(command, shared):
    command.variables = shared.environment("alice")
    return command


@pytest.fixture
def stored(shared):
    """Its results have no diagnosis, as the last release's have none."""
    name = f"r{next(NUMBERS)}"
    run = StoredRun(
        shared.store, name, {"a": "os", "b": "os", "c": "os"}, samples=2, policy=KEYLESS
    )
    red, blue = run.screenshot("red"), run.screenshot("blue")
    steps = [shell_step("Look.", "ls", output="<|image_pad|>.txt", screenshot=red)]
    steps += [gui_step("Click. " * 80, "pyautogui.click(5, 5)", screenshot=blue)] * 3
    grade = Grade(score=0, output="No chart.")
    for episode in ("a.0", "a.1", "b.0"):
        attempt = run.attempt(episode, steps, first_screenshot=red, grade=grade)
        run.end(episode, 0, attempt, stop_reason="max_steps")
    run.end("b.1", 1)
    run.end("c.0", None, error="desktop: it vanished")
    return name


def judged_by(model):
    return [f"judge.url={model.url}", f"judge.model={MODEL}"]


def test_a_run_from_before_diagnoses_is_triaged_from_its_trajectories(alice, stored):
    found = [
        (each["episode"], each["cause"], each["step"]) for each in alice.objects("triage", stored)
    ]
    assert found == [
        *((id, "stuck", 2) for id in ("a.0", "a.1", "b.0")),
        ("c.0", "farm_fault", None),
    ]
    table = " ".join(alice("triage", stored).stdout.split())
    assert "4 of 5 episodes did not succeed" in table
    assert "stuck 3 60.0% a.0 (step 2), b.0 (step 2)" in table
    assert "Neither a success nor a failure: 1 episode cancelled" in table


def test_a_resumed_run_keeps_the_diagnoses_of_its_old_results(shared, stored):
    shared.services.runs.start(shared.services.runs.archive.record(stored))
    run = shared.client().run(stored)
    assert {each.diagnosis.cause for each in run.results(wait=False) if each.fell_short} == {
        "stuck"
    }
    run.cancel()


def test_a_run_with_no_failures_and_one_that_is_still_going_say_so(alice, shared, tmp_path):
    spec = {"name": "going", "samples": 3, "tasks": {"path": write_task(tmp_path / "a")}}
    run = shared.client().submit(spec)
    assert "no episode has a score or has failed" in alice("triage", "going").stdout
    end(shared, "going")
    said = alice("triage", "going").stdout
    assert "still going: 1 of 3 episodes have ended" in said and "No failures in going" in said
    end(shared, "going")
    end(shared, "going")
    as_json = alice("triage", "going", "--json")
    assert (as_json.stdout, run.info().progress.finished) == ("", True)
    assert as_json.stderr == "No failures in going: 3 episodes with a score, and all succeeded.\n"


def test_a_sweep_is_triaged_run_by_run_and_its_comparison_shows_the_causes(alice, shared):
    for name, ending in (("sw-a", "gave_up"), ("sw-b", "done")):
        StoredRun(shared.store, name, {"a": "os"}, sweep="sw").end("a.0", 0, stop_reason=ending)
    found = [(each["run"], each["cause"]) for each in alice.objects("triage", "sw")]
    assert found == [("sw-a", "gave_up"), ("sw-b", "false_success")]
    assert "gave_up 1 (100%) 0 (0%)" in " ".join(alice("compare", "sw").stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["samples=2"], "samples: triage takes only the keys of judge"),
        (["judge.model=m"], "judge.url"),
        (["judge.url=http://127.0.0.1:1/v1", "judge.model=m"], "judge.url: http://127.0.0.1:1/v1"),
    ],
)
def test_bad_keys_are_named(alice, stored, words, message):
    assert message in alice("triage", stored, *words, status=2).stderr


def test_a_judges_sentences_are_marked_grouped_stored_and_paid_for_once(alice, stored):
    replies = [
        "<think>Hm.</think>The agent kept clicking\na dead button.",
        "The agent kept clicking a dead button.",
        "The agent clicked the dead button \x1b[31m[bold]again.",
    ]
    with ScriptedModel(replies) as model:
        table = alice("triage", stored, *judged_by(model), "concurrency=1").stdout
        alice("triage", stored, *judged_by(model))
    assert f"Written by a model ({MODEL}), which may be wrong" in table
    assert "3 The agent kept clicking a dead button." in " ".join(table.split())
    first, *others = model.requests
    assert len(others) == 2 and len(first.images) == 2
    for evidence in ("Do it.", "pyautogui.click(5, 5)", "No chart.", "unchanged screen"):
        assert evidence in first.text
    assert "<|image_pad|>" not in first.text
    *_, last, fault = alice.objects("triage", stored)
    assert last["judge"] == {"model": MODEL, "sentence": replies[2], "group": replies[1]}
    assert fault["judge"] is None


def test_a_sentence_stays_text_in_a_terminal(alice, shared, stored):
    sentence = "\x1b[2J[bold]Wiped[/bold]"
    shared.client().run(stored).add_explanations(
        [Explanation(episode="a.0", model="m", sentence=sentence)]
    )
    assert "\N{REPLACEMENT CHARACTER}[2J[bold]Wiped[/bold]" in alice("triage", stored).stdout


def test_a_judge_that_takes_no_images_and_no_long_prompt_is_asked_with_less(alice, stored):
    def reply(request):
        if request.images:
            return Fault(400, "This model does not support image input.")
        return CONTEXT_FULL if "Step 1:" in request.text else "x" * 1000

    with ScriptedModel(reply) as model:
        said = alice("triage", stored, *judged_by(model), "concurrency=1", "--json")
    assert "refuses screenshots" in said.stderr
    assert said.stdout.count(f'"sentence": "{"x" * 399}\\u2026"') == 3


def test_a_reply_that_is_cut_short_is_no_sentence_and_is_asked_for_again_later(alice, stored):
    with ScriptedModel(["It clicked.", Say("It cli", "length"), "It clicked."]) as model:
        said = alice("triage", stored, *judged_by(model), "concurrency=1", status=1).stderr
        assert "No sentence for 1 episode: its reply was cut short: raise judge.max_tokens" in said
        assert "about 1 episode" in alice("triage", stored, *judged_by(model)).stderr


def test_ctrl_c_keeps_the_sentences_so_far(alice, shared, stored):
    with (
        ScriptedModel(["It clicked.", Hang()]) as model,
        alice.start("triage", stored, *judged_by(model), "concurrency=1") as process,
    ):
        eventually(lambda: len(model.requests) == 2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
    assert [each.sentence for each in shared.client().run(stored).explanations()] == ["It clicked."]


def test_only_the_owner_stores_sentences_and_they_go_with_the_run(command, shared, stored):
    command.variables = shared.environment("bobby")
    with ScriptedModel(["It clicked."]) as model:
        said = command("triage", stored, *judged_by(model))
    assert "It clicked." in said.stdout and "will not be stored" in said.stderr
    run, written = (
        shared.client("alice").run(stored),
        Explanation(episode="a.0", model="m", sentence="So."),
    )
    assert run.explanations() == []
    with pytest.raises(Forbidden):
        shared.client("bobby").run(stored).add_explanations([written])
    with pytest.raises(BadInput, match=r"no episode b\.1 that scored below 1"):
        run.add_explanations([written.model_copy(update={"episode": "b.1"})])
    run.add_explanations([written])
    run.delete()
    StoredRun(shared.store, stored, {"a": "os"})
    assert run.explanations() == []


def test_the_key_of_the_runs_policy_goes_to_no_other_host(alice, shared):
    policy = {"kind": "openai", "model": "m", "url": "http://policy.test/v1"}
    run = StoredRun(
        shared.store, "keyed", {"a": "os"}, policy=policy | {"credential": "environment-1"}
    )
    run.end("a.0", 0, run.attempt("a.0"))
    with ScriptedModel([], key="the-policys") as model:
        said = alice("triage", "keyed", *judged_by(model), status=2, OPENAI_API_KEY="the-policys")
    assert "went to this run's policy" in said.stderr
    with ScriptedModel(["It stopped."]) as model:
        alice("triage", "keyed", *judged_by(model), OPENAI_API_KEY="the-policys")
    assert "the-policys" not in str(model.requests[0].headers)


def test_a_judge_gets_the_key_that_no_policy_uses(alice, stored):
    with ScriptedModel(["It clicked."], key="the-judges") as model:
        assert "needs a key" in alice("triage", stored, *judged_by(model), status=2).stderr
        alice("triage", stored, *judged_by(model), OPENAI_API_KEY="the-judges")
    assert len(model.requests) == 3
