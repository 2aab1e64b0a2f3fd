"""Real desktops for tests. Import the fixtures that a test file uses, or call `running`."""

from contextlib import ExitStack, closing

import psutil
import pytest

from deskfarm import desktops
from deskfarm.core.errors import DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.conformance.helpers import (
    READ_ANSWER,
    bash,
    eventually,
    gui,
    output_of,
    pixels,
)

__all__ = ["READ_ANSWER", "bash", "eventually", "gui", "output_of", "pixels", "running"]


def running(**spec):
    """`with running(image="osworld") as desktop:`"""
    return closing(desktops.start(DesktopSpec(**spec), Settings()))


@pytest.fixture
def start_desktop():
    """Starts desktops from `DesktopSpec`'s fields, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda **spec: stack.enter_context(running(**spec))


@pytest.fixture
def desktop(start_desktop):
    """A fresh `base` desktop."""
    return start_desktop()


@pytest.fixture(scope="module")
def shared_desktop():
    """One desktop for a whole file, for tests that leave it fit for the next."""
    with running() as started:
        yield started


def is_gone(desktop):
    try:
        desktop.execute(["true"])
    except DesktopLost:
        return True
    return False


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
