"""OSWorld's own graders give 1 to solutions that a model wrote.

These tasks also scored 1 once, with model-written actions that are in no test. By mouse and
keyboard: 12086550, 2ad9387a, 3f49d2cc, 7b1e1ff9, d52d6308, ef9d12bd. From the shell: 13584542,
276cc624, 28cc3b7e, 3ce045a0, 937087b6, ec4e3f68. With a stand-in for its download: 8f080098.
"""

import json

import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending
from tests.support.bundles import harness_for, load
from tests.support.desktops import gui, output_of, running

CLEAR_ON_EXIT = "99146c54-4f37-4ab8-9327-5f3291665e1e"
FILL_BLANKS = "01b269ae-2111-4a07-81fd-3fcd711993b0"
PROCESSES = {
    "8ba5ae7a": "vlc",
    "9195653c": "vlc",
    "d06f0d4d": "vlc",
    "7b7617bd": "gimp",
    "030eeff7": "chrome",
    "e0df059f": None,
    "bedcedc4": None,
    "a4d98375": None,
    "57242fad": None,
}
"""Each task with a known answer, and the application that must be running when it starts."""


@pytest.mark.slow
@pytest.mark.parametrize("solved", [False, True], ids=["untouched", "solved"])
@pytest.mark.parametrize("prefix", PROCESSES)
def test_scores_zero_untouched_and_one_solved(osworld_data, blobs, settings, prefix, solved):
    answers = json.loads((osworld_data / "known-answers.json").read_bytes())
    [task_id] = [task_id for task_id in answers if task_id.startswith(prefix)]
    [loaded] = load(osworld_data / "offline.json", [task_id])
    spec = RunSpec(policy={"kind": "reference" if solved else "noop"})
    with (
        running(image="osworld") as desktop,
        harness_for(loaded, desktop, blobs, settings, spec=spec) as harness,
    ):
        harness.set_up()
        if PROCESSES[prefix]:
            assert output_of(desktop, f"pgrep {PROCESSES[prefix]}")
        for command in answers[task_id]["commands"] if solved else []:
            output_of(desktop, command)
        assert harness.grade(Ending()).score == solved


@pytest.mark.slow
def test_chromium_writes_no_content_setting_that_would_pass_for_the_agents(
    osworld_data, blobs, settings
):
    [loaded] = load(osworld_data / "offline.json", [CLEAR_ON_EXIT])
    with (
        running(image="osworld") as desktop,
        harness_for(loaded, desktop, blobs, settings) as harness,
    ):
        harness.set_up()
        assert harness.grade(Ending()).score == 0


@pytest.mark.slow
def test_a_sheet_left_unsaved_is_saved_by_postconfig_and_scores_one(osworld_data, blobs, tmp_path):
    [loaded] = load(osworld_data / "test_all.json", [FILL_BLANKS])
    folder = tmp_path / "libreoffice_calc" / loaded.task.id
    folder.mkdir(parents=True)
    with running(image="osworld") as desktop:
        for name, text in {"Blank": "to do", "Blank_gold": "done"}.items():
            make = f"w = openpyxl.Workbook(); w.active['A1'] = '{text}'; w.save('/tmp/a.xlsx')"
            output_of(desktop, f'python3 -c "import openpyxl; {make}"')
            local_copy = folder / f"Student_Level_Fill_{name}.xlsx"
            local_copy.write_bytes(desktop.download("/tmp/a.xlsx"))
        with harness_for(loaded, desktop, blobs, Settings(downloads=tmp_path)) as harness:
            harness.set_up()
            desktop.run(gui("pyautogui.write('done\\n')"))
            assert harness.grade(Ending()).score == 1
