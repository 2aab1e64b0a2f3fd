"""A job keeps one set of graders, and a task that joins a run is checked as a submitted one is."""

from dataclasses import replace

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import JobSpec
from deskfarm.tasks import needs
from deskfarm.training.rollouts import Rollouts, RolloutSpec
from tests.support.bundles import load, write_osworld_task
from tests.support.checkouts import write_checkout
from tests.support.farm import running_farm, write_task
from tests.support.sampled import open_run
from tests.support.stand_ins import stand_in_worker

GRADER = {"func": "is_right", "result": {"type": "vm_file", "path": "list", "dest": "list"}}
SPEC = {"policy": {"kind": "noop"}, "desktop": {"image": "osworld"}}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    with running_farm(folder / "home", asset_cache=folder / "assets") as farm:
        yield farm


@pytest.fixture
def graded(tmp_path):
    return load(write_osworld_task(tmp_path / "graded.json", GRADER))


def checkout(folder, verdict):
    return write_checkout(folder, f"def is_right(result):\n    return {verdict}\n")


def needing(need, folder):
    [loaded] = load(write_task(folder / need))
    return replace(loaded, task=loaded.task.model_copy(update={"needs": [need]}))


@pytest.mark.desktop
def test_a_job_s_runs_keep_its_first_graders_across_imports_and_starts(farm, graded, tmp_path):
    client, archive = farm.client(), farm.services.runs.archive

    def graders(run):
        late = archive.find_pin(run.name, "osworld-checkout")
        return run.info().spec.assets.get("osworld-checkout") or late.digest

    [first] = client.assets.add("osworld", checkout=checkout(tmp_path / "1", False))
    with client.open_job("mine", JobSpec(name="mine")) as job:
        job.submit("first", SPEC, tasks=graded)
    [second] = client.assets.add("osworld", checkout=checkout(tmp_path / "2", True))
    with client.open_job("mine", JobSpec(name="mine")) as job:
        runs = [job.submit(part, SPEC, tasks=graded) for part in ("first", "second")]
        runs.append(job.submit("open", SPEC, tasks=[], open=True))
        runs[-1].add("added", graded[0])
        farm.store.delete_all("jobs/mine/assets")  # As the last release stored a job.
        runs.append(job.submit("third", SPEC, tasks=graded))
    alone = client.submit(SPEC | {"sweep": "mine"}, tasks=graded)
    alone.cancel()
    assert list(map(graders, [*runs, alone])) == [first.digest] * 4 + [second.digest]


@pytest.mark.desktop
def test_a_folder_of_graders_that_was_edited_grades_nothing(start_farm, graded, tmp_path):
    farm = start_farm(checkouts={"osworld": (folder := checkout(tmp_path / "code", False))})
    with farm.client().open_job("mine", JobSpec(name="mine")) as job:
        run = job.submit("first", SPEC | {"max_attempts": 1}, tasks=graded)
        (folder / "desktop_env" / "more.py").write_text("")
        with pytest.raises(BadInput, match="does not hold the graders"):
            job.submit("second", SPEC, tasks=graded)
        with stand_in_worker(farm):
            [result] = run.results()
    assert result.score is None and "does not hold the graders" in result.error


@pytest.mark.parametrize("need", [needs.JUDGE, needs.WINDOWS])
def test_what_a_submission_refuses_cannot_be_added_or_leased(farm, tmp_path, need):
    client, task = farm.client(), needing(need, tmp_path)
    with pytest.raises(BadInput) as submitted:
        client.submit({}, tasks=[task])
    run = client.submit({}, tasks=[], open=True)
    with pytest.raises(BadInput) as added:
        run.add("group", task)
    with pytest.raises(BadInput) as leased, client.lease({}) as desktop:
        desktop.reset(task)
    assert str(submitted.value) == str(added.value) == str(leased.value)
    assert run.cancel().total == 0


def test_a_job_tells_its_held_out_tasks_from_ones_with_another_grader(farm, tmp_path):
    [first], [edited] = (load(write_task(tmp_path / n / "a", reward=f"print({n})")) for n in "01")
    labelled = first.task.model_copy(update={"cli_preferred": True})
    with farm.client().open_job("mine", JobSpec(name="held")) as job:
        same = [job.has_same_tasks("note", [task]) for task in (first.task, edited.task, labelled)]
    assert same == [True, False, True]


def test_a_job_that_was_stored_before_a_setting_existed_still_resumes(farm):
    class Older(JobSpec):
        rounds: int = 2

    class Newer(Older):
        patience: int = 5

    with farm.client().open_job("mine", Older(name="older")) as job:
        job.put("work", b"")
    other = farm.client().open_job("mine", Newer(name="older", patience=1))
    with pytest.raises(BadInput, match="patience was None, and is now 1"), other:
        pass
    with farm.client().open_job("mine", Newer(name="older")) as job:
        assert job.info().starts == 2


def test_an_added_task_is_warned_of_once(farm, tmp_path):
    said, task = [], needing(needs.PROXY, tmp_path)
    run = farm.client(say=said.append).submit({}, tasks=[], open=True)
    for key in "ab":
        run.add(key, task)
    assert run.cancel().total == 2
    assert len(said) == 1 and "has no proxy" in said[0]


def test_training_goes_on_without_a_task_that_is_refused(farm, tmp_path):
    said, run = [], open_run(farm.client(), "training")
    refused, spec = needing(needs.JUDGE, tmp_path), RolloutSpec(groups=4, staleness=1)
    [sound] = load(write_task(tmp_path / "a"))
    Rollouts(run, [refused, sound], spec, say=said.append)._add(range(4))
    assert [group.task_id for group in run.groups()] == ["a"] * 4
    assert sum("goes on without judge" in line for line in said) == 1
    Rollouts(run, [refused, sound], spec)._add(range(4))  # As on resuming.
    with pytest.raises(BadInput, match="judge"):
        Rollouts(run, [refused], spec)._add([99])
    run.cancel()
