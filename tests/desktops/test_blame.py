import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.desktops.blame import Evidence, blame

RUNNING = {"X server": None, "guest": None}
CASES = {
    "vanished": (None, False, False, DesktopLost),
    "vanished at its memory cap": (None, False, True, DesktopBroken),
    "guest killed": (RUNNING | {"guest": -9}, False, False, DesktopLost),
    "guest stopped": (RUNNING | {"guest": -19}, False, False, DesktopLost),
    "guest at its limit of CPU time": (RUNNING | {"guest": -24}, False, False, DesktopBroken),
    "guest killed at the memory cap": (RUNNING | {"guest": -9}, False, True, DesktopBroken),
    "guest crashed": (RUNNING | {"guest": 1}, False, False, DesktopBroken),
    "X shut down by a key": (RUNNING | {"X server": 0}, True, False, DesktopBroken),
    "X killed, and the guest fell over": ({"X server": -9, "guest": 1}, False, False, DesktopLost),
    "X crashed": (RUNNING | {"X server": -11}, True, False, DesktopBroken),
    "stuck but answering": (RUNNING, True, False, DesktopBroken),
    "guest running but silent": (RUNNING, False, False, DesktopBroken),
    "a silent machine with no init of ours": ({}, False, False, DesktopLost),
}


@pytest.mark.parametrize("case", CASES)
def test_the_agent_is_blamed_only_for_what_it_could_have_done(case):
    *facts, expected = CASES[case]
    assert type(blame("no reply", Evidence(True, *facts))) is expected
    assert type(blame("no reply", Evidence(False, *facts))) is DesktopLost
