"""Tasks in ScienceBoard's and MatToolBench's formats, on one real desktop."""

import pytest

from deskfarm import tasks
from deskfarm.core.errors import GraderFailed, GraderUnavailable, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.formats.mattoolbench import ocr
from tests.support.bundles import download, load, step
from tests.support.desktops import output_of, running
from tests.support.science import (
    sub_checks,
    write_checkouts,
    write_mattoolbench_task,
    write_scienceboard_task,
)

EASYOCR = """
class Reader:
    def __init__(self, languages, gpu):
        {start}

    def readtext(self, screenshot):
        return screenshot.read_text("latin-1")
"""


@pytest.fixture(scope="module")
def desktop():
    with running(width=800, height=600) as started:
        yield started


class Unreachable:
    """A desktop to whose ports no connection can be made."""

    def __init__(self, desktop):
        self._desktop = desktop

    def __getattr__(self, name):
        return getattr(self._desktop, name)

    def connect(self, port):
        raise ConnectionRefusedError


@pytest.fixture
def harness(tmp_path, desktop, blobs):
    settings = Settings(checkouts=write_checkouts(tmp_path), downloads=tmp_path)

    def make(write, on=desktop, judge=None, **fields):
        [loaded] = load(write(tmp_path / "a.json", **fields))
        with tasks.harness(loaded.task, on, blobs, settings, CancelToken(), judge=judge) as made:
            return made

    return make


def test_a_scienceboard_task_is_graded_by_its_lambda_on_the_applications_state(harness, desktop):
    attempt = harness(write_scienceboard_task)
    attempt.set_up()
    missed = attempt.grade(Ending())
    assert (missed.score, missed.output) == (0, "Missed: beads")
    output_of(desktop, "echo 7 > beads")
    assert attempt.grade(Ending()).score == 1


def test_a_scienceboard_lambda_runs_where_no_key_or_file_of_the_farm_is(harness, monkeypatch):
    monkeypatch.setenv("DESKFARM_TOKEN", "secret")
    looks = f"'DESKFARM_TOKEN' in os.environ, os.path.exists({__file__!r})"
    pred = f"lambda *_, os=__import__('os'): not print('Saw:', {looks})"
    attempt = harness(
        write_scienceboard_task, evaluate=[{"type": "beads", "value": 0, "pred": pred}]
    )
    attempt.set_up()
    assert attempt.grade(Ending()).output == "Saw: False False"


def test_a_scienceboard_download_comes_through_the_worker(harness, desktop, tmp_path):
    initialize = [{"func": "download", "url": "http://localhost/p.cif", "path": "/home/user/p.cif"}]
    with pytest.raises(SetupFailed, match=r"p\.cif is not in DESKFARM_DOWNLOADS"):
        harness(write_scienceboard_task, initialize=initialize).set_up()
    (tmp_path / "p.cif").write_bytes(b"\xff\0")
    harness(write_scienceboard_task, initialize=initialize).set_up()
    assert desktop.download("/home/user/p.cif") == b"\xff\0"


def test_a_guest_without_scienceboards_routes_fails_set_up_by_name_and_once(harness, desktop):
    initialize = [
        {"func": "execute", "command": "echo once >> tries", "shell": True},
        {"func": "opt"},
    ]
    with pytest.raises(SetupFailed, match="/opt answered 404"):
        harness(write_scienceboard_task, initialize=initialize).set_up()
    assert desktop.download("/home/user/tries") == b"once\n"


@pytest.mark.parametrize(
    ("write", "cause"),
    [(write_scienceboard_task, "/beads failed on port 8000"), (write_mattoolbench_task, "/file")],
)
def test_a_request_that_got_no_answer_is_no_zero(harness, desktop, write, cause):
    attempt = harness(write, on=Unreachable(desktop))
    with pytest.raises(SetupFailed, match="failed on port 5000"):
        attempt.set_up()
    with pytest.raises(GraderFailed, match=cause):
        attempt.grade(Ending())


def test_mattoolbenchs_sum_is_divided_by_the_number_of_sub_checks(harness, desktop):
    attempt = harness(write_mattoolbench_task)
    attempt.set_up()
    output_of(desktop, "touch output/b")
    half = attempt.grade(Ending())
    assert (half.score, half.checkpoints) == (0.5, {"1-file_exists": False, "2-file_exists": True})
    output_of(desktop, "touch output/a")
    assert attempt.grade(Ending()).score == 1
    given_up = attempt.grade(Ending(gave_up=True))
    assert (given_up.score, set(given_up.checkpoints.values())) == (0, {False})


def test_mattoolbench_finds_its_downloads_and_what_set_up_printed(harness, tmp_path):
    (tmp_path / "peaks.txt").write_text("3")
    config = [
        download("http://localhost/peaks.txt", "/home/user/peaks.txt"),
        step("execute", command=["cat", "peaks.txt"], stdout="before"),
    ]
    evaluator = {
        "func": "exact_match",
        "result": {"type": "cached_text", "path": "before"},
        "expected": {"type": "rule", "rules": {"expected": "3"}},
    }
    attempt = harness(write_mattoolbench_task, config=config, evaluator=evaluator)
    attempt.set_up()
    assert attempt.grade(Ending()).score == 1


def test_a_file_that_mattoolbench_cannot_open_fails_set_up(harness):
    with pytest.raises(SetupFailed, match="/setup/open_file answered 404"):
        harness(write_mattoolbench_task, config=[step("open", path="/absent.raw")]).set_up()


def test_a_judges_mark_is_a_score_only_within_its_range(harness, desktop):
    output_of(desktop, "echo -n plot > plot")
    result = {"type": "origin_aesthetic_score", "file_path": "/home/user/plot"}
    marks = iter(["0.8", "1.5"])
    attempt = harness(
        write_mattoolbench_task,
        judge=lambda messages: next(marks) if messages[0].parts == ["Rate this: plot"] else "0",
        evaluator={"func": "pass_through", "result": result},
    )
    assert attempt.grade(Ending()).score == 0.8
    with pytest.raises(GraderFailed, match=r"gave 1\.5, which is not between 0 and 1"):
        attempt.grade(Ending())


@pytest.fixture
def reading(harness, tmp_path, monkeypatch):
    """Makes a harness whose getter reads screenshots, with a fake EasyOCR."""
    monkeypatch.setattr(ocr, "is_installed", lambda environment: True)

    def make(start):
        (tmp_path / "easyocr.py").write_text(EASYOCR.format(start=start))
        evaluator = sub_checks({"type": "check_text_keyword", "keyword": "Build Crystal"})
        attempt = harness(write_mattoolbench_task, evaluator=evaluator)
        attempt._program.code["easyocr.py"] = tmp_path / "easyocr.py"
        return attempt

    return make


def test_mattoolbenchs_getters_read_every_screenshot_of_the_episode(reading, blobs):
    attempt, screens = reading("pass"), [blobs.put(s) for s in (b"", b"Build Crystal", b"Done")]
    assert attempt.grade(Ending(screenshots=screens)).score == 1
    assert attempt.grade(Ending(screenshots=screens[:1])).score == 0


def test_a_reader_that_cannot_start_is_no_zero(reading):
    with pytest.raises(GraderUnavailable, match="OSError: no weights"):
        reading("raise OSError('no weights')").grade(Ending())
