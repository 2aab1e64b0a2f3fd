import base64
import io
from contextlib import ExitStack

import PIL.Image
import pytest

from deskfarm.core.errors import Outage, PolicyUnusable
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.kernel.model_calls import ToolRequests
from tests.support.desktops import pixels
from tests.support.model import CONTEXT_FULL, Fault, Say, ScriptedModel
from tests.support.policies import policy_for


@pytest.fixture
def start(blobs):
    with ExitStack() as stack:

        def start(script, **fields):
            model = stack.enter_context(ScriptedModel(script))
            policy = stack.enter_context(policy_for(model.spec(patience=0), blobs))
            return ToolRequests(AgentSpec(**fields), policy, blobs, 800), model

        yield start


def user(*content):
    return [{"role": "user", "content": list(content)}]


def linked(url):
    return {"type": "image_url", "image_url": {"url": url}}


def image(size):
    PIL.Image.new("RGB", size, "red").save(data := io.BytesIO(), "JPEG")
    return linked("data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode())


def test_a_request_is_answered_without_the_thinking_until_the_cap(start):
    tool_requests, model = start(["<think>Hm.</think> Here."], max_tool_requests=1)
    question = [{"role": "user", "content": "Where is <image>?"}]
    assert tool_requests.respond(question) == {"text": "Here."}
    assert "agent.max_tool_requests" in tool_requests.respond(question)["error"]
    assert [request.text for request in model.requests] == ["Where is <\u200bimage>?"]


def test_images_reach_the_server_in_shapes_that_it_takes(start):
    tool_requests, model = start(["Yes."])
    tool_requests.respond(user(image((1600, 1200)), image((1, 1)), image((4000, 2))))
    sizes = [pixels(png).size for png in model.requests[0].images]
    assert sizes == [(800, 600), (64, 64), (800, 64)]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("text", "valid list"),
        ([], "from 1 to 100"),
        ([{"role": "tool", "content": "x"}], "role"),
        (user(linked("file:///a.png")), "data:"),
        (user(linked("data:image/png;base64,AAAA")), "not a whole"),
        (user(image((9, 9)), image((9, 9))), "agent.max_images=1"),
    ],
)
def test_a_bad_request_is_the_tool_s_error_and_never_sent(start, messages, cause):
    tool_requests, model = start(["Yes."], max_images=1)
    assert cause in tool_requests.respond(messages)["error"]
    assert not model.requests


@pytest.mark.parametrize("fault", [CONTEXT_FULL, Fault(400, "roles must alternate")])
def test_the_server_s_refusal_is_the_tool_s_error(start, fault):
    tool_requests, model = start([fault])
    assert model.url not in tool_requests.respond(user({"text": "Well?"}))["error"]


def test_an_outage_stays_the_farm_s(start):
    tool_requests, _ = start([Fault(503)])
    with pytest.raises(Outage):
        tool_requests.respond(user({"text": "Well?"}))


def test_an_empty_account_is_not_the_tool_s_error(start):
    tool_requests, _ = start([Fault(402, "insufficient credits")])
    with pytest.raises(PolicyUnusable):
        tool_requests.respond(user({"text": "Well?"}))


def test_a_reply_that_is_cut_before_its_answer_is_the_tool_s_error(start):
    tool_requests, _ = start([Say("<think>Let me", "length")])
    assert "cut short" in tool_requests.respond(user({"text": "Well?"}))["error"]
