"""A pod's memory cap under cgroup v2, which only a VM's kernel can give on every host.

tests/cluster/test_pod.py does the same in real pods, under version 1.
"""

import json
from pathlib import Path

import pytest

from deskfarm import guest
from deskfarm.guest.init.memory import MemoryWatch, open_cgroup
from tests.support.vms import custom_settings, starter

GUEST = Path(guest.__file__).parent
MODULES = ("__init__", "commands", "output", "processes", "init/__init__", "init/memory")
VERSIONS = {
    "v1": {
        "memory/memory.usage_in_bytes": "{usage}\n",
        "memory/memory.stat": "cache 9000\nrss {own}\nrss_huge 9000\nshmem 100\ntotal_rss {own}\n",
        "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill {kills}\n",
    },
    "v2": {
        "memory.current": "{usage}\n",
        "memory.stat": "anon {own}\nfile 9000\nshmem 100\nanon_thp 9000\ninactive_anon 9000\n",
        "memory.events": "low 0\nhigh 0\nmax 7\noom 0\noom_kill {kills}\noom_group_kill 0\n",
    },
}


@pytest.mark.parametrize("files", VERSIONS.values(), ids=VERSIONS)
@pytest.mark.parametrize(
    ("own", "kills", "ran_out", "is_the_nodes"),
    [(900, 0, False, False), (901, 0, True, False), (901, 1, True, False), (900, 1, False, True)],
)
def test_the_page_cache_neither_passes_the_cap_nor_explains_a_kill(
    tmp_path, files, own, kills, ran_out, is_the_nodes
):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.format(usage=own + 9100, own=own, kills=kills))
    ends = []
    watch = MemoryWatch(open_cgroup(tmp_path), 1000, kill_one=None, end_pod=lambda: ends.append(1))
    watch.look()
    assert (watch.ran_out, bool(ends)) == (ran_out, is_the_nodes)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_under_cgroup_v2_a_program_dies_alone_and_the_nodes_shortage_is_told_apart(tmp_path):
    with starter(custom_settings(tmp_path), image="custom") as start:
        vm = start()
        for name in MODULES:
            vm.upload(f"/tmp/guest/{name}.py", (GUEST / f"{name}.py").read_bytes())
        vm.upload("/tmp/play.py", Path(__file__).with_name("under_cgroup_v2.py").read_bytes())
        command = "cd /tmp; echo password | sudo -S python3 play.py"
        completed = vm.execute(command, shell=True, timeout=600)
    assert completed.exit_code == 0, completed.stderr
    assert json.loads(completed.output) == {
        "enforced": ["the program was killed alone", {"cap": True, "node": False}],
        "outrun": ["the container was killed", {"cap": True, "node": False}],
        "short": ["the container was killed", {"cap": False, "node": True}],
        "late": ["the container was killed", {"cap": False, "node": True}],
    }
