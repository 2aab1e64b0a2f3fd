"""A job's life, through the client and a real scheduler."""

import itertools
import subprocess
from pathlib import Path

import pytest

from deskfarm.client.job_holding import this_process
from deskfarm.core.errors import BadInput, Forbidden, JobStopped, Outage
from deskfarm.core.jobs import ClusterRequest, Holder, JobSpec, opening_for
from deskfarm.core.spec import AgentSpec
from tests.support.farm import running_farm, write_task

_NUMBERS = itertools.count()


class Spec(JobSpec):
    ADJUSTABLE = ("steps", "agent.max_seconds")

    steps: int = 1
    steps_seen: int = 1
    agent: AgentSpec = AgentSpec()


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), lease_seconds=600) as farm:
        yield farm


@pytest.fixture(scope="module")
def alice(farm):
    return farm.client("alice")


@pytest.fixture
def spec():
    return Spec(name=f"job-{next(_NUMBERS)}")


@pytest.fixture
def run_spec(tmp_path):
    return {"tasks": {"path": write_task(tmp_path / "a")}}


def silence(farm, name):
    """What the passing of a lease does."""
    farm.redis.client.delete(*farm.redis.client.keys(f"df:job:{name}:*"))


def abandon(farm, spec, holder):
    user = farm.client("alice").user()
    return farm.services.jobs.open(opening_for("toy", spec, holder, None), user)


def test_a_job_that_returns_is_done_and_its_owners(alice, spec):
    with alice.open_job("toy", spec) as job:
        assert job.info().state == "running"
    [info] = [info for info in alice.jobs() if info.name == spec.name]
    assert (info.state, info.owner, info.kind, info.holder) == ("done", "alice", "toy", None)


@pytest.mark.parametrize(
    ("error", "state", "detail"),
    [
        (BadInput("no successes"), "failed", "no successes"),
        (KeyError("x"), "failed", "KeyError: 'x'"),
        (Outage("the store is away"), "interrupted", "the store is away"),
        (KeyboardInterrupt(), "interrupted", None),
    ],
)
def test_a_job_that_raises_says_why_and_stops_its_runs(alice, spec, run_spec, error, state, detail):
    with pytest.raises(type(error)), alice.open_job("toy", spec) as job:
        run = job.submit("part", run_spec)
        raise error
    assert (job.info().state, job.info().detail) == (state, detail)
    assert (run.name, run.info().progress.cancelled) == (f"{spec.name}-part", 1)
    assert any("Traceback" in line.text for line in job.log()) == isinstance(error, KeyError)


def test_only_adjustable_settings_may_differ_on_resuming(alice, spec):
    with alice.open_job("toy", spec) as job:
        job.put("checkpoint", b"1")
    with alice.open_job("toy", Spec(name=spec.name, steps=9, agent={"max_seconds": 5})) as job:
        assert (job.get("checkpoint"), job.info().settings["steps"]) == (b"1", 9)
    other = Spec(name=spec.name, steps_seen=2, agent={"mode": "cli"})
    expected = "steps_seen was 1, and is now 2; agent.mode was 'hybrid', and is now 'cli'"
    with pytest.raises(BadInput, match=expected), alice.open_job("toy", other):
        pass
    with pytest.raises(BadInput, match="it is a toy"), alice.open_job("other", spec):
        pass
    assert job.info().state == "done"


def test_a_job_that_made_nothing_may_be_corrected(alice, spec):
    with pytest.raises(BadInput), alice.open_job("toy", spec):
        raise BadInput("steps_seen is wrong")
    with alice.open_job("toy", Spec(name=spec.name, steps_seen=2)) as job:
        assert job.info().settings["steps_seen"] == 2


def test_without_a_name_the_same_settings_resume_until_the_job_is_done(alice):
    with pytest.raises(KeyboardInterrupt), alice.open_job("toy", Spec()) as first:
        raise KeyboardInterrupt
    with alice.open_job("toy", Spec(steps=5)) as second:
        pass
    with alice.open_job("toy", Spec()) as third:
        pass
    assert first.name == second.name != third.name


def test_cancelling_stops_its_runs_and_all_writing_but_the_log(alice, spec, run_spec, tmp_path):
    with pytest.raises(JobStopped, match="cancelled by alice"), alice.open_job("toy", spec) as job:
        run = job.submit("part", run_spec)
        alice.job(spec.name).cancel()
        assert [result.status for result in run.results()] == ["cancelled"]
        for write in (
            job.check,
            lambda: job.put("a", b""),
            lambda: job.remove("a"),
            lambda: job.record(0, {"loss": 1}),
            lambda: job.save_folder("output", tmp_path),
            lambda: job.submit("part", run_spec),
        ):
            with pytest.raises(JobStopped):
                write()
        job.say("winding up")
    assert (job.info().state, job.list(), job.curves()) == ("cancelled", [], {})
    assert [line.text for line in job.log()] == ["winding up"]
    with alice.open_job("toy", spec) as job:
        assert job.submit("part", run_spec).receipt.resumed


def test_a_live_holder_keeps_a_second_process_out(farm, alice, spec, monkeypatch):
    with alice.open_job("toy", spec) as job:
        farm.redis.client.expire(farm.redis.client.keys(f"df:job:{spec.name}:*")[0], 300)
        monkeypatch.setattr("time.sleep", lambda _: job.beat())
        with pytest.raises(BadInput, match="is running, as process"), alice.open_job("toy", spec):
            pass
        monkeypatch.undo()
        job.check()


def test_a_silent_holder_is_replaced_and_can_write_no_more(farm, alice, spec):
    with pytest.raises(JobStopped, match="no longer holds"), alice.open_job("toy", spec) as old:
        silence(farm, spec.name)
        assert old.info().state == "interrupted"
        with alice.open_job("toy", spec) as new:
            new.put("a", b"new")
        old.put("a", b"old")
    assert (new.info().state, new.info().starts, new.get("a")) == ("done", 2, b"new")


def test_a_holder_outlasts_the_loss_of_its_heartbeat(farm, alice, spec):
    with alice.open_job("toy", spec) as job:
        silence(farm, spec.name)
        job.put("a", b"")
        job.beat()
        assert job.info().state == "running"


def test_a_dead_process_of_this_machine_is_not_waited_for(farm, alice, spec):
    with subprocess.Popen(["true"]) as dead:
        pass
    abandon(farm, spec, this_process().model_copy(update={"pid": dead.pid}))
    with alice.open_job("toy", spec) as job:
        assert job.info().starts == 2


def test_a_process_of_another_machine_is_waited_out(farm, spec):
    abandon(farm, spec, Holder(host="far", pid=4_000_000, pid_space="another"))
    said = []

    def say(line):
        said.append(line)
        silence(farm, spec.name)

    with farm.client("alice", say=say).open_job("toy", spec):
        assert said == [f"Waiting to see if process 4000000 on far still holds {spec.name}."]


def test_another_user_may_read_a_job_but_not_change_it(farm, alice, spec):
    with alice.open_job("toy", spec) as job:
        job.put("a", b"1")
    bobby = farm.client("bobby")
    seen = bobby.job(spec.name)
    assert seen.get("a") == b"1"
    for change in (seen.cancel, seen.delete, bobby.open_job("toy", spec).__enter__):
        with pytest.raises(Forbidden):
            change()


def test_a_job_is_deleted_with_its_runs_but_not_while_it_runs(farm, alice, spec, run_spec):
    foreign = alice.submit({**run_spec, "name": f"{spec.name}-taken", "samples": 2})
    with alice.open_job("toy", spec) as job:
        run = job.submit("part", run_spec)
        with pytest.raises(BadInput, match="another experiment"):
            job.submit("taken", run_spec)
        with pytest.raises(BadInput, match="still running"):
            job.delete()
    assert foreign.cancel().cancelled == 2
    job.delete()
    names = {info.name for info in alice.runs()}
    assert foreign.name in names and run.name not in names
    assert not Path(farm.settings.home, "store/jobs", spec.name).exists()


def test_a_run_cannot_be_deleted_from_under_a_job_that_may_resume(alice, spec, run_spec):
    with pytest.raises(KeyboardInterrupt), alice.open_job("toy", spec) as job:
        run = job.submit("part", run_spec)
        raise KeyboardInterrupt
    with pytest.raises(BadInput, match=f"the job {spec.name} needs"):
        run.delete()
    with alice.open_job("toy", spec):
        pass
    run.delete()


def test_a_run_and_a_job_never_share_a_name(alice, spec, run_spec):
    with alice.open_job("toy", spec), pytest.raises(BadInput, match="a job has that name"):
        alice.submit({**run_spec, "name": spec.name})
    alice.submit({**run_spec, "name": "a-run"}).cancel()
    with pytest.raises(BadInput, match="a run has that name"):
        alice.open_job("toy", Spec(name="a-run")).__enter__()


def test_a_farm_without_a_cluster_refuses_before_anything_is_stored(alice, spec):
    with pytest.raises(BadInput, match="runs no cluster Jobs"):
        alice.open_job("toy", spec, cluster=ClusterRequest(profile="light")).__enter__()
    assert spec.name not in [info.name for info in alice.jobs()]
