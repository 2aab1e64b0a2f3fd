"""During an upgrade, the last release's processes share a Redis and a store with today's."""

import threading
from contextlib import ExitStack

import pytest

from benchmarks import release
from deskfarm.scheduler.provenance import TWO_RELEASES
from deskfarm.store.blobs import Blobs
from tests.compatibility.last_release import Processes, printed
from tests.compatibility.test_stored import open_run
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.model import ScriptedModel, bash, done

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

LEASE_SECONDS = 15
# It scores 1 only if its action ran exactly once on the desktop that is graded.
REWARD = "print('REWARD:', int(open('/home/user/count').read() == 'once\\n'))"


class Gate:
    """A model that solves the task, and can keep some episodes waiting after their action."""

    def __init__(self):
        self.waiting = 0
        self._places, self._lock, self._opened = 0, threading.Lock(), threading.Event()

    def close_for(self, episodes):
        self._places = episodes

    def open(self):
        self._opened.set()

    def __call__(self, request):
        if request.turn == 0:
            return bash(
                "echo twice >> ~/count" if "Fail" in request.text else "echo once >> ~/count"
            )
        with self._lock:
            self.waiting += (is_held := self.waiting < self._places)
        if is_held:
            self._opened.wait()
        return done()


class Upgrade:
    """It begins with the last release's scheduler at the farm's address, and one of its workers."""

    def __init__(self, stack, tree, folder):
        self.farm = stack.enter_context(running_farm(folder / "farm", lease_seconds=LEASE_SECONDS))
        self.farm.stop_scheduler()
        self.gate = Gate()
        self._model = stack.enter_context(ScriptedModel(self.gate))
        stack.callback(self.gate.open)
        self._folder = folder
        self.old = Processes(stack, tree, self.farm)
        self.new = Processes(stack, release.CURRENT, self.farm)
        self.old_worker = self.old.worker()
        self.old_scheduler = self.old.scheduler()
        self.client = self.farm.client()

    def spec(self, name, samples=1, instruction="Count once."):
        task = write_task(self._folder / name / "count", reward=REWARD, instruction=instruction)
        return {
            "name": name,
            "tasks": {"path": str(task)},
            "samples": samples,
            "desktop": {"image": "stand-in"},
            "policy": {"kind": "openai", "model": "scripted", "url": self._model.url},
        }

    def follow_with_old_client(self, spec):
        return self.old.client(f"for r in farm.submit({spec}).results(): print(r.id, r.score)")

    def hold(self, spec, episodes):
        """Start a run, and wait until the old worker is in the middle of some of its episodes."""
        self.gate.close_for(episodes)
        follower = self.follow_with_old_client(spec)
        wait(lambda: self.gate.waiting == episodes)
        return follower

    def replace_scheduler(self):
        self.old_scheduler.terminate()
        self.old_scheduler.wait()
        self.farm.start_scheduler()


def wait(condition):
    return eventually(condition, seconds=300)


@pytest.fixture(scope="module")
def tree():
    with release.tree() as folder:
        yield folder


@pytest.fixture
def upgrade(tree, tmp_path):
    with ExitStack() as stack:
        yield Upgrade(stack, tree, tmp_path)


def formats_of_scores(run):
    """For each score, the format of its attempt, which tells which release played it."""
    attempts = {a.id: a for result in run.results() for a in run.attempts(result.id)}
    return sorted(attempts[result.attempt].format_version for result in run.results())


@pytest.mark.parametrize("fate", ["finishes", "hands back", "is killed"])
def test_a_run_under_way_is_shared_by_old_and_new_workers(upgrade, fate):
    follower = upgrade.hold(upgrade.spec("both", samples=5), episodes=2)
    upgrade.replace_scheduler()
    upgrade.new.worker(slots=3)
    run = upgrade.client.run("both")
    wait(lambda: run.info().progress.scored == 3)
    assert run.info().progress.running == 2

    old = upgrade.old_worker
    {"finishes": upgrade.gate.open, "hands back": old.terminate, "is killed": old.kill}[fate]()
    assert sorted(printed(follower)) == [f"count.{sample} 1.0" for sample in range(5)]
    by_old = 2 if fate == "finishes" else 0
    assert formats_of_scores(run) == [1] * by_old + [2] * (5 - by_old)
    assert sum(result.attempts for result in run.results()) == 7 - by_old
    assert list(open_run(run))
    if by_old:
        wait(lambda: TWO_RELEASES in run.info().provenance.deviations)


def test_an_old_worker_is_offered_nothing_of_a_new_run(upgrade):
    """It cannot read their settings, so each claim would lose an attempt, and ten an episode."""
    assert printed(upgrade.follow_with_old_client(upgrade.spec("old"))) == ["count.0 1.0"]
    upgrade.replace_scheduler()
    run = upgrade.client.submit(upgrade.spec("new", samples=6))
    progress = run.info().progress
    assert (progress.pending, progress.slots) == (6, 0)

    upgrade.new.worker()
    assert [(result.score, result.attempts) for result in run.results()] == [(1, 1)] * 6
    assert formats_of_scores(run) == [2] * 6
    wait(lambda: upgrade.farm.services.runs.archive.saved_progress("new"))
    assert run.info().provenance.deviations == []


def test_a_deletion_spares_the_screenshots_of_an_old_workers_running_attempt(upgrade):
    """Format 1 stores them among the shared blobs, long before a record names them."""
    blobs = Blobs(upgrade.farm.store)
    assert printed(upgrade.follow_with_old_client(upgrade.spec("deleted"))) == ["count.0 1.0"]
    follower = upgrade.hold(upgrade.spec("kept"), episodes=1)
    upgrade.replace_scheduler()
    redis = upgrade.farm.redis.client  # The uploads' pins lapse, and the attempt's alone is left.
    redis.zremrangebyscore("df:pinners", redis.time()[0] + 2 * LEASE_SECONDS, "+inf")
    deletion = upgrade.client.run("deleted").delete()

    upgrade.gate.open()
    assert printed(follower) == ["count.0 1.0"]
    kept, before = list(open_run(upgrade.client.run("kept"))), set(blobs)
    assert deletion.freed is None
    wait(lambda: upgrade.farm.services.janitor.finish_earlier_deletions() or set(blobs) < before)
    assert list(open_run(upgrade.client.run("kept"))) == kept


def test_an_old_runs_results_are_diagnosed_while_redis_still_has_them(upgrade):
    spec = upgrade.spec("wrong", instruction="Fail to count once.")
    assert printed(upgrade.follow_with_old_client(spec)) == ["count.0 0.0"]
    upgrade.replace_scheduler()
    [in_redis] = upgrade.client.run("wrong").results()
    upgrade.farm.redis.client.flushall()
    [from_store] = upgrade.client.run("wrong").results()
    assert in_redis == from_store
    assert in_redis.diagnosis.step


def test_a_leased_desktop_goes_on_under_the_new_scheduler(upgrade):
    spec = upgrade.spec("leased") | {"policy": {}}
    user = upgrade.old.client(f"""
        from deskfarm.agents.actions import bash
        with farm.lease({spec}) as desktop:
            print(bool(desktop.reset()[0].screenshot))
            input()
            view, *_ = desktop.step(bash("echo once >> ~/count"))
            print(bool(view.screenshot), desktop.evaluate())
    """)
    assert user.stdout.readline() == "True\n"
    upgrade.replace_scheduler()
    print(file=user.stdin, flush=True)
    assert printed(user) == ["True 1.0"]


def test_a_model_at_an_address_that_is_now_refused_stops_its_run_and_fails_no_episode(upgrade):
    spec = upgrade.spec("private", samples=3)
    follower = upgrade.hold(spec, episodes=2)
    upgrade.replace_scheduler()
    upgrade.new.worker(slots=3, allowed_hosts="[]")
    printed(follower)
    progress = upgrade.client.run("private").info().progress
    assert (progress.failed, progress.cancelled) == (0, 3)
    assert "DESKFARM_ALLOWED_HOSTS" in progress.stopped
