"""A custom qcow2 in real VMs. `osworld_guest/test_linux.py` tries its client harder."""

import time
from contextlib import closing

import pytest

from deskfarm.core.errors import DesktopBroken
from deskfarm.core.model import digest_of
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.conformance import NEED_OUR_GUEST
from deskfarm.desktops.vm import VmBackend
from deskfarm.runtime.cancellation import CancelToken
from tests.desktops.conformance import chosen
from tests.support.desktops import bash
from tests.support.vms import custom_settings, starter

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

Chosen = chosen(
    [
        "test_a_port_in_the_desktop_is_a_byte_stream",
    ],
    never=NEED_OUR_GUEST,
)


class TestCustomImage(Chosen):
    """The whole suite takes many minutes under emulation."""


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return custom_settings(tmp_path_factory.mktemp("custom"))


@pytest.fixture
def start_desktop(farm):
    with starter(farm, image="custom") as start:
        yield start


@pytest.fixture(scope="module")
def desktop(farm):
    with starter(farm, image="custom") as start:
        yield start()


def test_each_restore_is_fresh_and_in_the_present_and_the_file_is_never_written(
    farm, desktop, start_desktop
):
    file = farm.vm_images["custom"]
    content = digest_of(file.read_bytes())
    desktop.execute("touch earlier; sync", shell=True)
    before = time.time()
    fresh = start_desktop()
    [now] = fresh.execute("date +%s; ls earlier", shell=True).output.split()
    assert int(before) <= int(now) <= time.time()
    assert digest_of(file.read_bytes()) == content
    assert len([path for path in farm.vm_snapshots.iterdir() if path.is_dir()]) == 1


def test_copies_of_a_saved_state_share_no_change_and_no_random_seed(farm, start_desktop, caplog):
    original, noises = start_desktop(), set()
    original.execute("touch saved", shell=True)
    with closing(VmBackend().save_state(original, DesktopSpec(image="custom"), farm)) as state:
        for _ in range(2):
            with closing(state.restore(CancelToken())) as copy:
                look = "ls saved later; touch later; sync; head -c 16 /dev/urandom | base64"
                *found, noise = copy.execute(look, shell=True).output.split()
                assert found == ["saved"]
                noises.add(noise)
    assert len(noises) == 2
    assert "random seed" not in caplog.text


def test_a_vm_that_the_agent_shuts_down_is_broken(desktop):
    """The last in this file, since it ends the shared desktop."""
    with pytest.raises(DesktopBroken, match="the VM shut down"):
        desktop.run(bash("echo password | sudo -S sh -c 'echo b > /proc/sysrq-trigger'"))
