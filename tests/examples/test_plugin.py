"""The example package, built and installed by pip, and used through the command."""

import pytest

from tests.support.example_package import EXAMPLE, install_with_pip, python_path
from tests.support.model import ScriptedModel

pytestmark = pytest.mark.slow


def test_its_agent_plays_a_task_in_its_format_once_it_is_installed(command, tmp_path):
    command.variables["PYTHONPATH"] = python_path(install_with_pip(tmp_path / "site"))

    sort = "run cd ~/Documents && sort guests.txt | tee sorted.txt"
    count = "run echo 3 > ~/Documents/count.txt"
    script = ["Hm.", "Hm?", "click 320 180", sort, count, "done", sort, "done"]
    arguments = ["name=own", f"tasks.path={EXAMPLE / 'tasks'}", "samples=2", "concurrency=1"]
    arguments += ["agent.kind=one-liner", "agent.options.retries=2", "agent.image_size=640"]
    with ScriptedModel(script) as model:
        command("run", *arguments, *model.overrides)

    half, whole = sorted(command.objects("episodes", "own"), key=lambda episode: episode["score"])
    assert (whole["task_id"], whole["score"], half["score"]) == ("sort-guests", 1, 0.5)
    assert half["checkpoints"] == {"Documents/sorted.txt": True, "Documents/count.txt": False}
    first = whole["steps"][0]
    assert [call["text"] for call in first["calls"]] == script[:3]
    [click] = first["actions"]
    assert (click["kind"], click["grid"], click["exit_code"]) == ("gui", [640, 360], 0)
    assert "Result: Amara\nLuis\nWen" in model.requests[4].text
