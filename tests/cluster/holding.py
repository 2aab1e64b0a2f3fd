"""Episodes that stop halfway until they are let go, so that something can be done to them."""

import subprocess

from tests.support.desktops import eventually
from tests.support.farm import write_task

_HOLD = "touch ~/held; until [ -e ~/go ]; do sleep 0.5; done"
_SOLUTION = ["echo once >> ~/count", *[_HOLD] * 40, "echo last >> ~/count"]
_REWARD = "print('REWARD:', int(open('/home/user/count').read() == 'once\\nlast\\n'))"


def held_task(folder):
    """It scores 1 only if its first and last actions each ran once on the graded desktop."""
    return write_task(folder / "held", reward=_REWARD, solution=_SOLUTION)


def is_held(release, pod):
    return _succeeds_in(release, pod, "test -e /home/user/held")


def let_go(release, *pods):
    """By default, every desktop that there is. Says whether each of them got the word."""
    touched = [_succeeds_in(release, p, "touch /home/user/go") for p in pods or release.desktops()]
    return all(touched)


def let_go_until(release, is_done):
    def has_finished():
        let_go(release)
        return is_done()

    eventually(has_finished, seconds=600)


def _succeeds_in(release, pod, script):
    command = ["kubectl", "-n", release.desktop_namespace, "exec", pod, "-c", "guest", "--"]
    done = subprocess.run([*command, "sh", "-c", script], capture_output=True, timeout=120)
    return done.returncode == 0
