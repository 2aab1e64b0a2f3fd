"""The steps that prepare Chrome: its tabs and pages, through DevTools, and its history."""

import http.client
import json
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import websocket
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from deskfarm.core.desktop import HOME, Desktop
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.setup.steps import Visit

DEVTOOLS_PORT = 9222
HISTORY_PATH = f"{HOME}/.config/google-chrome/Default/History"

_SECONDS = 60
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600
_FOLLOWED_LINK = 0x30000000


class Page:
    def __init__(self, link: websocket.WebSocket) -> None:
        self._link = link

    def evaluate(self, script: str) -> Any:
        """None if it threw, or the page was being replaced."""
        params = {"expression": script, "returnByValue": True}
        self._link.send(json.dumps({"id": 1, "method": "Runtime.evaluate", "params": params}))
        while "id" not in (reply := json.loads(self._link.recv())):
            pass  # An event.
        return reply.get("result", {}).get("result", {}).get("value")


class Browser:
    """Raises `OSError` if Chrome does not answer."""

    def __init__(self, desktop: Desktop, cancel_token: CancelToken) -> None:
        self._desktop = desktop
        self._cancel_token = cancel_token

    def open_tabs(self, urls: Sequence[str]) -> None:
        """Open each URL in a new tab, in place of the first tab that was there."""
        first = self._tabs()[-1]
        for number, url in enumerate(urls):
            self._await_title(self._new_tab(url))
            if number == 0:
                self._ask("GET", f"/json/close/{first['id']}")

    def close_tabs(self, urls: Sequence[str]) -> list[str]:
        """Close one tab for each URL, and return the URLs that had none."""
        absent = []
        for url in urls:
            if tabs := [tab for tab in self._tabs() if _page(tab["url"]) == _page(url)]:
                self._ask("GET", f"/json/close/{tabs[-1]['id']}")
            else:
                absent.append(url)
        return absent

    @contextmanager
    def page(self, url: str) -> Iterator["Page"]:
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
        return str(json.loads(self._ask("PUT", f"/json/new?{quote(url, safe='')}"))["id"])

    def _tabs(self) -> list[dict[str, Any]]:
        """The newest first. Waits for a browser that is still starting."""

        def ask() -> list[dict[str, Any]]:
            targets = json.loads(self._ask("GET", "/json/list"))
            if tabs := [target for target in targets if target["type"] == "page"]:
                return tabs
            raise ConnectionError("it has no tab")

        return Retrying(
            retry=retry_if_exception_type(OSError),
            stop=stop_after_delay(_SECONDS),
            wait=wait_fixed(0.1),
            sleep=self._cancel_token.sleep,
            reraise=True,
        )(ask)

    def _await_title(self, tab_id: str) -> None:
        """A tab has no title until its page arrives. Upstream, too, goes on if none does."""
        deadline = time.monotonic() + _SECONDS
        while time.monotonic() < deadline:
            if all(tab["title"] for tab in self._tabs() if tab["id"] == tab_id):
                return
            self._cancel_token.sleep(0.1)

    def _ask(self, method: str, route: str) -> bytes:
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
