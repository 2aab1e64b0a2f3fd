"""Saving a real VM that is in use, and restoring copies of it."""

import errno
import io
import time
from contextlib import closing

import pytest

from deskfarm.core.errors import DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import vm
from deskfarm.desktops.vm import saved_state
from deskfarm.runtime.cancellation import CancelToken
from tests.support.desktops import output_of
from tests.support.vms import starter

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SPEC = DesktopSpec(backend="vm")


@pytest.fixture
def original():
    vm.ensure("base", Settings(), print)
    with starter(Settings()) as start:
        yield start()


def save(desktop):
    return vm.VmBackend().save_state(desktop, SPEC, Settings())


def test_each_copy_has_the_saved_memory_and_disk_and_nothing_that_came_later(original):
    output_of(original, "echo saved > file; sync; setsid -f sleep 7020 >/dev/null 2>&1")
    report = "ls file later; pgrep -fc '^sleep 7020'; head -c 16 /dev/urandom | base64; date +%s"
    change = "touch later; rm file; sync; pkill -f '^sleep 7020'"
    noises, keys = set(), {original._key}
    with closing(save(original)) as state:
        output_of(original, change)
        keys.add(original._key)
        for _ in range(2):
            before = time.time()
            with closing(state.restore(CancelToken())) as copy:
                *found, noise, now = copy.execute(report, shell=True).output.split()
                assert (found, copy.agent_has_acted) == (["file", "1"], True)
                assert int(before) <= int(now) <= time.time()
                noises.add(noise)
                keys.add(copy._key)
                output_of(copy, change)
        last = state.restore(CancelToken())
    assert (len(noises), len(keys)) == (2, 4)
    with closing(last):
        assert output_of(last, "cat file") == "saved\n"
    with pytest.raises(DesktopLost, match="deleted"):
        state.restore(CancelToken())


def test_a_vm_runs_on_if_the_hosts_disk_fills_while_it_is_saved(original, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(saved_state.tempfile, "TemporaryFile", Full)
    assert save(original) is None
    assert output_of(original, "echo alive") == "alive\n"
