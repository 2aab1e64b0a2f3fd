"""The confined process, with a benchmark whose code each test writes."""

import base64
import io
import socket
import textwrap
from contextlib import ExitStack
from dataclasses import replace

import pytest
from PIL import Image

from deskfarm.core.errors import (
    DesktopLost,
    GraderFailed,
    GraderUnavailable,
    Outage,
    Revoked,
    SetupFailed,
)
from deskfarm.core.task import Task
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks import isolation
from deskfarm.tasks.base import Bench, no_judge
from deskfarm.tasks.isolation import process as process_module

pytestmark = pytest.mark.desktop

PRELUDE = """
import os, socket
from deskfarm.tasks.isolation.inside import channel, importing, judge_client
"""


def refuse(port):
    raise ConnectionRefusedError


@pytest.fixture
def start(tmp_path, blobs, settings, monkeypatch):
    """Starts a process whose calls are the functions in `source`. It needs no desktop."""
    inside = tmp_path / "ours" / "deskfarm" / "tasks" / "isolation" / "inside"
    inside.parent.mkdir(parents=True)
    inside.symlink_to(isolation.confinement._INSIDE)
    monkeypatch.setattr(isolation.confinement, "_ROOT", tmp_path / "ours")
    monkeypatch.setattr(isolation.confinement, "_INSIDE", inside)

    def start(source, files=None, *, connect=refuse, cancel_token=None, judge=no_judge, **requests):
        text = f"{PRELUDE}{textwrap.dedent(source)}\nCALLS = globals()\n"
        (tmp_path / "ours" / "adapter.py").write_text(text)
        for name, content in {"bench/__init__.py": "", **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        code = {
            path.name: path for path in tmp_path.iterdir() if path.name in ("bench", "requests")
        }
        environment = isolation.grader_venv.require(settings)
        program = isolation.Program("The grader", ["adapter"], environment, code)
        task = Task(id="a", format="test", instruction="Do it.")
        bench = Bench(task, None, blobs, settings, cancel_token or CancelToken(), judge=judge)
        return stack.enter_context(isolation.Process(program, bench, requests, connect))

    with ExitStack() as stack:
        yield start


def test_it_keeps_its_state_between_calls_and_through_one_that_raises(start):
    process = start("""
        seen = []
        def note(word):
            print("noting", word)
            seen.append(word.upper())
            return seen
    """)
    assert process.call("note", {"word": "a"}) == ["A"]
    assert process.take_log() == "noting a"
    with pytest.raises(SetupFailed, match="The grader failed: AttributeError"):
        process.call("note", {"word": 1}, failure=SetupFailed)
    assert process.call("note", {"word": "b"}, returns=list[str]) == ["A", "B"]
    assert process.take_log() == "noting b"
    with pytest.raises(GraderFailed, match=r"gave \['A', 'B', 'C'\]"):
        process.call("note", {"word": "c"}, returns=float)


def test_it_is_given_files_and_answers_and_is_told_of_a_wrong_request(start):
    def fetch(size: int) -> bytes:
        return b"\n\xff" * size

    source = """
        def work():
            told = []
            for request, size in (("fetch", "many"), ("absent", 1)):
                try:
                    channel.request_worker(request, size=size)
                except ValueError as error:
                    told.append(str(error))
            fetched = channel.request_worker("fetch", size=10**6)
            return open("/tmp/a/b", "rb").read() == fetched, told
    """
    process = start(source, fetch=fetch)
    process.put("/tmp/a/b", fetch(10**6))
    same, [wrong, absent] = process.call("work")
    assert same
    assert wrong.startswith("size: Input should be a valid integer")
    assert absent == "the worker answers no request named absent"


def test_its_requests_are_capped(start, monkeypatch):
    monkeypatch.setattr(process_module, "MAX_REQUESTS", 3)
    asked = []
    process = start(
        "def work():\n while True: channel.request_worker('a')", a=lambda: asked.append(1)
    )
    with pytest.raises(GraderFailed, match="more than 3 requests"):
        process.call("work")
    assert len(asked) == 3


def test_a_thread_that_asks_between_calls_ends_it_with_that_cause(start):
    source = """
        import threading, time
        def later():
            while channel._in_a_call.is_set():
                time.sleep(0.01)
            channel.request_worker("web")
        def work(): threading.Thread(target=later).start()
    """
    process = start(source)
    process.call("work")
    process._process.wait(60)
    with pytest.raises(GraderUnavailable, match="the request web between two calls"):
        process.call("work")


ASKS = """
    judge_client.install()
    import openai
    def work(url):
        parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "Red?"}]
        try:
            reply = openai.OpenAI(api_key=os.environ["OPENAI_API_KEY"]).chat.completions.create(
                model="theirs", messages=[{"role": "user", "content": parts}]
            )
        except BaseException:
            return "swallowed"
        return reply.choices[0].message.content
"""


def red_jpeg():
    Image.new("RGB", (64, 64), "red").save(data := io.BytesIO(), "JPEG")
    return {"url": "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()}


def test_openais_client_reaches_the_judge(start, blobs):
    def judge(messages):
        image, text = messages[0].parts
        shown = Image.open(io.BytesIO(blobs.get(image.image)))
        return f"{text} {shown.format} {shown.getpixel((9, 9))[0] > 250}"

    process = start(ASKS, judge=judge)
    assert process.call("work", red_jpeg()) == "Red? PNG True"
    with pytest.raises(GraderFailed, match="a bad question for the judge"):
        process.call("work", {"url": "http://localhost/a.png"})


def test_a_judge_that_is_away_is_no_answer_even_if_the_grader_swallows_it(start):
    def judge(messages):
        raise Outage("the judge is away")

    with pytest.raises(Outage):
        start(ASKS, judge=judge).call("work", red_jpeg())


def test_an_absent_library_may_be_imported_but_calling_it_is_the_end(start):
    code = """
import not_installed
def grade():
    try:
        not_installed.Reader()
    except BaseException:
        return 0
"""
    source = "def load(): importing.import_upstream('bench.a')\n"
    source += "def work(): return importing.import_upstream('bench.a').grade()"
    process = start(source, {"bench/a.py": code})
    process.call("load")
    with pytest.raises(GraderUnavailable, match=r"not_installed\.Reader, which is not installed"):
        process.call("work")


def test_a_checkouts_bare_folder_comes_before_an_installed_package(start):
    source = "def work(): return importing.import_upstream('requests.api').WHOSE"
    assert start(source, {"requests/api.py": "WHOSE = 'theirs'"}).call("work") == "theirs"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("os._exit(7)", "ended with exit code 7"),
        ("channel._channel.sendall(b'[]\\n')", "sent nothing that could be read"),
    ],
)
def test_one_that_dies_or_babbles_fails_each_later_call_with_the_cause(start, body, cause):
    process = start(f"def work(): {body}")
    for _ in range(2):
        with pytest.raises(GraderFailed, match=cause) as caught:
            process.call("work")
        assert not isinstance(caught.value, GraderUnavailable)


def test_one_that_cannot_start_is_unavailable(start):
    with pytest.raises(GraderUnavailable, match="ZeroDivisionError"):
        start("1 / 0")


CONNECTS = """
    def work():
        socket.create_connection((channel.HOST, 5000)).recv(1)
        while True: pass
"""


def test_revoking_ends_a_call_that_hangs(start):
    cancel_token = CancelToken()
    process = start(
        CONNECTS,
        cancel_token=cancel_token,
        connect=lambda port: cancel_token.revoke() or refuse(port),
    )
    with pytest.raises(Revoked):
        process.call("work")


def test_a_lost_desktop_ends_the_call(start):
    def lose(port):
        raise DesktopLost("it is gone")

    with pytest.raises(DesktopLost):
        start(CONNECTS, connect=lose).call("work")


def test_a_call_that_hangs_runs_out_of_time(start, monkeypatch):
    process = start(CONNECTS)
    monkeypatch.setattr(process, "_program", replace(process._program, seconds=0.05))
    with pytest.raises(GraderFailed, match="did not end within"):
        process.call("work")


def test_a_set_up_that_hangs_fails_with_what_it_printed(start, monkeypatch):
    process = start(f"{textwrap.dedent(CONNECTS)}\ndef begin(): print('Copying.', flush=True)")
    process.call("begin")
    monkeypatch.setattr(process, "_program", replace(process._program, seconds=0.05))
    with pytest.raises(SetupFailed, match=r"did not end within 0.05 s\nCopying\."):
        process.call("work", failure=SetupFailed)


def test_it_reaches_its_ports_and_nothing_else_of_the_host(start, site, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    site.pages["/"] = b"hello"
    files = dict.fromkeys((".env", "bench/a/.env", "bench/.git/config"), "secret")
    source = """
        import sys, urllib.request
        def holds(path):
            try:
                return open(path).read() != ""
            except OSError:
                return False
        def work(paths, port):
            return urllib.request.urlopen("http://127.0.0.1:5000/").read().decode(), {
                "files": list(filter(holds, paths)),
                "key": "secret" in os.environ.values(),
                "writable": [p for p in (sys.prefix, "/upstream/bench") if os.access(p, os.W_OK)],
                "root": os.geteuid() == 0,
                "interfaces": [name for _, name in socket.if_nameindex() if name.startswith("e")],
                "reaches the host": socket.socket().connect_ex(("127.0.0.1", port)) == 0,
            }
    """
    process = start(source, files, connect=lambda _: socket.create_connection(site.server_address))
    paths = [__file__, "/etc/passwd", str(tmp_path / ".env"), *(f"/upstream/{f}" for f in files)]
    page, seen = process.call("work", {"paths": paths, "port": site.server_port})
    assert page == "hello"
    assert len(seen) == 6
    assert not any(seen.values()), seen
