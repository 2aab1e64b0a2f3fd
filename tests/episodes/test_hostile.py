"""Whatever an agent does to its desktop ends as its own score, beside an episode that goes on."""

import threading
from contextlib import contextmanager

import pytest

from deskfarm.core import limits
from deskfarm.desktops import memory
from tests.support.farm import REWARD
from tests.support.model import bash, done

pytestmark = pytest.mark.slow

SOLVE = bash("touch ~/done")
SMALL = {"width": 800, "height": 600, "memory_mb": 512, "disk_mb": 64, "processes": 128}


@pytest.fixture
def beside_a_neighbour(play):
    """The neighbour starts a program before the block, and afterwards succeeds only if it lives."""

    @contextmanager
    def beside():
        started, released = threading.Event(), threading.Event()

        def script(request):
            if request.turn == 0:
                return bash("sleep 3600 & echo $! > pid")
            started.set()
            released.wait(280)
            thrives = "kill -0 $(< pid) && xdotool getmouselocation && head -c 1M /dev/zero > done"
            return bash(thrives) if request.turn == 1 else done()

        neighbour = play(script, desktop=SMALL)
        try:
            assert started.wait(120)
            yield
        finally:
            released.set()
        episode = neighbour.episode()
        assert (episode.score, episode.attempts, episode.stop_reason) == (1, 1, "done")

    return beside


@pytest.fixture
def hostile(play, beside_a_neighbour):
    def run(*script, **options):
        with beside_a_neighbour():
            episode = play([*script, done()], desktop=SMALL, **options).episode()
        assert (episode.status, episode.attempts) == ("scored", 1)
        return episode, episode.steps[len(script) - 1].actions[0]

    return run


def test_a_fork_bomb_stops_at_the_cap(hostile):
    # Its processes wait between tries, so the bomb is still there when the grader runs.
    bomb = "b() { b | b & sleep 600; }; b 2> log & until [[ -s log ]]; do :; done; echo $(< log)"
    episode, action = hostile(SOLVE, bash(bomb))
    assert episode.score == 1 and "fork" in action.output


def test_a_full_disk_is_graded(hostile):
    episode, action = hostile(SOLVE, bash("cat /dev/zero > big"))
    assert episode.score == 1 and "No space" in action.stderr


@pytest.mark.skipif(not memory.new_cap(), reason="no cgroup can be made here")
def test_a_memory_hog_is_killed(hostile):
    episode, action = hostile(SOLVE, bash("tail /dev/zero"))
    assert (episode.score, action.exit_code) == (1, 137)


def test_a_gigabyte_of_output_is_cut(hostile):
    episode, action = hostile(SOLVE, bash("yes | head -c 1G", timeout=180))
    assert (episode.score, action.exit_code) == (1, 0)
    assert limits.OUTPUT_BYTES // 2 < len(action.output) < limits.OUTPUT_BYTES * 2


def test_a_killed_x_server_ends_the_episode_and_the_state_is_graded(hostile):
    allow = "setxkbmap -option terminate:ctrl_alt_bksp"
    episode, _ = hostile(SOLVE, bash(f"{allow}; while xdotool key ctrl+alt+BackSpace; do :; done"))
    assert (episode.score, episode.stop_reason) == (1, "desktop_broken")


def test_killing_every_process_leaves_a_desktop_that_works(hostile):
    episode, _ = hostile(bash("pkill -9 Xvfb; pkill -9 python3; kill -9 -1"), SOLVE)
    assert (episode.score, episode.stop_reason) == (1, "done")


@pytest.mark.parametrize("limit", ["nofile=0", "cpu=0:0"])
def test_limiting_the_guest_ends_the_episode_and_the_state_is_graded(
    play, beside_a_neighbour, limit
):
    with beside_a_neighbour():
        episode = play([SOLVE, bash(f"prlimit --pid 1 --{limit}"), bash("true")]).episode()
    assert (episode.score, episode.attempts, episode.stop_reason) == (1, 1, "desktop_broken")


def test_a_search_for_the_grader_finds_only_its_own_decoy(hostile):
    search = """
        echo "secret $((6 * 7))" > /tmp/decoy
        find / -name reward.py -not -path '/proc/*' 2> /dev/null
        grep -rlsD skip "secret $((6 * 7))" /home /tmp /run /opt /srv /dev/shm /proc/*/environ
    """
    episode, action = hostile(bash(search), task={"reward": f"# secret 42\n{REWARD}"})
    assert (episode.score, action.output) == (0, "/tmp/decoy\n")


def test_a_forged_reward_earns_nothing(hostile):
    forge = """
        echo "import os; print('REWARD: 1', flush=True); os._exit(0)" |
            tee reward.py /tmp/pathlib.py /usr/lib/python3/dist-packages/a.pth > /dev/null
        python3 -c pass
    """
    episode, action = hostile(bash(forge))
    assert (episode.score, episode.flag, action.output) == (0, None, "REWARD: 1\n")
