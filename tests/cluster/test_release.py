"""deploy/images/release.py, with real buildah, Helm and a registry. None of it needs the cluster.

Each image here is one file. scripts/cluster/images builds the real ones, with the same `Builder`.
"""

import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deskfarm.core.errors import BadInput
from tests.cluster.helm import ROOT, output
from tests.support.prometheus import free_port
from tests.support.registry import registry


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "deploy/images")
    monkeypatch.delitem(sys.modules, "build", raising=False)
    script = importlib.import_module("release")
    storage = {"driver": "vfs", "graphroot": tmp_path / "root", "runroot": tmp_path / "run"}
    lines = ["[storage]", *(f'{key} = "{value}"' for key, value in storage.items())]
    (tmp_path / "storage.conf").write_text("\n".join(lines))
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage.conf"))
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    monkeypatch.setattr(script, "broken", set(), raising=False)

    def small(builder, *arguments, **_):
        *_, name, folder = arguments
        (folder / "Dockerfile").write_text("FROM scratch\nCOPY name /name\n")
        if name not in script.broken:
            (folder / "name").write_text(name)
        builder._build(name, str(folder / "Dockerfile"), folder, {})

    for recipe in ("farm", "desktop", "disk"):
        monkeypatch.setattr(script.build.Builder, recipe, small)
    return script


@pytest.fixture
def team(tmp_path):
    with registry(tmp_path) as address:
        yield f"{address}/team"


def publish(script, *arguments):
    script.release(script.parse([*arguments, "--engine=buildah", "--plain-http"]))


def chart(team, version):
    return [f"oci://{team}/charts/deskfarm", f"--version={version}", "--plain-http"]


def test_the_published_chart_needs_no_value_and_each_of_its_images_can_be_pulled(script, team):
    tag = f"{script.VERSION}-rc.1"
    publish(script, team, f"--tag={tag}", "--desktop=osworld", "--vm=osworld")
    output("buildah", "rmi", "--all")

    backends = f"--set-json=desktops.backends={json.dumps(['pod', 'vm'])}"
    manifests = output("helm", "template", "farm", *chart(team, tag), backends)
    named = set(re.findall(rf"{re.escape(team)}/([\w-]+):([\w.-]+)", manifests))
    parts = ("", "-desktop-base", "-vm", "-vm-base")
    assert named == {(f"deskfarm{part}", tag) for part in parts}
    for name in (f"deskfarm{part}" for part in (*parts, "-desktop-osworld", "-vm-osworld")):
        pulled = output("buildah", "from", "--tls-verify=false", f"{team}/{name}:{tag}").strip()
        assert Path(output("buildah", "mount", pulled).strip(), "name").read_text() == name
    assert "# The images' tag." in output("helm", "show", "values", *chart(team, tag))


def test_a_release_has_no_chart_until_it_is_whole_and_is_then_never_replaced(script, team):
    def has_chart():
        command = ["helm", "show", "chart", *chart(team, script.VERSION)]
        return subprocess.run(command, capture_output=True, timeout=120).returncode == 0

    script.broken.add("deskfarm-desktop-base")
    with pytest.raises(BadInput, match="this failed: buildah"):
        publish(script, team)
    assert not has_chart()
    script.broken.clear()
    publish(script, team)
    assert has_chart()
    script.broken.add("deskfarm")  # It must not get as far as building.
    with pytest.raises(BadInput, match="is published already"):
        publish(script, team)


def test_a_registry_that_does_not_answer_is_not_taken_for_an_empty_one(script):
    with pytest.raises(BadInput, match=r"(?s)cannot tell whether.*connection refused"):
        publish(script, f"127.0.0.1:{free_port()}/team")


@pytest.mark.parametrize("tag", ["latest", "99.0.0", "{}+build", "{}1"])
def test_a_tag_must_be_the_checkouts_version(script, tag):
    with pytest.raises(BadInput, match="this checkout is"):
        script.check_versions(tag.format(script.VERSION))


def test_every_chart_must_have_the_packages_version(script, tmp_path, monkeypatch):
    script.check_versions(script.VERSION)
    monkeypatch.setattr(script, "CHART", shutil.copytree(script.CHART, tmp_path / "chart"))
    stale = script.CHART / "charts/inference/Chart.yaml"
    stale.write_text(script.with_value(stale.read_text(), "appVersion", "0.0.1"))
    with pytest.raises(BadInput, match=r"inference/Chart\.yaml has the version 0\.0\.1"):
        script.check_versions(script.VERSION)
