"""The conformance suite as our own backends run it: whole, or in part where it takes minutes."""

import os

from deskfarm.core import interfaces
from deskfarm.core.actions import ToolUse
from deskfarm.desktops.conformance import DesktopConformance
from tests.support.kernel import equipped

WHOLE = os.environ.get("DESKFARM_TEST_WHOLE_CONFORMANCE") == "1"


class Conformance(DesktopConformance):
    """Adds the test that needs a worker's code and a scripted model, which we do not ship."""

    def test_a_kernel_keeps_its_variables_and_its_tools_reach_the_model(self, desktop, blobs):
        with equipped(desktop, blobs, interfaces.seed(), ["(0, 999)"]) as bench:
            bench.cell("from shadow_interface.helpers import gui", seconds=600)
            worked = bench.cell("gui.locate('the corner')", seconds=600)
        assert (worked.output, worked.tools) == ("(0, 1079)\n", {"gui.locate": ToolUse(calls=1)})


def chosen(usual, *, never=()):
    """A base class with the `usual` tests, or with all but `never` if the whole suite is wanted."""
    tests = {name for name in dir(Conformance) if name.startswith("test_")}
    assert tests >= set(usual)
    return Conformance.without({*never, *(() if WHOLE else tests - set(usual))})
