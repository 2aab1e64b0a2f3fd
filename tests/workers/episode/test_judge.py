from contextlib import ExitStack

import pytest

from deskfarm.core.calls import Message
from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import JudgeSpec, RunSpec
from deskfarm.workers.episode.judge import open_judge
from tests.support.model import CONTEXT_FULL, MODEL, Fault, Say, ScriptedModel
from tests.support.policies import SleeplessToken


def prompt(text="Is it right?"):
    return [Message(role="user", parts=[text])]


@pytest.fixture
def judge_with(blobs, tmp_path):
    settings = Settings(home=tmp_path, allowed_hosts=["127.0.0.1"])
    with ExitStack() as stack:

        def make(script, **fields):
            model, calls = stack.enter_context(ScriptedModel(script)), []
            spec = RunSpec(judge=JudgeSpec(url=model.url, model=MODEL, **fields))
            judge = stack.enter_context(
                open_judge(spec, blobs, settings, SleeplessToken(), calls.append)
            )
            return judge, model, calls

        yield make


def test_a_judge_answers_without_its_thinking_and_is_recorded_up_to_its_cap(judge_with):
    judge, model, calls = judge_with(["<think>NO?</think> YES"], max_calls=2)
    assert [judge(prompt()), judge(prompt())] == ["YES", "YES"]
    with pytest.raises(GraderFailed, match=r"judge\.max_calls=2"):
        judge(prompt())
    assert [call.purpose for call in calls] == ["judge", "judge"]
    assert len(model.requests) == 2


def test_an_image_token_in_the_agents_work_does_not_reach_the_server(judge_with):
    judge, model, _ = judge_with(["NO"])
    judge(prompt("It wrote <|image_pad|>."))
    assert "<|image_pad|>" not in model.requests[0].text


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (Say("The answer is", finish_reason="length"), GraderUnavailable),
        (Say(""), GraderUnavailable),
        (Fault(403), GraderUnavailable),
        (CONTEXT_FULL, GraderFailed),
    ],
)
def test_only_a_prompt_that_is_too_long_may_be_the_agents_fault(judge_with, reply, failure):
    judge, _, _ = judge_with([reply])
    with pytest.raises(GraderFailed) as raised:
        judge(prompt())
    assert raised.type is failure
