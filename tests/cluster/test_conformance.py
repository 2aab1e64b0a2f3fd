"""A pod does what every backend must. Some of those tests need other words for a pod."""

from tests.desktops import test_conformance as common
from tests.desktops.test_conformance import *  # noqa: F403
from tests.desktops.test_conformance import graded_after_forgery
from tests.support.desktops import output_of, pixels


def test_the_agent_cannot_forge_a_reward(start_desktop):
    """Here /opt is a mount, which cannot be swapped for a link."""
    swaps = "ln -sf echo /usr/bin/python3"
    assert graded_after_forgery(start_desktop(), swaps) == ("REWARD: 0\n", "")


def test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded(start_desktop):
    """The other limits leave the guest running but silent, which takes minutes to judge here."""
    common.test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded(start_desktop, "cpu=0:0")


def test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops(start_desktop, desktop):
    """A pod has a network interface, which the chart's policies close."""
    output_of(desktop, "touch ~/earlier /tmp/earlier /usr/earlier")
    fresh = start_desktop(width=800, height=600)
    assert pixels(fresh.observe()).size == (800, 600)
    for path in (__file__, "earlier", "/tmp/earlier", "/usr/earlier"):
        assert fresh.download(path) is None
    assert output_of(fresh, "cat /etc/resolv.conf") == "nameserver 127.0.0.1\n"
