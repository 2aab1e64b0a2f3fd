"""The set-up steps that prepare Chrome: its tabs, its Google sign-in and its history."""

import http.client
import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import websocket
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from deskfarm.core.desktop import HOME, Desktop
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.polling import poll
from deskfarm.tasks.setup.accounts import GoogleAccount
from deskfarm.tasks.setup.steps import Visit

DEVTOOLS_PORT = 9222
HISTORY_PATH = f"{HOME}/.config/google-chrome/Default/History"

_SECONDS = 60
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600
_FOLLOWED_LINK = 0x30000000

DRIVE_URL = "https://drive.google.com/drive/my-drive"
ACCOUNTS_ORIGIN = "https://accounts.google.com"
SIGN_IN_SECONDS = 120

_BUTTONS = {"email": "#identifierNext button", "password": "#passwordNext button"}
"""The button that submits each type of input."""

# The sign-in's stage: "drive", the type of input that Google shows, or another address.
_FIND_STAGE = """((drive, accounts, buttons) => {
    if (document.readyState !== "complete") return "a page that is still loading";
    if (location.href.startsWith(drive)) return "drive";
    const shows = (selector) => document.querySelector(selector)?.checkVisibility();
    const asks = (type) => shows(`input[type=${type}]`) && shows(buttons[type]);
    const asked = location.origin === accounts && Object.keys(buttons).find(asks);
    return asked || location.origin + location.pathname;
})"""
_FILL = """((accounts, type, text, button) => {
    if (location.origin !== accounts) return;
    const input = document.querySelector(`input[type=${type}]`);
    input.focus();
    input.select();
    document.execCommand("insertText", false, text);
    document.querySelector(button).click();
})"""


class Page:
    def __init__(self, connection: websocket.WebSocket) -> None:
        self._websocket = connection

    def evaluate(self, script: str) -> Any:
        """The script's value, or None if it threw or the page was being replaced."""
        params = {"expression": script, "returnByValue": True}
        self._websocket.send(json.dumps({"id": 1, "method": "Runtime.evaluate", "params": params}))
        while "id" not in (reply := json.loads(self._websocket.recv())):
            pass  # An event.
        return reply.get("result", {}).get("result", {}).get("value")


class Browser:
    """The desktop's Chrome. Each method raises `OSError` if Chrome does not answer."""

    def __init__(self, desktop: Desktop, cancel_token: CancelToken) -> None:
        self._desktop = desktop
        self._cancel_token = cancel_token

    def open_tabs(self, urls: Sequence[str]) -> None:
        """Open each URL in a new tab, in place of the first tab that was there."""
        first = self._tabs()[-1]
        for number, url in enumerate(urls):
            self._await_title(self._new_tab(url))
            if number == 0:
                self._request("GET", f"/json/close/{first['id']}")

    def close_tabs(self, urls: Sequence[str]) -> list[str]:
        """Close one tab for each URL, and return the URLs that had none."""
        absent = []
        for url in urls:
            if tabs := [tab for tab in self._tabs() if _page(tab["url"]) == _page(url)]:
                self._request("GET", f"/json/close/{tabs[-1]['id']}")
            else:
                absent.append(url)
        return absent

    def sign_in(self, account: GoogleAccount) -> None:
        """Leave Chrome in Google Drive, signed in to the account.

        Each field is filled in only once, because repeating a wrong password locks an account.
        """
        fields = {"email": account.email, "password": account.password.get_secret_value()}
        find_stage = _applied(_FIND_STAGE, DRIVE_URL.rpartition("/")[0], ACCOUNTS_ORIGIN, _BUTTONS)
        stage = ""

        def advance(page: Page) -> bool:
            nonlocal stage
            if (stage := page.evaluate(find_stage)) in fields:
                text = fields.pop(stage)
                page.evaluate(_applied(_FILL, ACCOUNTS_ORIGIN, stage, text, _BUTTONS[stage]))
            return bool(stage == "drive")

        with self._open_page(DRIVE_URL) as page:
            sleep = self._cancel_token.sleep
            if not poll(lambda: advance(page), timeout=SIGN_IN_SECONDS, interval=0.2, sleep=sleep):
                where = f"the question for the {stage}" if stage in _BUTTONS else stage
                raise TimeoutError(f"after {SIGN_IN_SECONDS} s it was at {where}")

    @contextmanager
    def _open_page(self, url: str) -> Iterator["Page"]:
        """A new tab, which stays open afterwards."""
        self._tabs()
        address = f"ws://localhost:{DEVTOOLS_PORT}/devtools/page/{self._new_tab(url)}"
        with self._desktop.connect(DEVTOOLS_PORT) as stream:
            stream.settimeout(_SECONDS)
            try:
                # Chrome turns away a connection that names an origin.
                yield Page(
                    websocket.create_connection(address, socket=stream, suppress_origin=True)
                )
            except websocket.WebSocketException as error:
                raise ConnectionError(f"its tab: {error}") from error

    def _new_tab(self, url: str) -> str:
        return str(json.loads(self._request("PUT", f"/json/new?{quote(url, safe='')}"))["id"])

    def _tabs(self) -> list[dict[str, Any]]:
        """The tabs, newest first. This waits for a browser that is still starting."""

        def list_tabs() -> list[dict[str, Any]]:
            targets = json.loads(self._request("GET", "/json/list"))
            if tabs := [target for target in targets if target["type"] == "page"]:
                return tabs
            raise ConnectionError("it has no tab")

        return Retrying(
            retry=retry_if_exception_type(OSError),
            stop=stop_after_delay(_SECONDS),
            wait=wait_fixed(0.1),
            sleep=self._cancel_token.sleep,
            reraise=True,
        )(list_tabs)

    def _await_title(self, tab_id: str) -> None:
        """Wait for the page to load and give the tab a title.

        Like OSWorld, go on if it does not.
        """
        poll(
            lambda: all(tab["title"] for tab in self._tabs() if tab["id"] == tab_id),
            timeout=_SECONDS,
            interval=0.1,
            sleep=self._cancel_token.sleep,
        )

    def _request(self, method: str, route: str) -> bytes:
        with closing(http.client.HTTPConnection("localhost", DEVTOOLS_PORT)) as connection:
            connection.sock = self._desktop.connect(DEVTOOLS_PORT)
            connection.sock.settimeout(_SECONDS)
            try:
                connection.request(method, route)
                reply = connection.getresponse()
                body = reply.read()
            except http.client.HTTPException as error:
                raise ConnectionError(f"{route}: {error!r}") from error
        if reply.status != 200:
            raise ConnectionError(f"{route} answered {reply.status}")
        return body


def history_path(desktop: Desktop) -> str:
    if desktop.platform == "linux":
        return HISTORY_PATH
    profile = desktop.execute("echo %USERPROFILE%", shell=True).output.strip()
    return rf"{profile}\AppData\Local\Google\Chrome\User Data\Default\History"


def with_visits(database: bytes, visits: Sequence[Visit], now: float) -> bytes:
    """Chrome's `History` file, with these visits added. Raises `sqlite3.Error`."""
    with closing(sqlite3.connect(":memory:")) as history:
        # Bytes 18 and 19 mark a write-ahead log, which a database in memory cannot have.
        history.deserialize(database[:18] + b"\1\1" + database[20:])
        for visit in visits:
            seconds = now - visit.visit_time_from_now_in_seconds + _SECONDS_FROM_1601_TO_1970
            when = int(seconds * 1e6)
            page = history.execute(
                "INSERT INTO urls (url, title, visit_count, typed_count, last_visit_time, hidden)"
                " VALUES (?, ?, 1, 0, ?, 0)",
                (visit.url, visit.title, when),
            )
            history.execute(
                "INSERT INTO visits (url, visit_time, from_visit, transition, segment_id,"
                " visit_duration) VALUES (?, ?, 0, ?, 0, 0)",
                (page.lastrowid, when, _FOLLOWED_LINK),
            )
        history.commit()
        return history.serialize()


def _page(url: str) -> str:
    return re.sub(r"^(https?://)?(www\.)?", "", url).rstrip("/")


def _applied(function: str, *arguments: object) -> str:
    return f"{function}(...{json.dumps(arguments)})"
