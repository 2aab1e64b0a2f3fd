"""A task in the form of OSWorld's Windows ones, on a mock of that guest server."""

import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from tests.support.bundles import download, harness_for, load, step, write_osworld_task
from tests.support.desktops import eventually
from tests.support.farm import running_redis
from tests.support.machines import SMALL, attached, machine


@pytest.mark.slow
def test_it_is_set_up_with_no_linux_command_and_passes_or_fails(tmp_path, blobs):
    (tmp_path / "gold.txt").write_text("done")
    (tmp_path / "report.txt").write_text("to do")
    report = "/tmp/report.txt"
    config = [
        download("http://localhost/report.txt", report),
        # On Linux this would be looked up with `which`, and its window waited for.
        step("launch", command=["/tmp/vlc", "/tmp/launched"]),
    ]
    evaluator = {
        "postconfig": [step("execute", command=["python", "-c", "'ctrl', 's'"])],
        "func": "compare_text_file",
        "result": {"type": "vm_file", "path": report, "dest": "report.txt"},
        "expected": {"type": "cloud_file", "path": "http://localhost/gold.txt", "dest": "gold.txt"},
    }
    path = write_osworld_task(tmp_path / "a.json", evaluator, config=config, related_apps=["word"])
    [loaded] = load(path)
    assert "windows" in loaded.task.needs
    with machine("windows", **SMALL) as sandbox, running_redis() as redis:
        sandbox.execute("ln -s /usr/bin/touch /tmp/vlc")
        pool = {"hosts": {"a": sandbox.address}, "reset": ["true"], "platform": "windows", **SMALL}
        fields = {"home": tmp_path / "home", "downloads": tmp_path, "redis_url": redis.url}
        settings = Settings(**fields, lease_seconds=600, machines={"lab": pool})
        with (
            attached(settings) as desktop,
            harness_for(loaded, desktop, blobs, settings) as harness,
        ):
            harness.set_up()
            eventually(lambda: sandbox.download("/tmp/launched") is not None)
            assert harness.grade(Ending()).score == 0
            desktop.upload(report, b"done")
            assert harness.grade(Ending()).score == 1
