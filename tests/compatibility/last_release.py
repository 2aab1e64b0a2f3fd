"""The last release's own processes, on the Redis and the store of one of today's test farms."""

import os
import socket
import subprocess
import sys
import textwrap

from tests.support.desktops import eventually
from tests.support.farm import TOKENS


def start_python(tree, variables, *arguments, **streams):
    """Python on the code in `tree`, whatever is installed."""
    command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-P", *map(str, arguments)]
    given = os.environ | variables | {"PYTHONPATH": str(tree), "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(command, cwd=tree, env=given, text=True, **streams)


def start_client(tree, url, token, script):
    """A user's program, in which `farm` is connected. It talks through `stdin` and `stdout`."""
    program = f"import deskfarm\nfarm = deskfarm.connect()\n{textwrap.dedent(script)}"
    variables = {"DESKFARM_URL": url, "DESKFARM_TOKEN": token}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return start_python(tree, variables, "-c", program, **pipes)


def printed(process):
    """The lines that a client prints from here on. It must succeed."""
    lines = process.stdout.read().splitlines()
    assert process.wait() == 0
    return lines


class Processes:
    """One version's processes. Its workers have the desktops of `benchmarks.stand_in`."""

    def __init__(self, stack, tree, farm):
        self._stack, self._tree, self._farm = stack, tree, farm
        self._variables = {
            "DESKFARM_HOME": str(farm.settings.home),
            "DESKFARM_TOKEN": TOKENS["admin"],
            "DESKFARM_REDIS_URL": farm.redis.url,
            "DESKFARM_LEASE_SECONDS": str(farm.settings.lease_seconds),
            "DESKFARM_DRAIN_SECONDS": "0",
            "DESKFARM_WARM_DESKTOPS": "0",
        }

    def scheduler(self):
        """At the farm's address."""
        arguments = "-m", "deskfarm.scheduler", "--port", self._farm.port
        process = self._own(start_python(self._tree, self._variables, *arguments))
        eventually(lambda: process.poll() is not None or _listens(self._farm.port), seconds=300)
        assert process.returncode is None
        return process

    def worker(self, slots=2, allowed_hosts='["127.0.0.0/8"]'):
        own = {"DESKFARM_SLOTS": str(slots), "DESKFARM_ALLOWED_HOSTS": allowed_hosts}
        arguments = "-m", "benchmarks.stand_in", "--noise", 16
        return self._own(start_python(self._tree, self._variables | own, *arguments))

    def client(self, script):
        return self._own(start_client(self._tree, self._farm.url, TOKENS["admin"], script))

    def _own(self, process):
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
