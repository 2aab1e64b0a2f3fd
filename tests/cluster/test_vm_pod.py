"""`desktop=vm` on a cluster. It has a farm of its own, so that it can run beside the rest."""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.spec import TasksSpec
from deskfarm.core.task import SolutionStep
from deskfarm.store.archive import Archive
from deskfarm.store.assets import Assets
from deskfarm.store.blobs import Blobs
from tests.cluster.helm import kubectl, output
from tests.cluster.release import Release
from tests.support.bundles import download, write_osworld_task
from tests.support.checkouts import write_checkout
from tests.support.desktops import eventually, pixels
from tests.support.farm import write_task
from tests.support.vms import custom_disk

OWN_DISK = "own-test-disk/Mine.qcow2"
METRIC = """
def same_lines(result, expected):
    return result is not None and open(result).read() == open(expected).read()
"""


@pytest.fixture(scope="module")
def enforced(node):
    with Release("vms").enforced() as release:
        yield release


@pytest.fixture(scope="module")
def vms(enforced):
    release, grace = enforced, "desktops.isolation.graceSeconds=120"
    lean = ("workers.warmDesktops=0", "inference.pools=null", "monitoring.prometheus.enabled=false")
    claims = ("desktops.vm.disksClaim=disks", "desktops.vm.snapshotsClaim=kept")
    kinds = ("desktops.backends={vm}", f"desktops.vm.ownDisks.mine={OWN_DISK}")
    release.install(*kinds, "workers.osworldGraders=true", grace, *claims, *lean)
    release.offer(Settings().cache, "disks", release.desktop_namespace)
    lend_graders(release)
    with tempfile.TemporaryDirectory(dir=os.environ["CLUSTER_DIR"]) as kept:
        Path(kept).chmod(0o777)
        release.offer(kept, "kept", release.desktop_namespace, mode="ReadWriteMany")
        yield release
        release.helm("uninstall", release.name)
        kubectl(
            "delete", "pvc/kept", "pv/kept", "--wait=false", namespace=release.desktop_namespace
        )


def lend_graders(release):
    """Mount this machine's, with their Python. An image that held them would take minutes."""
    lent = {"graders": (Settings().cache / "graders", "/var/cache/deskfarm/graders")}
    volumes, mounts = [], []
    if not (python := Path(sys.base_prefix)).is_relative_to("/usr"):
        lent["python"] = (python, python)
    if python.is_relative_to("/root"):  # No other user may enter the image's own.
        volumes, mounts = [{"name": "r", "emptyDir": {}}], [{"name": "r", "mountPath": "/root"}]
    for name, (source, target) in lent.items():
        volumes.append({"name": name, "hostPath": {"path": str(source)}})
        mounts.append({"name": name, "mountPath": str(target), "readOnly": True})
    for component in ("scheduler", "worker"):
        pod = {"volumes": volumes, "containers": [{"name": component, "volumeMounts": mounts}]}
        spec = {"strategy": {"type": "Recreate", "rollingUpdate": None}, "template": {"spec": pod}}
        release.kubectl("patch", "deployment", f"vms-{component}", "-p", json.dumps({"spec": spec}))
    for component in ("scheduler", "worker"):
        release.kubectl("rollout", "status", f"deployment/vms-{component}", "--timeout=9m")
    eventually(release.answers, seconds=300)


def test_a_starter_task_runs_in_a_vm_pod_once_that_is_isolated_and_leaves_none(vms, run_name):
    spec = {"name": run_name, "tasks": {"ids": ["files-sort-downloads"]}, "agent": {"mode": "cli"}}
    with vms.client() as client:
        with vms.plugin.late():
            run = client.submit(spec)
            vms.await_waiting(run, "NetworkPolicy does not hold for the desktop's pod")
        [pod] = vms.desktop_pods()
        assert [container["name"] for container in pod["spec"]["containers"]] == ["vm"]
        [result] = run.results()
        errors = [attempt.error for attempt in run.attempts(result.id)]
    assert (result.score, errors) == (1, [None])

    store = vms.store()
    episode = Archive(store).episode(run_name, result)
    assert episode.steps[0].actions[0].exit_code == 0
    assert pixels(Blobs(store).get(episode.first_screenshot)).size == (1920, 1080)
    vms.await_no_desktops()


def import_osworld(release, folder):
    """With stand-ins for each part, which only the store holds afterwards."""
    checkout, files = write_checkout(folder / "OSWorld", METRIC), folder / "files"
    evaluator = {
        "func": "same_lines",
        "result": {"type": "vm_file", "path": "/home/user/list.txt", "dest": "list.txt"},
        "expected": {"type": "cloud_file", "path": "http://localhost/gold.txt", "dest": "gold"},
    }
    config = [download("http://localhost/list.txt", "/home/user/list.txt")]
    write_osworld_task(checkout / "evaluation_examples" / "sort.json", evaluator, config=config)
    files.mkdir()
    (files / "list.txt").write_text("b\na\n")
    (files / "gold.txt").write_text("a\nb\n")
    disk = folder / "Ubuntu.qcow2"
    output("qemu-img", "convert", "-O", "qcow2", custom_disk(folder), disk)
    parts = {"checkout": checkout, "tasks": checkout / "evaluation_examples"}
    options = [f"--{k}={v}" for k, v in (parts | {"downloads": files, "disk": disk}).items()]
    with release.start("import", "osworld", *options) as command:
        printed, _ = command.communicate()
    disk.unlink()
    assert command.returncode == 0, printed


def test_an_osworld_task_is_graded_from_imported_assets_which_the_node_keeps(
    vms, run_name, tmp_path
):
    import_osworld(vms, tmp_path)
    desktop = {"backend": "vm", "image": "osworld-disk", "memory_mb": 1024}
    with vms.client() as client:
        digests = {asset.name: asset.digest for asset in client.assets}
        [task] = client.assets.load(TasksSpec(suite="osworld"))

        def play(name, command):
            steps = [SolutionStep(bash=command), SolutionStep(terminate="success")]
            solved = replace(task, task=task.task.model_copy(update={"solutions": {"cli": steps}}))
            spec = {"name": name, "desktop": desktop, "agent": {"mode": "cli"}}
            run = client.submit(spec, tasks=[solved])
            [result] = run.results()
            assert [attempt.error for attempt in run.attempts(result.id)] == [None]
            return result.score, run.info().provenance.digests

        score, used = play(run_name, "sort -o ~/list.txt ~/list.txt")
        assert score == 1
        assert used["image"] == digests["osworld-disk"]
        assert used["graders"] == digests["osworld-checkout"]

        Assets(vms.store()).files(digests["osworld-disk"]).delete()
        assert play(f"{run_name}-wrong", "echo c >> ~/list.txt")[0] == 0
    vms.await_no_desktops()


@pytest.fixture
def own_disk(tmp_path):
    file = Settings().cache / OWN_DISK
    file.parent.mkdir(exist_ok=True)
    output("qemu-img", "convert", "-O", "qcow2", custom_disk(tmp_path), file)
    yield
    shutil.rmtree(file.parent)


def test_a_disk_on_the_claim_boots_by_its_name_in_the_values(vms, own_disk, tmp_path):
    reward = "import os\nprint('REWARD:', int(os.path.exists('/home/user/made')))\n"
    task = write_task(tmp_path / "task", reward=reward, solution=["touch ~/made"])
    desktop = {"backend": "vm", "image": "mine", "memory_mb": 1024}
    with vms.client() as client:
        run = client.submit({"tasks": {"path": task}, "desktop": desktop})
        [result] = run.results()
        assert (result.score, [attempt.error for attempt in run.attempts(result.id)]) == (1, [None])
    vms.await_no_desktops()
