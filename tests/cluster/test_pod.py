"""A desktop pod under abuse from inside and from outside."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from deskfarm import desktops
from deskfarm.core.errors import DesktopBroken, Evicted, Revoked
from deskfarm.core.spec import DesktopSpec
from deskfarm.guest.init import gateway
from deskfarm.runtime.cancellation import CancelToken
from tests.cluster.helm import get, kubectl
from tests.cluster.nodes import authority
from tests.cluster.release import LONE
from tests.support.desktops import bash, eventually, gui, output_of, pixels

READ_ANSWER = {"reward.py": b"print(open('/home/user/answer').read(), end='')"}


def graded(desktop):
    return desktop.run_sealed("reward.py", READ_ANSWER, timeout=60).output


def test_a_request_without_the_token_gets_401(shared_desktop):
    url = f"http://{authority(*shared_desktop.address)}"
    assert httpx.get(f"{url}/screenshot", timeout=60, trust_env=False).status_code == 401


def test_one_desktop_can_drive_neither_another_nor_its_own_keeper(shared_desktop, start_desktop):
    other = start_desktop()
    request = "curl -s -m 30 -o /dev/null -w '%{{http_code}}' -d '{{}}' {}:{}/init || true".format
    assert output_of(other, request(*shared_desktop.address)) == "401"
    for host in (other.address[0], "127.0.0.1"):
        assert output_of(other, request(host, gateway.PORT)) == "000"


def test_a_desktop_holds_no_key_of_the_clusters_or_its_own(shared_desktop):
    seen = shared_desktop.execute("cat /proc/*/environ /proc/mounts; ps -ef", shell=True).output
    assert "DISPLAY=:0" in seen
    assert not any(word in seen for word in ("serviceaccount", "GATEWAY", "Xvfb", "/run/grader"))
    spy = b"import os; print(os.access('/proc/1/environ', os.R_OK), 'GATEWAY' in str(os.environ))"
    assert shared_desktop.run_sealed("r.py", {"r.py": spy}, timeout=60).output == "False False\n"


def test_screenshots_and_grading_go_on_with_a_full_disk_and_no_programs(start_desktop):
    desktop = start_desktop(disk_mb=64)
    output_of(desktop, "echo 42 > answer")
    for path in ("big", "/tmp/big", "/dev/shm/big", "/var/big"):
        assert desktop.run(bash(f"head -c 100M /dev/zero > {path}")).completed.exit_code == 1
    assert desktop.run(gui("pyautogui.moveTo(5, 5); print('moved')")).completed.output == "moved\n"
    outcome = desktop.run(bash("rm -rf /usr/bin /usr/local"))
    assert pixels(outcome.screenshot).size == desktop.size
    assert graded(desktop) == "42\n"


@pytest.mark.parametrize(
    ("limit", "abuse"),
    [
        ({"processes": 128}, "for _ in {1..300}; do sleep 600 & done; wait"),
        ({"memory_mb": 400}, "echo 0 > /proc/self/oom_score_adj; exec cat /dev/zero > big"),
    ],
    ids=["processes", "memory"],
)
def test_a_desktop_that_hits_its_own_limit_is_broken_and_still_graded(start_desktop, limit, abuse):
    desktop = start_desktop(**limit)
    output_of(desktop, "echo 42 > answer")
    with pytest.raises(DesktopBroken, match=f"desktop.{next(iter(limit))}"):
        for _ in range(10):
            desktop.run(bash(abuse))
    assert graded(desktop) == "42\n"


def filling(megabytes):
    """A command that takes this much memory, at 200 MB a second or less."""
    takes = f"[(b'x' * 10**7, time.sleep(0.05)) for _ in range({megabytes // 10})]"
    return bash(f'exec python3 -c "import time; {takes}"')


def cgroup_of(desktop):
    pod = get("pod", desktop.name, namespace=LONE)
    node = Path("/sys/fs/cgroup/memory", pod["spec"]["nodeName"].replace("node1", ""))
    return node / "kubepods" / "burstable" / f"pod{pod['metadata']['uid']}"


def test_a_process_over_the_memory_cap_is_killed_alone_and_not_by_the_kernel(start_desktop):
    """Under cgroup v2 the kernel would kill its whole container."""
    desktop = start_desktop(memory_mb=400)
    output_of(desktop, "sleep 600 > /dev/null 2>&1 &")
    assert desktop.run(filling(700)).completed.exit_code == 137
    assert output_of(desktop, "pgrep -c sleep") == "1\n"
    counters = [file.read_text() for file in cgroup_of(desktop).glob("*/memory.oom_control")]
    assert counters and all("oom_kill 0" in text for text in counters)


def test_a_kill_by_a_shortage_outside_the_desktop_is_no_fault_of_the_agents(start_desktop):
    desktop = start_desktop()
    # To the desktop's containers, a limit on the cgroup above them is a node that is full.
    above = cgroup_of(desktop)
    used = int((above / "memory.usage_in_bytes").read_text())
    (above / "memory.limit_in_bytes").write_text(str(used + 200_000_000))
    with pytest.raises(Evicted, match="node ran out of memory"):
        desktop.run(filling(2000))
        graded(desktop)


def test_a_pod_that_is_drained_mid_step_is_evicted(start_desktop):
    desktop = start_desktop()

    def evict():
        eventually(lambda: desktop.download("begun") is not None)
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": desktop.name}}
        route = f"/api/v1/namespaces/{LONE}/pods/{desktop.name}/eviction"
        kubectl("create", "--raw", route, "-f", "-", stdin=json.dumps(body))

    evicting = threading.Thread(target=evict)
    evicting.start()
    with pytest.raises(Evicted):
        desktop.run(bash("touch begun; sleep 170", time_limit=180))
    evicting.join()


def test_a_failing_pull_is_shown_and_a_cancelled_start_leaves_no_pod(worker_settings):
    # The image's registry is the node's own loopback, where nothing listens.
    cancel_token = CancelToken()
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(
            desktops.start, DesktopSpec(image="absent"), worker_settings, cancel_token
        )
        try:
            eventually(lambda: "deskfarm-desktop-absent" in (cancel_token.waiting or ""))
        finally:
            cancel_token.revoke()
        with pytest.raises(Revoked):
            starting.result()
    eventually(lambda: "desktop-absent" not in json.dumps(get("pods", namespace=LONE)))
