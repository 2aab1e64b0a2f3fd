import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.desktops.osworld_guest.blame import AgentActivity, ServerFailed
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
    activity, lost = AgentActivity(), DesktopLost("gone")
    activity.begin(bash(command))
    assert type(activity.review(DesktopBroken("it fails"))) is during
    activity.is_acting = False
    assert type(activity.review(DesktopBroken("it fails"))) is later
    assert activity.review(lost) is lost


@pytest.mark.parametrize(
    ("command", "during", "later"),
    [
        ("echo password | sudo -S shutdown -h +1", True, True),
        ("Stop-Computer", True, True),
        ("pkill -f server", True, False),
        ("grep reboot notes.txt", False, False),
        ("make", False, False),
    ],
)
def test_a_silent_machine_is_the_agents_doing_only_if_it_said_to_stop(command, during, later):
    activity = AgentActivity()
    activity.begin(bash(command))
    assert activity.explains_silence == during
    activity.is_acting = False
    assert activity.explains_silence == later
