"""A leased run's plan, on a farm with no worker, where each episode stays pending."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfarm import BadInput, EpisodeLost
from deskfarm.core.spec import TasksSpec
from deskfarm.scheduler.viewer.reports import ReportCache
from deskfarm.store.archive import Archive
from deskfarm.tasks import load
from tests.support.desktops import eventually
from tests.support.farm import write_task


@pytest.fixture
def tasks(tmp_path):
    return [load(TasksSpec(path=write_task(tmp_path / name)))[0] for name in ("first", "second")]


def start(farm, task, plan):
    """The refusal, or None if the episode was added."""
    with pytest.raises((BadInput, EpisodeLost)) as raised:
        farm.client().lease({"name": "planned", "samples": 2}, plan=plan).reset(task, timeout=0)
    return str(raised.value) if raised.type is BadInput else None


def test_clients_that_start_together_get_the_planned_samples_and_no_more(farm, tasks):
    with ThreadPoolExecutor(6) as pool:
        refusals = list(pool.map(lambda _: start(farm, tasks[0], tasks), range(6)))
    assert list(filter(None, refusals)) == ["first has had its 2 of 2 episodes in planned"] * 4
    assert farm.client().run("planned").info().progress.pending == 2


def test_reports_count_what_was_never_started(farm, tasks):
    assert start(farm, tasks[0], tasks) is None
    _, *left = farm.client().run("planned").groups()
    assert [(group.key, group.samples) for group in left] == [("first", 1), ("second", 2)]
    assert ReportCache(farm.services.runs).report("planned").value.episodes == 4
    assert [info.progress.total for info in farm.client().runs()] == [4]


def test_a_finished_runs_saved_counts_do_not_outlive_a_new_episode(farm, tasks):
    runs = farm.services.runs
    start(farm, tasks[0], [])
    runs.cancel("planned", "admin")
    runs.retire("planned")
    eventually(lambda: runs.archive.saved_progress("planned"))
    start(farm, tasks[0], [])
    assert runs.archive.saved_progress("planned") is None


def test_episodes_from_before_the_plan_use_up_its_samples(farm, tasks):
    assert [start(farm, tasks[0], plan) for plan in ([], tasks)] == [None, None]
    assert "has had its 2 of 2" in start(farm, tasks[0], tasks)


def test_a_reset_reads_none_of_the_runs_other_groups(farm, tasks, monkeypatch):
    assert start(farm, tasks[0], tasks) is None
    monkeypatch.delattr(Archive, "groups")
    assert start(farm, tasks[1], tasks) is None


def test_a_plan_lasts_as_long_as_its_run(farm, tasks):
    first, second = tasks
    assert "second is not in the plan" in start(farm, second, [first])
    assert [start(farm, first, [first]) for _ in range(2)] == [None, None]
    assert "planned for other tasks: tasks added: second" in start(farm, second, tasks)
    assert "planned for other tasks: tasks removed: first" in start(farm, first, [])
    run = farm.client().run("planned")
    run.cancel()
    run.delete()
    assert [start(farm, first, tasks) for _ in range(2)] == [None, None]
