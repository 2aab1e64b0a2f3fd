import json
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest

from deskfarm import BadInput
from deskfarm.core.spec import RunSpec
from deskfarm.inference import providers
from deskfarm.local.farm import LocalFarm, ServerPlacement, server_for


def server(agent=None, **policy):
    return server_for(RunSpec(agent=agent or {}, policy={"kind": "vllm", "model": "m"} | policy))


def test_runs_share_a_vllm_only_if_it_would_be_started_alike(monkeypatch):
    monkeypatch.setattr("deskfarm.inference.serving.server.is_on_cpu", lambda: True)
    assert server() == server({"mode": "gui"}, temperature=1)
    others = [server(model="n"), server({"max_images": 9}), server(max_tokens=2000)]
    assert len({server(), *others}) == 4
    assert server(url="http://127.0.0.1:1/v1") is None


def test_runs_that_differ_only_in_their_weights_share_one_vllm(monkeypatch, settings):
    started = []

    @contextmanager
    def serve(policy, *_):
        started.append(policy.weights)
        yield f"http://127.0.0.1:{len(started)}/v1"

    monkeypatch.setattr("deskfarm.inference.serve", serve)
    monkeypatch.setattr(LocalFarm, "stack", Mock())
    with closing(LocalFarm(settings, print)) as farm:
        for weights in ("tuned", "tuned@3", "other@1", None):
            farm.prepare(RunSpec(policy={"kind": "vllm", "model": "m", "weights": weights}))
        farm.prepare(RunSpec(policy={"kind": "vllm", "model": "plain"}))
        farm.prepare(RunSpec(policy={"kind": "vllm", "model": "plain", "weights": "late"}))
    assert started == ["tuned", None, "late"]
    assert server() == server(weights="tuned@3")


def test_a_placement_reaches_the_vllm_and_not_the_runs_settings(monkeypatch, settings):
    started = []

    @contextmanager
    def serve(policy, _agent, _settings, _say, environment):
        started.append((policy.server_args, environment))
        yield "http://127.0.0.1:1/v1"

    monkeypatch.setattr("deskfarm.inference.serve", serve)
    monkeypatch.setattr(LocalFarm, "stack", Mock())
    policy = {"kind": "vllm", "model": "m", "server_args": ["--seed=1"]}
    placement = ServerPlacement(["--device-ids=7"], {"A": "b"})
    with closing(LocalFarm(settings, print)) as farm, farm.placing("m", placement):
        for weights in ("tuned", "tuned@3"):
            prepared = farm.prepare(RunSpec(policy=policy | {"weights": weights}))
            assert prepared.policy.server_args == ["--seed=1"]
    assert started == [(["--device-ids=7", "--seed=1"], {"A": "b"})]


@pytest.mark.parametrize(
    ("policy", "is_bound"),
    [
        ({"url": "https://judge.test:443/other/v1"}, True),
        ({"url": "https://policy.test/v1"}, False),
        ({"url": "https://judge.test:8000/v1"}, False),
        ({"url": "http://judge.test/v1"}, False),
        ({"url": "https://policy.test/v1", "credential": "its-own"}, True),
        ({"kind": "noop", "model": None}, True),
    ],
)
def test_the_policys_key_goes_to_no_other_host(monkeypatch, settings, tmp_path, policy, is_bound):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setattr(LocalFarm, "stack", Mock(folder=tmp_path))
    judge = {"url": "https://judge.test/v1", "model": "j"}
    spec = RunSpec(policy={"kind": "openai", "model": "m"} | policy, judge=judge)
    assert bool(LocalFarm(settings, print).prepare(spec).judge.credential) == is_bound


@pytest.mark.parametrize(("variable", "sent"), [(None, []), ("ACME_KEY", ["acme-key"])])
def test_another_provider_gets_its_own_key_and_never_openais(
    monkeypatch, settings, tmp_path, variable, sent
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("ACME_KEY", "acme-key")
    monkeypatch.setattr(LocalFarm, "stack", Mock(folder=tmp_path))
    known = {"acme": Mock(key_variable=variable), "openai": providers.load("openai")}
    monkeypatch.setattr(providers, "load", known.get)
    policy = {"kind": "acme", "model": "m", "url": "https://acme.test"}
    judge = {"url": "https://judge.test/v1", "model": "j"}
    LocalFarm(settings, print).prepare(RunSpec(policy=policy, judge=judge))
    bound = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert [each["key"] for each in bound if each["url"] == policy["url"]] == sent
    assert [each["key"] for each in bound if each["url"] == judge["url"]] == ["sk-test"]


@pytest.mark.parametrize(
    ("kind", "variable"),
    [("anthropic", "ANTHROPIC_BASE_URL"), ("openai-responses", "OPENAI_BASE_URL")],
)
def test_a_gateways_key_is_not_sent_to_the_vendor(monkeypatch, settings, kind, variable):
    monkeypatch.setattr("deskfarm.desktops.check", lambda *_: [])
    farm, policy = LocalFarm(settings, print), {"kind": kind, "model": "m"}
    monkeypatch.setenv(variable, "https://gateway.test")
    with pytest.raises(BadInput, match=f"give its URL as policy.url, or unset {variable}"):
        farm.check(RunSpec(policy=policy))
    for chosen in ({"url": "https://gateway.test"}, {"credential": "the-vendors"}):
        assert farm.check(RunSpec(policy=policy | chosen)) == []
    monkeypatch.setenv(variable, f"{RunSpec(policy=policy).policy.url}/")
    assert farm.check(RunSpec(policy=policy)) == []
