"""The client for Windows, against a mock of its guest server. No test runs Windows itself."""

from pathlib import Path

import pytest

from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from tests.support.bundles import harness_for, load
from tests.support.desktops import bash, eventually, gui, pixels
from tests.support.farm import running_redis, write_task
from tests.support.machines import SMALL, attached, machine


@pytest.fixture(scope="module")
def sandbox():
    with machine("windows", **SMALL) as started:
        yield started


@pytest.fixture(scope="module")
def desktop(sandbox, tmp_path_factory):
    pool = {"hosts": {"a": sandbox.address}, "reset": ["true"], "platform": "windows", **SMALL}
    with running_redis() as redis:
        fields = {"home": tmp_path_factory.mktemp("home"), "redis_url": redis.url}
        with attached(Settings(**fields, lease_seconds=600, machines={"lab": pool})) as started:
            yield started


def python(desktop, code, **options):
    action = bash(f"python3 <<'END'\n{code}\nEND", **options)
    return desktop.run(action, screenshot=False).completed


def test_a_click_lands_where_the_grid_says_even_after_one_in_the_corner(desktop, sandbox):
    outcome = desktop.run(gui("pyautogui.moveTo(0, 0); pyautogui.click(500, 250)", grid=999))
    assert (outcome.completed.exit_code, outcome.completed.stderr) == (0, "")
    assert sandbox.execute("xdotool getmouselocation").output.startswith("x:320 y:120 ")
    assert (desktop.platform, pixels(outcome.screenshot).size) == ("windows", (640, 480))


def test_text_of_any_length_and_alphabet_goes_in_and_its_ends_come_out(desktop):
    text = "Жук" + "".join(f"{number**3:x}" for number in range(20_000)) + "été"
    done = python(desktop, f"print({text!r}, end='\\r\\n'); raise SystemExit(3)")
    assert done.exit_code == 3 and done.output.startswith("Жук") and done.output.endswith("été\n")
    assert f"[... {len(text.encode()) + 2 - limits.OUTPUT_BYTES} bytes cut ...]" in done.output


def test_any_other_command_goes_to_powershell_as_a_file_marked_utf_8(desktop):
    script = desktop.run(bash("Get-Item 'Жук'"), screenshot=False).completed.output
    assert script.startswith("\N{BYTE ORDER MARK}") and "Get-Item 'Жук'\n" in script


def test_the_time_limit_ends_a_command_but_not_what_an_earlier_one_left(desktop, sandbox):
    leave = "import subprocess; subprocess.Popen(['/bin/sleep', '7001'])"
    assert desktop.execute(["python3", "-c", leave]).exit_code == 0
    done = desktop.execute(["/bin/sleep", "7002"], timeout=0.1)
    assert done.timed_out and done.exit_code is None
    eventually(lambda: sandbox.execute("pgrep -f '^/bin/sleep 7002'").exit_code == 1)
    assert sandbox.execute("pgrep -f '^/bin/sleep 7001'").exit_code == 0
    assert desktop.execute(["no-such-program"]).exit_code == 127


def test_waiting_needs_no_program_of_unix(desktop, monkeypatch):
    ran, execute = [], desktop.execute
    monkeypatch.setattr(desktop, "execute", lambda *a, **k: ran.append(execute(*a, **k)))
    desktop.run(Action(name="wait", kind="control", time_limit=0.01), screenshot=False)
    assert [done.exit_code for done in ran] == [0]


@pytest.mark.slow
def test_a_bundle_fails_and_then_passes_and_leaves_no_script(desktop, sandbox, blobs, settings):
    setup = "open('made', 'w').write('by the set-up')"
    [loaded] = load(write_task(Path(settings.home, "task"), setup=setup, needs=["windows"]))
    with harness_for(loaded, desktop, blobs, settings) as harness:
        harness.set_up()
        assert desktop.download("made") == b"by the set-up" and desktop.download("none") is None
        assert harness.grade(Ending()).score == 0
        desktop.upload("~/done", b"")
        assert harness.grade(Ending()).score == 1
    assert sandbox.execute("find /tmp /home -name reward.py -o -name 'initial_*'").output == ""
