"""Every tool of the example in examples/interfaces/toolbox, on a real desktop."""

import io
import json
import re
from pathlib import Path

import docx
import openpyxl
import pytest

from deskfarm.core import interfaces
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from tests.support.desktops import eventually, pixels, running
from tests.support.kernel import equipped

ROOT = Path(__file__).parents[2]
TOOLBOX = ROOT / "examples/interfaces/toolbox"
LONG = 180

SITE = b"""
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_in = self.headers.get("Cookie") == "user=ada"
        self.send_response(200 if is_in or self.path == "/login" else 401)
        if self.path == "/login":
            self.send_header("Set-Cookie", "user=ada; HttpOnly")
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        said = self.command, self.headers["Content-Type"], self.headers["X-Token"], sent
        self.wfile.write(("<title>Signed in</title>|%s|%s|%s|%s" % said).encode())

    do_POST = do_PUT = do_GET

server = ThreadingHTTPServer(("127.0.0.1", 8000), Site)
print("listening")
server.serve_forever()
"""


@pytest.fixture(scope="module")
def desktop():
    with running(width=1000, height=700) as started:
        yield started


@pytest.fixture(scope="module")
def bench(desktop, tmp_path_factory):
    blobs = Blobs(FolderStore(tmp_path_factory.mktemp("store")))
    with equipped(desktop, blobs, interfaces.read_folder(TOOLBOX)) as ready:
        modules = "batch, calc, jobs, reading, review, site"
        ready.value(f"from shadow_interface.helpers import {modules}\nTrue")
        yield ready


def eventually_evaluate(bench, expression):
    """Its value, with the time that LibreOffice needs to start on a crowded machine."""
    worked = bench.cell(f"found = {expression}", seconds=LONG)
    assert worked.exit_code == 0, worked.stderr
    return bench.value("found")


def show(bench, command, title):
    job = bench.value(f"jobs.start({command!r})")
    eventually_evaluate(bench, f"batch.perform([['window', {title!r}, {LONG}]])")
    return job


def put(desktop, path, document):
    document.save(saved := io.BytesIO())
    desktop.upload(path, saved.getvalue())


def test_the_manual_lists_each_tool_and_no_file_clashes_with_the_seeds(bench):
    listed = json.loads(bench.bash("python3 -m shadow_interface capabilities --json").output)
    manual = (ROOT / "docs/guides/code-agent.md").read_text()
    section = manual.partition("### The example toolbox")[2]
    assert sorted(re.findall(r"`(\w+\.\w+)`", section)) == sorted(listed)
    assert interfaces.read_folder(TOOLBOX).keys() & interfaces.seed().keys() == {"setup.sh"}


def test_a_batch_clicks_in_pixels_types_exactly_and_waits_for_windows(bench, desktop):
    desktop.upload("note.txt", b"old" * 40)
    job = show(bench, "mousepad note.txt", "note.txt")
    box = bench.bash("xdotool getactivewindow getwindowgeometry --shell").output
    x, y = (int(re.search(rf"^{axis}=(\d+)", box, re.MULTILINE)[1]) + 90 for axis in "XY")
    actions = [["double_click", x, y], ["click", x, y + 9], ["keys", "ctrl+a"], ["type", "Zoë <3"]]
    actions += [["window", "*"], ["keys", "ctrl+s"]]
    # From the hybrid agent's shell, where pyautogui is on a grid.
    done = bench.bash(f"python3 -m shadow_interface call batch.perform '{json.dumps(actions)}'")
    assert json.loads(done.output)["done"] == 6
    eventually(lambda: desktop.download("note.txt").decode().strip() == "Zoë <3")
    assert bench.bash("xdotool getmouselocation").output.startswith(f"x:{x} y:{y + 9} ")

    refused = bench.cell("batch.perform([['type', 'lost'], ['keys', 'ctrl+nope']])").stderr
    assert "nothing was done. Action 2" in refused
    stopped = bench.cell("batch.perform([['window', 'Print', 0], ['type', 'lost']])").stderr
    assert "stopped at action 1 of 2" in stopped
    bench.value("batch.perform([['type', '!'], ['keys', 'ctrl+s']])")
    eventually(lambda: desktop.download("note.txt").decode().strip() == "Zoë <3!")
    bench.value(f"jobs.stop({job!r})")


def test_a_job_is_watched_across_turns_and_each_line_is_shown_once(bench):
    job = bench.value("jobs.start('mkfifo go; echo half; cat go; echo oops >&2; exit 3')")
    assert bench.value(f"jobs.watch({job!r}, until='^half')") == {
        "state": "running",
        "exit_code": None,
        "matched": True,
        "output": "half\n",
    }
    waited = bench.value(f"jobs.watch({job!r}, until='half', seconds=0)")
    assert (waited["state"], waited["matched"], waited["output"]) == ("running", False, "")
    ended = bench.bash(f"echo rest > go; python3 -m shadow_interface call jobs.watch {job}").output
    assert json.loads(ended) == {
        "state": "ended",
        "exit_code": 3,
        "matched": False,
        "output": "rest\noops\n",
    }
    assert "there is no job 'other'" in bench.cell("jobs.watch('other')").stderr


def test_stopping_a_job_stops_what_it_started(bench):
    job = bench.value("jobs.start('sleep 987 & echo begun; wait')")
    bench.value(f"jobs.watch({job!r}, until='begun')")
    eventually(lambda: bench.bash("pgrep -fx 'sleep 987'").exit_code == 0)
    assert bench.value(f"jobs.stop({job!r})")["state"] == "killed"
    eventually(lambda: bench.bash("pgrep -fx 'sleep 987'").exit_code == 1)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_block_lands_in_the_live_calc_and_the_review_finds_what_is_wrong(bench, desktop):
    assert "no workbook is open" in bench.cell("calc.read_block('A1')").stderr
    book = openpyxl.Workbook()
    for row in [["Pens", 2, "=B1*2"], ["Ink", 3, "=B2*2"], ["Tape", 4, "=B3*2"]]:
        book.active.append(row)
    book.create_sheet("Sum")["B2"] = "=SUM(Sheet!B1:B3)"
    put(desktop, "my book.xlsx", book)
    job = show(bench, "soffice 'my book.xlsx'", "LibreOffice Calc")

    def write(*arguments):
        changes = eventually_evaluate(bench, f"calc.write_block(*{arguments!r})")["cells"]
        return {change["cell"]: (change["before"], change["after"]) for change in changes}

    assert write("A1", [["Pens", 5], [None, 3]]) == {
        "Sheet.B1": (2, 5),
        "Sheet.C1": (4, 10),
        "Sheet.A2": ("Ink", None),
        "Sum.B2": (9, 12),
    }
    assert write("D1", [["=IF(B2>9,1,0)", "007"]], "Sum") == {
        "Sum.D1": (None, 1),
        "Sum.E1": (None, "007"),
    }
    bench.value("batch.perform([['keys', 'ctrl+z']])")
    eventually(lambda: bench.value("calc.read_block('D1:E1', 'Sum')") == [[None, None]])
    assert "must have one length" in bench.cell("calc.write_block('A1', [[1], [1, 2]])").stderr
    assert "no sheet 'Nope'" in bench.cell("calc.read_block('A1', 'Nope')").stderr

    assert write("B2", [["3", 6], [4, "=1/0"]], "Sheet")["Sheet.C3"] == (8, "#DIV/0!")
    review = "review.check_workbook('~/my book.xlsx')"
    assert eventually_evaluate(bench, review) == ["Calc has changes that are not saved"]
    bench.value("calc.save()")
    assert eventually_evaluate(bench, review) == [
        "Sheet.B2 has the number 3 as text",
        "Sheet.C2 is a constant between formulas",
        "Sheet.C3 gives #DIV/0!",
    ]
    assert len(bench.bash("wmctrl -l | grep LibreOffice").output.splitlines()) == 1
    bench.value(f"jobs.stop({job!r})")


@pytest.mark.slow
def test_a_document_is_read_and_rendered_page_by_page_with_no_window(bench, desktop):
    letter = docx.Document()
    letter.add_paragraph("Dear Zoë")
    letter.add_page_break()
    letter.add_paragraph().add_run("Red").font.color.rgb = docx.shared.RGBColor(255, 0, 0)
    put(desktop, "letter.docx", letter)
    texts = eventually_evaluate(bench, "reading.text('~/letter.docx')")
    assert [text.strip() for text in texts] == ["Dear Zoë", "Red"]

    def has_red(path):
        colours = pixels(desktop.download(path)).getcolors(1 << 24)
        return any(red > green + 100 for _, (red, green, _) in colours)

    assert list(map(has_red, bench.value("reading.pages('letter.docx')"))) == [False, True]
    bench.bash("cp /tmp/toolbox-converted/*.pdf letter.pdf")
    assert list(map(has_red, bench.value("reading.pages('letter.pdf', first=2)"))) == [True]
    assert "No such file" in bench.cell("reading.text('absent.docx')").stderr


@pytest.mark.slow
def test_a_site_is_called_with_the_cookies_of_its_tab(bench, desktop):
    me = "http://localhost:8000/me"
    assert "--remote-debugging-port=9222" in bench.cell(f"site.request({me!r})").stderr
    desktop.upload("site_of_test.py", SITE)
    server = bench.value("jobs.start('python3 site_of_test.py')")
    assert bench.value(f"jobs.watch({server!r}, 'listening')")["matched"]
    login = "google-chrome --remote-debugging-port=9222 http://localhost:8000/login"
    browser = show(bench, login, "Signed in")

    def heard(call):
        reply = bench.value(f"site.request({call})")
        assert reply["status"] == 200
        return reply["body"].split("|")[1:]

    assert bench.bash(f"curl -so /dev/null -w '%{{http_code}}' {me}").output == "401"
    assert heard(repr(me)) == ["GET", "None", "None", ""]
    assert heard("'/me', 'POST', form={'a': 'b c'}, headers={'X-Token': 't'}") == [
        "POST",
        "application/x-www-form-urlencoded",
        "t",
        "a=b+c",
    ]
    assert heard("'/me', 'PUT', payload=[1]") == ["PUT", "application/json", "None", "[1]"]
    assert (
        bench.value("site.request('/me', 'PUT', payload='z' * 300_000)['body'].count('z')")
        == 300_000
    )
    assert (
        "no tab shows localhost:8001" in bench.cell("site.request('http://localhost:8001/')").stderr
    )
    bench.value(f"jobs.stop({server!r})")
    assert "could not fetch" in bench.cell(f"site.request({me!r})").stderr
    bench.value(f"jobs.stop({browser!r})")
