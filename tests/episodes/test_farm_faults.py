"""A fault of the farm is retried on a fresh desktop, and is never a score."""

import re
import signal
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.desktops import eventually, is_alive
from tests.support.model import Fault, Hang, bash, by_turn, done

pytestmark = pytest.mark.desktop

SOLVE = bash("touch ~/done")
SOLVING = by_turn(SOLVE, done())


def interrupted_once(interrupt):
    """Solves the task, but the first time that it is about to finish, `interrupt` replies."""
    first = threading.Semaphore()

    def script(request):
        if request.turn == 1 and first.acquire(blocking=False):
            return interrupt()
        return SOLVING(request)

    return script


@pytest.mark.parametrize(
    ("task", "script", "cause"),
    [
        ({"setup": "raise SystemExit('no data')"}, SOLVING, "setup: .*no data"),
        ({}, [Fault(422, "bad template")], "policy: .*bad template"),
    ],
)
def test_what_stays_broken_ends_as_failed_with_its_cause(play, task, script, cause):
    played = play(script, task=task, max_attempts=2)
    episode = played.episode()
    assert (episode.status, episode.score, episode.attempts) == ("failed", None, 2)
    assert re.match(cause, episode.error, re.DOTALL)
    assert len(played.run.attempts(episode.id)) == 2


def test_a_desktop_that_is_killed_from_outside_is_replaced(play, working):
    def kill_desktops():
        for process in psutil.Process(working.worker.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return bash("true")

    played = play(interrupted_once(kill_desktops))
    episode = played.episode()
    lost, second = played.run.attempts(episode.id)
    assert (episode.score, episode.attempts, episode.attempt) == (1, 2, second.id)
    assert lost.error.startswith("desktop: ")
    assert lost.desktop_exit


def test_a_short_outage_costs_neither_an_attempt_nor_the_agent_s_time(play):
    script = [SOLVE, Fault(429, headers={"Retry-After": "1"}), Fault(503), Fault(0), done()]
    played = play(script, max_attempts=1)
    episode = played.episode()
    [attempt] = played.run.attempts(episode.id)
    assert (episode.score, episode.attempts, len(episode.steps)) == (1, 1, 2)
    assert attempt.phases["model"] == sum(step.calls[0].seconds for step in episode.steps)


def test_a_long_outage_pauses_the_run_and_spends_no_attempt(play):
    played = play([Fault(503, "loading"), SOLVE, done()], policy={"patience": 0}, max_attempts=1)
    assert "loading" in eventually(lambda: played.run.info().progress.paused)
    episode = played.episode()
    assert (episode.score, episode.attempts) == (1, 2)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_preempted_worker_spends_no_attempt_and_leaves_no_desktop(start_farm, play_on, ending):
    farm = start_farm(lease_seconds=6)
    doomed, hanging = farm.start_worker(), threading.Event()
    played = play_on(farm, interrupted_once(lambda: hanging.set() or Hang()), max_attempts=1)
    hanging.wait()
    children = psutil.Process(doomed.pid).children(recursive=True)
    doomed.send_signal(ending)
    doomed.wait()
    farm.start_worker()
    episode = played.episode()
    assert (episode.status, episode.score) == ("scored", 1)
    assert episode.attempts >= 2
    assert children
    eventually(lambda: not any(map(is_alive, children)))


def test_a_run_goes_on_after_redis_is_lost_in_mid_episode(start_farm, play_on):
    farm, hanging = start_farm(lease_seconds=10), threading.Event()
    farm.start_worker()
    played = play_on(farm, interrupted_once(lambda: hanging.set() or Hang()), max_attempts=1)
    hanging.wait()
    farm.redis.kill()
    farm.redis.start()
    assert played.episode().score == 1


def test_an_episode_waits_out_a_minio_restart_and_is_read_back(start_farm, play_on, minio):
    farm, away = start_farm(**minio.settings("episodes")), threading.Event()
    farm.start_worker()
    played = play_on(farm, interrupted_once(lambda: minio.kill() or away.set() or done()))
    away.wait()
    held = lambda: farm.services.ledger.progress(played.run.name).episodes  # noqa: E731
    eventually(lambda: any("cannot be reached" in (e.waiting or "") for e in held()))
    minio.start()
    episode = played.episode()
    assert (episode.score, episode.attempts) == (1, 1)
    assert farm.client().blob(episode.steps[0].screenshot).startswith(b"\x89PNG")


def test_cancelling_ends_a_running_command_and_its_desktop(play, working):
    played = play([bash("sleep 170", timeout=180)])
    worker = psutil.Process(working.worker.pid)
    eventually(lambda: "sleep" in (name_of(child) for child in worker.children(recursive=True)))
    played.run.cancel()
    assert played.episode().status == "cancelled"
    eventually(lambda: not worker.children(recursive=True))


def name_of(process):
    with suppress(psutil.NoSuchProcess):
        return process.name()
