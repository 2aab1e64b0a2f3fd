"""The fault campaign: that its checker can fail, and that a short one passes."""

import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks import stand_in
from benchmarks.faults import checks
from benchmarks.faults.checks import Audit, judge, shortfalls
from benchmarks.faults.known import Solver, known_tasks
from benchmarks.faults.parts import Parts, SmallDisk
from benchmarks.faults.plan import ROUND, plan
from benchmarks.faults.workload import Played, Workload
from deskfarm.core.errors import Outage
from deskfarm.core.records import Group
from deskfarm.core.references import owner_of
from deskfarm.core.settings import Settings
from deskfarm.store import open_store
from deskfarm.store.trajectories import pack_key
from tests.support.minio import MinioServer
from tests.support.model import ScriptedModel

GROUP = Group(key="g", task_id="t", task="0" * 64, samples=2)
RIGHT = GROUP.result("g.0", "scored", score=0.5)
WRONG = GROUP.result("g.0", "scored", score=0)
FAILED = GROUP.result("g.0", "failed")
EXTRA = GROUP.result("g.1", "scored", score=0.5)


@pytest.mark.parametrize(
    ("heard", "stored", "announced", "kinds"),
    [
        ([RIGHT], [RIGHT], 1, []),
        ([], [], 0, ["lost"]),
        ([], [RIGHT], 1, ["lost"]),
        ([FAILED], [FAILED], 1, ["lost"]),
        ([RIGHT, RIGHT], [RIGHT], 1, ["duplicated"]),
        ([RIGHT], [RIGHT], 2, ["duplicated"]),
        ([RIGHT], [RIGHT, EXTRA], 1, ["duplicated"]),
        ([WRONG], [WRONG], 1, ["wrong score"]),
        ([RIGHT], [RIGHT.model_copy(update={"attempt": "another"})], 1, ["changed"]),
    ],
)
def test_the_checker_names_what_is_wrong(heard, stored, announced, kinds):
    findings = judge(Played("run", {"g.0": 0.5}, heard), {r.id: r for r in stored}, announced)
    assert [finding.kind for finding in findings] == kinds


def test_a_seed_fixes_the_plan_and_each_round_has_every_fault():
    assert plan(1, 1000) == plan(1, 1000) != plan(2, 1000)
    assert Counter(fault.kind for fault in plan(1, 1000)) == {k: 20 * n for k, n in ROUND.items()}
    assert {fault.kind for fault in plan(1, len(ROUND))} == set(ROUND)


def test_a_campaign_that_falls_short_fails():
    assert list(shortfalls(10, 100, wanted=(10, 100))) == []
    assert [finding.what for finding in shortfalls(9, 99, wanted=(10, 100))] == [
        "9 of 10 faults",
        "99 of 100 episodes",
    ]


def test_the_checker_finds_what_a_deleted_run_has_left(farm, monkeypatch):
    monkeypatch.setattr(checks, "SETTLING_SECONDS", 0)
    workload = Workload(farm.client(), [])
    workload.runs.append(Played("gone", when_deleted={}))
    farm.store.put("runs/gone/late", b"")
    farm.redis.client.set("df:stray:gone", "")
    farm.redis.client.set("df:expiring:gone", "", ex=600)
    audit = Audit(farm.client(), farm.store, farm.redis.client)
    audit.check_emptied(workload)
    assert [f.what for f in audit.findings] == ["runs/gone/late", "the key df:stray:gone in Redis"]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.slow
def test_the_checker_fails_without_fencing_and_at_a_lost_blob_or_a_leak(
    stack, tmp_path, monkeypatch
):
    """Two workers are frozen until a third has finished their episodes. One has no fencing."""
    waiting, frozen, solver = threading.Semaphore(0), threading.Event(), Solver(0)

    def script(request):
        waiting.release()
        frozen.wait()
        return solver(request)

    model = stack.enter_context(ScriptedModel(script))
    stack.callback(frozen.set)
    parts = Parts(stack, tmp_path, schedulers=1, slots=1, lease_seconds=60, drain_seconds=600)
    fenced, unfenced = parts.add_worker(), parts.add_worker(fenced=False)
    parts.await_start()
    workload = Workload(parts.farm, known_tasks(tmp_path / "tasks", 2))
    workload.may_end.set()
    spec = {"policy": model.spec(), "desktop": {"image": stand_in.IMAGE}}
    workload.evaluate("run", spec, size=2)
    for _ in (fenced, unfenced):
        assert waiting.acquire(timeout=200)
    for worker in (fenced, unfenced):
        worker.freeze()
    frozen.set()
    parts.redis.client.zadd("df:leases", {"run-1/t1.0": 0, "run-1/t2.0": 0}, xx=True)
    parts.add_worker()
    workload.wait()

    def found(*more):
        audit = Audit(parts.farm, parts.store, parts.redis.client)
        audit.check_runs(workload)
        for leftovers in more:
            audit.check_gone(leftovers)
        return {finding.kind for finding in audit.findings}

    monkeypatch.setattr(checks, "SETTLING_SECONDS", 0)
    fenced.stop()
    assert found() == set()
    unfenced.stop()
    assert found() == {"duplicated", "changed"}
    key = pack_key(owner_of(parts.farm.run("run-1").episode("t1.0").first_screenshot))
    parts.store.put(key, parts.store.get(key)[:-1])
    (parts.settings.home / "stray").touch()
    assert found(parts.files) == {"duplicated", "changed", "damaged", "leaked"}


@pytest.mark.slow
def test_a_full_minio_can_be_opened_read_and_emptied(stack, minio_program, tmp_path):
    disk = SmallDisk(stack, tmp_path / "disk", megabytes=64)
    minio = MinioServer(minio_program, disk.path, subprocess.DEVNULL)
    stack.callback(minio.kill)
    open_store(Settings(**minio.settings("full"))).put("runs/a", b"kept")
    with disk.full() as fill:
        # Under another prefix it has yet to prove that it never overwrites, which takes a write.
        unproven = open_store(Settings(**minio.settings("full/runs")))
        assert unproven.get("a") == b"kept"
        with pytest.raises(Outage, match="is full"):
            fill()
            unproven.create("b", bytes(1 << 22))
        unproven.delete("a")
        assert unproven.get("a") is None


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_short_campaign_loses_nothing(minio_program):
    options = ["--episodes=200", "--real=2", f"--faults={len(ROUND)}", f"--minio={minio_program}"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(ROUND)} faults" in done.stdout
