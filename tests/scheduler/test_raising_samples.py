"""More `samples` under the same name add episodes, and keep those that are there."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from deskfarm import BadInput, EpisodeLost
from deskfarm.core import limits
from deskfarm.core.jobs import JobSpec
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import Submission
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.hands import claim, end
from tests.support.model import ScriptedModel

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def spec(tmp_path):
    return {"name": tmp_path.name, "samples": 2, "tasks": {"path": write_task(tmp_path / "a")}}


def finish(farm, run):
    while run.info().progress.pending:
        end(farm, run.name)
    return {result.id: result.score for result in run.results()}


@pytest.mark.parametrize("is_forgotten", [False, True])
@pytest.mark.parametrize("state", ["running", "cancelled", "finished"])
def test_the_episodes_that_are_there_are_kept(farm, spec, state, is_forgotten):
    run = farm.client().submit(spec)
    end(farm, run.name, score=0.5)
    if state == "cancelled":
        run.cancel()
    elif state == "finished":
        end(farm, run.name)
    if state != "running":
        eventually(lambda: farm.services.runs.archive.saved_index(run.name))
    if is_forgotten:
        farm.services.ledger.forget(run.name)
    receipt = farm.client().submit(spec | {"samples": 4}).receipt
    kept = 2 if state == "finished" else 1
    assert (receipt.resumed, receipt.kept, receipt.remaining) == (True, kept, 4 - kept)
    assert finish(farm, run) == {"a.0": 0.5, "a.1": 1, "a.2": 1, "a.3": 1}
    assert (run.info().spec.samples, run.group("a").samples) == (4, 4)


def test_an_episode_that_is_under_way_goes_on(farm, spec):
    run = farm.client().submit(spec)
    held = claim(farm, run.name)
    farm.client().submit(spec | {"samples": 3})
    assert farm.services.leases.commit(held.lease, held.group.result("a.0", "scored", score=0))
    assert claim(farm, run.name).group.samples == 3


@pytest.mark.parametrize("mended_by", ["a new scheduler", "a wipe", "the same command"])
def test_a_raise_that_the_ledger_never_heard_of_still_holds(farm, spec, monkeypatch, mended_by):
    run = farm.client().submit(spec)
    finish(farm, run)
    eventually(lambda: farm.services.runs.archive.saved_index(run.name))
    with monkeypatch.context() as patch:
        patch.setattr(farm.services.ledger, "start", lambda *_: None)
        farm.client().submit(spec | {"samples": 3})
    if mended_by == "a new scheduler":
        farm.services.runs.recover()
    elif mended_by == "a wipe":
        farm.redis.client.flushall()
    else:
        assert farm.client().submit(spec | {"samples": 3}).receipt.remaining == 1
    assert end(farm, run.name).id == "a.2"


def overtaken(farm, monkeypatch, slow, fast):
    """Run `fast` while `slow` is about to write the run's record, unless that makes it wait."""
    is_writing, is_overtaken, put = threading.Event(), threading.Event(), farm.store.put

    def late_put(key, data):
        if key.endswith("/run.json") and not is_writing.is_set():
            is_writing.set()
            is_overtaken.wait(1)
        put(key, data)

    monkeypatch.setattr(farm.store, "put", late_put)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(slow)
        assert is_writing.wait(30)
        fast()
        is_overtaken.set()
        first.result()


@pytest.mark.parametrize("other", ["a smaller raise", "a resume", "a cancellation"])
def test_a_raise_is_not_lost_to_a_request_at_the_same_moment(farm, spec, monkeypatch, other):
    client = farm.client()
    run = client.submit(spec)
    slow = {
        "a smaller raise": lambda: client.submit(spec | {"samples": 3}),
        "a resume": lambda: client.submit(spec),
        "a cancellation": run.cancel,
    }[other]
    overtaken(farm, monkeypatch, slow, lambda: client.submit(spec | {"samples": 4}))
    assert (run.info().spec.samples, run.group("a").samples) == (4, 4)
    farm.services.ledger.forget(run.name)
    assert farm.services.runs.progress(run.name).total == 4


def test_a_leases_raise_is_not_lost_to_another_lease(farm, spec, monkeypatch):
    tasks, client = load(spec["tasks"]["path"]), farm.client()

    def start(samples):
        with suppress(EpisodeLost):
            lease = client.lease({"name": spec["name"], "samples": samples}, plan=tasks)
            lease.reset(tasks[0], timeout=0)

    start(2)
    overtaken(farm, monkeypatch, lambda: start(3), lambda: start(4))
    assert client.run(spec["name"]).info().spec.samples == 4


def test_a_dry_run_or_a_refusal_changes_nothing(farm, spec):
    run = farm.client().submit(spec)
    assert farm.client().submit(spec | {"samples": 5}, dry_run=True).receipt.remaining == 5
    with pytest.raises(BadInput, match=r"experiment: agent.mode was 'hybrid', and is now 'cli'\."):
        farm.client().submit(spec | {"samples": 5, "agent": {"mode": "cli"}})
    with pytest.raises(BadInput, match="samples was 2, and is now 1"):
        farm.client().submit(spec | {"samples": 1})
    assert (run.info().progress.total, run.group("a").samples) == (2, 2)


def test_a_default_name_never_leads_to_a_run_whose_samples_were_raised(farm, spec):
    first = farm.client().submit(spec | {"name": None})
    farm.client().submit(spec | {"name": first.name, "samples": 3}).cancel()
    assert farm.client().submit(spec | {"name": None}).name != first.name


def test_an_open_runs_added_groups_keep_their_own_samples(farm, spec):
    run = farm.client().submit(spec, open=True)
    run.add("added", load(spec["tasks"]["path"])[0])
    assert farm.client().submit(spec | {"samples": 3}, open=True).receipt.remaining == 4
    with pytest.raises(BadInput, match="at most 200,000"):
        farm.client().submit(spec | {"samples": limits.EPISODES_PER_RUN}, open=True)
    run.close()
    assert sorted(finish(farm, run)) == ["a.0", "a.1", "a.2", "added.0"]


def test_a_leased_runs_plan_grows_with_its_samples(farm, spec):
    tasks = load(spec["tasks"]["path"])

    def start(samples):
        with pytest.raises((BadInput, EpisodeLost)) as raised:
            lease = {"name": spec["name"], "samples": samples}
            farm.client().lease(lease, plan=tasks).reset(tasks[0], timeout=0)
        return str(raised.value) if raised.type is BadInput else None

    assert start(1) is None and "has had its 1 of 1" in start(1)
    assert start(2) is None and "has had its 2 of 2" in start(2)
    assert "samples was 2, and is now 1" in start(1)


def test_a_jobs_run_has_the_samples_that_the_job_gave_it(farm, spec):
    with farm.client().open_job("toy", JobSpec(name="job")) as job:
        stored = job.submit("part", RunSpec.checked(spec)).info().spec
        with pytest.raises(BadInput, match="part of the job job, which sets its samples"):
            farm.client().submit(stored.model_copy(update={"samples": 3}))


def test_a_run_of_format_1_is_indexed_and_takes_more_samples(start_farm, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "farm" / "store")
    farm = start_farm()
    archive, run = farm.services.runs.archive, farm.client().run("job-run")
    farm.store.delete_all("jobs")
    [kept] = [result for result in run.results() if result.status == "scored"]
    assert archive.saved_index(run.name)
    record = archive.record(run.name)
    with ScriptedModel([]) as model:
        policy = record.spec.policy.model_copy(update={"url": model.url})
        spec = record.spec.model_copy(update={"samples": 2, "policy": policy})
        groups = [group.model_copy(update={"samples": 2}) for group in record.groups]
        farm.services.submissions.submit(Submission(spec=spec, groups=groups), farm.client().user())
    assert sorted(finish(farm, run)) == ["broken.0", "solved.0", "solved.1"]  # One group was added.
    assert kept in run.results()
