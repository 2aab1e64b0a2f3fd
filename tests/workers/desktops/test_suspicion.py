import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.workers.desktops.suspicion import ServerFailed, Suspicion
from tests.support.desktops import bash


@pytest.mark.parametrize(
    ("command", "during", "later"),
    [
        ("echo 242", ServerFailed, ServerFailed),
        ("make && ls 2>&1", DesktopBroken, ServerFailed),
        ("echo $(rm -r ~/server)", DesktopBroken, ServerFailed),
        ("(sleep 60; rm -r ~/server) &", DesktopBroken, DesktopBroken),
        ("prlimit --pid 9 --nofile=8", DesktopBroken, DesktopBroken),
    ],
)
def test_the_agent_is_blamed_while_an_action_of_its_may_be_at_work(command, during, later):
    suspicion, lost = Suspicion(), DesktopLost("gone")
    suspicion.begin(bash(command))
    assert type(suspicion.review(DesktopBroken("it fails"))) is during
    suspicion.is_acting = False
    assert type(suspicion.review(DesktopBroken("it fails"))) is later
    assert suspicion.review(lost) is lost
