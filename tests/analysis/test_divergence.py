import io

import PIL.Image
import PIL.ImageDraw
import pytest

from deskfarm.analysis.divergence import of_command, of_files, of_screen
from deskfarm.core.actions import ActionRecord, Completed

CARET, TOOLTIP, PANEL = (100, 100, 101, 120), (300, 200, 480, 245), (0, 560, 800, 600)
DIALOG = (200, 200, 520, 340)


def screen(*boxes):
    image = PIL.Image.new("RGB", (800, 600), "white")
    for box in boxes:
        PIL.ImageDraw.Draw(image).rectangle(box, "#f0f0f0")
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def compared(command, was, now, exit_code=0):
    recorded = ActionRecord(name="bash", kind="cli", command=command, output=was, exit_code=0)
    return of_command(recorded, Completed(output=now, exit_code=exit_code))


@pytest.mark.parametrize(
    ("command", "was", "now"),
    [
        ("ls -l", "-rw-r--r-- 1 user 4 Jan  2 06:16 a", "-rw-r--r-- 1 user 4 Mar 13 17:01 a"),
        ("cat log", "2027-01-02T06:16:01.25 ok", "2027-03-13T17:01:59.5 ok"),
        ("find .", "a\nb\n", "b\na\n"),
        ("pytest", "3 passed in 0.12s", "3 passed in 1.05s"),
        ("python3 x.py", "<Sheet at 0x7f3a2c1d0>", "<Sheet at 0x7f99aa210>"),
        ("cd ~ && pgrep soffice", "41", "57"),
        ("sleep 9 & echo $!", "41", "57"),
    ],
)
def test_what_differs_in_any_two_plays_is_no_divergence(command, was, now):
    assert compared(command, was, now) is None


@pytest.mark.parametrize(
    ("command", "was", "now"),
    [
        ("echo $RANDOM", "41", "57"),
        ("ls -l", "-rw-r--r-- 1 user 4 Jan  2 06:16 a", "-rw-r--r-- 1 user 5 Jan  2 06:16 a"),
        ("ls", "a\nb\n", "a\n"),
        ("cut -d, -f2 due-date.csv", "2027-01-02", "2027-01-03"),
    ],
)
def test_other_output_is(command, was, now):
    assert compared(command, was, now).startswith("printed")


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("unzip -l a.xlsx", "{:>9}  2027-01-02 06:16   xl/charts/chart1.xml"),
        ("ls -l", "-rw-r--r-- 1 user user {:>5} Jan  2 06:16 sales 2025.xlsx"),
    ],
)
def test_a_saved_document_may_differ_in_size_but_not_in_name(command, line):
    assert compared(command, line.format(9998), line.format(10003)) is None
    renamed = line.format(9998).replace(".x", "2.x")
    assert compared(command, line.format(9998), renamed).startswith("printed")


def test_an_exit_code_counts_even_where_output_does_not():
    assert compared("pgrep soffice", "41", "", 1).startswith("exited with 1")


def test_a_file_may_be_missing_only_if_a_later_step_could_have_moved_it():
    assert of_files({"a": "1"}, {}, may_lack=True) is None
    assert of_files({"a": "1"}, {}, may_lack=False) == "~/a is missing"
    assert "other contents" in of_files({"a": "1"}, {"a": "2"}, may_lack=True)


def test_a_caret_a_tooltip_and_the_panel_may_differ_but_not_a_dialog():
    assert of_screen(screen(), screen(CARET, TOOLTIP, PANEL)) is None
    assert of_screen(screen(DIALOG), screen()).endswith("between (192, 192) and (528, 352)")


def test_a_record_may_show_a_dialog_a_step_late_but_a_replay_may_not_lack_one():
    blank, opened = screen(), screen(DIALOG)
    assert of_screen(blank, opened, lambda: (blank, opened)) is None
    assert of_screen(blank, opened, lambda: (blank, blank))
    assert of_screen(opened, blank, lambda: (blank, blank))
