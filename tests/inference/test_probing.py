import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import probe
from tests.support.model import MODEL, ScriptedModel

with_and_without_a_list = pytest.mark.parametrize("models", [[MODEL], None])


def refusal(spec, key=None):
    with pytest.raises(BadInput) as caught:
        probe(spec, key)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@with_and_without_a_list
def test_a_good_server_passes_without_generating_a_token(models):
    with ScriptedModel([], models=models, key="right") as model:
        probe(model.spec(), "right")
    assert model.requests == []


@pytest.mark.parametrize("kind", ["reference", "noop"])
def test_a_policy_without_a_model_needs_no_server(kind):
    assert probe(PolicySpec(kind=kind), None) is None


def test_an_unreachable_url_is_named():
    with ScriptedModel([]) as model:
        pass
    assert refusal(model.spec()).startswith(f"policy.url: {model.url} cannot be reached")


@pytest.mark.parametrize("path", ["", "/v1/chat/completions"])
def test_a_url_that_does_not_end_in_v1_is_corrected(path):
    with ScriptedModel([]) as model:
        message = refusal(model.spec(url=f"http://127.0.0.1:{model.port}{path}"))
    assert message.startswith("policy.url: ") and message.endswith(f"as in {model.url}")


@with_and_without_a_list
@pytest.mark.parametrize(
    ("key", "words"),
    [(None, "needs a key"), ("sk-wrong", "refused the key"), ("sk-wr\nong", "no key can have")],
)
def test_a_bad_key_is_reported_and_not_shown(models, key, words):
    with ScriptedModel([], models=models, key="right") as model:
        message = refusal(model.spec(), key)
    assert words in message and "sk-" not in message


def test_an_unknown_model_is_answered_with_those_served():
    with ScriptedModel([], models=["b", "a"]) as model:
        message = refusal(model.spec())
    assert message == f"policy.model: {model.url} does not serve {MODEL}. It serves a, b"


def test_an_unknown_model_is_found_without_a_list_too():
    with ScriptedModel([], models=None) as model:
        assert refusal(model.spec(model="nope")).startswith("policy.model: ")


def test_extra_fields_may_not_change_what_is_requested():
    spec = PolicySpec(kind="vllm", model="m", extra_body={"stream": True})
    assert refusal(spec).startswith("policy.extra_body: stream")
