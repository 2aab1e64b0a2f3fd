"""Everything here is marked `cluster`, and runs on the first node: see scripts/cluster/test.

Tests that take `release` share one farm, so they run one at a time, and each leaves it working.
"""

import os
import secrets
import socket
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from deskfarm import desktops
from deskfarm.core.spec import DesktopSpec
from tests.cluster.release import Release, lone_worker_settings


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(1200))


@pytest.fixture(scope="session")
def node():
    """These tests cordon nodes and delete pods, so they must never find a real cluster."""
    if socket.gethostname() != "node1" or "CLUSTER_DIR" not in os.environ:
        pytest.fail("run `make test-cluster`, or pytest through scripts/cluster/enter")


@pytest.fixture(scope="session")
def release(node):
    """With DESKFARM_TEST_INSTALLED=1, the farm that is already there."""
    with Release().enforced() as installed:
        if not os.environ.get("DESKFARM_TEST_INSTALLED"):
            installed.install()
        yield installed


@pytest.fixture
def client(release):
    with release.client() as farm:
        yield farm


@pytest.fixture
def run_name():
    """A new one each time, since the same name would resume."""
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def worker_settings(node):
    """Makes this process a worker, in a namespace apart from the farm's."""
    settings, stop = lone_worker_settings(), threading.Event()
    tending = threading.Thread(target=desktops.tend, args=(settings, stop))
    tending.start()
    yield settings
    stop.set()
    tending.join()


@pytest.fixture
def start_desktop(worker_settings):
    """Starts pods from `DesktopSpec`'s fields, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda **spec: stack.enter_context(
            closing(desktops.start(DesktopSpec(**spec), worker_settings))
        )


@pytest.fixture(scope="module")
def shared_desktop(worker_settings):
    with closing(desktops.start(DesktopSpec(), worker_settings)) as desktop:
        yield desktop
