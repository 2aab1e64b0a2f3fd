"""Finding the provider that `policy.kind` names, and refusing a run that names none."""

import subprocess
import sys

import pytest

from deskfarm.core.errors import BadInput, ContextFull
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import probe
from tests.support.farm import write_task
from tests.support.model import Fault, ScriptedModel
from tests.support.policies import HELLO, SleeplessToken, policy_for

MODULE = """
from deskfarm.inference.providers import *

class Unfinished(Provider):
    def probe(self, spec, server): ...

class Buggy(Unfinished):
    def complete(self, request, server):
        return 1 / 0

class Plain(Unfinished):
    def complete(self, request, server):
        messages = [{"role": m.role, "content": m.text} for m in request.messages]
        fields = {**request.options, "model": request.model, "messages": messages}
        try:
            body = server.post("/chat/completions", fields).json()
        except ApiError as error:
            if error.status == 418:
                raise ContextFull(error.message) from error
            raise
        return Completion(model="", text=body["choices"][0]["message"]["content"])

class Stubborn(Plain):
    def fallback(self, options, error, spec):
        return options
"""
ENTRIES = """
[deskfarm.providers]
unfinished = their_providers:Unfinished
buggy = their_providers:Buggy
plain = their_providers:Plain
stubborn = their_providers:Stubborn
no-provider = their_providers:Request
no-module = absent:Provider
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "theirs-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRIES)
    (info.parent / "their_providers.py").write_text(MODULE)
    monkeypatch.syspath_prepend(info.parent)
    yield
    sys.modules.pop("their_providers", None)


def complete(model, kind, blobs, key=None):
    with policy_for(model.spec(kind=kind), blobs, key=key, cancel_token=SleeplessToken()) as policy:
        return policy.complete(HELLO)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("opnai", 'no provider "opnai".*Installed: .*openai, .*plain.*vllm'),
        ("no-module", "of theirs .* does not load: ModuleNotFoundError"),
        ("no-provider", "of theirs .* is no subclass"),
        ("unfinished", "of theirs .* cannot be made: .*complete"),
    ],
)
def test_a_provider_that_cannot_be_made_is_bad_input(kind, words):
    with pytest.raises(BadInput, match=f"^policy.kind: .*{words}"):
        probe(PolicySpec(kind=kind, model="m"), None)


def test_the_farm_refuses_an_unknown_provider_before_the_run_starts(farm, tmp_path):
    client, tasks = farm.client(), {"path": write_task(tmp_path / "a")}
    with pytest.raises(BadInput, match=r"Installed: .*openai.*vllm"):
        client.submit({"tasks": tasks, "policy": {"kind": "absent", "model": "m"}})
    assert client.runs() == []


def test_any_provider_gives_up_a_default_that_its_model_refuses(blobs):
    refusal = Fault(400, "temperature is not supported")
    with ScriptedModel(
        lambda request: refusal if "temperature" in request.body else "Hi."
    ) as model:
        call = complete(model, "plain", blobs)
    assert (call.model, call.sampling) == ("scripted", {"top_p": 1, "max_tokens": 8192})


def test_options_that_were_rejected_are_not_tried_again(blobs):
    with ScriptedModel([Fault(400, "prompt is too long")]) as model, pytest.raises(ContextFull):
        complete(model, "stubborn", blobs)
    assert len(model.requests) == 1


def test_an_error_that_a_provider_classifies_itself_holds_no_key(blobs):
    model = ScriptedModel([Fault(418, "Full, sk-short.")])
    with model, pytest.raises(ContextFull, match=r"^Full, \[key\]\.$"):
        complete(model, "plain", blobs, key="sk-short")


def test_a_bug_before_any_request_is_not_blamed_on_the_server(blobs):
    with ScriptedModel(["Hi."]) as model, pytest.raises(ZeroDivisionError):
        complete(model, "buggy", blobs)


def test_a_reply_that_a_provider_cannot_read_is_not_taken_for_an_error(blobs):
    unreadable = Fault(200, body={"message": "I would say that the prompt is too long."})
    with ScriptedModel([unreadable, "Hi."]) as model:
        assert complete(model, "plain", blobs).text == "Hi."


def test_only_the_conformance_suite_needs_pytest():
    code = "import sys, deskfarm.inference.providers as p; p.load('vllm'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()
    assert "deskfarm.inference.providers.vllm" in modules and "pytest" not in modules
