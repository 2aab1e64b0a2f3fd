"""A VM pod's program, as the worker meets it."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import channel, vm
from deskfarm.desktops.channel import stretched
from deskfarm.desktops.pod.keys import Keys

_PROGRAM = [sys.executable, "-m", "deskfarm.desktops.vm"]
# On loopback, and on a port that no other test has.
_ON_LOOPBACK = """
import runpy, socket
from deskfarm.guest.init import gateway
listener = socket.create_server(("127.0.0.1", 0))
def listen():
    print(listener.getsockname()[1], flush=True)
    return listener
gateway.listen = listen
runpy.run_module("deskfarm.desktops.vm", run_name="__main__")
"""


def environment(keys, spec, **more):
    return os.environ | keys.variables | {"DESKFARM_DESKTOP_SPEC": spec} | more


def test_a_pod_that_cannot_start_says_why_in_one_line(tmp_path):
    env = environment(Keys(), "{}", DESKFARM_CACHE=str(tmp_path))
    done = subprocess.run(_PROGRAM, env=env, capture_output=True, text=True, timeout=120)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "deskfarm setup --vm base" in line


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_pod_serves_its_vm_to_the_token_alone_and_ends_with_it():
    vm.ensure("base", Settings(), print)
    keys, pipes = Keys(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = environment(keys, DesktopSpec().model_dump_json())
    with subprocess.Popen([sys.executable, "-c", _ON_LOOPBACK], env=env, text=True, **pipes) as pod:
        try:
            address = "127.0.0.1", int(pod.stdout.readline())

            def post(target, route, request):
                body = json.dumps(request).encode()
                reply = channel.post(
                    lambda: stretched(keys.dial(address, target)), route, body, {}, 60
                )
                return json.loads(reply.body)

            assert post("/guest", "/execute", {"command": "sudo id -u"})["output"] == "0\n"
            sealed = {"script": "a.py", "files": {"a.py": "cHJpbnQoMSk="}, "seconds": 60}
            assert post("/init", "/sealed", sealed)["output"] == "1\n"
            with pytest.raises(PermissionError):
                Keys().dial(address, "/guest")

            [qemu] = psutil.Process(pod.pid).children()[0].children()
            qemu.kill()
            assert pod.wait(600) == 1
            assert "QEMU was killed" in pod.stderr.read()
        finally:
            pod.kill()
