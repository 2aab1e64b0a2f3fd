"""Submitting, resuming and recovering, through the client and a real scheduler."""

import threading

import pytest

from deskfarm.core import limits
from deskfarm.core.calls import Usage
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.spec import RunSpec, TasksSpec
from deskfarm.protocol.runs import Submission
from deskfarm.tasks import load
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.hands import end
from tests.support.model import ScriptedModel, done


@pytest.fixture
def spec(tmp_path):
    return {"name": "run", "samples": 3, "tasks": {"path": write_task(tmp_path / "tasks" / "a")}}


def statuses(run):
    return sorted(result.status for result in run.results(wait=False))


def test_the_same_name_keeps_scores_and_reopens_what_failed_or_was_cancelled(farm, spec):
    run = farm.client().submit(spec)
    kept = end(farm, "run", score=0.5)
    end(farm, "run", "failed")
    run.cancel()
    assert statuses(run) == ["cancelled", "failed", "scored"]
    again = farm.client().submit(spec | {"concurrency": 1, "max_attempts": 9, "priority": "low"})
    assert (again.receipt.resumed, again.receipt.kept, again.receipt.remaining) == (True, 1, 2)
    assert list(again.results(wait=False)) == [kept]
    assert [event.what for event in again.info().events] == ["cancelled", "resumed"]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"agent": {"mode": "cli"}}, "agent.mode was 'hybrid', and is now 'cli'"),
        ({"policy": {"kind": "noop"}}, "policy.kind was 'reference', and is now 'noop'"),
        ({"samples": 2}, "samples was 3, and is now 2: a run keeps its episodes"),
        ({"rules": [{"decision": "deny"}]}, r"rules was \[\]"),
    ],
)
def test_the_same_name_for_another_experiment_is_refused_with_the_difference(
    farm, spec, change, difference
):
    farm.client().submit(spec)
    with pytest.raises(BadInput, match=difference):
        farm.client().submit(spec | change)


def test_tasks_are_compared_by_content_and_not_by_place(farm, spec, tmp_path):
    farm.client().submit(spec)
    moved = (tmp_path / "tasks").rename(tmp_path / "moved")
    assert farm.client().submit(spec | {"tasks": {"path": moved}}).receipt.resumed
    write_task(moved / "b")
    (moved / "a" / "reward.py").write_text("print('REWARD: 1')")
    with pytest.raises(BadInput, match="tasks added: b; tasks changed: a"):
        farm.client().submit(spec | {"tasks": {"path": moved}})


def test_without_a_name_an_interrupted_run_resumes_and_a_finished_one_is_repeated(farm, spec):
    spec |= {"name": None, "samples": 1}
    first = farm.client().submit(spec)
    first.cancel()
    assert farm.client().submit(spec).name == first.name
    end(farm, first.name)
    assert farm.client().submit(spec).name != first.name


def test_a_submission_that_is_sent_twice_makes_one_run(farm, spec):
    groups = farm.client().submit(spec).groups()
    submission, user = Submission(spec=RunSpec(), groups=groups), farm.client().user()
    names = {farm.services.submissions.submit(submission, user).name for _ in range(2)}
    assert len(names) == 1


def test_a_wiped_redis_is_rebuilt_from_the_store(farm, spec):
    going = farm.client().submit(spec)
    stopped = farm.client().submit(spec | {"name": "stopped"})
    kept = end(farm, "run", score=0.5)
    end(farm, "stopped", "failed")
    stopped.cancel()
    farm.redis.kill()
    farm.redis.start()
    # Nobody asks for it, and yet it comes back.
    progress = eventually(lambda: farm.services.ledger.progress("run"))
    assert (progress.scored, progress.pending) == (1, 2)
    assert list(going.results(wait=False)) == [kept]
    assert statuses(stopped) == ["cancelled", "cancelled", "failed"]


def test_a_follower_gets_each_episode_once_across_a_restart_and_a_wipe(farm, spec):
    run, seen = farm.client().submit(spec), []
    follower = threading.Thread(target=lambda: seen.extend(run.episodes()), daemon=True)
    follower.start()
    end(farm, "run")
    eventually(lambda: seen)
    farm.stop_scheduler()
    farm.redis.client.flushall()
    farm.start_scheduler()
    end(farm, "run")
    end(farm, "run")
    follower.join()
    assert [episode.sample for episode in seen] == [0, 1, 2]


def test_an_open_run_takes_groups_once_by_key_until_it_is_closed(farm, spec):
    [task] = load(TasksSpec(**spec["tasks"]))
    run = farm.client().submit({"name": "run"}, tasks=[], open=True)
    run.add("batch-1", task, samples=2)
    run.add("batch-1", task, samples=2)
    with pytest.raises(BadInput, match="another group with the key batch-1"):
        run.add("batch-1", task, samples=3)
    end(farm, "run")
    end(farm, "run")
    farm.redis.client.flushall()
    assert (run.info().progress.total, run.info().progress.finished) == (2, False)
    run.close()
    assert [result.id for result in run.results()] == ["batch-1.0", "batch-1.1"]
    with pytest.raises(BadInput, match="is closed"):
        run.add("batch-2", task)


def test_a_run_stops_at_its_cap_and_resumes_only_under_a_higher_one(farm, spec):
    with ScriptedModel([done()]) as model:
        spec |= {"policy": model.spec(prices={"output": 1}), "max_cost": 1}
        run = farm.client().submit(spec)
        end(farm, "run", usage=Usage(cost=0.75))
        end(farm, "run", "failed", usage=Usage(cost=0.5))
        assert sorted(r.status for r in run.results()) == ["cancelled", "failed", "scored"]
        assert run.info().events[-1].by == "max_cost"
        with pytest.raises(BadInput, match="raise max_cost"):
            farm.client().submit(spec)
        assert farm.client().submit(spec | {"max_cost": 2}).receipt.remaining == 2


def test_too_many_episodes_are_refused_by_the_scheduler_too(farm, spec):
    [group] = farm.client().submit(spec).groups()
    most = [group.model_copy(update={"key": k, "samples": limits.EPISODES_PER_RUN}) for k in "ab"]
    with pytest.raises(BadInput, match="at most 200,000"):
        farm.services.submissions.plan(
            Submission(spec=RunSpec(), groups=most), farm.client().user()
        )


def test_a_run_keeps_its_resolved_settings_and_versions(start_farm, spec):
    info = start_farm(backends=["pod", "vm"]).client().submit(spec).info()
    assert info.spec.desktop.backend == "pod"
    assert info.versions.keys() >= {"deskfarm", "client", "python"}


def test_a_backend_that_the_farm_lacks_is_refused(farm, spec):
    with pytest.raises(BadInput, match="desktop=pod: this farm offers sandbox and vm"):
        farm.client().submit(spec | {"desktop": {"backend": "pod"}})
    with pytest.raises(NotFound):
        farm.client().run("run")


def test_a_huge_number_is_refused_from_python_as_it_is_by_the_command(farm, spec):
    with pytest.raises(BadInput, match=r"agent\.max_steps"):
        farm.client().submit(spec | {"agent": {"max_steps": 10**30}})
