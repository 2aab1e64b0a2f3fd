"""A scheduler, a worker and a client on the mock of each vendor, with a role where it has one."""

import pytest

from deskfarm.core.jobs import JobSpec
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.trees import read_tree, write_tree

ROLES = {"s3": "pod identity", "gcs": "workload identity", "r2": None}


@pytest.fixture(params=ROLES)
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def farm(request, bucket, give_role, start_farm):
    if kind := ROLES[request.node.callspec.params["bucket"]]:
        give_role(kind, bucket)
    return start_farm(**bucket.settings("bucket/farm", keys=kind is None))


def test_a_job_logs_in_a_burst_and_saves_a_folder(farm, tmp_path):
    files = {"weights": b"1" * 100_000, "deep/config": b"2"}
    with farm.client().open_job("toy", JobSpec(name="job")) as job:
        for step in range(2):
            job.say(f"step {step}")
            job.record(step, {"loss": step})
        job.save_folder("model", write_tree(tmp_path / "in", files))
        job.load_folder("model", tmp_path / "out")
    assert read_tree(tmp_path / "out") == files
    assert [line.text for line in job.log()] == ["step 0", "step 1"]
    assert job.curves() == {"loss": {0: 0, 1: 1}}


@pytest.mark.desktop
def test_a_run_is_scored_and_deleted(farm, bucket, tmp_path):
    farm.start_worker()
    run = farm.client().submit({"tasks": {"path": write_task(tmp_path / "a")}, "samples": 2})
    assert [result.score for result in run.results()] == [1, 1]
    run.delete()
    # An index that was being written meanwhile is taken back, which on R2 must wait a second.
    eventually(lambda: not [key for key in list(bucket.objects) if key.startswith("farm/runs/")])
