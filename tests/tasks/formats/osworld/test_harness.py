"""Upstream's real graders, on real desktops."""

import textwrap

import pytest

from deskfarm.core.errors import DesktopLost, GraderFailed, GraderUnavailable, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from deskfarm.tasks.isolation import confinement
from tests.support.bundles import download, harness_for, load, step, write_osworld_task
from tests.support.checkouts import write_checkout
from tests.support.desktops import eventually, output_of, running


def rule(**rules):
    return {"type": "rule", "rules": rules}


def vm_file(name):
    return {"type": "vm_file", "path": f"/home/user/{name}", "dest": name}


@pytest.fixture(scope="module")
def desktop():
    with running(image="osworld") as started:
        yield started


@pytest.fixture
def harness(tmp_path, desktop, blobs):
    def make(evaluator, on=desktop, checkouts=None, **fields):
        [loaded] = load(write_osworld_task(tmp_path / "a.json", evaluator, **fields))
        settings = Settings(downloads=tmp_path, checkouts=checkouts or {})
        with harness_for(loaded, on, blobs, settings) as made:
            return made

    return make


@pytest.fixture
def custom(tmp_path, harness):
    """Makes a harness whose metric has the given body, in a checkout of OSWorld."""

    def make(body, result=None, **options):
        metric = "def metric(result):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        checkouts = {"osworld": write_checkout(tmp_path / "checkout", metric)}
        return harness(
            {"func": "metric", "result": result or rule()}, checkouts=checkouts, **options
        )

    return make


def test_a_download_task_is_graded_against_its_local_files(harness, desktop, tmp_path):
    (tmp_path / "list.txt").write_text("b\na\n")
    (tmp_path / "gold.txt").write_text("a\nb\n")
    gold = {"type": "cloud_file", "path": "http://localhost/gold.txt", "dest": "gold.txt"}
    evaluator = {
        "postconfig": [step("execute", command=["wc", "-l", "list.txt"], stdout="wc.out")],
        "func": ["compare_text_file", "check_list"],
        "result": [vm_file("list.txt"), {"type": "cache_file", "path": "wc.out"}],
        "expected": [gold, rule(expect=["2 list"])],
    }
    attempt = harness(evaluator, config=[download("http://localhost/list.txt", "list.txt")])
    attempt.set_up()
    assert output_of(desktop, "find /home /tmp -name 'gold*'") == ""
    assert attempt.grade(Ending()).score == 0
    output_of(desktop, "sort -o list.txt list.txt")
    assert attempt.grade(Ending()).score == 1
    assert attempt.grade(Ending(gave_up=True)).score == 0


def test_a_harness_that_takes_over_grades_with_what_set_up_printed(harness):
    result = {"type": "cache_file", "path": "before.out"}
    evaluator = {"func": "check_list", "result": result, "expected": rule(expect=["early"])}
    config = [step("execute", command=["echo", "early"], stdout="before.out")]
    first, second = harness(evaluator, config=config), harness(evaluator, config=config)
    first.set_up()
    second.resume(first.suspend())
    assert second.grade(Ending()).score == 1


@pytest.mark.slow
def test_graders_drive_the_desktops_browser_even_in_a_container(harness, monkeypatch):
    monkeypatch.setattr(confinement, "_has_whole_proc", lambda: False)
    page = "http://localhost:8000/"
    config = [
        step("launch", command="python3 -m http.server 8000"),
        step("launch", command=["google-chrome", "--remote-debugging-port=1337"]),
        step("launch", command=["socat", "tcp-listen:9222,fork", "tcp:localhost:1337"]),
        step("chrome_open_tabs", urls_to_open=[page]),
    ]
    evaluator = {
        "func": "is_expected_tabs",
        "result": {"type": "open_tabs_info"},
        "expected": rule(type="url", urls=[page]),
    }
    with running(image="osworld") as desktop:
        attempt = harness(evaluator, on=desktop, config=config)
        attempt.set_up()
        assert attempt.grade(Ending()).score == 1


def test_a_missing_result_scores_zero(custom):
    assert custom("return result is not None", vm_file("absent")).grade(Ending()).score == 0


@pytest.mark.parametrize("gave_up", [True, False])
def test_an_infeasible_task_scores_one_only_for_giving_up(harness, gave_up):
    assert harness({"func": "infeasible"}).grade(Ending(gave_up=gave_up)).score == gave_up


@pytest.mark.parametrize(
    ("evaluator", "fault", "cause"),
    [
        ({"func": "compare_absent"}, GraderUnavailable, "compare_absent.*--checkout"),
        ({"func": "compare_image_text"}, GraderUnavailable, "easyocr"),
        (
            {"expected": {"type": "cloud_file", "path": "http://localhost/gold", "dest": "gold"}},
            SetupFailed,
            "http://localhost/gold is not in DESKFARM_DOWNLOADS",
        ),
    ],
)
def test_a_task_that_could_not_be_graded_is_not_played(harness, evaluator, fault, cause):
    with pytest.raises(fault, match=cause):
        harness({"func": "exact_match", "result": rule(), **evaluator}).set_up()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("easyocr.Reader(['en'])", "easyocr.Reader, which is not installed"),
        ("__import__('subprocess').run(['no-such'])", "runs no-such, which the worker lacks"),
        ("sync_playwright().start()", "Playwright did not start"),
    ],
)
def test_a_library_that_cannot_work_is_no_zero_even_if_upstream_swallows_it(custom, call, cause):
    body = f"""
        import easyocr, os
        from playwright.sync_api import sync_playwright
        os.environ["PLAYWRIGHT_NODEJS_PATH"] = "/bin/false"
        try:
            {call}
        except:
            return 0
    """
    with pytest.raises(GraderUnavailable, match=cause):
        custom(body).grade(Ending())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return {}['sheet']", "KeyError: 'sheet'"),
        ("return float('nan')", "gave nan"),
    ],
)
def test_a_metric_that_gives_no_score_fails_with_its_cause(custom, body, cause):
    with pytest.raises(GraderFailed, match=cause) as caught:
        custom(body).grade(Ending())
    assert not isinstance(caught.value, GraderUnavailable)


class Faltering:
    """A desktop to which something happens whenever the grader connects."""

    def __init__(self, desktop, mishap):
        self._desktop, self._mishap = desktop, mishap

    def __getattr__(self, name):
        return getattr(self._desktop, name)

    def connect(self, port):
        self._mishap()
        return self._desktop.connect(port)


def test_a_desktop_lost_during_grading_is_no_zero(custom):
    with running() as ungradable, pytest.raises(DesktopLost):
        custom("return 0", vm_file("a"), on=Faltering(ungradable, ungradable.close)).grade(Ending())


def test_a_dropped_connection_is_no_missing_file(custom, desktop):
    def drop():
        raise ConnectionResetError

    with pytest.raises(GraderFailed, match="/file failed"):
        custom("return 0", vm_file("a"), on=Faltering(desktop, drop)).grade(Ending())


@pytest.mark.slow
def test_graders_reach_vlcs_port(harness, desktop):
    make = "import wave; w = wave.open('tune.wav', 'w'); w.setparams((1, 1, 8000, 0, 'NONE', ''))"
    output_of(desktop, f'python3 -c "{make}; w.writeframes(bytes(80000)); w.close()"')
    evaluator = {
        "func": "is_vlc_playing",
        "result": {"type": "vlc_playing_info", "dest": "status.xml"},
        "expected": rule(type="file_name", file_name="tune.wav"),
    }
    attempt = harness(
        evaluator, config=[step("launch", command="vlc --no-audio --repeat tune.wav")]
    )
    attempt.set_up()
    eventually(lambda: "tune.wav" in desktop.execute("wmctrl -l").output)
    eventually(lambda: attempt.grade(Ending()).score == 1)
    desktop.execute("pkill -9 vlc")
