"""Finding backends by entry point, and what the farm asks of them."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest

from deskfarm import desktops
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.local.farm import with_plugin_backends
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.pool import WarmPool

PLUGIN = """
from unittest.mock import Mock
from deskfarm.desktops import Backend, Finding

class Cloud(Backend):
    def check(self, spec, settings):
        return [f"{spec.backend} costs money"]

    def start(self, spec, settings, cancel_token):
        return Mock(size=(spec.width, spec.height))

    def findings(self, settings):
        return [Finding("cloud account", True, "signed in")]

    def tend(self, settings, stop):
        stop.set()

class Rack(Cloud):
    can_be_warmed = False
    is_exclusive = True

class Unfinished(Backend):
    def check(self, spec, settings):
        return []

class Unrelated:
    pass
"""
ENTRY_POINTS = """
[deskfarm.backends]
cloud = more_backends:Cloud
rack = more_backends:Rack
unfinished = more_backends:Unfinished
unrelated = more_backends:Unrelated
missing = more_backends:Missing
not a name = more_backends:Cloud
"""
POOLS = {"lab": {"hosts": {"a": "a.test"}, "reset": ["true"]}}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "more_backends.py").write_text(PLUGIN)
    (metadata := tmp_path / "more_backends-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: more-backends\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("more_backends", None)


def admitted(settings, **desktop):
    return desktops.admit(RunSpec(desktop=desktop), settings).desktop


def test_an_unknown_backend_is_refused_with_those_installed():
    message = r'no desktop backend "sandbx".*Installed: .*attach, .*pod, .*sandbox, .*vm'
    with pytest.raises(BadInput, match=message):
        desktops.check(DesktopSpec(backend="sandbx"), Settings())
    with pytest.raises(BadInput, match=message):
        admitted(Settings(), backend="sandbx")
    with pytest.raises(BadInput, match=message):
        admitted(Settings(backends=["sandbx"]))


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("unfinished", "cannot be made: .*abstract.* '?start"),
        ("unrelated", "is not a subclass of deskfarm.desktops.Backend"),
        ("missing", "does not load: AttributeError"),
    ],
)
def test_a_broken_backend_is_blamed_on_its_package(plugin, name, how):
    with pytest.raises(BadInput, match=f'"{name}" of more-backends .* {how}'):
        desktops.backend_named(name)


def test_a_backend_is_told_its_name_even_as_the_farms_default(plugin):
    settings = Settings(backends=["cloud"])
    assert desktops.check(DesktopSpec(), settings) == ["cloud costs money"]
    assert desktops.start(DesktopSpec(width=800), settings).size == (800, 1080)


def test_a_shared_farm_offers_an_installed_backend_only_if_it_is_listed(plugin):
    with pytest.raises(BadInput, match="desktop=cloud: this farm offers sandbox and vm"):
        admitted(Settings(), backend="cloud")
    cluster = Settings(backends=["pod", "cloud"], desktop_images={"pod": {"base": "a:1"}})
    assert admitted(cluster, backend="cloud").backend == "cloud"


def test_one_machine_offers_installed_backends_unless_its_user_lists_some(plugin, monkeypatch):
    local = with_plugin_backends(Settings())
    assert admitted(local, backend="cloud").backend == "cloud"
    assert admitted(local).backend == "sandbox"
    assert Settings(backends=local.backends).backends == local.backends
    monkeypatch.setenv("DESKFARM_BACKENDS", '["sandbox", "vm"]')
    assert with_plugin_backends(Settings()).backends == ["sandbox", "vm"]


def test_an_exclusive_backend_needs_a_pool_and_is_limited_by_it(plugin):
    with pytest.raises(BadInput, match="desktop=rack: this farm has no machines"):
        admitted(Settings(backends=["rack"]), image="lab")
    spec = admitted(Settings(backends=["rack"], machines=POOLS), image="lab")
    assert desktops.machine_pool(spec) == "lab"
    assert desktops.machine_pool(DesktopSpec(backend="cloud", image="lab")) is None


def test_a_stored_run_whose_backend_was_uninstalled_has_no_pool():
    assert desktops.machine_pool(DesktopSpec(backend="rack", image="lab")) is None


@pytest.mark.parametrize(("name", "spares"), [("cloud", 1), ("rack", 0), ("attach", 0)])
def test_only_a_backend_that_can_be_warmed_gets_spares(plugin, name, spares):
    def start(spec, cancel_token):
        return desktops.backend_named("cloud").start(spec, Settings(), cancel_token)

    with closing(WarmPool(start, 1)) as pool, pool.take(DesktopSpec(backend=name), CancelToken()):
        assert len(pool) == spares


def test_a_broken_package_stops_neither_the_doctor_nor_the_other_backends(plugin, settings):
    found = {finding.subject: finding for finding in desktops.findings(settings)}
    assert found["cloud account"].ok and "sandbox" in found
    assert not found["backend missing"].ok and not found["backend missing"].required
    desktops.tend(Settings(backends=["missing", "cloud"]), stop := threading.Event())
    assert stop.is_set()


def test_the_package_loads_no_backend_and_no_backend_loads_kubernetes():
    script = """
import sys
from deskfarm import desktops
ours = {f"deskfarm.desktops.{name}" for name in desktops.BACKENDS.names()}
print(sorted({*ours, "PIL", "pytest", "redis"} & sys.modules.keys()))
for name in desktops.BACKENDS.names():
    desktops.backend_named(name)
print("kubernetes" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\nFalse\n"
