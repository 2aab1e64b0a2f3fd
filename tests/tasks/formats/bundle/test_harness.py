import itertools

import pytest

from deskfarm.core.errors import DesktopLost, GraderFailed, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from tests.support.bundles import download, harness_for, load, step, write_bundle
from tests.support.desktops import output_of, running

REWARD = """\
from pathlib import Path
from initial_setup import ANSWER
from checks import same

done = same(Path("/home/user/answer.txt"), ANSWER)
print("CHECKPOINT answered:", "PASS" if done else "FAIL")
print("REWARD:", float(done))
"""
CHECKS = "def same(path, text):\n    return path.exists() and path.read_text() == text\n"
SETUP = """\
ANSWER = "mot-de-passé"
if __name__ == "__main__":
    open("/home/user/answer.txt", "w").close()
"""


@pytest.fixture(scope="module")
def desktop():
    with running() as started:
        yield started


@pytest.fixture
def harness(tmp_path, desktop, blobs):
    """Makes the harness of a bundle, from `write_bundle`'s arguments."""
    numbers = itertools.count()

    def make(files=None, on=desktop, **fields):
        folder = write_bundle(tmp_path / f"tâche {next(numbers)}", files, **fields)
        [loaded] = load(folder)
        with harness_for(
            loaded, on, blobs, Settings(cache=tmp_path / "cache", allowed_hosts=["127.0.0.1"])
        ) as made:
            return made

    return make


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_the_agent_finds_no_answer_and_is_graded_on_its_work(
    tmp_path, harness, desktop, encoding, newline
):
    (tmp_path / "_shared").mkdir()
    (tmp_path / "_shared" / "checks.py").write_text(CHECKS)
    texts = {"reward.py": REWARD, "initial_setup.py": SETUP, "solutions/cli.yaml": "- bash: passé"}
    files = {name: text.replace("\n", newline).encode(encoding) for name, text in texts.items()}
    attempt = harness(
        files, checkpoints=["answered"], evaluator={"files": ["../_shared/checks.py"]}
    )
    attempt.set_up()
    search = "grep -rlsE -D skip 'passé|CHECKPOINT answered' /home /tmp /run /var/tmp || true"
    assert output_of(desktop, search) == ""
    untouched = attempt.grade(Ending())
    assert (untouched.score, untouched.checkpoints) == (0, {"answered": False})
    output_of(desktop, "printf mot-de-passé > answer.txt")
    solved = attempt.grade(Ending())
    assert (solved.score, solved.checkpoints) == (1, {"answered": True})


def test_a_grader_is_read_from_the_store_once(harness, blobs, monkeypatch):
    attempt, get, read = harness({"reward.py": "print('REWARD: 1')"}), blobs.get, []
    monkeypatch.setattr(blobs, "get", lambda digest: read.append(digest) or get(digest))
    attempt.set_up()
    assert attempt.grade(Ending()).score == 1
    assert list(map(get, read)).count(b"print('REWARD: 1')") == 1


def test_a_shell_script_from_windows_runs_by_its_own_name(harness, desktop):
    script = "\ufeff#!/bin/sh\r\nprintf made > made.txt\r\n"
    config = [step("execute", command="./initial_setup.sh")]
    harness({"initial_setup.sh": script}, config=config).set_up()
    assert desktop.download("made.txt") == b"made"
    assert desktop.download("initial_setup.sh") is None


def test_data_and_scripts_that_are_part_of_the_task_stay_as_they_are(harness, desktop):
    files = {"a.csv": "a\r\nb\r\n", "setup.py": "mend(", "serve.py": "pass"}
    config = [*(download(name, name) for name in files), step("execute", command="python serve.py")]
    harness(files, config=config, needs=["file:serve.py"]).set_up()
    assert {name: desktop.download(name).decode() for name in files} == files


@pytest.mark.parametrize(
    ("files", "config", "cause"),
    [
        ({"initial_setup.py": "import absent"}, [], "No module named 'absent'"),
        ({"initial_setup.sh": "echo no room >&2; exit 3"}, [], "exit code 3\nno room"),
        ({}, [step("execute", command=["python3", "-c", "1/0"])], "ZeroDivisionError"),
    ],
)
def test_a_set_up_that_crashes_fails_with_its_cause(harness, files, config, cause):
    with pytest.raises(SetupFailed, match=cause):
        harness(files, config=config).set_up()


def test_postconfig_runs_before_the_grader(harness):
    reward = "print('REWARD:', open('/home/user/saved').read())"
    postconfig = [step("execute", command="echo 0.5 > saved", shell=True)]
    attempt = harness({"reward.py": reward}, evaluator={"postconfig": postconfig})
    assert attempt.grade(Ending()).score == 0.5


def test_a_grader_that_crashes_fails_with_its_traceback(harness):
    with pytest.raises(GraderFailed, match="KeyError: 'Sheet1'"):
        harness({"reward.py": "print('REWARD: 1')\n{}['Sheet1']"}).grade(Ending())


def test_a_grader_on_the_web_is_fetched_before_the_agent_starts(harness, site):
    attempt = harness({"reward.py": None}, evaluator={"url": f"{site.url}/reward.py"})
    with pytest.raises(SetupFailed, match=f"{site.url}/reward.py"):
        attempt.set_up()
    site.pages["/reward.py"] = b"print('REWARD: 0.25')"
    attempt.set_up()
    site.pages.clear()
    assert attempt.grade(Ending()).score == 0.25


@pytest.mark.parametrize(
    ("infeasible", "reward", "gave_up", "score"),
    [
        (False, "print('REWARD: 1')", True, 0),
        (True, "print('REWARD: 1')", False, 0),
        (True, "print('REWARD: 0.5')", True, 0.5),
        (True, None, True, 1),
        (True, None, False, 0),
    ],
)
def test_giving_up_pays_only_on_an_infeasible_task(harness, infeasible, reward, gave_up, score):
    attempt = harness({"reward.py": reward}, infeasible=infeasible)
    assert attempt.grade(Ending(gave_up=gave_up)).score == score


def test_a_lost_desktop_is_not_blamed_on_the_task(harness):
    with running() as lost:
        attempt = harness({"initial_setup.py": ""}, on=lost)
    with pytest.raises(DesktopLost):
        attempt.set_up()
    with pytest.raises(DesktopLost):
        attempt.grade(Ending())
