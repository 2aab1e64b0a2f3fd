"""A finished run opens from its index, which says what its results say and is never stale."""

from collections import Counter

import pytest

from deskfarm.core.calls import Usage
from deskfarm.core.costs import AttemptCost
from deskfarm.core.errors import EpisodeLost, Outage
from deskfarm.core.records import Group
from deskfarm.scheduler import indexes
from deskfarm.scheduler.runs import Runs
from deskfarm.scheduler.viewer.episode_lists import EpisodeLists
from deskfarm.scheduler.viewer.reports import ReportCache
from deskfarm.scheduler.viewer.rows import Selection
from deskfarm.store.filesystem import FolderStore
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.hands import end
from tests.support.viewer import StoredRun


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def name(tmp_path):
    return tmp_path.name


@pytest.fixture
def spec(name, tmp_path):
    return {"name": name, "samples": 2, "tasks": {"path": write_task(tmp_path / "a")}}


@pytest.fixture
def reads(monkeypatch):
    """How many objects have been read from each folder of runs."""
    counts, get = Counter(), FolderStore.get

    def counted(store, key):
        counts.update(key.split("/")[2:3])
        return get(store, key)

    monkeypatch.setattr(FolderStore, "get", counted)
    return counts


def cold(farm, name):
    """Another scheduler, whose ledger lacks the run."""
    farm.services.ledger.forget(name)
    return Runs(farm.store, farm.services.ledger, farm.settings.farm)


def scores(runs, name):
    page = runs.page(name, "0-0", 0)
    return {r.id: r.status if r.score is None else r.score for r in page.results}


def index_of(farm, name):
    return farm.services.runs.archive.saved_index(name)


def test_a_run_is_indexed_as_it_finishes_and_then_opens_without_its_results(farm, spec, reads):
    name = farm.client().submit(spec).name
    results = [end(farm, name, score=0.5), end(farm, name)]
    eventually(lambda: index_of(farm, name))
    reads.clear()
    runs = cold(farm, name)
    assert runs.page(name, "0-0", 0).results == results
    assert ReportCache(runs).report(name).value.partial_score == 0.75
    assert EpisodeLists(runs).listing(name, Selection(), 0, 50).total == 2
    assert (reads["results"], reads["index.zip"]) == (0, 1)
    assert farm.services.ledger.progress(name) is None


def test_an_index_says_all_that_the_ledger_would(farm, name):
    run = StoredRun(farm.store, name, {"b": "os", "a": "web"}, samples=301)
    run.end("a.10", 1, usage=Usage(cost=0.5))
    run.end("a.9", None, error="desktop: lost")
    run.end("a.9", 0.5, checkpoints={"saved": False})
    run.end("b.0", None, error="task: no score", final=True, retry_cost=0.25)
    run.archive.commit(name, run.groups["b"].result("b.1", "scored"))
    run.archive.note_cost(name, "lost", AttemptCost(episode="b.2", dollars=2))

    def shown(runs):
        return [
            runs.progress(name),
            list(farm.client().run(name).results()),
            ReportCache(runs).report(name),
            *(
                EpisodeLists(runs).listing(name, Selection(sort=sort), start, start + 50)
                for sort in ("task", "-score")
                for start in (0, 480, 600, 700)
            ),
        ]

    indexed = shown(runs := cold(farm, name))
    assert index_of(farm, name) and farm.services.ledger.progress(name) is None
    runs.load(name)
    assert shown(runs) == indexed


def test_a_resumed_run_shows_its_new_results_though_the_old_index_is_still_there(farm, spec, name):
    farm.client().submit(spec)
    end(farm, name)
    end(farm, name, "failed", attempts=1)
    old = eventually(lambda: index_of(farm, name))
    watching = cold(farm, name)
    assert scores(watching, name) == {"a.0": 1, "a.1": "failed"}
    farm.client().submit(spec)
    assert not watching.progress(name).finished
    again = end(farm, name, "failed", attempts=2)
    eventually(lambda: index_of(farm, name) != old)
    farm.services.runs.archive.save_index(name, old)  # As a slow scheduler would.
    farm.services.ledger.forget(name)
    assert watching.page(name, "0-0", 0).results[1] == again


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda run: run.end("a.1", 0), {"a.0": "failed", "a.1": 0}),
        (lambda run: run.end("a.1", None), {"a.0": "failed", "a.1": "failed"}),
        (
            lambda run: run.archive.forget_failure(run.name, run.archive.result(run.name, "a.0")),
            {"a.0": "cancelled", "a.1": "cancelled"},
        ),
        (
            lambda run: run.archive.add_group(
                run.name, Group(key="g", task_id="a", task="0" * 64, samples=1)
            ),
            {"a.0": "failed", "a.1": "cancelled", "g.0": "cancelled"},
        ),
    ],
    ids=["score", "failure", "retry", "group"],
)
def test_a_writer_that_was_killed_after_one_write_leaves_no_stale_index(
    farm, name, change, expected
):
    run = StoredRun(farm.store, name, {"a": "os"}, samples=2)
    run.end("a.0", None)
    assert scores(cold(farm, name), name) == {"a.0": "failed", "a.1": "cancelled"}
    change(run)
    assert scores(cold(farm, name), name) == expected


def test_a_new_run_takes_nothing_from_the_index_of_a_deleted_one(farm, name, reads):
    StoredRun(farm.store, name, {"a": "os"}).end("a.0", 1)
    run = farm.client().run(name)
    old, cursor = index_of(farm, name), farm.services.runs.page(name, "0-0", 0).cursor
    farm.services.runs.archive.forget_index(name)
    farm.services.ledger.forget(name)
    reads.clear()
    run.delete()
    assert (reads["results"], index_of(farm, name)) == (0, None)
    StoredRun(farm.store, name, {"a": "os"}).end("a.0", 0)
    farm.services.runs.archive.save_index(name, old)
    assert [r.score for r in farm.services.runs.page(name, cursor, 0).results] == [0]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:60] + b"??" + data[62:]],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_index_is_written_again(farm, name, damage, reads):
    run = StoredRun(farm.store, name, {"a": "os"})
    run.end("a.0", 1)
    cold(farm, name).progress(name)
    run.archive.save_index(name, damage(index_of(farm, name)))
    assert [scores(cold(farm, name), name) for _ in range(2)] == [{"a.0": 1}] * 2
    assert reads["results"] == 2


def test_a_run_opens_in_a_full_store(farm, name, monkeypatch):
    def full(*_):
        raise Outage("the store is full")

    StoredRun(farm.store, name, {"a": "os"}).end("a.0", 1)
    monkeypatch.setattr(farm.store, "put", full)
    assert scores(cold(farm, name), name) == {"a.0": 1}


def test_a_leased_run_is_indexed_only_once_it_has_been_quiet(farm, spec, name, monkeypatch):
    def play():
        desktop = farm.client().lease({"name": name})
        with pytest.raises(EpisodeLost):
            desktop.reset(load(spec["tasks"]["path"])[0], timeout=0)
        end(farm, name)
        eventually(lambda: all(d.run != name for d in farm.services.ledger.demand()[1]))

    monkeypatch.setattr(indexes, "QUIET_SECONDS", 600)
    play()
    play()
    farm.client().submit(spec | {"name": "later", "samples": 1})
    end(farm, "later")
    eventually(lambda: index_of(farm, "later"))
    assert index_of(farm, name) is None
    assert cold(farm, name).progress(name).scored == 2
    old = index_of(farm, name)
    monkeypatch.setattr(indexes, "QUIET_SECONDS", 0)
    play()
    eventually(lambda: index_of(farm, name) != old)
    assert cold(farm, name).progress(name).scored == 3


def test_in_a_bucket_a_run_is_indexed_raised_and_deleted(start_farm, minio, spec, name):
    farm = start_farm(**minio.settings("indexes/prefix"))
    run = farm.client().submit(spec)
    end(farm, name, score=0.5)
    end(farm, name, "failed")
    old = eventually(lambda: index_of(farm, name))
    assert scores(cold(farm, name), name) == {"a.0": 0.5, "a.1": "failed"}
    assert index_of(farm, name) == old and farm.services.ledger.progress(name) is None

    farm.client().submit(spec | {"samples": 3})
    end(farm, name)
    end(farm, name, score=0)
    eventually(lambda: index_of(farm, name) != old)
    farm.services.runs.archive.save_index(name, old)
    assert scores(cold(farm, name), name) == {"a.0": 0.5, "a.1": 1, "a.2": 0}

    run.delete()
    assert list(farm.store.children("runs")) == []
