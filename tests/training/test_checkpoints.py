"""Storing checkpoints in the background, on a real farm. The learners write only their step."""

import itertools
import threading

import pytest

from deskfarm.client import Job
from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.jobs import JobSpec
from deskfarm.training.checkpoints import Checkpoints, Progress
from deskfarm.training.spec import CheckpointSpec
from tests.support.desktops import eventually
from tests.support.farm import running_farm

_numbers = itertools.count()


class Learners:
    def __init__(self):
        self.step, self.folders = 0, []

    def save(self, folder):
        self.folders.append(folder)
        (folder / "step").write_text(str(self.step))

    export = save

    def restore(self, folder):
        self.step = int((folder / "step").read_text())


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def job(farm):
    with farm.client().open_job("toy", JobSpec(name=f"job-{next(_numbers)}")) as job:
        yield job


@pytest.fixture
def learners():
    return Learners()


@pytest.fixture
def checkpoints(job, learners):
    return Checkpoints(job, learners, CheckpointSpec(keep=1))


@pytest.fixture
def go_on(monkeypatch):
    """A folder is stored only while this is set. It is set when the job says anything."""
    go_on, save = threading.Event(), Job.save_folder
    monkeypatch.setattr(Job, "save_folder", lambda *given: (go_on.wait(30), save(*given)))
    monkeypatch.setattr(Job, "say", lambda *_: go_on.set())
    return go_on


def save(checkpoints, learners, step):
    learners.step = step
    checkpoints.save(Progress(step=step), [])


def test_the_previous_checkpoint_stays_until_the_next_is_safe(job, learners, checkpoints, go_on):
    with checkpoints:
        go_on.set()
        save(checkpoints, learners, 1)
        checkpoints.wait()
        go_on.clear()
        save(checkpoints, learners, 2)
        assert (checkpoints.is_stored(), job.list("checkpoints")) == (False, ["000001"])
        go_on.set()
    assert job.list("checkpoints") == job.list("models") == ["000002"]
    assert not any(folder.exists() for folder in learners.folders)


def test_a_job_that_fails_first_stores_the_learners_as_they_were(learners, checkpoints, go_on):
    with pytest.raises(MemoryError), checkpoints:
        save(checkpoints, learners, 1)
        learners.step = 2
        raise MemoryError
    assert (checkpoints.resume(Progress).step, learners.step) == (1, 1)


def test_a_write_that_fails_stops_the_job_and_hides_no_other_error(
    job, learners, checkpoints, monkeypatch
):
    def refuse(*_):
        raise Outage("the store is full")

    monkeypatch.setattr(Job, "save_folder", refuse)
    with pytest.raises(BadInput, match="the update"), checkpoints:
        save(checkpoints, learners, 1)
        with pytest.raises(Outage, match="full"):
            eventually(checkpoints.check)
        with pytest.raises(Outage, match="full"):
            save(checkpoints, learners, 2)
        raise BadInput("the update")
    assert [line.text for line in job.log()][-1].endswith("not be stored: the store is full")
    assert not any(folder.exists() for folder in learners.folders)
