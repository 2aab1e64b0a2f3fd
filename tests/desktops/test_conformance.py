"""The sandbox passes the whole conformance suite."""

import pytest

from deskfarm.desktops.conformance import NEED_OUR_GUEST, BackendConformance
from tests.desktops.conformance import Conformance


class TestSandbox(Conformance, BackendConformance):
    backend = "sandbox"


def test_a_backend_can_leave_out_tests_but_only_those_that_exist():
    partial = BackendConformance.without(NEED_OUR_GUEST)
    assert partial.test_the_agent_cannot_forge_a_reward is None
    assert partial.test_a_long_command_runs is BackendConformance.test_a_long_command_runs
    with pytest.raises(ValueError, match="has no test test_typo"):
        BackendConformance.without(["test_typo"])
