import signal
from contextlib import contextmanager
from math import ceil

import pytest
from playwright.sync_api import expect

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.cli.main import main
from deskfarm.core.person import for_a_person
from deskfarm.core.spec import RunSpec
from tests.support.desktops import eventually
from tests.support.farm import processes_of, running_farm, write_task
from tests.support.viewer import StoredRun, open_tab, running_chromium, shell_step

SMALL = ("desktop.width=800", "desktop.height=600")
# A window over the whole screen, which writes down what reaches it.
LISTENER = """
from Xlib import X, display

server, log = display.Display(), open("/tmp/heard", "w", buffering=1)
events = X.ButtonPressMask | X.ButtonReleaseMask | X.KeyPressMask
root = server.screen().root
window = root.create_window(0, 0, 800, 600, 0, 0, override_redirect=True, event_mask=events)
window.map()
window.set_input_focus(X.RevertToNone, X.CurrentTime)
server.sync()
print("ready", flush=True)
while event := server.next_event():
    if event.type == X.KeyPress:
        if (symbol := server.keycode_to_keysym(event.detail, event.state & X.ShiftMask)) < 128:
            print("^" * bool(event.state & X.ControlMask) + chr(symbol), file=log)
    elif event.type == X.ButtonRelease:
        print(f"{event.detail}@{event.root_x},{event.root_y}", file=log)
"""
LISTEN = f"""
import subprocess
command = ["python3", "-c", {LISTENER!r}]
output = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
listener = subprocess.Popen(command, start_new_session=True, text=True, **output)
assert "ready\\n" in listener.stdout
"""


@contextmanager
def opened(command, *args):
    with (
        command.start("open", *args, "--no-browser") as process,
        running_chromium() as chromium,
        open_tab(chromium, viewport={"width": 1600, "height": 1100}) as tab,
    ):
        link = process.stdout.readline().strip()
        assert link, process.stderr.read()
        tab.goto(link)
        yield process, tab


def shell(tab, line):
    """What a command that is typed into the page prints."""
    tab.get_by_label("Shell command").fill(line)
    tab.keyboard.press("Enter")
    return tab.locator(".transcript li", has_text=line).locator(".output")


@pytest.mark.slow
def test_a_person_drives_a_task_s_desktop_with_mouse_keyboard_and_shell(command, tmp_path):
    task = write_task(tmp_path / "job", setup=LISTEN)
    with opened(command, task, *SMALL) as (process, tab):
        expect(tab.get_by_text("Make a file named done")).to_be_visible()
        screen = tab.get_by_role("application")
        expect(screen.locator("img")).to_have_js_property("naturalWidth", 800)
        box = screen.bounding_box()

        def at(x, y):
            """A whole pixel of the page, within that pixel of the desktop."""
            scale = box["width"] / 800
            return ceil(box["x"] + x * scale + 0.1), ceil(box["y"] + y * scale + 0.1)

        assert box["width"] > 900
        tab.mouse.click(*at(100, 200))
        tab.mouse.click(*at(700, 500), button="right")
        tab.keyboard.type('r"<')
        tab.keyboard.press("Control+a")
        tab.mouse.down(button="middle")
        tab.mouse.move(*at(300, 400))
        tab.mouse.up(button="middle")
        tab.mouse.wheel(0, 100)
        expect(tab.locator(".transcript")).to_contain_text("scroll(-1, 300, 400)")
        heard = shell(tab, "until grep -q 5@ /tmp/heard; do sleep 0.1; done; cat /tmp/heard")
        expect(heard).to_have_text('1@100,200 3@700,500 r " < ^a 2@300,400 5@300,400')

        expect(shell(tab, "touch ~/done; echo '<b>made'")).to_have_text("<b>made")
        tab.get_by_role("button", name="Grade and end").click()
        expect(tab.locator(".headline .badge")).to_have_text("Score 1.00")
        assert process.stdout.readline() == "It scored 1.00.\n"
        tab.get_by_role("link", name="Its record").click()
        expect(tab.locator(".headline .badge")).to_have_text("Succeeded")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    eventually(lambda: not processes_of(command.home))


@pytest.mark.slow
def test_an_episode_is_replayed_up_to_a_step_on_a_shared_farm(command, farm, tmp_path):
    corner = gui_command("pyautogui.moveTo(999, 0)")
    steps = ["mkdir ~/trail", "touch ~/trail/refused", corner, "rm -r ~/trail"]
    spec = {
        "name": "past",
        "tasks": {"path": write_task(tmp_path / "job", solution=steps)},
        "desktop": {"width": 800, "height": 600},
        "rules": [{"decision": "deny", "command": "touch *"}],
    }
    farm.start_worker()
    list(farm.client("alice").submit(spec).results())
    command.variables = farm.environment("bobby")
    with opened(command, "job", "--run", "past", "--step", 3) as (process, tab):
        seen = shell(tab, "ls -d ~/trail ~/trail/*; xdotool getmouselocation | cut -d' ' -f1,2")
        expect(seen).to_have_text("/home/user/trail x:799 y:0")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        expect(tab.locator(".headline .badge")).to_have_text("Given back")


@pytest.mark.desktop
def test_ctrl_c_tells_the_page_that_the_desktop_was_given_back(command, tmp_path):
    with opened(command, write_task(tmp_path / "job")) as (process, tab):
        expect(tab.locator(".headline .badge")).to_have_text("Live")
        process.send_signal(signal.SIGINT)
        expect(tab.locator(".headline .badge")).to_have_text("Given back")
        assert process.wait(60) == 0
        assert process.stderr.read().endswith("The desktop was given back.\n")
        expect(tab.get_by_role("alert").first).to_contain_text("has stopped")
        expect(tab.locator(".headline .badge")).to_have_text("Given back")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["calc-raise-price"], "did you mean calc-raise-prices"),
        (["calc-raise-prices", "--step", "1"], "add --run RUN"),
        (["chart", "--run", "past", "--step", "2"], "--step 2: give 0 to 1"),
        (["chart.1", "--run", "past"], "has no trajectory"),
        (["chrat.0", "--run", "past"], "did you mean chart.0"),
        (["chart", "samples=2", "--run", "past"], "takes its settings from the run"),
    ],
)
def test_what_cannot_be_opened_is_named_and_starts_nothing(past, args, message, capsys):
    assert main(["open", *args]) == 2
    assert message in capsys.readouterr().err
    assert [run.name for run in past.client().runs()] == ["past"]


@pytest.mark.parametrize(("stored", "used"), [("environment-0a1b2c3d", None), ("lab", "lab")])
def test_a_replay_drops_a_judges_credential_that_went_with_its_farm(stored, used):
    spec = RunSpec(judge={"url": "http://judge.test/v1", "model": "j", "credential": stored})
    assert for_a_person(spec).judge.credential == used


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    with (
        running_farm(tmp_path_factory.mktemp("farm")) as farm,
        pytest.MonkeyPatch.context() as patch,
    ):
        StoredRun(farm.store, "past", {"chart": "calc"}, samples=2).attempt(
            "chart.0", [shell_step("Look.", "ls")]
        )
        for name, value in farm.environment().items():
            patch.setenv(name, value)
        patch.setattr(signal, "signal", lambda *_: None)
        yield farm
