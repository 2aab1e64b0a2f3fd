"""Tasks that need a Google account or a proxy, on a real desktop, against fakes of both."""

import base64
import json
import socket
from contextlib import ExitStack

import pytest

from deskfarm import tasks
from deskfarm.core.errors import GraderUnavailable, Outage, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.setup import browser
from tests.support.bundles import load, step, write_osworld_task
from tests.support.desktops import eventually, output_of, running
from tests.support.google import ACCOUNT, serving_google
from tests.support.machines import SMALL

INFEASIBLE = {"func": "infeasible"}
CHROME = [
    step("launch", command=["google-chrome", "--remote-debugging-port=1337"]),
    step("launch", command=["socat", "tcp-listen:9222,fork", "tcp:localhost:1337"]),
]
FETCH = "http_proxy=http://127.0.0.1:18888 curl -s http://site.invalid/"
SIGN_IN_PAGE = """<meta charset=utf-8><body><script>
const ask = (type, id, then) => setTimeout(() => {
    document.body.innerHTML = `<input type=${type}><p id=${id}><b><button>Next</button>`;
    document.querySelector("button").onclick = () => then(document.querySelector("input").value);
}, 300);
ask("email", "identifierNext", (email) => ask("password", "passwordNext", (password) => {
    if (password === PASSWORD) location = "/drive/my-drive?" + email;
}));
</script>""".replace("PASSWORD", json.dumps(ACCOUNT["password"]))
SERVE = """
from http.server import *
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/drive/my-drive" else 200)
        self.send_header("Location", "/sign-in")
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(open("page", "rb").read() if self.path == "/sign-in" else b"Drive")
ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


@pytest.fixture(scope="module")
def desktop():
    with running(image="osworld", **SMALL) as started:
        yield started


@pytest.fixture
def harness(tmp_path, desktop, blobs):
    def make(accounts, evaluator=INFEASIBLE, **fields):
        (tmp_path / "accounts").write_text(json.dumps(accounts))
        settings = Settings(downloads=tmp_path, accounts=tmp_path / "accounts")
        [loaded] = load(write_osworld_task(tmp_path / "a.json", evaluator, **fields))
        spec = RunSpec(desktop={"network": True})
        made = tasks.harness(loaded.task, desktop, blobs, settings, CancelToken(), spec=spec)
        return stack.enter_context(made)

    with ExitStack() as stack:
        yield make
    desktop.execute("pkill -9 -f '18887|chrom|socat|8000'")
    eventually(lambda: not desktop.execute("ss -Hltn").output)


def test_a_task_is_set_up_in_drive_and_graded_by_what_is_there(harness, monkeypatch, tmp_path):
    (tmp_path / "gold").write_text("minutes")
    arguments = [{"query": "title = 'notes'"}, {"path": ["meetings"]}]
    config = [step("googledrive", operation=["delete", "mkdirs"], args=arguments)]
    evaluator = {
        "func": "compare_text_file",
        "result": {"type": "googledrive_file", "path": ["meetings", "notes"], "dest": "notes"},
        "expected": {"type": "cloud_file", "path": "http://localhost/gold", "dest": "gold"},
    }
    with serving_google(monkeypatch) as google:
        folder = google.add("meetings")
        google.add("notes", folder, b"minutes")
        attempt = harness({"google": ACCOUNT}, evaluator, config=config)
        attempt.set_up()
        assert attempt.grade(Ending()).score == 0
        google.add("notes", folder, b"minutes")
        assert attempt.grade(Ending()).score == 1
        google.status = 403
        with pytest.raises(GraderUnavailable, match="Google answered 403"):
            attempt.grade(Ending())


@pytest.mark.slow
def test_chrome_signs_in_but_types_no_password_on_another_site(harness, desktop, monkeypatch):
    desktop.upload("page", SIGN_IN_PAGE.encode())
    desktop.call("/setup/launch", {"command": ["python3", "-c", SERVE]})
    eventually(lambda: desktop.execute("ss -Hltn sport 8000").output)
    login = step("login", platform="googledrive")
    monkeypatch.setattr(browser, "DRIVE_URL", "http://localhost:8000/drive/my-drive")
    with monkeypatch.context() as patch:
        patch.setattr(browser, "SIGN_IN_SECONDS", 2)
        with pytest.raises(SetupFailed, match="did not sign in to Google: after 2 s"):
            harness({"google": ACCOUNT}, config=[*CHROME, login]).set_up()
    monkeypatch.setattr(browser, "ACCOUNTS_ORIGIN", "http://localhost:8000")
    log = harness({"google": ACCOUNT}, config=[login]).set_up()
    assert f"my-drive?{ACCOUNT['email']}" in output_of(desktop, "curl -s localhost:9222/json/list")
    assert ACCOUNT["password"] not in log


def proxy_at(port, password="hunter2"):
    return {
        "proxies": [{"host": "127.0.0.1", "port": port, "username": "me", "password": password}]
    }


@pytest.fixture
def proxy(site):
    """It has one page, for those who give its password."""

    def page(handler):
        password = f"Basic {base64.b64encode(b'me:hunter2').decode()}"
        is_let_in = handler.headers["Proxy-Authorization"] == password
        handler.reply(200 if is_let_in else 407, b"<title>proxied</title>")

    site.pages["http://site.invalid/"] = page
    return site.server_port


def test_the_worker_adds_the_proxys_password_which_the_desktop_never_has(harness, desktop, proxy):
    attempt = harness(proxy_at(proxy), proxy=True)
    attempt.set_up()
    assert output_of(desktop, f"for n in $(seq 6); do {FETCH} & done; wait").count("proxied") == 6
    assert "hunter2" not in output_of(desktop, "ps axeww; cat ~/.bashrc; true")
    assert attempt.grade(Ending(gave_up=True)).score == 1


@pytest.mark.slow
def test_the_tasks_chrome_goes_through_the_proxy(harness, desktop, proxy):
    config = [step("launch", command=["google-chrome", "http://site.invalid/"])]
    harness(proxy_at(proxy), proxy=True, config=config).set_up()
    eventually(lambda: "proxied" in desktop.execute("wmctrl -l").output)


def test_a_proxy_that_refuses_or_is_away_gives_no_score(harness, desktop, proxy):
    attempt = harness(proxy_at(proxy, "wrong"), proxy=True)
    attempt.set_up()
    output_of(desktop, FETCH)
    with pytest.raises(GraderUnavailable, match="refused the password"):
        attempt.grade(Ending())
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Outage, match="is away"):
            harness(proxy_at(unheard.getsockname()[1]), proxy=True).set_up()
