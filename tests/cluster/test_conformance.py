"""A pod does what every backend must. Three of the suite's tests take another form for a pod."""

import pytest

from deskfarm.desktops.conformance.helpers import graded_after_forgery, output_of, pixels
from tests.desktops.conformance import Conformance


@pytest.fixture
def desktop(shared_desktop):
    return shared_desktop


class TestPod(Conformance):
    def test_the_agent_cannot_forge_a_reward(self, start_desktop):
        """Here /opt is a mount, which cannot be swapped for a link."""
        swaps = "ln -sf echo /usr/bin/python3"
        assert graded_after_forgery(start_desktop(), swaps) == ("REWARD: 0\n", "")

    def test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded(self, start_desktop):
        """The other limit leaves the guest running but silent, which takes minutes to judge."""
        super().test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded(
            start_desktop, "cpu=0:0"
        )

    def test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops(
        self, start_desktop, desktop
    ):
        """A pod has a network interface, which the chart's policies close."""
        output_of(desktop, "touch ~/earlier /tmp/earlier /usr/earlier")
        fresh = start_desktop(width=800, height=600)
        assert pixels(fresh.observe()).size == (800, 600)
        for path in (__file__, "earlier", "/tmp/earlier", "/usr/earlier"):
            assert fresh.download(path) is None
        assert output_of(fresh, "cat /etc/resolv.conf") == "nameserver 127.0.0.1\n"
