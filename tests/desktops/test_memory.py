import pytest

from deskfarm.desktops.memory import MemoryCap, find_parent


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
