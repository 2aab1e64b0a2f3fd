"""The conformance suite on an attached Linux machine. `osworld_guest/` tries its client harder."""

from contextlib import ExitStack

import pytest

from deskfarm.core.settings import Settings
from deskfarm.desktops.conformance import NEED_OUR_GUEST
from tests.desktops.conformance import chosen
from tests.support.farm import running_redis
from tests.support.machines import attached, machine

pytestmark = pytest.mark.slow

Chosen = chosen(
    [
        "test_the_user_is_user_at_home_on_a_full_hd_screen",
        "test_the_guest_port_speaks_plain_http",
        "test_closing_ends_a_call_under_way_and_can_be_repeated",
    ],
    never=[
        *NEED_OUR_GUEST,
        # The sandbox that plays the machine has no address at which a port could be closed.
        "test_a_port_in_the_desktop_is_a_byte_stream",
    ],
)


class TestAttached(Chosen):
    """The machine is reserved and reset again for each test."""


@pytest.fixture(scope="module")
def start_desktop(tmp_path_factory):
    """Each call takes the one machine over from the last."""
    with machine() as sandbox, running_redis() as redis, ExitStack() as held:
        settings = Settings(
            home=tmp_path_factory.mktemp("home"),
            redis_url=redis.url,
            lease_seconds=600,
            machines={"lab": {"hosts": {"a": sandbox.address}, "reset": ["true"]}},
        )

        def start():
            held.close()
            return held.enter_context(attached(settings))

        yield start


@pytest.fixture
def desktop(start_desktop):
    return start_desktop()
