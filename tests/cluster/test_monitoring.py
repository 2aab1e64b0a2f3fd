"""One run on a pool of two replicas, and what the chart's Prometheus saw of it."""

import secrets
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import JobSpec
from deskfarm.training.rollouts.metrics import BatchMetrics
from tests.cluster.helm import output, render
from tests.cluster.release import NAME, NAMESPACE
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.prometheus import Prometheus, is_of_vllm, queries, rules, runbook_commands

POOL = f"deployment/{NAME}-vllm-scripted"
POLICY = {"kind": "vllm", "model": "scripted", "prices": {"input": 1, "output": 5}}


@pytest.fixture(scope="module")
def prometheus(release):
    with closing(Prometheus(release.url("prometheus"), f"{NAMESPACE}/{NAME}")) as server:
        for component in ("scheduler", "worker", "minio"):
            eventually(lambda c=component: server.values(f'up{{component="{c}"}} == 1'), 180)
        yield server


@pytest.fixture(scope="module")
def episode(release, prometheus, tmp_path_factory):
    """Submitted while its pool has no replica. The pool stays up for this module."""
    code = Path(__file__).with_name("scripted_replica.py").read_bytes()
    release.store().put("models/scripted/code/replica.py", code)
    tasks = {"path": write_task(tmp_path_factory.mktemp("pooled") / "a")}
    with release.client() as client:
        run = client.submit(
            {"name": f"pooled-{secrets.token_hex(4)}", "tasks": tasks, "policy": POLICY}
        )
        try:
            waiting = eventually(lambda: (p := run.info().progress).paused and p)
            assert "the pool scripted has no replica ready" in waiting.paused
            assert waiting.running == 0
            release.kubectl("scale", POOL, "--replicas=2")
            release.kubectl("rollout", "status", POOL, "--timeout=5m")
            [ended] = run.episodes()
            yield ended
        finally:
            run.cancel()
            release.kubectl("scale", POOL, "--replicas=0")


def test_an_episode_stays_with_a_replica_and_moves_when_it_dies(episode):
    assert (episode.score, episode.attempts) == (1, 1)
    first, second, third, fourth = (step.text for step in episode.steps)
    assert first == second != third == fourth


def test_a_model_that_no_pool_serves_is_refused_with_the_list(client, tmp_path):
    spec = {"tasks": {"path": write_task(tmp_path / "a")}, "policy": POLICY | {"model": "typo"}}
    with pytest.raises(BadInput, match=r"does not serve typo\. Its pools serve .*scripted"):
        client.submit(spec)


def test_a_model_that_is_not_in_the_store_is_reported_with_its_place(release, episode):
    fetch = ["python", "-m", "deskfarm.inference.pools.weights", "models/script", "/tmp/model"]
    command = ["kubectl", "-n", NAMESPACE, "exec", f"deployment/{NAME}-worker", "--", *fetch]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert f"no model at http://{NAME}-minio." in done.stderr
    assert ".svc:9000/deskfarm/models/script/" in done.stderr


def test_every_query_of_the_dashboards_and_alerts_has_data(prometheus, episode, client):
    """Those of vLLM's own metrics are run against a real vLLM, in tests/inference."""
    curves = (
        *BatchMetrics.model_fields,
        "kl",
        "loss",
        "eval_success_rate",
        "eval_success_rate_high",
    )
    with client.open_job("train", JobSpec()) as job:
        job.record(1, dict.fromkeys(curves, 0.5))
    prometheus.assert_data({name: q for name, q in queries().items() if not is_of_vllm(q)})


def test_the_figures_are_those_of_the_run(prometheus, episode):
    cost = pytest.approx(4 * (1000 * 1 + 10 * 5) / 1e6)
    eventually(lambda: cost in prometheus.values('deskfarm_run_cost_dollars{run=~"pooled-.+"}'))
    eventually(lambda: sum(prometheus.values('deskfarm_tokens_total{kind="output"}')) >= 40)
    eventually(lambda: 4 in prometheus.values('deskfarm_run_scored_steps{run=~"pooled-.+"}'))


def test_a_pools_replicas_are_scraped_with_the_labels_that_its_panels_need(prometheus, episode):
    waiting = 'vllm:num_requests_waiting{farm="$farm", pool="scripted", instance=~".+-vllm-.+"}'
    eventually(lambda: len(prometheus.values(f"last_over_time({waiting}[5m])")) >= 2)


def test_the_alerts_are_loaded_for_this_farm_and_evaluate(prometheus, episode):
    def evaluated():
        [group] = prometheus.get("rules")["groups"]
        return all(rule["health"] != "unknown" for rule in group["rules"]) and group["rules"]

    loaded = {r["name"]: (r["health"], r["labels"]["farm"]) for r in eventually(evaluated, 180)}
    assert loaded == {rule["alert"]: ("ok", f"{NAMESPACE}/{NAME}") for rule in rules()}


def test_every_kubectl_command_of_the_loaded_runbooks_finds_something(prometheus, episode):
    [group] = prometheus.get("rules")["groups"]
    commands = {
        tuple(words)
        for rule in group["rules"]
        for words in runbook_commands(rule["annotations"]["runbook"], pool="scripted", run="any")
        if words[0] == "kubectl"
    }
    silent = [words for words in commands if not output(*words).strip()]
    # A healthy farm may have logged nothing, and have no warnings.
    assert commands and all({"logs", "events"} & set(words) for words in silent), silent


def test_kedas_query_gives_one_number(prometheus, episode):
    scaled = render({"monitoring": {"keda": {"enabled": True}}})["ScaledObject", "farm-worker"]
    query = scaled["spec"]["triggers"][0]["metadata"]["query"].replace("lab/farm", "$farm")
    eventually(lambda: prometheus.values(query) == [0])
