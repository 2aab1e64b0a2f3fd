"""The kernel and a repository's tools, on a real desktop."""

import json

import pytest

from deskfarm.core import limits
from deskfarm.core.actions import Action, ToolUse
from deskfarm.core.errors import InterfaceBroken
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from deskfarm.workers.episode.kernel import messaging, session
from tests.support.desktops import pixels, running
from tests.support.kernel import equipped
from tests.support.model import Say

TOOLS = b"""
import json, os, time, urllib.request

def fine(): return other()
def other(): return 1
def raises(): raise KeyError
def complains(): return {"error": "no"}
def dies(): os._exit(1)

def point(x, y):
    import pyautogui
    pyautogui.moveTo(x, y)

async def point_later(x, y): point(x, y)
async def raises_later(): raise KeyError

def hold(began, go):
    began.set()
    go.wait(60)

def point_after(release, x, y):
    release()
    point(x, y)

def ask(text):
    body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""
FILES = {"helpers/kit.py": TOOLS}
IMPORT = "from shadow_interface.helpers import kit\n"


def echo(request):
    """The model repeats the question, after as many seconds as that says."""
    return Say(request.text, delay=float(request.text))


@pytest.fixture(scope="module")
def desktop():
    with running(width=800, height=600) as started:
        yield started


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return Blobs(FolderStore(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="module")
def kernel(desktop, stored):
    with equipped(desktop, stored, FILES, echo) as ready:
        yield ready


def test_cells_share_their_names_and_echo_their_last_value(kernel):
    kernel.cell("import os\ndef double(n):\n    return 2 * n\nos.chdir('/tmp')")
    worked = kernel.cell("print('é'); os.system('echo shell')\n[double(2), os.getcwd()]")
    assert (worked.output, worked.exit_code, worked.notice) == ("é\nshell\n[4, '/tmp']\n", 0, None)
    worked = kernel.cell("%%bash\npwd; echo no >&2; exit 3")
    assert (worked.output, worked.stderr, worked.exit_code) == ("/tmp\n", "no\n", 3)


def test_an_error_shows_the_cell_s_lines_and_no_way_out_of_a_cell_ends_the_kernel(kernel):
    worked = kernel.cell("kept = 1\n{}['key']")
    assert worked.exit_code == 1
    assert "line 2" in worked.stderr
    assert "{}['key']" in worked.stderr
    assert "deskfarm" not in worked.stderr
    assert kernel.cell("import sys; sys.stdout.close(); sys.exit(4)").exit_code == 4
    assert "EOFError" in kernel.cell("input()").stderr
    assert kernel.value("kept") == 1


def test_output_is_bounded(kernel):
    worked = kernel.cell("print('start', 'x' * 5_000_000, 'end')")
    assert len(worked.output) < limits.OUTPUT_BYTES + 100
    assert (worked.output[:5], worked.output[-4:]) == ("start", "end\n")


def test_a_time_out_ends_what_the_cell_began_and_keeps_the_rest(kernel):
    kernel.cell("import os, subprocess\nearlier = subprocess.Popen(['sleep', '1001'])\nwent_on = 0")
    worked = kernel.cell("os.system('sleep 1002')\nwent_on = 1", seconds=0.5)
    assert (worked.timed_out, worked.exit_code) == (True, None)
    assert "kept its variables" in worked.notice
    state = "[earlier.poll(), went_on, subprocess.call(['pgrep', '-fx', 'sleep 1002'])]"
    assert kernel.value(state) == [None, 0, 1]


def test_a_crash_is_told_and_the_next_cell_gets_a_new_kernel(kernel):
    worked = kernel.cell("import ctypes\nlost = 1\nprint('before')\nctypes.string_at(0)")
    assert (worked.output, worked.exit_code) == ("before\n", 139)
    assert "restarted" in worked.notice
    worked = kernel.cell("'lost' in dir()")
    assert (worked.output, worked.notice) == ("False\n", None)


@pytest.mark.slow
def test_a_cell_that_cannot_be_interrupted_costs_the_kernel_its_life(kernel):
    kernel.cell("import signal, time\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])")
    worked = kernel.cell("time.sleep(1000)", seconds=0.1)
    assert worked.timed_out
    assert "restarted" in worked.notice
    assert kernel.value("1 + 1") == 2


def test_a_cell_runs_once_even_if_it_kills_and_deletes_all_that_runs_it(kernel):
    wreck = "echo ran >> ~/ran; rm -r /dev/shm/.deskfarm-kernel; pkill -9 -f 'deskfarm_runtim[e]'"
    assert "not run again" in kernel.cell(f"%%bash\n{wreck}").notice
    worked = kernel.cell("open('/home/user/ran').read()")
    assert worked.output.split() == ["ran"]
    assert "ran in a new one" in worked.notice


def test_a_result_is_fetched_again_if_only_the_client_dies(kernel):
    worked = kernel.bash("pkill -9 -f 'kernel/clien[t]'; echo ran >> ~/once; cat ~/once")
    assert (worked.output, worked.exit_code, worked.notice) == ("ran\n", 0, None)


def test_a_job_may_outlast_one_message(kernel, monkeypatch):
    monkeypatch.setattr(messaging, "WAIT_SECONDS", 0.05)
    assert kernel.bash("sleep 0.5; echo late").output == "late\n"


def test_a_job_that_the_worker_gives_up_on_does_not_hold_up_the_next(kernel, monkeypatch):
    kernel.cell("import time")
    with monkeypatch.context() as patch:
        patch.setattr(messaging, "WAIT_SECONDS", 0.05)
        patch.setattr(session, "_SPARE_MESSAGES", -1_000_000)
        assert "result is lost" in kernel.cell("time.sleep(1000)").notice
    assert "ran in a new one" in kernel.cell("1").notice


def test_a_cell_is_shown_files_as_they_were_and_then_the_screen(kernel, stored):
    worked = kernel.cell(
        "from PIL import Image\n"
        "for colour in ('red', 'blue'):\n"
        "    Image.new('RGB', (90, 70), colour).save('/tmp/a.png')\n"
        "    await attach_image('/tmp/a.png')\n"
        "attach_image('/etc/hosts')\n"
        "screenshot()"
    )
    red, blue, screen = (pixels(stored.get(digest)) for digest in worked.images)
    assert (red.getpixel((0, 0)), blue.getpixel((0, 0))) == ((255, 0, 0), (0, 0, 255))
    assert screen.size == (800, 600)
    assert worked.notice.startswith("Image 3 is not shown")


def test_the_agent_s_own_calls_are_counted_in_any_python_however_they_end(kernel):
    worked = kernel.cell(
        f"{IMPORT}import os\nkit.fine(); kit.fine(); kit.complains()\n"
        "os.system('cd /; python3 -m shadow_interface call kit.dies')\n"
        "kit.raises()"
    )
    failed = dict.fromkeys(("kit.complains", "kit.dies", "kit.raises"), ToolUse(calls=1, errors=1))
    assert worked.tools == {"kit.fine": ToolUse(calls=2), **failed}
    worked = kernel.bash("python3 -m shadow_interface call kit.fine")
    assert (worked.output, worked.tools) == ("1\n", {"kit.fine": ToolUse(calls=1)})


def test_the_agent_s_pyautogui_is_on_the_grid_and_a_tool_s_takes_pixels(kernel, desktop):
    def pointer_after(code):
        assert kernel.cell(code).exit_code == 0
        return json.loads(desktop.call("/cursor_position", {}).body)

    assert pointer_after(f"{IMPORT}kit.point(500, 500)") == [500, 500]
    assert pointer_after("import pyautogui\npyautogui.moveTo(500, 500)") == [400, 300]

    assert pointer_after("await kit.point_later(450, 450)") == [450, 450]
    outlasting_another = (
        "from threading import Event, Thread\n"
        "began, go = Event(), Event()\n"
        "other = Thread(target=kit.hold, args=(began, go))\n"
        "other.start(); began.wait(60)\n"
        "kit.point_after(lambda: (go.set(), other.join()), 550, 550)"
    )
    assert pointer_after(outlasting_another) == [550, 550]
    assert pointer_after("pyautogui.moveTo(500, 500)") == [400, 300]


def test_an_awaited_tool_that_raises_is_an_error(kernel):
    worked = kernel.cell(f"{IMPORT}await kit.raises_later()")
    assert worked.tools == {"kit.raises_later": ToolUse(calls=1, errors=1)}


def test_model_requests_from_many_threads_each_get_their_own_answer(kernel):
    code = f"{IMPORT}from concurrent.futures import ThreadPoolExecutor as Pool\n"
    questions = ["0", "0.0", "0.00"]
    assert kernel.value(f"{code}list(Pool().map(kit.ask, {questions}))") == questions


@pytest.mark.slow
def test_the_clock_stops_while_the_model_answers(kernel):
    kernel.cell(IMPORT)
    action = Action(name="python", kind="cli", command="kit.ask('6')", time_limit=5)
    outcome = kernel.session.run(action, screenshot=False)
    assert (outcome.completed.output, outcome.completed.timed_out) == ("6\n", False)
    assert outcome.waited >= 6


def test_the_model_proxy_wants_the_desktop_s_own_token(kernel):
    worked = kernel.bash('curl -s -d "{}" "$OPENAI_BASE_URL/chat/completions"')
    assert "bearer token" in json.loads(worked.output)["error"]["message"]


def test_scrot_has_a_substitute(kernel):
    assert "800 x 600" in kernel.bash("scrot /tmp/s.png && file /tmp/s.png").output


def test_a_setup_script_that_never_ends_is_the_repository_s_fault(desktop, stored, monkeypatch):
    monkeypatch.setattr(limits, "INTERFACE_SETUP_SECONDS", 0.2)
    files = FILES | {"setup.sh": b"sleep 1000"}
    with pytest.raises(InterfaceBroken, match=r"ran past 0\.2 s"), equipped(desktop, stored, files):
        pass
