"""A client for the operator's Google Drive. It uses API version 2, as tasks' queries do."""

import json
import mimetypes
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx

from deskfarm.core import limits
from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.tasks.setup import steps
from deskfarm.tasks.setup.accounts import GoogleAccount

API_URL = "https://www.googleapis.com"
TOKEN_URL = "https://oauth2.googleapis.com/token"
FOLDER = "application/vnd.google-apps.folder"

_FILES = "/drive/v2/files"
_SECONDS = 120

Item = dict[str, Any]


class DriveFailed(DeskfarmError):
    """Google refused. If it is only busy, that is an `Outage`."""


def titled(title: str, *, is_folder: bool) -> str:
    """The query for what has this title, and is not in the trash."""
    escaped = title.replace("\\", "\\\\").replace("'", "\\'")
    kind = f" and mimeType = '{FOLDER}'" if is_folder else ""
    return f"title = '{escaped}'{kind} and trashed = false"


@contextmanager
def opened(account: GoogleAccount) -> Iterator["Drive"]:
    grant = {
        "grant_type": "refresh_token",
        "client_id": account.client_id,
        "client_secret": account.client_secret.get_secret_value(),
        "refresh_token": account.refresh_token.get_secret_value(),
    }
    with httpx.Client(base_url=API_URL, timeout=_SECONDS, follow_redirects=True) as http:
        try:
            token = _checked(http.post(TOKEN_URL, data=grant)).json()["access_token"]
            http.headers["Authorization"] = f"Bearer {token}"
            yield Drive(http)
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            raise DriveFailed(f"Google Drive cannot be reached: {error}") from error


class Drive:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def perform(self, step: steps.Drive, read: Callable[[str], bytes]) -> None:
        """`read` gives the file at a task's URL."""
        for operation, arguments in zip(step.operation, step.args, strict=True):
            if operation == "delete":
                self._delete(arguments.query, trash=arguments.trash)
            elif operation == "mkdirs":
                self._make_folders(arguments.path)
            else:
                self._upload(arguments.path, read(arguments.url))

    def read(self, queries: Sequence[str]) -> bytes | None:
        """Follow the first match of each query down from the top. None if there is no such file.

        As for upstream, one of Google's own documents is no file.
        """
        item: Item | None = {"id": "root"}
        for query in queries:
            item = item and self._child(item["id"], query)
        if not item or "fileSize" not in item or int(item["fileSize"]) > limits.TRANSFER_BYTES:
            return None
        return _checked(self._http.get(_route(item), params={"alt": "media"})).content

    def _delete(self, query: str, *, trash: bool) -> None:
        for item in list(self._search(query)):
            route = _route(item)
            reply = self._http.post(f"{route}/trash") if trash else self._http.delete(route)
            if reply.status_code != 404:  # It went with its folder.
                _checked(reply)

    def _make_folders(self, path: Sequence[str]) -> str:
        parent = "root"
        for title in path:
            folder = self._child(parent, titled(title, is_folder=True))
            if folder is None:
                fields = {"title": title, "mimeType": FOLDER, "parents": [{"id": parent}]}
                folder = _checked(self._http.post(_FILES, json=fields)).json()
            parent = folder["id"]
        return parent

    def _upload(self, path: Sequence[str], data: bytes) -> None:
        fields = {"title": path[-1], "parents": [{"id": self._make_folders(path[:-1])}]}
        kind = mimetypes.guess_type(path[-1])[0] or "application/octet-stream"
        boundary = secrets.token_hex()
        parts = [("application/json", json.dumps(fields).encode()), (kind, data)]
        body = b"".join(
            f"--{boundary}\r\nContent-Type: {type_}\r\n\r\n".encode() + content + b"\r\n"
            for type_, content in parts
        )
        reply = self._http.post(
            f"/upload{_FILES}",
            params={"uploadType": "multipart"},
            headers={"Content-Type": f"multipart/related; boundary={boundary}"},
            content=body + f"--{boundary}--".encode(),
        )
        _checked(reply)

    def _child(self, parent: str, query: str) -> Item | None:
        return next(self._search(f"({query}) and '{parent}' in parents"), None)

    def _search(self, query: str) -> Iterator[Item]:
        params = {"q": query} if query.strip() else {}
        while True:
            page = _checked(self._http.get(_FILES, params=params)).json()
            yield from page.get("items", [])
            if not page.get("nextPageToken"):
                return
            params["pageToken"] = page["nextPageToken"]


def _route(item: Item) -> str:
    return f"{_FILES}/{quote(item['id'], safe='')}"


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    problem = f"Google answered {reply.status_code}: {' '.join(reply.text.split()):.300}"
    is_busy = reply.status_code == 429 or "ratelimitexceeded" in reply.text.lower()
    raise (Outage if is_busy or reply.is_server_error else DriveFailed)(problem)
