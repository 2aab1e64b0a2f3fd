"""A run's URLs on a shared farm, where the scripted model's loopback is a private address."""

import socket

import pytest

from deskfarm.core.errors import BadInput, PolicyUnusable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.workers.episode.judge import open_judge
from tests.support.farm import running_farm, write_task
from tests.support.model import MODEL, ScriptedModel, done
from tests.support.policies import HELLO, policy_for

REFUSED = r"is not at a public address: to allow it, .*127\.0\.0\.1:\d+.* DESKFARM_ALLOWED_HOSTS"


@pytest.fixture
def model():
    with ScriptedModel([done()]) as scripted:
        yield scripted


def test_a_run_is_refused_at_submission(model, tmp_path):
    tasks = {"path": write_task(tmp_path / "a")}
    judged = {"policy": {"kind": "noop"}, "judge": {"url": model.url, "model": MODEL}}
    (home := tmp_path / "farm").mkdir()
    with running_farm(home, allowed_hosts=[]) as farm:
        for key, spec in {"policy": {"policy": model.spec()}, "judge": judged}.items():
            with pytest.raises(BadInput, match=f"{key}.url: 127.0.0.1 {REFUSED}"):
                farm.client("alice").submit({"tasks": tasks, **spec})


@pytest.mark.desktop
def test_a_worker_checks_for_itself(model, tmp_path):
    (home := tmp_path / "farm").mkdir()
    with running_farm(home) as farm:
        farm.settings = farm.settings.model_copy(update={"allowed_hosts": []})
        farm.start_worker()
        spec = {"tasks": {"path": write_task(tmp_path / "a")}, "policy": model.spec()}
        [episode] = farm.client().submit(spec).episodes()
    assert (episode.status, episode.score) == ("cancelled", None)
    assert "DESKFARM_ALLOWED_HOSTS" in episode.error
    assert model.requests == []


def test_a_judge_is_checked_at_each_connection(model, blobs):
    spec = RunSpec(judge={"url": model.url, "model": MODEL})
    with (
        open_judge(spec, blobs, Settings(), CancelToken(), print) as judge,
        pytest.raises(PolicyUnusable, match=REFUSED),
    ):
        judge(HELLO)
    assert model.requests == []


def test_a_name_that_changes_its_address_is_sent_nothing(model, blobs, monkeypatch):
    answers, look_up = ["127.0.0.2"], socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda _, *args, **kwargs: look_up(
            answers.pop() if answers else "127.0.0.1", *args, **kwargs
        ),
    )
    spec = model.spec().model_copy(update={"url": model.url.replace("127.0.0.1", "a.localhost")})
    egress = Egress.for_farm(Settings(allowed_hosts=["127.0.0.2"]))
    with (
        policy_for(spec, blobs, egress=egress) as policy,
        pytest.raises(PolicyUnusable, match="ALLOWED"),
    ):
        policy.complete(HELLO)
    assert (answers, model.requests) == ([], [])


@pytest.mark.desktop
def test_one_machine_needs_no_setting(command, model, tmp_path):
    task, policy = write_task(tmp_path / "a"), (f"policy.url={model.url}", f"policy.model={MODEL}")
    command("run", f"tasks.path={task}", "policy=openai", *policy)
    assert len(model.requests) == 1
