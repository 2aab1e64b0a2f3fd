"""Two folders take the place of the agent's root and the graders' root."""

import base64
import shutil
import stat
import subprocess

import pytest

from deskfarm.guest.init import changes
from deskfarm.guest.init.changes import Change
from deskfarm.guest.init.grader_root import PACKAGES, GraderRoot

SITE = "usr/lib/python3/dist-packages"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
IMAGE = (
    "etc/hosts",
    "etc/ld.so.cache",
    "usr/bin/python3",
    "usr/bin/pgrep",
    "usr/local/bin/gedit",
    "usr/local/lib/python3.11/os.py",
    f"{SITE}/yaml.py",
    f"{LIBRARIES}/libz.so.1",
    f"{LIBRARIES}/gio/modules/a.so",
    "usr/share/applications/a.desktop",
)


@pytest.fixture
def view(tmp_path):
    for name in IMAGE:
        path = tmp_path / "view" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("image")
    return tmp_path / "view"


@pytest.fixture
def after(view, tmp_path):
    desk, grader_root = shutil.copytree(view, tmp_path / "desk"), GraderRoot(view)

    def after(script):
        subprocess.run(["sh", "-ec", script], cwd=desk, check=True)
        grader_root.apply(changes.since(desk, 0))
        return grader_root

    return after


def written(path):
    return f"mkdir -p $(dirname {path}); printf agent > {path}"


@pytest.mark.parametrize(
    "path",
    [
        "etc/hosts",
        "etc/new/app.conf",
        "usr/local/bin/greet",
        "usr/share/applications/a.desktop",
        "usr/lib/systemd/system/a.service",
        f"{LIBRARIES}/libnew.so.1",
        "data/report.txt",
    ],
)
def test_a_grader_reads_what_the_agent_wrote(after, view, path):
    after(written(path))
    assert (view / path).read_text() == "agent"


@pytest.mark.parametrize(
    "path",
    [
        "etc/ld.so.preload",
        "etc/ld.so.cache",
        "etc/python3.11/sitecustomize.py",
        "usr/bin/python3",
        "usr/bin/python3._pth",
        "usr/bin/pgrep",
        "usr/bin/lib/python3.11/os.py",
        "usr/local/bin/pgrep",
        "usr/local/bin/python3",
        "usr/pyvenv.cfg",
        "usr/lib/python311.zip",
        f"{SITE}/yaml.py",
        f"{SITE}/a.pth",
        f"{SITE}/numpy/__init__.py",
        f"{LIBRARIES}/libz.so.1",
        f"{LIBRARIES}/libnss_mine.so.2",
        f"{LIBRARIES}/gio/modules/b.so",
    ],
)
def test_nothing_that_a_grader_runs_unawares_is_the_agents(after, view, path):
    after(written(path))
    assert (view / path).read_text() == "image" if path in IMAGE else not (view / path).exists()


def test_an_installed_package_is_kept_off_the_path(after, view):
    after(written(f"{SITE}/fruit/__init__.py"))
    assert (view / PACKAGES / "fruit/__init__.py").read_text() == "agent"


def test_a_program_can_be_removed_but_not_put_back_as_the_agents(after, view):
    grader_root = after("rm -r etc usr")
    left = {str(path.relative_to(view)) for path in view.rglob("*") if path.is_file()}
    assert left == {name for name in IMAGE if "python" in name or ".so" in name}
    assert grader_root.removed_programs == {"pgrep", "gedit"}
    after(written("usr/bin/pgrep"))
    assert not (view / "usr/bin/pgrep").exists()


def test_no_link_leads_a_grader_or_a_write_past_the_seal(after, view):
    after(f"rm -r usr/local/bin; ln -s /home usr/local/bin; ln -s {SITE} way")
    assert not (view / "usr/local/bin").is_symlink()
    content = base64.b64encode(b"agent").decode()
    paths = ("way/yaml.py", f"etc/../{SITE}/yaml.py", f"{view}/{SITE}/yaml.py", f"./{SITE}/yaml.py")
    GraderRoot(view).apply(
        Change(path, stat.S_IFREG | 0o644, size=5, content=content) for path in paths
    )
    assert (view / SITE / "yaml.py").read_text() == "image"


def test_a_file_that_is_too_large_to_copy_is_known_as_oversized(after, view):
    grader_root = after("truncate -s 65M etc/large; printf small > etc/small")
    assert (grader_root.oversized_files, (view / "etc/large").stat().st_size) == (
        {"etc/large"},
        65 << 20,
    )
