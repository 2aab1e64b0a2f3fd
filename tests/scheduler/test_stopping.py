"""A run that cannot go on stops with its cause, and resuming gives no outcome a second try."""

import pytest

from benchmarks.stand_in import StandIn
from deskfarm.client import RunStopped
from deskfarm.client.job_runs import wait_for
from deskfarm.core.errors import BadInput, Unscorable
from deskfarm.core.jobs import JobSpec
from tests.support.bundles import load
from tests.support.command import Command
from tests.support.farm import running_farm, write_task
from tests.support.model import Fault, Hang, ScriptedModel, done
from tests.support.stand_ins import stand_in_worker

EMPTY = Fault(402, "Insufficient Balance")


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "a", reward="print('REWARD: 1')")


@pytest.fixture
def spec(task, tmp_path):
    return {"name": tmp_path.name, "tasks": {"path": task}, "max_attempts": 1}


@pytest.mark.parametrize(
    ("trouble", "cause"), [(EMPTY, "Insufficient Balance"), (Hang(), "policy.timeout")]
)
def test_an_unusable_policy_stops_the_run_until_it_is_submitted_again(farm, spec, trouble, cause):
    replies = [trouble]
    with ScriptedModel(lambda _: replies[-1]) as model, stand_in_worker(farm):
        # The probe at submission has the same time-out, and must not meet it on a busy machine.
        spec |= {"policy": model.spec(timeout=0.5 if trouble == Hang() else 60), "samples": 3}
        run = farm.client().submit(spec)
        for _ in ("from the ledger", "from the store"):
            results, info = list(run.results()), run.info()
            assert [(r.status, r.score) for r in results] == [("cancelled", None)] * 3
            assert cause in info.progress.stopped
            assert {r.error for r in results} == {info.progress.stopped} == {info.events[-1].cause}
            farm.redis.client.flushall()
        replies.append(done())
        run = farm.client().submit(spec | {"policy": model.spec()})
        assert [result.score for result in run.results()] == [1, 1, 1]
        assert run.info().progress.stopped is None


def test_the_command_exits_1_with_the_cause_and_the_same_command_resumes(farm, task, tmp_path):
    command, replies = Command(tmp_path / "home", farm.environment()), [EMPTY]
    with ScriptedModel(lambda _: replies[-1]) as model, stand_in_worker(farm):
        line = ["run", f"tasks.path={task}", *model.overrides]
        stopped = command(*line, status=1)
        assert "Insufficient Balance" in stopped.stdout + stopped.stderr
        replies.append(done())
        assert "Resuming" in command(*line).stderr


def test_a_job_and_a_trainer_stop_with_the_cause(farm, spec, task):
    client = farm.client()
    with ScriptedModel([EMPTY]) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec()}
        with pytest.raises(RunStopped), client.open_job("mine", JobSpec(name="mine")) as job:
            wait_for(job, job.submit("part", spec))
        assert job.info().state == "failed" and "Insufficient Balance" in job.info().detail
        run, [loaded] = client.submit(spec, tasks=[], open=True), load(task)
        run.add("first", loaded)
        with pytest.raises(RunStopped, match="Insufficient Balance"):
            next(run.samples(retries=2))
        with pytest.raises(BadInput, match=r"was stopped: .*Insufficient Balance"):
            run.add("second", loaded)
        assert len(model.requests) == 2


def test_an_outage_that_never_ends_stops_the_run_and_a_short_one_does_not(farm, spec, monkeypatch):
    monkeypatch.setattr("deskfarm.ledger.leases.PAUSE_SECONDS", 0)
    away = Fault(503, "overloaded")
    with ScriptedModel([away, away, done(), away]) as model, stand_in_worker(farm):
        spec |= {"policy": model.spec(patience=0)}
        assert [(r.score, r.attempts) for r in farm.client().submit(spec).results()] == [(1, 3)]
        monkeypatch.setattr("deskfarm.ledger.leases.STALL_SECONDS", 0.2)
        [result] = farm.client().submit(spec | {"name": "stalled"}).results()
    assert result.status == "cancelled" and "overloaded" in result.error


class Ungradable(StandIn):
    def run_sealed(self, *_, **__):
        raise Unscorable("the grader lacks a module")


class Unready(StandIn):
    def observe(self):
        raise Unscorable("the task needs the network")


def test_an_episode_that_its_agent_s_work_left_unscored_is_never_played_again(farm, spec, task):
    client, [loaded] = farm.client(), load(task)
    with ScriptedModel([done()]) as model:
        spec |= {"policy": model.spec()}
        run = client.submit(spec, tasks=[], open=True)
        for key, desktop in {"played": Ungradable, "unplayed": Unready}.items():
            with stand_in_worker(farm, desktop=desktop):
                run.add(key, loaded)
                next(result for result in run.results() if result.group == key)
        assert not run.retry("played.0")
        for forget in (farm.redis.client.ping, farm.redis.client.flushall):
            run.cancel()
            forget()
            receipt = client.submit(spec, tasks=[], open=True).receipt
            assert (receipt.kept, receipt.remaining) == (1, 1)
        farm.redis.client.flushall()
        run.close()
        with stand_in_worker(farm):
            ends = {result.group: (result.score, result.final) for result in run.results()}
        assert ends == {"played": (None, True), "unplayed": (1, False)}
        assert len(model.requests) == 2


def test_a_reference_solution_is_replayed_since_it_cannot_do_better_by_chance(farm, spec):
    for desktop, score in ((Ungradable, None), (StandIn, 1)):
        with stand_in_worker(farm, desktop=desktop):
            assert [result.score for result in farm.client().submit(spec).results()] == [score]
