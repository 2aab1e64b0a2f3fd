import pytest

from deskfarm.core.errors import BadInput
from deskfarm.tasks import authoring
from tests.support.manual import listings


@pytest.mark.slow
def test_a_new_bundle_passes_its_check_as_it_is(command, tmp_path):
    folder = tmp_path / "my tâsks" / "first"
    assert f"deskfarm tasks check '{folder}'" in command("tasks", "new", folder).stdout
    [checked] = command.objects("tasks", "check", folder, "desktop.width=800", "desktop.height=600")
    scores = {"noop": 0, "cli": 1}
    assert checked == {"task_id": "first", "ok": True, "problems": [], "scores": scores}


def test_the_manual_prints_the_new_bundle():
    assert listings("Writing a bundle") == authoring.FILES


@pytest.mark.parametrize(
    ("name", "problem"),
    [(".", "is not an empty folder"), ("mine", "is not an empty folder"), ("mine/a", "cannot be")],
)
def test_nothing_is_overwritten(tmp_path, name, problem):
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(BadInput, match=problem):
        authoring.write_bundle(tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine", "kept")]
