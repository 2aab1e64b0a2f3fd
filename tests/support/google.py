"""A fake Google: its token route, and what tasks use of version 2 of Drive's API."""

import email
import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from deskfarm.tasks.setup import drive

ACCOUNT = {
    "email": "farm@example.org",
    "password": "p\"a's\\s é",
    "client_id": "id",
    "client_secret": "secret",
    "refresh_token": "refresh",
}

_TERM = re.compile(r"(\w+) (!?=) ('(?:\\.|[^'])*'|true|false)|('[^']*') in parents")


def matches(query, item):
    def truth(term):
        if term[4]:
            return str(term[4][1:-1] in [parent["id"] for parent in item["parents"]])
        value = {"true": True, "false": False}.get(term[3], re.sub(r"\\(.)", r"\1", term[3][1:-1]))
        return str((item[term[1]] == value) == (term[2] == "="))

    return eval(_TERM.sub(truth, query or "True"), {"__builtins__": {}})


class Google(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.items, self.contents, self.status = {}, {}, None
        self._ids = (f"id{number}" for number in itertools.count())

    def add(self, title, parent="root", data=None, **fields):
        """A folder, unless it has `data` or another `mimeType`."""
        item = {"id": next(self._ids), "title": title, "parents": [{"id": parent}]}
        item |= {"mimeType": drive.FOLDER if data is None else "text/plain", "trashed": False}
        if data is not None:
            item["fileSize"], self.contents[item["id"]] = str(len(data)), data
        self.items[item["id"]] = item | fields
        return item["id"]

    def remove(self, id_):
        for child in [i for i, item in self.items.items() if item["parents"] == [{"id": id_}]]:
            self.remove(child)
        del self.items[id_]

    def paths(self):
        """Of all that is not in the trash."""

        def path(item):
            parent = self.items.get(item["parents"][0]["id"])
            return f"{path(parent)}/{item['title']}" if parent else item["title"]

        return sorted(path(item) for item in self.items.values() if not item["trashed"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = (self.server.status, {}) if self.server.status else self.answer(body)
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_DELETE = do_GET

    def answer(self, body):
        google, url = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(url.query))
        if url.path == "/token":
            grant = {key: ACCOUNT[key] for key in ("client_id", "client_secret", "refresh_token")}
            is_right = dict(parse_qsl(body.decode())) == grant | {"grant_type": "refresh_token"}
            return (200, {"access_token": "access"}) if is_right else (400, "invalid_grant")
        if self.headers["Authorization"] != "Bearer access":
            return 401, {}
        match self.command, url.path.removeprefix("/drive/v2").split("/")[1:]:
            case "GET", ["files"]:  # One to a page.
                found = [item for item in google.items.values() if matches(asked.get("q"), item)]
                at = int(asked.get("pageToken", 0))
                more = {"nextPageToken": str(at + 1)} if found[at + 1 :] else {}
                return 200, {"items": found[at : at + 1], **more}
            case "POST", ["files"]:
                return 200, {"id": google.add(**json.loads(body))}
            case "POST", ["upload", "drive", "v2", "files"] if asked == {"uploadType": "multipart"}:
                head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
                parts = email.message_from_bytes(head + body).get_payload()
                fields, data = (part.get_payload(decode=True) for part in parts)
                return 200, {"id": google.add(**json.loads(fields), data=data)}
            case "GET", ["files", id_] if id_ in google.contents and asked == {"alt": "media"}:
                return 200, google.contents[id_]
            case "DELETE", ["files", id_] if id_ in google.items:
                google.remove(id_)
                return 204, b""
            case "POST", ["files", id_, "trash"] if id_ in google.items:
                google.items[id_]["trashed"] = True
                return 200, {}
        return 404, {}

    def log_message(self, *args):
        pass


@contextmanager
def serving_google(monkeypatch):
    with Google() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(drive, "API_URL", url)
        monkeypatch.setattr(drive, "TOKEN_URL", f"{url}/token")
        try:
            yield server
        finally:
            server.shutdown()
