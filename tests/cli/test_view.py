import signal
import socket
import stat
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
from playwright.sync_api import expect

from deskfarm.store.filesystem import FolderStore
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, processes_of
from tests.support.viewer import StoredRun, open_tab, running_chromium


@contextmanager
def viewing(command, *args, **variables):
    with command.start("view", *args, **variables) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_it_serves_the_local_farm_to_its_links_token_alone_until_ctrl_c(command, tmp_path):
    StoredRun(FolderStore(command.home / "store"), "mine", {"a": "os"}).end("a.0", 1)
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    variables = {"BROWSER": str(browser), "XDG_RUNTIME_DIR": str(tmp_path)}
    with viewing(command, "mine", **variables) as (process, link):
        parts = urlsplit(link)
        (token,) = parse_qs(parts.fragment)["token"]
        assert parts.hostname == "127.0.0.1" and not parts.query

        # A browser's arguments are public, so the link is in a file that is not.
        argument = eventually(lambda: opened.exists() and opened.read_text().strip())
        assert token not in argument
        assert stat.S_IMODE((tmp_path / "deskfarm-viewer.html").stat().st_mode) == 0o600
        with running_chromium() as chromium, open_tab(chromium) as tab:
            tab.goto(argument, wait_until="commit")
            expect(tab.get_by_role("heading", name="mine")).to_be_visible()

        with httpx.Client(base_url=f"http://{parts.netloc}", timeout=60, trust_env=False) as http:
            assert http.get("/v1/runs").status_code == 401
            assert http.get("/v1/runs", headers={"Authorization": "Bearer no"}).status_code == 401
            http.headers["Authorization"] = f"Bearer {token}"
            decided = http.post("/v1/asks/gone", json={"approve": True})
            assert "no action waits" in decided.json()["detail"]
            refused = http.post("/v1/runs/mine/cancel")
            assert (refused.status_code, refused.headers["Connection"]) == (403, "close")
            assert not http.delete("/v1/runs/mine").is_success
            assert http.get("/v1/runs/mine").is_success

        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
    assert not processes_of(command.home)


def test_in_the_background_it_outlives_ctrl_c_and_ends_cleanly_on_sigterm(command):
    """A shell starts a script's background job with SIGINT ignored, which the command keeps."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        process = command.start("view", "--no-browser")
    finally:
        signal.signal(signal.SIGINT, before)
    with process:
        link = process.stdout.readline().strip()
        process.send_signal(signal.SIGINT)
        assert httpx.get(link, timeout=60, trust_env=False).is_success
        assert process.poll() is None
        process.terminate()
        assert process.wait(60) == 0
    assert not processes_of(command.home)


def test_a_port_in_use_is_refused(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"--port {port}" in command("view", "--port", port, "--no-browser", status=2).stderr


def test_with_a_url_it_links_to_that_farm_and_returns(command, farm):
    StoredRun(farm.store, "shared", {"a": "os"})
    command.variables = farm.environment("bobby")
    link = command("view", "shared", "--no-browser").stdout.strip()
    assert link == f"{farm.url}/#token={TOKENS['bobby']}&to=/runs/shared"
    assert "did you mean shared" in command("view", "shard", "--no-browser", status=2).stderr
