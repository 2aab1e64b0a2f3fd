"""Run as root in a VM. Prints how a container ends, under the cgroups that a kubelet makes."""

import ctypes
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

from guest.init import memory

MB = 1 << 20
CAP, HOG = 60 * MB, 200 * MB
MOUNT = Path("/tmp/cgroup")
CONTAINER = f"""
import subprocess, sys, threading
from guest.init import memory

def kill_on_request():
    for _ in sys.stdin:
        memory.kill_largest()
        print(flush=True)

threading.Thread(target=kill_on_request, daemon=True).start()
takes = "[(b'x' * 2**20, time.sleep(0.01)) for _ in range({HOG // MB})]"
hog = subprocess.run([sys.executable, "-Sc", "import time; " + takes])
import os; os._exit(10 if hog.returncode == -9 else 0)
"""
ENDS = {0: "nothing was killed", 10: "the program was killed alone"}


def play(name, *, limit, node="max", is_enforced=True):
    group = MOUNT / name / "container"
    group.mkdir(parents=True)
    (group.parent / "cgroup.subtree_control").write_text("+memory")
    (group.parent / "memory.max").write_text(str(node))
    (group / "memory.max").write_text(str(limit))
    (group / "memory.oom.group").write_text("1")

    def kill_one():
        if is_enforced:
            container.stdin.write(b"\n")
            container.stdout.readline()

    ended = threading.Event()
    cap = CAP if node == "max" else 2 * HOG
    watch = memory.MemoryWatch(memory.open_cgroup(group), cap, kill_one=kill_one, end_pod=ended.set)
    enter = f'echo $$ > {group}/cgroup.procs; exec unshare --pid --fork --mount-proc "$@"'
    command = ["sh", "-c", enter, "sh", sys.executable, "-Sc", CONTAINER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as container:
        # The last case leaves the watch no look between the kill and the cgroup's removal.
        if name != "late":
            threading.Thread(target=watch.enforce, daemon=True).start()
        end = ENDS.get(container.wait(), "the container was killed")
    while "populated 1" in (group / "cgroup.events").read_text():
        os.sched_yield()
    group.rmdir()
    watch.look()
    return [end, {"cap": watch.ran_out, "node": ended.is_set()}]


MOUNT.mkdir()
assert ctypes.CDLL(None).mount(b"none", bytes(MOUNT), b"cgroup2", 0, None) == 0  # No `mount` here.
(MOUNT / "cgroup.subtree_control").write_text("+memory")
cases = {
    "enforced": {"limit": 3 * HOG // 4},
    "outrun": {"limit": 3 * HOG // 4, "is_enforced": False},
    "short": {"limit": 3 * HOG, "node": HOG // 2},
    "late": {"limit": 3 * HOG, "node": HOG // 2},
}
print(json.dumps({name: play(name, **case) for name, case in cases.items()}))
