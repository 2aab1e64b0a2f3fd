"""What our LibreOffice saves, as OSWorld's own graders read it."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from tests.support import gold
from tests.support.bundles import harness_for, load
from tests.support.desktops import gui, output_of, running

pytestmark = pytest.mark.slow

DATA = os.environ.get("DESKFARM_TEST_DATA")
WITH_GOLD = [each[:8] for each in gold.with_gold(Path(DATA, "osworld"))] if DATA else ["no-data"]
LINE_CHART, SLIDE_TITLE = "3a7c8185", "b8adbc24"
SAVED_BY_OURS = "unzip -p {} docProps/app.xml | grep -c LibreOffice/7.4"


@pytest.fixture
def started(osworld_data, blobs):
    @contextmanager
    def start(path):
        settings, [loaded] = Settings(downloads=osworld_data / "files"), load(path)
        with (
            running(image="osworld") as desktop,
            harness_for(loaded, desktop, blobs, settings) as harness,
        ):
            harness.set_up()
            yield desktop, harness

    return start


@pytest.mark.parametrize("prefix", WITH_GOLD)
def test_a_gold_file_that_the_task_opens_and_saves_scores_one(
    osworld_data, started, tmp_path, prefix
):
    path = gold.write_gold_task(osworld_data, prefix, tmp_path)
    with started(path) as (desktop, harness):
        assert harness.grade(Ending()).score == 1
        result = load(path)[0].task.definition["evaluator"]["result"]
        if prefix in (LINE_CHART, SLIDE_TITLE, "a669ef01"):
            assert output_of(desktop, SAVED_BY_OURS.format(result["path"])) == "1\n"


def test_a_repaired_file_is_saved_again_with_no_question(osworld_data, started, tmp_path):
    with started(gold.write_gold_task(osworld_data, LINE_CHART, tmp_path)) as (desktop, harness):
        assert harness.grade(Ending()).score == 1
        desktop.run(gui("pyautogui.hotkey('ctrl', 'home'); pyautogui.write('Spoilt\\n')"))
        assert harness.grade(Ending()).score == 0


def test_runs_that_a_task_says_not_to_count_are_joined_only_if_alike(osworld_data, started):
    write = """python3 - <<'PY'
import pptx
from pptx.dml.color import RGBColor
deck = pptx.Presentation("Desktop/189_4.pptx")
title = deck.slides[1].shapes[0].text_frame.paragraphs[0]
title.clear()
for text, colour in (("On", "FF0000"), ("line Shopping", "{}")):
    run = title.add_run()
    run.text, run.font.color.rgb = text, RGBColor.from_string(colour)
    run.font.bold = False
deck.save("Desktop/189_4.pptx")
PY"""
    with started(gold.task_file(osworld_data, SLIDE_TITLE)) as (desktop, harness):
        output_of(desktop, "pkill -9 soffice")
        for colour, score in (("0000FF", 0), ("FF0000", 1)):
            output_of(desktop, write.format(colour))
            assert harness.grade(Ending()).score == score
