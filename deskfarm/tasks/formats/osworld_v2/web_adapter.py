"""In the confined process: sends each HTTP request that is not for the desktop to the worker."""

import base64
import http.client
import importlib
import io
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from deskfarm.tasks.isolation.inside import channel


def install(desktop_ports: Collection[int]) -> None:
    adapter = importlib.import_module("requests.adapters").HTTPAdapter
    send = adapter.send

    def route(self: Any, request: Any, **options: Any) -> Any:
        url = urlsplit(request.url)
        is_desktop = url.hostname in (channel.HOST, "localhost") and url.port in desktop_ports
        # tldextract asks for a newer list than it ships, and does without.
        if is_desktop or url.path.endswith("/public_suffix_list.dat"):
            return send(self, request, **options)
        return self.build_response(request, _through_worker(request))

    adapter.send = route


def _through_worker(request: Any) -> Any:
    requests, urllib3 = map(importlib.import_module, ("requests", "urllib3"))
    body = request.body.read() if hasattr(request.body, "read") else request.body or b""
    try:
        status, fields, data = channel.request_worker(
            "web",
            method=request.method,
            url=request.url,
            headers=dict(request.headers),
            body=base64.b64encode(body.encode() if isinstance(body, str) else body).decode(),
        )
    except ValueError as error:
        raise requests.ConnectionError(error, request=request) from None
    headers = http.client.HTTPMessage()
    for name, value in fields:
        headers[name] = value
    content = io.BytesIO(base64.b64decode(data))
    reply = urllib3.HTTPResponse(content, headers.items(), status, preload_content=False)
    # This is where `requests` looks for cookies, by which the sites tell episodes apart.
    reply._original_response = SimpleNamespace(
        msg=headers, isclosed=lambda: False, close=content.close
    )
    return reply
