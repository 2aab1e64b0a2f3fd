"""The sandbox under abuse from inside and from outside."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from deskfarm import desktops, images
from deskfarm.core import limits
from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import client, memory
from tests.support.desktops import READ_ANSWER, bash, eventually, gui, is_alive, output_of, pixels

pytestmark = pytest.mark.desktop

needs_a_cgroup = pytest.mark.skipif(not memory.new_cap(), reason="no cgroup can be made here")
# A file in memory belongs to no process, so killing the writer frees nothing.
FILL_MEMORY = "echo 0 > /proc/self/oom_score_adj; exec cat /dev/zero > big"


def processes_of(desktop):
    top = psutil.Process(desktop.launcher.pid)
    return [top, *top.children(recursive=True)]


def part_of(desktop, name):
    """The innermost process whose command line has `name`: wrappers repeat it."""
    return [p for p in processes_of(desktop) if is_alive(p) and name in p.cmdline()][-1]


def test_a_desktop_whose_programs_were_deleted_can_still_be_seen_and_graded(desktop):
    desktop.run(bash("echo 42 > answer; rm -rf /usr/bin /usr/local /etc /tmp/* /run/*"))
    outcome = desktop.run(bash("true"))
    assert outcome.completed.exit_code == 126 and "cannot start" in outcome.completed.stderr
    assert pixels(outcome.screenshot).size == desktop.size
    assert desktop.download("answer") == b"42\n"
    assert desktop.run_sealed("reward.py", READ_ANSWER, timeout=60).output == "42\n"


def test_screenshots_and_grading_go_on_when_the_disk_is_full(start_desktop):
    desktop = start_desktop(disk_mb=64)
    output_of(desktop, "echo 42 > answer")
    for path in ("big", "/tmp/big", "/usr/big", "/dev/shm/big", "/run/big", "/dev/big"):
        assert desktop.run(bash(f"head -c 65M /dev/zero > {path}")).completed.exit_code == 1
    outcome = desktop.run(gui("pyautogui.moveTo(5, 5); print('moved')"))
    assert outcome.completed.output == "moved\n"
    assert pixels(outcome.screenshot).size == desktop.size
    with pytest.raises(OSError, match="No space"):
        desktop.upload("more", bytes(100_000))
    assert desktop.run_sealed("reward.py", READ_ANSWER, timeout=60).output == "42\n"


def test_processes_are_capped_and_the_guest_answers_at_the_cap(start_desktop):
    desktop = start_desktop(processes=64)
    script = (
        "import os, time\n"
        "for count in range(200):\n"
        "    try: os.fork() or os.execlp('sleep', 'sleep', '600')\n"
        "    except BlockingIOError: break\n"
        "print(count)"
    )
    assert 20 < int(output_of(desktop, f'exec python3 -c "{script}"')) < 64
    assert desktop.run(gui("pyautogui.moveTo(5, 5)")).screenshot
    output_of(desktop, "kill -9 -1")
    assert output_of(desktop, "echo well | cat") == "well\n"


@needs_a_cgroup
def test_a_process_over_the_memory_cap_is_killed_and_the_desktop_is_not(start_desktop):
    desktop = start_desktop(memory_mb=400)
    assert desktop.run(bash("python3 -c \"b'x' * 600_000_000\"")).completed.exit_code == 137
    assert output_of(desktop, "echo well") == "well\n"


@needs_a_cgroup
def test_a_desktop_that_dies_of_its_own_memory_cap_is_broken(start_desktop):
    desktop = start_desktop(memory_mb=256)
    with pytest.raises(DesktopBroken, match="memory_mb"):
        desktop.run(bash(FILL_MEMORY))
        desktop.observe()


@needs_a_cgroup
def test_the_memory_cap_is_blamed_even_when_it_left_no_process_to_ask(start_desktop):
    desktop = start_desktop(memory_mb=256)
    processes = processes_of(desktop)
    Path(f"/proc/{part_of(desktop, 'deskfarm_guest.init.sandbox').pid}/oom_score_adj").write_text(
        "1000"
    )
    with pytest.raises(DesktopBroken, match="memory_mb"):
        desktop.run(bash(FILL_MEMORY))
    eventually(lambda: not any(map(is_alive, processes)))
    with pytest.raises(DesktopBroken, match="memory_mb"):
        desktop.observe()


@pytest.mark.parametrize("victim", ["deskfarm_guest.init.sandbox", "deskfarm_guest.server", "Xvfb"])
def test_a_desktop_killed_from_outside_is_lost(desktop, victim):
    output_of(desktop, "true")
    process = part_of(desktop, victim)
    process.kill()
    eventually(lambda: not is_alive(process))
    with pytest.raises(DesktopLost):
        desktop.run(bash("true"))


def test_no_signal_makes_the_x_server_exit_as_if_the_agent_had_asked(desktop):
    part_of(desktop, "Xvfb").terminate()
    assert output_of(desktop, "xdotool getdisplaygeometry") == "1920 1080\n"


def test_a_desktop_that_the_agent_froze_is_broken_and_can_be_graded(desktop, monkeypatch):
    grab = "d = pyautogui.platformModule._display; d.grab_server(); d.sync(); open('answer', 'w')"
    ready = "import pyautogui, time; open('ready', 'w'); open('go').read()"
    output_of(desktop, f'mkfifo go; python3 -c "{ready}; {grab}; time.sleep(600)" &')
    eventually(lambda: desktop.download("ready") is not None)
    monkeypatch.setattr(client, "GRACE_SECONDS", 1)
    with pytest.raises(DesktopBroken):
        desktop.run(bash("echo > go; until [ -e answer ]; do sleep 0.1; done", time_limit=5))
        eventually(lambda: not desktop.observe())
    assert desktop.run_sealed("reward.py", READ_ANSWER, timeout=60).exit_code == 0


def test_a_file_too_large_to_fetch_is_the_agents_doing(desktop):
    output_of(desktop, f"truncate -s {limits.TRANSFER_BYTES + 1} big")
    with pytest.raises(DesktopBroken, match="256 MiB"):
        desktop.download("big")
    assert output_of(desktop, "echo well") == "well\n"


def test_desktops_start_at_once_with_no_port_and_outlive_the_threads_that_started_them(
    start_desktop,
):
    with ThreadPoolExecutor(2) as pool:
        pair = list(pool.map(lambda _: start_desktop(), range(2)))
    for desktop, name in zip(pair, "ab", strict=True):
        output_of(desktop, f"socat TCP-LISTEN:9222,fork SYSTEM:'echo {name}' &")
        eventually(lambda d=desktop: ":9222" in d.execute("ss -ltn").output)
    for desktop, name in zip(pair, "ab", strict=True):
        with desktop.connect(9222) as stream:
            assert stream.recv(1) == name.encode()
        own = os.readlink("/proc/self/ns/net")  # noqa: PTH115
        assert output_of(desktop, "readlink /proc/self/ns/net").strip() != own
        assert all(0 not in process.uids() for process in processes_of(desktop))


def test_closing_leaves_nothing(start_desktop):
    descriptors = psutil.Process().num_fds()
    desktop = start_desktop()
    output_of(desktop, "setsid nohup sleep 600 &")
    processes, cap = processes_of(desktop), desktop.launcher.cap
    desktop.close()
    assert not any(map(is_alive, processes))
    assert not (cap and cap.folder.exists())
    assert psutil.Process().num_fds() <= descriptors


def test_a_stuck_desktop_is_closed_all_the_same(desktop, monkeypatch):
    monkeypatch.setattr("deskfarm.desktops.sandbox.launcher._STOP_SECONDS", 0.5)
    processes = processes_of(desktop)
    part_of(desktop, "deskfarm_guest.init.sandbox").suspend()
    desktop.close()
    eventually(lambda: not any(map(is_alive, processes)))


def test_nothing_is_left_when_the_owner_is_killed():
    script = (
        "from tests.support.desktops import running\n"
        "with running() as desktop:\n"
        "    print(desktop.launcher.cap and desktop.launcher.cap.folder, flush=True)\n"
        "    input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    root = Path(__file__).parents[3]
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, **pipes) as owner:
        cgroup = Path(owner.stdout.readline().strip())
        processes = psutil.Process(owner.pid).children(recursive=True)
        owner.send_signal(signal.SIGKILL)
    assert len(processes) > 5
    eventually(lambda: not any(map(is_alive, processes)) and not cgroup.exists())


def test_an_image_works_from_a_closed_folder_with_an_odd_name(settings):
    image = images.require("base", settings)
    with tempfile.TemporaryDirectory(prefix="closed, é: ") as folder:
        (Path(folder) / "images").mkdir()
        (Path(folder) / "images" / image.folder.name).symlink_to(image.folder)
        desktop = desktops.start(DesktopSpec(), Settings(cache=folder))
        assert output_of(desktop, "echo well") == "well\n"
        desktop.close()


def test_a_desktop_that_cannot_start_is_lost_and_says_why(settings, tmp_path):
    empty = tmp_path / "images" / images.require("base", settings).folder.name
    (empty / "root").mkdir(parents=True)
    with pytest.raises(DesktopLost, match=r"did not start: bwrap: "):
        desktops.start(DesktopSpec(), Settings(cache=tmp_path))
