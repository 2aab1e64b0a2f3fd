"""The example package's backend, installed by pip, as its author and its user would try it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from deskfarm import desktops
from deskfarm.core.errors import DesktopLost, Revoked
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.store import open_store
from deskfarm.store.archive import Archive
from tests.support.desktops import eventually
from tests.support.example_package import install_with_pip
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, done

pytestmark = pytest.mark.slow

SPEC = desktops.DesktopSpec(backend="example", width=640, height=480)
OWN_TEST = """
from deskfarm.desktops.conformance import BackendConformance

class TestExample(BackendConformance):
    backend = "example"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_with_pip(tmp_path_factory.mktemp("plugin") / "site")


@pytest.fixture
def script(site, tmp_path, monkeypatch):
    """The start-up script. The package is installed for this process and for its children."""
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.setenv("EXAMPLE_STARTUP_SCRIPT", str(path := tmp_path / "startup.sh"))
    return path


def test_it_passes_the_conformance_suite_outside_this_repository(script, tmp_path):
    script.write_text("echo hello > ~/greeting")
    (tmp_path / "test_example.py").write_text(OWN_TEST)
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error::pytest.PytestWarning"]
    tested = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout
    assert "skipped" not in tested.stdout


def test_a_run_needs_only_its_name_and_records_its_script(script, command, tmp_path):
    script.write_text("echo done > ~/name")
    arguments = ["name=own", f"tasks.path={write_task(tmp_path / 'task')}"]
    with ScriptedModel([bash("touch ~/$(cat ~/name)"), done()]) as model:
        command("run", "desktop.backend=example", *arguments, *model.overrides)
    [episode] = command.objects("episodes", "own")
    assert episode["score"] == 1
    record = Archive(open_store(Settings(home=command.home))).record("own")
    assert record.spec.desktop.backend == "example"
    assert record.provenance.digests["image"].endswith(f"+{digest_of(script.read_bytes())[:12]}")


def test_mistakes_are_refused_before_the_run(script, command):
    said = command("run", "policy=noop", "desktop.backend=example", status=2).stderr
    assert f"EXAMPLE_STARTUP_SCRIPT: cannot read {script}" in said
    said = command("run", "policy=noop", "desktop.backend=exampel", status=2).stderr
    assert "Installed: attach, example, pod, sandbox, vm" in said


def test_a_script_that_fails_or_is_cancelled_leaves_no_desktop(script, settings):
    def commands():
        return [child.info["cmdline"] for child in psutil.process_iter(["cmdline"])]

    children = psutil.Process().children()
    script.write_text("echo no such theme >&2; false")
    with pytest.raises(DesktopLost, match="the start-up script failed: no such theme"):
        desktops.start(SPEC, settings)
    script.write_text("sleep 7021")
    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(desktops.start, SPEC, settings, token := desktops.CancelToken())
        eventually(lambda: ["sleep", "7021"] in commands())
        token.revoke()
        assert isinstance(starting.exception(), Revoked)
    assert set(psutil.Process().children()) <= set(children)
