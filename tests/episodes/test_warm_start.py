"""Episodes whose set-up was done ahead of need, or once for all of them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from deskfarm import desktops
from deskfarm.core.settings import Settings
from deskfarm.desktops import vm
from deskfarm.workers.worker import Worker
from tests.support.desktops import eventually, is_gone
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, by_turn, done
from tests.tasks.formats.bundle import test_sites as sites

pytestmark = pytest.mark.desktop

STAMP = "/home/user/stamp"
SETUP = f"import uuid; print(stamp := uuid.uuid4().hex); open('{STAMP}', 'w').write(stamp)"
LOOK = f"cat {STAMP}; echo; ls ~/done 2>/dev/null; touch ~/done"


class Stage:
    """A worker in this process, so that a test sees its desktops, and decides when episodes end."""

    def __init__(self, stack, farm, folder):
        self.desktops = []
        self._farm, self._folder = farm, folder
        self._may_end, self._has_acted = threading.Semaphore(0), threading.Semaphore(0)
        self._model = stack.enter_context(ScriptedModel(self._reply))
        self.worker = stack.enter_context(closing(Worker(farm.settings, farm.store, self._start)))
        self._slot = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(self._may_end.release, 100)
        self.worker.open()

    def submit(self, samples, setup=SETUP):
        self.run = self._farm.client().submit(
            {
                "name": "run",
                "tasks": {"path": write_task(self._folder / "task", setup=setup)},
                "policy": self._model.spec(),
                "desktop": {"width": 640, "height": 480},
                "samples": samples,
            }
        )

    def begin(self):
        """Returns once the agent of the next episode has acted."""
        [offered] = eventually(lambda: self._farm.services.ledger.progress("run").episodes)
        self._playing = self._slot.submit(self.worker.run_episode, f"run/{offered.id}")
        assert self._has_acted.acquire(timeout=120)

    def end(self):
        self._may_end.release()
        self._playing.result(120)

    def _start(self, spec, cancel_token):
        self.desktops.append(desktops.start(spec, self._farm.settings, cancel_token))
        return self.desktops[-1]

    def _reply(self, request):
        if request.turn == 0:
            return bash(LOOK)
        self._has_acted.release()
        self._may_end.acquire()
        return done()


@pytest.fixture
def stage(start_farm, tmp_path):
    with ExitStack() as stack:
        yield Stage(stack, start_farm(slots=1, warm_desktops=2), tmp_path)


def seen(run, step=0):
    """By sample: what each episode's command printed at that step."""
    episodes = sorted(run.episodes(), key=lambda episode: episode.sample)
    assert {(episode.score, episode.attempts) for episode in episodes} == {(1, 1)}
    return [episode.steps[step].actions[0].output.split() for episode in episodes]


def prepared_stamp(stage):
    """The stamp of a desktop that was set up while the first episode plays."""
    playing = stage.desktops[0].download(STAMP)

    def find():
        stamped = ((each, each.download(STAMP)) for each in stage.desktops[1:])
        return next((found for found in stamped if found[1] not in (None, b"", playing)), None)

    return eventually(find, 60)


def test_the_next_episode_is_set_up_while_one_plays_and_sees_nothing_of_it(stage):
    stage.submit(samples=2)
    stage.begin()
    _, stamp = prepared_stamp(stage)
    stage.end()
    stage.begin()
    stage.end()
    [first], [second] = seen(stage.run)
    assert first != second == stamp.decode()
    assert second in stage.run.attempts("task.1")[0].setup_log


def test_a_prepared_desktop_that_died_costs_no_attempt(stage):
    stage.submit(samples=2)
    stage.begin()
    desktop, stamp = prepared_stamp(stage)
    desktop.close()
    stage.end()
    stage.begin()
    stage.end()
    assert seen(stage.run)[1] != [stamp.decode()]


def test_a_set_up_that_starts_a_timer_is_done_again_when_its_episode_begins(stage):
    timer = "import os; os.system('setsid -f sleep 600 >/dev/null 2>&1')"
    stage.submit(samples=2, setup=f"{timer}; {SETUP}")
    stage.begin()
    _, stamp = prepared_stamp(stage)
    stage.end()
    stage.begin()
    stage.end()
    assert seen(stage.run)[1] != [stamp.decode()]


@pytest.mark.parametrize("how", ["cancel", "drain"])
def test_a_prepared_desktop_goes_when_its_episode_will_not_come(stage, how):
    stage.submit(samples=2)
    stage.begin()
    desktop, _ = prepared_stamp(stage)
    stage.run.cancel() if how == "cancel" else stage.worker.drain()
    eventually(lambda: is_gone(desktop))


def test_each_attempt_reports_its_own_set_ups_failure(start_farm, play_on):
    farm = start_farm(slots=1, warm_desktops=2)
    farm.start_worker()
    task = {"setup": "import time; time.sleep(1); raise SystemExit('no such table')"}
    results = list(play_on(farm, [done()], task=task, samples=2, max_attempts=1).run.results())
    assert [(result.status, result.attempts) for result in results] == [("failed", 1)] * 2
    assert all("no such table" in result.error for result in results)


@pytest.fixture
def chat():
    with sites.hosted() as site:
        yield site


@pytest.fixture
def vm_farm(start_farm, chat):
    vm.ensure("base", Settings(), print)
    farm = start_farm(slots=2, vm_accelerator="tcg", sites={"team_chat": chat.url})
    farm.start_worker()
    return farm


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_samples_on_vms_share_one_set_up_and_nothing_else(vm_farm, play_on):
    script = by_turn(bash(f"{LOOK}; head -c 16 /dev/urandom | base64; date +%s"), done())
    began = time.time()
    run = play_on(vm_farm, script, task={"setup": SETUP}, samples=3, desktop={"backend": "vm"}).run
    stamps, noises, clocks = zip(*seen(run), strict=True)
    assert (len(set(stamps)), len(set(noises))) == (1, 3)
    assert all(began < int(clock) < time.time() + 600 for clock in clocks)
    assert all(stamps[0] in run.attempts(f"task.{n}")[0].setup_log for n in range(3))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_branches_on_vms_share_one_replay_and_nothing_else(vm_farm, play_on):
    stamp = "cat /proc/sys/kernel/random/uuid > /dev/shm/stamp"
    script = by_turn(bash(stamp), bash(LOOK.replace(STAMP, "/dev/shm/stamp")), done())
    source = play_on(vm_farm, script, desktop={"backend": "vm"})
    episode = source.episode()
    branches = vm_farm.client().branch(source.run.name, episode.id, 1, {"samples": 3})
    [[first], [second], [third]] = seen(branches, step=1)
    assert first == second == third != episode.steps[1].actions[0].output.strip()


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_each_sample_on_a_vm_sets_its_hosted_site_up_anew(vm_farm, play_on):
    script = by_turn(bash(f"curl -s {sites.CHAT}/state; curl -sd read {sites.CHAT}/state"), done())
    task = {"setup": sites.SETUP, "reward": sites.REWARD}
    spec = {"samples": 2, "concurrency": 1, "desktop": {"backend": "vm"}}
    assert seen(play_on(vm_farm, script, task=task, **spec).run) == [["unreadread"]] * 2
