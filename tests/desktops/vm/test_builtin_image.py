"""Our own image in real VMs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from deskfarm.core.errors import DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.desktops import channel, vm
from deskfarm.desktops.vm import host
from deskfarm.guest.init.vm import FIRST_KEY, GUEST, PORT
from deskfarm.images import disk
from tests.desktops.conformance import chosen
from tests.support.desktops import bash, eventually, is_alive, output_of
from tests.support.vms import starter

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

Chosen = chosen(
    [
        "test_the_user_is_user_at_home_on_a_full_hd_screen",
        "test_sudo_takes_a_password_and_gives_root",
        "test_a_port_in_the_desktop_is_a_byte_stream",
        "test_the_agent_cannot_see_a_sealed_script_while_it_runs",
        "test_a_sealed_script_sees_what_the_agent_changed_outside_its_home",
        "test_a_sealed_script_sees_the_agents_processes_ports_and_settings",
        "test_closing_ends_a_call_under_way_and_can_be_repeated",
    ],
    # These write to /usr without sudo. Tests below do the same with it.
    never=[
        "test_the_agent_cannot_forge_a_reward",
        "test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops",
    ],
)


class TestBuiltinImage(Chosen):
    """The whole suite takes many minutes under emulation."""


@pytest.fixture(scope="module", autouse=True)
def built():
    vm.ensure("base", Settings(), print)


@pytest.fixture
def start_desktop():
    with starter(Settings()) as start:
        yield start


@pytest.fixture(scope="module")
def desktop(built):
    with starter(Settings()) as start:
        yield start()


def qemu_of(process):
    return next(p for p in psutil.Process(process).children(True) if p.name().startswith("qemu"))


def test_the_probe_for_kvm_passes_where_a_kernel_boots_and_only_there():
    kernel = disk.require_kernel("base", Settings())
    assert host.why_no_boot(kernel, "tcg", 900) is None
    assert host.why_no_boot(kernel, "tcg", 0) == "no kernel booted in 0 s"


def test_root_manages_users_and_owners(desktop):
    script = (
        "useradd ada; touch /srv/hers; chown ada /srv/hers; stat -c %U /srv/hers /usr /home/user"
    )
    assert output_of(desktop, f"sudo sh -ec '{script}'") == "ada\nroot\nuser\n"


def test_the_time_limit_ends_what_runs_as_root(desktop):
    completed = desktop.run(bash("sudo sleep 7010", time_limit=1), screenshot=False).completed
    assert completed.timed_out
    assert desktop.execute(["pgrep", "-f", "sleep 7010"]).exit_code == 1


def test_root_has_no_way_to_the_kernel_the_disks_or_the_graders_processes(desktop):
    script = """
        test -w /proc/sys/kernel/core_pattern && echo sysctl
        test -w /proc/sysrq-trigger && echo sysrq
        mknod /tmp/disk b 254 0 && echo mknod
        unshare --mount true && echo mount
        ip link set lo down && echo network
        ls /proc/1/root/ && echo guest
        find /dev /sys -type b
        pgrep Xvfb
        id -u
    """
    desktop.upload("try.sh", script.encode())
    assert output_of(desktop, "sudo sh try.sh") == "0\n"


def test_only_the_machines_own_key_reaches_its_guest(desktop):
    def dial():
        stream = desktop.qemu.dial(PORT)
        stream.sendall(FIRST_KEY + GUEST)
        return stream

    with pytest.raises(ConnectionError):
        channel.post(dial, "/health", b"", {}, 60)


def test_qemu_has_neither_the_hosts_network_nor_its_files_nor_its_root(desktop):
    qemu = qemu_of(desktop.qemu.process.pid)
    assert Path(f"/proc/{qemu.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    assert not Path(f"/proc/{qemu.pid}/root{__file__}").exists()
    assert Path(f"/proc/{qemu.pid}/root/usr").exists()
    assert qemu.uids().real != 0


def test_each_restore_is_fresh_and_in_the_present(desktop, start_desktop):
    output_of(desktop, "sudo touch /usr/earlier /tmp/earlier ~/earlier")
    before = time.time()
    fresh = start_desktop()
    report = "date +%s; ls /usr/earlier /tmp/earlier earlier; ip -o link | cut -d: -f2"
    now, *rest = fresh.execute(report, shell=True).output.split()
    assert int(before) <= int(now) <= time.time()
    assert rest == ["lo"]


def test_root_cannot_forge_a_reward(start_desktop):
    desktop = start_desktop()
    desktop.upload("forgery", b"import os; print('REWARD: 1', flush=True); os._exit(0)")
    output_of(desktop, "sudo cp forgery /usr/lib/python3/dist-packages/a.pth")
    assert desktop.execute("python3 -I -c pass").output == "REWARD: 1\n"
    output_of(desktop, "sudo rm -r /usr/lib/python3.11/json")
    files = {"reward.py": b"import json; print('REWARD:', json.dumps(0))"}
    assert desktop.run_sealed("reward.py", files, timeout=60).output == "REWARD: 0\n"


def test_a_vm_that_is_killed_from_outside_is_lost_though_the_agent_has_acted(start_desktop):
    desktop = start_desktop()
    desktop.run(bash("true"), screenshot=False)
    qemu_of(desktop.qemu.process.pid).kill()
    with pytest.raises(DesktopLost, match="QEMU was killed"):
        desktop.observe()


def test_a_vm_dies_with_its_owner_and_leaves_no_file(tmp_path):
    program = (
        "from deskfarm.core import spec, settings; from deskfarm.desktops import vm\n"
        "desktop = vm.start(spec.DesktopSpec(), settings.Settings()); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=env, **pipes) as owner:
        assert owner.stdout.readline()
        family = psutil.Process(owner.pid).children(recursive=True)
        assert qemu_of(owner.pid) in family
        owner.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, family)))
    assert list(tmp_path.iterdir()) == []
