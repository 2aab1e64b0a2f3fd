import os
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from hypothesis.internal.conjecture import providers

from deskfarm.core.settings import Settings
from deskfarm.runtime import plugins
from deskfarm.runtime.service import freeze_gc
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore

pytest_plugins = [
    "tests.support.command",
    "tests.support.farm",
    "tests.support.kubernetes",
    "tests.support.minio",
    "tests.support.vllm",
]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")
# Hypothesis also draws on the literals of whichever of our modules are loaded, so its examples
# would depend on which tests came before. It has no setting for this.
providers._get_local_constants = lambda: providers._local_constants

# No test may reach the developer's own farm, store or keys.
for variable in list(os.environ):
    kept = ("DESKFARM_CACHE", "DESKFARM_VLLM", "DESKFARM_DEBIAN_MIRROR", "DESKFARM_TEST_")
    is_private = variable.startswith(("DESKFARM_", "OPENAI_", "ANTHROPIC_", "AWS_"))
    if is_private and not variable.startswith(kept):
        del os.environ[variable]

# Nor may one ask a cloud's metadata service for a role. Google's has no switch, so it is given a
# port that this process holds and never listens on.
_closed_port = socket.socket()
_closed_port.bind(("127.0.0.1", 0))
os.environ["GCE_METADATA_HOST"] = f"127.0.0.1:{_closed_port.getsockname()[1]}"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# Hugging Face's libraries would otherwise report their use.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# A script's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests of training compare float32 results closely, and a GPU would bring bfloat16.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


_DESKTOP_FIXTURES = {"desktop", "shared_desktop", "start_desktop", "working", "chromium"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _DESKTOP_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.desktop)


def pytest_collection_finish():
    """Or each full garbage collection would walk every module and every test that is loaded."""
    freeze_gc()


@pytest.fixture(autouse=True)
def long_metrics_timeout(monkeypatch):
    """On a crowded machine, a scripted replica that is slow must not pass for one that is away."""
    monkeypatch.setattr("deskfarm.inference.pools.replicas._READ_SECONDS", 60)


@pytest.fixture
def settings(tmp_path):
    """A home of the test's own, and the cache that `deskfarm setup` filled."""
    return Settings(home=tmp_path / "home")


@pytest.fixture
def blobs(tmp_path):
    return Blobs(FolderStore(tmp_path / "store"))


@pytest.fixture(scope="session")
def osworld_data():
    folder = os.environ.get("DESKFARM_TEST_DATA")
    if not folder:
        pytest.skip("DESKFARM_TEST_DATA does not point at a folder with OSWorld's tasks")
    return Path(folder) / "osworld"


@pytest.fixture(autouse=True)
def forget_plugins():
    """A test may install a package of its own, under a name that another test has used."""
    yield
    plugins._load.cache_clear()
