"""`play_each`, which `synthesize` tries its drafts with, and `dataset` its folds."""

import pytest

from deskfarm.client import Run, RunStopped
from deskfarm.client.job_runs import play_each
from deskfarm.core.jobs import JobSpec
from deskfarm.core.spec import RunSpec
from tests.support.bundles import load
from tests.support.farm import write_task
from tests.support.stand_ins import stand_in_worker


def tasks_in(folder, **needs):
    for name, needed in needs.items():
        write_task(folder / name, reward="print('REWARD: 1')", needs=needed)
    return {loaded.task.id: loaded for loaded in load(folder)}


def test_a_task_that_is_refused_fails_alone(farm, tmp_path):
    tasks = tasks_in(tmp_path / "tasks", a=["windows"], b=[], c=["judge"])
    with stand_in_worker(farm), farm.client().open_job("survey", JobSpec()) as job:
        _, results = play_each(job, "all", RunSpec(), tasks)
    found = {result.group: result for result in results}
    assert {key: result.score for key, result in found.items()} == {"a": None, "b": 1, "c": None}
    assert "written for Windows" in found["a"].error


def test_a_stop_between_two_tasks_is_no_refusal(farm, tmp_path, monkeypatch):
    def add_and_stop(run, *args, add=Run.add):
        add(run, *args)
        farm.services.runs.cancel(run.name, by="policy", cause="the account is empty")

    monkeypatch.setattr(Run, "add", add_and_stop)
    opened = farm.client().open_job("survey", JobSpec())
    with pytest.raises(RunStopped, match="the account is empty"), opened as job:
        play_each(job, "all", RunSpec(), tasks_in(tmp_path / "tasks", a=[], b=[]))
