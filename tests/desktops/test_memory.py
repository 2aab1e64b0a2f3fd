import subprocess
import sys
import tempfile

import pytest

from deskfarm.desktops.memory import MemoryCap, find_parent, new_cap


def cgroup(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {"cgroup_procs": "", **files}.items():
        (folder / name.replace("_", ".", 1)).write_text(text)
    return folder


def test_under_version_1_the_cap_nests_in_our_own_cgroup(tmp_path):
    own = cgroup(tmp_path / "memory/jobs/7")
    assert find_parent("5:cpu,cpuacct:/\n4:memory:/jobs/7\n0::/\n", tmp_path) == (own, 1)


def test_under_version_2_the_cap_goes_beside_our_own_cgroup(tmp_path):
    above = cgroup(tmp_path / "app.slice", cgroup_subtree_control="memory pids")
    cgroup(above / "terminal.scope", cgroup_subtree_control="", memory_max="max\n")
    assert find_parent("0::/app.slice/terminal.scope\n", tmp_path) == (above, 2)


def test_a_desktop_never_escapes_the_workers_own_limit(tmp_path):
    above = cgroup(tmp_path / "app.slice", cgroup_subtree_control="memory")
    cgroup(above / "worker.service", memory_max="1000000\n")
    assert find_parent("0::/app.slice/worker.service\n", tmp_path) is None


def test_there_is_no_cap_without_cgroups(tmp_path):
    assert find_parent("0::/\n", tmp_path) is None


@pytest.mark.parametrize(
    ("reached", "kills", "oom_source"),
    [(0, 0, None), (3, 0, None), (1, 1, "desktop"), (0, 1, "host")],
)
def test_a_kill_below_the_cap_is_the_hosts(tmp_path, reached, kills, oom_source):
    cgroup(tmp_path, memory_events=f"low 0\noom {reached}\noom_kill {kills}\n")
    assert MemoryCap(tmp_path, 2).oom_source() == oom_source


@pytest.fixture
def real_cap():
    if not (cap := new_cap()) or cap.version != 1:
        pytest.skip("it needs a cgroup of version 1")
    cap.folder.mkdir()
    for name, value in cap.settings(32).items():
        if (cap.folder / name).exists():
            (cap.folder / name).write_text(str(value))
    cap.watch()
    yield cap
    cap.close()
    cap.folder.rmdir()


def test_a_page_cache_that_once_filled_the_cap_does_not_make_a_kill_the_desktops(
    real_cap, monkeypatch
):
    def run_capped(*command):
        script = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
        return subprocess.run(["sh", "-c", script, real_cap.folder, *command], timeout=120)

    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:  # /tmp may be in memory.
        run_capped("dd", "if=/dev/zero", f"of={file.name}", "bs=1M", "count=64", "oflag=dsync")
    assert real_cap._was_reached()
    with monkeypatch.context() as patch:  # No test may make the host itself run short.
        patch.setattr(MemoryCap, "_counters", lambda *_: {"oom_kill": 1})
        assert real_cap.oom_source() == "host"

    assert run_capped(sys.executable, "-c", "b'x' * 2**28").returncode == -9
    assert real_cap.oom_source() == "desktop"
