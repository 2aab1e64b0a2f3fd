"""A default that a model refuses is left out. A value that the user set never is."""

import pytest

from deskfarm.cli.config import Composition
from deskfarm.core.errors import PolicyUnusable
from deskfarm.core.spec import JudgeSpec, PolicySpec, RunSpec
from deskfarm.protocol.runs import Submission
from deskfarm.scheduler.identity import name_stem
from deskfarm.training.label import LabelSpec
from tests.support.model import MODEL, Fault, ScriptedModel
from tests.support.policies import HELLO, policy_for


def refusing(*fields, words="Unsupported parameter: '{}' is not supported with this model."):
    def script(request):
        found = [name for name in fields if name in request.body]
        return Fault(400, words.format(found[0])) if found else "Hi."

    return script


def complete(spec, blobs):
    travelled = PolicySpec.model_validate_json(spec.to_bytes())
    with policy_for(travelled, blobs) as policy:
        return policy.complete(HELLO)


def test_the_defaults_are_sent_and_recorded(blobs):
    with ScriptedModel(["Hi."]) as model:
        call = complete(model.spec(), blobs)
    assert call.sampling == {"temperature": 0, "top_p": 1, "max_tokens": 8192}
    assert call.sampling.items() <= model.requests[0].body.items()


@pytest.mark.parametrize(
    "words",
    [
        "Unsupported value: '{}' does not support 0 with this model. Only the default (1) value is",
        "`{}` is deprecated for this model.",
        "invalid {}: only 1 is allowed for this model",
    ],
)
def test_a_reasoning_model_runs_with_no_setting(blobs, words):
    script = refusing("max_tokens", "temperature", "top_p", "logprobs", words=words)
    with ScriptedModel(script) as model:
        assert complete(model.spec(), blobs).sampling == {"max_completion_tokens": 8192}


def test_a_refusal_that_comes_under_200_is_heeded_too(blobs):
    late = Fault(200, body={"error": {"code": 400, "message": "temperature is not supported"}})
    with ScriptedModel(lambda request: late if "temperature" in request.body else "Hi.") as model:
        assert "temperature" not in complete(model.spec(), blobs).sampling


@pytest.mark.parametrize(
    ("setting", "value", "fields"),
    [
        ("temperature", 0, ["temperature"]),
        ("top_p", 0.9, ["top_p"]),
        ("max_tokens", 8192, ["max_tokens", "max_completion_tokens"]),
        ("extra_body", {"temperature": 0}, ["temperature"]),
    ],
)
def test_what_the_user_set_is_never_dropped(blobs, setting, value, fields):
    expected = pytest.raises(PolicyUnusable, match=f"refuses the {setting}.* that was set")
    with ScriptedModel(refusing(*fields)) as model, expected:
        complete(model.spec(**{setting: value}), blobs)
    assert all(request.body.keys() & fields for request in model.requests)


def test_a_judge_and_a_job_have_defaults_of_their_own_on_the_same_terms(blobs):
    def label(model, *more):
        return Composition([*model.overrides, *more]).job("label", LabelSpec).run().policy

    def judge(model, **more):
        return JudgeSpec(url=model.url, model=MODEL, **more).as_policy()

    with ScriptedModel(["Hi."]) as model:
        assert complete(label(model), blobs).sampling["temperature"] == 1
        assert complete(judge(model), blobs).sampling == {
            "temperature": 0,
            "top_p": 1,
            "max_tokens": 4096,
        }
    with ScriptedModel(refusing("temperature")) as model:
        for unset in (label(model), judge(model), Composition(model.overrides).spec().policy):
            assert "temperature" not in complete(unset, blobs).sampling
        for chosen in (label(model, "policy.temperature=1"), judge(model, temperature=0)):
            with pytest.raises(PolicyUnusable):
                complete(chosen, blobs)


def test_an_unnamed_run_of_format_1_is_found_again_by_the_same_command():
    def stem(**policy):
        server = {"url": "http://127.0.0.1:1/v1", "model": "m"}
        spec = RunSpec.checked({"policy": {"kind": "openai", **server, **policy}, "judge": server})
        sent = Submission(spec=spec, groups=[]).to_bytes()
        return name_stem(Submission.model_validate_json(sent), "alice")

    assert (
        stem()
        == stem(temperature=0, max_tokens=8192)
        == "starter-m-hybrid-23e92f"
        != stem(temperature=1)
    )
