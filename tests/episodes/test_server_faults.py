"""Whole episodes behind a server that loses replies, or that the user must see to."""

import json
from pathlib import Path

import pytest

from tests.support.formats import finish
from tests.support.model import Fault, Hang, Say, bash, by_turn, done

CASES = Path(__file__).parents[1] / "inference" / "cases"
AT_A_QUARTER = "xdotool getmouselocation | grep -q '^x:200 y:150 '"
CLICKED = f"import os\nprint('REWARD:', int(os.system({AT_A_QUARTER!r}) == 0))"


def item(reply):
    return reply if isinstance(reply, str) else Fault(reply["status"], body=reply["body"])


@pytest.mark.parametrize("name", ["06-empty-200", "07-reasoning-only", "10-sglang-too-long"])
def test_the_click_runs_on_the_first_attempt(play, name):
    case = json.loads((CASES / f"{name}.json").read_text())
    replies = [*filter(None, [case.get("first")]), *case["replies"], finish(case["agent"])]
    agent = {"kind": case["agent"], "mode": "gui"}
    episode = play(list(map(item, replies)), agent=agent, task={"reward": CLICKED}).episode()
    assert (episode.score, episode.attempts, episode.slips) == (1, 1, 0)
    assert episode.stop_reason == case["right"].get("stop_reason", "done")


def test_a_reply_that_is_always_empty_gives_no_score_and_no_second_try_and_is_paid_for(play):
    played = play(by_turn(bash("true"), Say(None)), policy={"prices": {"input": 1e6}})
    episode = played.episode()
    assert (episode.status, episode.score, episode.attempts) == ("failed", None, 1)
    assert episode.error.startswith("policy: ") and "an empty reply" in episode.error
    assert episode.usage.cost == sum(len(r.text.encode()) for r in played.model.requests)
    assert [request.turn for request in played.model.requests] == [0, *[1] * 5]


@pytest.mark.parametrize(
    ("reply", "policy", "cause"),
    [
        (Fault(402, "Add credits."), {}, "account is empty"),
        (Hang(), {"timeout": 2}, "policy.timeout"),
        (Fault(400, "temperature is fixed"), {"temperature": 0}, "refuses the temperature"),
    ],
)
def test_what_only_the_user_can_mend_stops_the_run_with_the_cause(play, reply, policy, cause):
    played = play([reply], policy=policy)
    [result] = played.run.results()
    assert result.score is None and cause in played.run.info().progress.stopped


def test_a_model_that_refuses_our_temperature_plays(play):
    def script(request):
        if "temperature" in request.body:
            return Fault(400, "Unsupported value: 'temperature' does not support 0")
        return by_turn(bash("touch ~/done"), done())(request)

    episode = play(script).episode()
    assert (episode.score, episode.attempts) == (1, 1)
    assert [step.reply.sampling for step in episode.steps] == [{"top_p": 1, "max_tokens": 8192}] * 2
