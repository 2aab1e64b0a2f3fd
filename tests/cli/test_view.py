import signal
import socket
import stat
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

import deskfarm
from deskfarm.store.filesystem import FolderStore
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, processes_of, write_task
from tests.support.viewer import StoredRun, open_tab, running_chromium, shell_step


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


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_an_open_tab_says_what_happened_and_goes_on_after_a_restart(command, port):
    run = StoredRun(FolderStore(command.home / "store"), "mine", {"a": "os"})
    run.end("a.0", 1, run.attempt("a.0", [shell_step(f"Say {n}.", "ls") for n in (1, 2)]))
    args = ("--port", port, "--no-browser")
    with running_chromium() as chromium, open_tab(chromium) as tab:
        with viewing(command, *args) as (process, old_link):
            tab.goto(f"{old_link}&to=/runs/mine/a.0")
            tab.get_by_role("button", name="Next step").click()
            process.send_signal(signal.SIGINT)
            expect(tab.get_by_role("alert")).to_contain_text("run `deskfarm view` again")
            assert process.wait(60) == 0
        with viewing(command, *args) as (_, link):
            expect(tab.locator("h1")).to_have_text("The viewer was started again")
            expect(tab.locator("main")).to_contain_text("Open the newest link in your terminal")
            tabs = [tab, tab.context.new_page(), tab.context.new_page()]
            for each, opened in zip(
                tabs[1:], (link, f"{old_link}&to=/runs/mine/a.0?step=2"), strict=True
            ):
                each.goto(opened)
                expect(each.get_by_role("button", name="Sign out")).to_be_visible()
            for each in tabs:
                expect(each.locator(".current .step-text")).to_have_text("Say 2.")


@pytest.mark.parametrize("names_port", [False, True])
def test_a_second_command_prints_the_link_of_the_viewer_that_is_running(command, port, names_port):
    with viewing(command, "--port", port, "--no-browser") as (_, link):
        again = command("view", "--no-browser", *["--port", port] * names_port)
    assert again.stdout.strip() == link and "Another deskfarm command" in again.stderr


def test_the_link_of_a_viewer_that_was_killed_is_not_given_again(command, port, monkeypatch):
    monkeypatch.setenv("DESKFARM_HOME", str(command.home))
    with deskfarm.connect() as farm:
        farm.user()  # The farm, and so its private folder, outlast the command.
        with viewing(command, "--port", port, "--no-browser") as (_, killed):
            pass
        with viewing(command, "--port", port, "--no-browser") as (_, link):
            assert link.startswith("http") and link != killed


def test_ctrl_c_amid_requests_prints_no_traceback(command, port):
    replies, is_over = [], threading.Event()

    def ask(token):
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
            while not is_over.is_set():
                with suppress(httpx.TransportError):
                    replies.append(http.get(f"http://127.0.0.1:{port}/v1/runs").status_code)

    with viewing(command, "--port", port, "--no-browser") as (process, link):
        for _ in range(6):
            threading.Thread(target=ask, args=[link.partition("=")[2]]).start()
        try:
            eventually(lambda: replies.count(200) > 12)
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (
                0,
                "The viewer runs until Ctrl-C.\n",
            )
        finally:
            is_over.set()


@pytest.mark.desktop
def test_a_steps_desktop_opens_from_the_local_viewer(command, tmp_path):
    command("run", "name=past", f"tasks.path={write_task(tmp_path / 'job')}")
    with (
        viewing(command, "--no-browser") as (_, link),
        running_chromium() as chromium,
        open_tab(chromium) as tab,
    ):
        tab.goto(f"{link}&to=/runs/past/job.0?step=2")
        for name in ("Branch or open", "Open the desktop", "Grade and end"):
            tab.get_by_role("button", name=name).click()
        expect(tab.locator(".headline .badge")).to_have_text("Score 1.00")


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
