"""ScienceBoard's tasks before any desktop starts."""

from collections import Counter

import pytest

from deskfarm import tasks
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending
from deskfarm.tasks.formats.scienceboard import ScienceBoardFormat
from deskfarm.tasks.formats.scienceboard.harness import stop_of
from tests.support.bundles import load
from tests.support.science import write_checkouts, write_scienceboard_task


@pytest.fixture
def check(tmp_path):
    settings = Settings(checkouts=write_checkouts(tmp_path / "checkouts"))
    return lambda path: tasks.check([each.task for each in load(path)], RunSpec(), settings)


def test_all_169_load_and_are_listed_with_what_they_need(osworld_data, command):
    found = command.objects("tasks", "list", osworld_data.with_name("scienceboard"))
    listed = {task["id"]: task for task in found}
    assert len(listed) == 169
    assert Counter(need for task in listed.values() for need in task["needs"]) == {
        "celestia": 34,
        "chimerax": 33,
        "grassgis": 35,
        "kalgebra": 32,
        "lean": 27,
        "texstudio": 16,
        "downloads": 1,
        "network": 1,
    }
    assert listed["TeXstudio-A-01"]["needs"] == ["chimerax", "texstudio"]
    assert Counter(task["max_steps"] for task in listed.values()) == {5: 91, 10: 48, 15: 28, 20: 2}
    assert sum(task["infeasible"] for task in listed.values()) == 4


@pytest.mark.desktop
def test_loading_and_checking_run_no_code_of_a_task_or_its_checkout(tmp_path, check):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (tmp_path / "checkouts/scienceboard/sci/__init__.py").write_text(touch)
    evaluate = [{"type": "beads", "key": touch, "pred": f"lambda a, b={touch}: True"}]
    assert check(write_scienceboard_task(tmp_path / "A-01.json", evaluate=evaluate)) == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"evaluate": None}, 'has no "evaluate"'),
        ({"evaluate": []}, "evaluate: .*at least 1"),
        ({"sort": "Raw"}, "runs on the host"),
        ({"type": "../Abacus"}, "type: "),
        ({"steps": 0}, "steps: "),
        ({"initialize": [{"command": "ls"}]}, r'initialize\[0\] has no "func"'),
        ({"initialize": [{"func": "download", "url": "file:///a"}]}, "starts with http"),
        ({"evaluate": [{"type": "stop", "value": "QUIT"}]}, "one of ANS, DONE"),
        (
            {"evaluate": [{"type": "a", "pred": "lambda a: ("}]},
            r'\[0\]: "pred" is not valid Python',
        ),
    ],
)
def test_a_wrong_file_is_named_with_its_key(tmp_path, fields, complaint):
    with pytest.raises(BadInput, match=rf"A-01\.json: .*{complaint}"):
        load(write_scienceboard_task(tmp_path / "A-01.json", **fields))


def test_a_missing_checkout_or_environment_is_named(tmp_path):
    [loaded] = load(write_scienceboard_task(tmp_path / "A-01.json"))
    checkouts = write_checkouts(tmp_path / "checkouts")
    for settings, fix in [
        (Settings(), "deskfarm import scienceboard --checkout DIR"),
        (Settings(checkouts={"scienceboard": tmp_path}), "DESKFARM_CHECKOUTS: .* has no sci"),
        (Settings(checkouts=checkouts, cache=tmp_path), "deskfarm setup scienceboard"),
    ]:
        with pytest.raises(BadInput, match=fix):
            tasks.check([loaded.task], RunSpec(), settings)


@pytest.mark.parametrize(
    ("fields", "lack"),
    [
        ({"type": "Abakus"}, "application Abakus; did you mean Abacus?"),
        ({"initialize": [{"func": "shake"}]}, 'step "shake" for Abacus'),
        ({"evaluate": [{"type": "bead"}]}, 'check "bead" for Abacus; did you mean beads?'),
    ],
)
@pytest.mark.desktop
def test_what_the_checkout_lacks_is_a_warning_unless_no_task_is_left(tmp_path, check, fields, lack):
    odd = write_scienceboard_task(tmp_path / "tasks/A-01.json", id="odd", **fields)
    write_scienceboard_task(tmp_path / "tasks/A-02.json")
    assert check(odd.parent) == [f"task odd: will fail, as the checkout has no {lack}"]
    with pytest.raises(BadInput, match="task odd: the checkout has no"):
        check(odd)


@pytest.mark.desktop
def test_our_images_are_refused_for_its_applications(tmp_path, check):
    sci = tmp_path / "checkouts/scienceboard/sci"
    (sci / "Abacus").rename(sci / "Celestia")
    with pytest.raises(BadInput, match="the image base has none of ScienceBoard's applications"):
        check(write_scienceboard_task(tmp_path / "A-01.json", type="Celestia"))


@pytest.mark.parametrize(
    ("ending", "stop"),
    [
        (Ending(), ("DONE", [])),
        (Ending(stop_reason="max_steps"), ("TIMEOUT", [])),
        (Ending(gave_up=True), ("FAIL", [])),
        (Ending(answer=" Vigili del Fuoco\n"), ("ANS", ["Vigili", "del", "Fuoco"])),
        (Ending(answer="ANS raster"), ("ANS", ["raster"])),
    ],
)
def test_an_ending_is_told_as_upstreams_agent_would_have_stopped(ending, stop):
    assert stop_of(ending) == stop


def test_a_report_is_told_when_tasks_lose_their_own_step_limit(tmp_path, settings):
    [loaded] = load(write_scienceboard_task(tmp_path / "A-01.json"))

    def about_steps(**agent):
        told = ScienceBoardFormat().provenance([loaded.task], RunSpec(agent=agent), settings)
        return [line for line in told.deviations if "steps" in line]

    assert about_steps() == []
    assert len(about_steps(task_steps=False)) == len(about_steps(max_steps=4)) == 1
