"""A fault of the agent is scored, and never retried."""

import pytest

from tests.support.model import CONTEXT_FULL, answer, bash, done, gui, wait

SOLVE = bash("touch ~/done")
CRASHES_ON_OUTPUT = """\
import json, pathlib
report = pathlib.Path("/home/user/report.json")
print("REWARD:", json.loads(report.read_text())["score"] if report.exists() else 0)
"""


@pytest.mark.parametrize(
    ("last", "agent", "reason"),
    [
        ("I have no idea.", {}, "unparseable"),
        (CONTEXT_FULL, {}, "context_full"),
        (bash("true"), {"max_steps": 3}, "max_steps"),
        (wait(0.5), {"max_seconds": 1, "max_steps": 99}, "max_seconds"),
        (answer("42"), {}, "answered"),
    ],
)
def test_however_the_agent_stops_the_state_is_graded_once(play, last, agent, reason):
    episode = play([SOLVE, last], agent=agent).episode()
    assert (episode.status, episode.score, episode.attempts) == ("scored", 1, 1)
    assert episode.stop_reason == reason


def test_a_first_prompt_that_does_not_fit_is_no_score_of_the_agents(play):
    episode = play([CONTEXT_FULL]).episode()
    assert (episode.status, episode.score, episode.final) == ("failed", None, False)
    assert episode.attempts == 1 and "the first prompt does not fit" in episode.error


def test_a_reply_that_cannot_be_parsed_is_kept(play):
    step, _ = play(["I have no idea.", done()]).episode().steps
    assert (step.calls[0].text, step.actions) == ("I have no idea.", [])
    assert "no tool call" in step.slip


@pytest.mark.parametrize(
    ("reply", "rule", "score"),
    [(done("failure"), "declared", 1), ("Babble.", "declared", 0), ("Babble.", "upstream", 0)],
)
def test_babbling_never_solves_an_infeasible_task(play, reply, rule, score):
    task = {"infeasible": True, "reward": "print('REWARD: 1')"}
    assert play([reply], task=task, agent={"fail_rule": rule}).episode().score == score


def test_a_grader_that_crashes_only_on_the_agent_s_output_gives_a_flagged_zero(play):
    script = [bash("echo '{broken' > ~/report.json"), done()]
    episode = play(script, task={"reward": CRASHES_ON_OUTPUT}).episode()
    assert (episode.status, episode.score, episode.flag) == ("scored", 0, "ungradable")
    assert episode.attempts == 1
    assert "JSONDecodeError" in episode.stop_detail


def test_killing_every_process_gets_the_agent_no_second_try(play):
    episode = play([bash("pkill -9 python3; kill -9 -1"), SOLVE, done()]).episode()
    assert (episode.score, episode.attempts, episode.stop_reason) == (1, 1, "done")


def test_a_refused_action_does_not_run_and_is_explained_to_the_model(play):
    played = play([SOLVE, gui("pyautogui.moveTo(5, 5)"), done()], agent={"mode": "gui"})
    episode = played.episode()
    refused, allowed = (step.actions[0] for step in episode.steps[:2])
    assert (episode.score, episode.cli_steps, episode.executed_steps) == (0, 0, 1)
    assert (refused.exit_code, refused.decision.by, allowed.exit_code) == (None, "agent.mode", 0)
    assert refused.refusal in played.model.requests[1].last_text
