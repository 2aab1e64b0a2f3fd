"""`max_cost` holds for all that a run or a job has spent, by the model's own count of requests."""

import os
import signal

import psutil
import pytest

from benchmarks.stand_in import StandIn
from deskfarm.client import RunStopped
from deskfarm.client.job_runs import wait_for
from deskfarm.core.actions import Completed
from deskfarm.core.calls import Message
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import JobSpec
from deskfarm.evolution.synthesis import SynthesizeSpec, synthesize
from deskfarm.training.dataset import DatasetSpec, dataset
from deskfarm.training.label.job import LabelSpec, label
from tests.support.desktops import eventually, is_alive
from tests.support.farm import running_farm, write_task
from tests.support.hands import end
from tests.support.model import Fault, Hang, ScriptedModel, bash, by_turn, done
from tests.support.stand_ins import stand_in_worker

PRICES = {"output": 1e6}
"""A dollar for each token."""


def paid(text, tokens=1):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"usage": {"prompt_tokens": 9, "completion_tokens": tokens}} if tokens else {}
    return Fault(200, body={"model": "scripted", "choices": [choice], **usage})


ENDLESS = [paid(bash("true"))]
TWO_STEPS = by_turn(paid(bash("true")), paid(done()))


class Capped(JobSpec):
    ADJUSTABLE = ("max_cost",)
    max_cost: float | None = None


class WritersDesktop(StandIn):
    def execute(self, *_, **__):
        return Completed(exit_code=0)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def spec(tmp_path):
    task = write_task(tmp_path / "a", reward="print('REWARD: 1')")
    return {"name": tmp_path.name, "tasks": {"path": task}}


def reported(run):
    results = {result.id: result for result in run.results()}.values()
    return sum(result.usage.cost + result.retry_cost for result in results)


def test_a_cap_is_remembered_without_redis_and_a_higher_one_goes_on_from_it(farm, spec):
    client = farm.client()
    with ScriptedModel(ENDLESS) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(prices=PRICES), "samples": 2}
        for cap in (3, 5):
            run = client.submit(spec | {"max_cost": cap})
            assert reported(run) == len(model.requests) == cap
            farm.redis.client.flushall()
            with pytest.raises(BadInput, match=f"has cost \\${cap} under max_cost={cap}"):
                client.submit(spec | {"max_cost": cap})
            assert reported(run) == run.info().progress.cost == cap
            assert "raise max_cost" in run.info().progress.stopped


@pytest.mark.slow
def test_repeating_one_command_on_one_machine_never_spends_the_cap_again(command, spec):
    with ScriptedModel([*ENDLESS * 2, Hang(), *ENDLESS]) as model:
        line = ["run", f"tasks.path={spec['tasks']['path']}", "policy.prices.output=1e6"]
        line += [*model.overrides, "desktop.width=640", "desktop.height=480"]
        with command.start(*line, "max_cost=3") as process:
            eventually(lambda: len(model.requests) == 3, 200)
            everything = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        eventually(lambda: not any(map(is_alive, everything)))
        assert "has cost $3" in command(*line, "max_cost=3", status=1).stdout
        assert "has cost $3" in command(*line, "max_cost=3", status=2).stderr
        [report] = command.objects(*line, "max_cost=4", status=1)
    assert report["cost"] == len(model.requests) - 1 == 4  # One hung, and was never answered.


def test_the_overshoot_is_at_most_one_request_for_each_running_episode(farm, spec):
    with ScriptedModel(ENDLESS) as model, stand_in_worker(farm, slots=4):
        spec |= {"policy": model.spec(prices=PRICES), "samples": 8, "max_cost": 10}
        assert 10 <= reported(farm.client().submit(spec)) == len(model.requests) < 10 + 4


def test_the_episode_that_reaches_the_cap_with_its_last_reply_is_scored(farm, spec):
    with ScriptedModel(TWO_STEPS) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(prices=PRICES), "samples": 3, "max_cost": 4}
        results = list(farm.client().submit(spec).results())
    assert [result.status for result in results] == ["scored", "scored", "cancelled"]


@pytest.mark.parametrize("loss", ["cancelled", "redis"])
def test_what_an_attempt_under_way_had_spent_outlives_it(farm, spec, loss):
    with ScriptedModel([*ENDLESS * 2, Hang(), *ENDLESS]) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(prices=PRICES), "max_cost": 3}
        run = farm.client().submit(spec)
        eventually(lambda: len(model.requests) == 3)
        if loss == "cancelled":
            run.cancel()
        farm.redis.client.flushall()
        if loss == "cancelled":
            run = farm.client().submit(spec)
        assert reported(run) == 3
        assert len(model.requests) == 3 + 1  # The one that hung was never answered.


def test_failed_attempts_and_replies_that_were_thrown_away_count(farm, spec):
    script = [paid(""), paid(bash("true")), Fault(404), paid(done())]
    with ScriptedModel(script) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(prices=PRICES), "max_attempts": 1}
        assert reported(farm.client().submit(spec)) == 2
        farm.redis.client.flushall()
        run = farm.client().submit(spec)
        assert reported(run) == run.info().progress.cost == 3


def test_the_judge_s_replies_count_and_are_capped(farm, spec, monkeypatch):
    def harness(*_, judge, **__):
        while judge([Message(role="user", parts=["Is it right?"])]):
            pass

    monkeypatch.setattr("deskfarm.tasks.harness", harness)
    with ScriptedModel([paid("Ask again.")]) as model, stand_in_worker(farm):
        spec |= {"judge": {"url": model.url, "model": "scripted", "prices": PRICES}, "max_cost": 3}
        assert reported(farm.client().submit(spec)) == len(model.requests) == 3


def test_a_ledger_that_lost_its_last_writes_catches_up_with_the_costs(farm, spec):
    with ScriptedModel([*ENDLESS * 2, Hang()]) as model, stand_in_worker(farm):
        run = farm.client().submit(spec | {"policy": model.spec(prices=PRICES)})
        eventually(lambda: len(model.requests) == 3)
        farm.services.runs.recover()
        assert run.info().progress.cost == 2
        farm.redis.client.hset(f"df:run:{run.name}", "cost", 0)
        entries = f"df:episodes:{run.name}"
        entry = farm.redis.client.hget(entries, "a.0").replace(b'"spent":2', b'"spent":0')
        farm.redis.client.hset(entries, "a.0", entry)
        farm.services.runs.recover()
        assert run.cancel().cost == 2


def test_a_cap_stops_a_model_that_does_not_say_what_it_used(farm, spec):
    with ScriptedModel([paid(bash("true"), tokens=0)]) as model, stand_in_worker(farm):
        run = farm.client().submit(spec | {"policy": model.spec(prices=PRICES), "max_cost": 3})
        [result] = run.results()
    assert "max_cost cannot hold" in result.error and len(model.requests) == 1


def test_a_stored_run_without_notes_of_its_costs_counts_those_of_its_results(farm, spec):
    run = farm.client().submit(spec | {"samples": 2})
    end(farm, run.name, retry_cost=0.5)
    end(farm, run.name, "failed", retry_cost=2)
    assert farm.services.runs.archive.total_cost(run.name) == 2.5


def test_one_cap_holds_over_a_job_s_runs_and_starts(farm, spec):
    client, name = farm.client(), spec["name"]

    def survey(cap):
        with client.open_job("survey", Capped(name=name, max_cost=cap)) as job:
            for part in "abcd":
                wait_for(job, job.submit(part, spec))

    with ScriptedModel(TWO_STEPS) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(prices=PRICES)}
        with pytest.raises(RunStopped, match=f"the job {name} has cost \\$5 under max_cost=5"):
            survey(5)
        assert "raise max_cost" in client.job(name).info().detail
        farm.redis.client.flushall()
        with pytest.raises(RunStopped, match=r"has cost \$5"):
            survey(5)
        assert len(model.requests) == 5
        survey(9)
        assert len(model.requests) == 9
        client.job(name).delete()
        survey(8)


def test_a_job_s_cap_holds_while_nobody_follows_its_runs_and_after_redis_is_lost(farm, spec):
    opened = farm.client().open_job("survey", Capped(name=spec["name"], max_cost=5))
    with ScriptedModel(TWO_STEPS) as model, opened as job:
        paying = spec | {"policy": model.spec(prices=PRICES)}
        with stand_in_worker(farm):
            wait_for(job, job.submit("first", paying))
        runs = [job.submit(part, paying | {"samples": 5}) for part in "ab"]
        farm.redis.client.flushall()
        with stand_in_worker(farm):
            assert sum(map(reported, runs)) + 2 == len(model.requests) == 5
            [free] = wait_for(job, job.submit("free", spec))
            stranger = farm.client("bobby").submit(paying | {"name": None, "sweep": job.name})
            assert [result.score for result in (free, *stranger.results())] == [1, 1]


def test_label_s_three_runs_share_its_cap(farm, spec):
    client = farm.client()
    with ScriptedModel([paid(done())]) as model, stand_in_worker(farm):
        settings = LabelSpec(**spec, policy=model.spec(prices=PRICES), samples=3, max_cost=4)
        with pytest.raises(RunStopped, match="max_cost"), client.open_job("label", settings) as job:
            label(settings, client, job)
        assert len(model.requests) == 4


def test_dataset_s_teachers_share_its_cap_over_its_starts(farm, spec):
    client = farm.client()
    with ScriptedModel(ENDLESS) as model, stand_in_worker(farm):
        for cap in (3, 3, 5):
            settings = DatasetSpec(**spec, policy=model.spec(prices=PRICES), max_cost=cap)
            opened = client.open_job("dataset", settings)
            with pytest.raises(RunStopped, match="max_cost"), opened as job:
                dataset(settings, client, job)
            assert len(model.requests) == cap


def test_synthesize_s_writers_share_its_cap_over_its_starts(farm, spec, tmp_path, monkeypatch):
    monkeypatch.setattr("deskfarm.evolution.synthesis.job.encoder", lambda _: lambda texts: [])
    client, test = farm.client(), {"path": write_task(tmp_path / "b")}
    fields = {"name": spec["name"], "validation": spec["tasks"], "test": test, "count": 30}
    with ScriptedModel(ENDLESS) as model, stand_in_worker(farm, desktop=WritersDesktop):
        for cap in (3, 3, 5):
            settings = SynthesizeSpec(**fields, policy=model.spec(prices=PRICES), max_cost=cap)
            opened = client.open_job("synthesize", settings)
            with pytest.raises(RunStopped, match="max_cost"), opened as job:
                synthesize(settings, client, job)
            assert len(model.requests) == cap
