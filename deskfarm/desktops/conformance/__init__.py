"""The conformance suite: what every backend's desktops must do. It needs pytest.

A package that adds a backend runs the suite from a test file of its own:

    from deskfarm.desktops.conformance import BackendConformance

    class TestMyBackend(BackendConformance):
        backend = "mine"
"""

import pytest

# Otherwise pytest shows the values in a failed `assert` only for test files.
pytest.register_assert_rewrite(f"{__name__}.helpers", f"{__name__}.suite")

from deskfarm.desktops.conformance.suite import (  # noqa: E402
    NEED_OUR_GUEST,
    BackendConformance,
    DesktopConformance,
)

__all__ = ["NEED_OUR_GUEST", "BackendConformance", "DesktopConformance"]
