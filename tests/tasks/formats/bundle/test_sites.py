"""Hosted sites, on a real desktop with no network, against servers of our own on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Ending
from deskfarm.tasks.formats.bundle import BundleFormat
from tests.support.bundles import download, harness_for, load, write_bundle
from tests.support.desktops import bash, output_of, running

SETUP = """
from urllib.request import urlopen
urlopen('__CUA_GYM_TEAM_CHAT_URL__/state', b'unread')
"""
REWARD = """
from urllib.request import urlopen
try:
    print('REWARD:', int(urlopen('http://__CUA_GYM_TEAM_CHAT_HOST__/state').read() == b'read'))
except OSError:
    print('REWARD: 0')
"""
CHAT = "http://127.0.0.1:18001"
KILL_THE_TUNNEL = "pid=$(pgrep -of '^python3 -I -S') && while kill -9 $pid; do sleep 0.02; done"


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        status = {"/old": 302, "/faulty": 503}.get(self.path, 200)
        self.send_response(503 if self.server.is_away else status)
        self.send_header("Location", f"{self.server.url}/state")
        self.end_headers()
        self.wfile.write(self.server.state)

    def do_POST(self):
        self.server.state = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *arguments):
        pass


@contextmanager
def hosted(host="127.0.0.1"):
    with ThreadingHTTPServer((host, 0), Site) as server:
        server.state, server.seen, server.is_away = b"", [], False
        server.url = f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def loaded(tmp_path):
    files = {"initial_setup.py": SETUP.encode("utf-16"), "reward.py": REWARD}
    fields = {
        "instruction": "Read __CUA_GYM_TEAM_CHAT_URL__/state",
        "config": [download("__CUA_GYM_TEAM_CHAT_URL__/state", "/home/user/fetched")],
    }
    return load(write_bundle(tmp_path / "a", files, **fields))[0]


def test_a_tasks_sites_are_listed_and_one_that_is_not_set_is_named(loaded):
    assert loaded.task.needs == ["downloads", "hosted-sites", "site:team_chat"]
    assert loaded.task.instruction == f"Read {CHAT}/state"
    settings = Settings(sites={"teamchat": "http://chat.test"})
    with pytest.raises(BadInput, match=r"task a: .* team_chat in DESKFARM_SITES.*mean teamchat"):
        BundleFormat().check([loaded.task], RunSpec(), settings)


@pytest.mark.desktop
def test_a_desktop_reaches_its_tasks_site_and_no_other(loaded, blobs, tmp_path):
    with hosted() as chat, hosted() as mail, running(width=640, height=480) as desktop:
        settings = Settings(cache=tmp_path, sites={"team_chat": chat.url, "mail": mail.url})
        with harness_for(loaded, desktop, blobs, settings) as harness:
            harness.set_up()
            assert harness.grade(Ending()).score == 0
            assert output_of(desktop, f"curl -sL {CHAT}/old; cat fetched") == "unread" * 2

            elsewhere = f"""
                curl -s {mail.url}; curl -s --proxy {CHAT} {mail.url}
                curl -s -H 'Host: mail.test' -H 'Origin: {CHAT}' {CHAT}/faulty
            """
            desktop.run(bash(elsewhere), screenshot=False)
            assert mail.seen == []
            assert {f"http://{headers['Host']}" for headers in chat.seen} == {chat.url}
            assert chat.url in [headers["Origin"] for headers in chat.seen]

            output_of(desktop, f"curl -s --data read {CHAT}/state && {KILL_THE_TUNNEL}")
            assert harness.grade(Ending()).score == 1


@pytest.mark.slow
def test_a_site_that_is_away_is_never_a_score(loaded, blobs, tmp_path):
    with hosted() as chat, running(width=640, height=480) as desktop:
        settings = Settings(cache=tmp_path, sites={"team_chat": chat.url})
        chat.is_away = True
        with (
            harness_for(loaded, desktop, blobs, settings) as harness,
            pytest.raises(Outage, match=f"the site team_chat at {chat.url} is away: status 503"),
        ):
            harness.set_up()
        with harness_for(loaded, desktop, blobs, settings) as harness:
            chat.is_away = False
            harness.set_up()
            chat.is_away = True
            output_of(desktop, f"curl -s {CHAT}/state")
            chat.is_away = False
            with pytest.raises(Outage, match="is away"):
                harness.grade(Ending())
