"""An OpenAI-compatible endpoint for tools, which passes each model request on to the worker."""

import json
import secrets
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

_MODEL = "policy"
_REQUEST_BYTES = 32 << 20

RequestModel = Callable[[Any], dict[str, Any]]


def serve(request_model: RequestModel) -> dict[str, str]:
    """Returns the variables by which OpenAI's clients and Agent S4's tools find it."""
    # The token is valid nowhere else. It keeps out others who share this loopback.
    token = secrets.token_hex(16)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(min(int(self.headers["Content-Length"] or 0), _REQUEST_BYTES))
            if self.headers["Authorization"] != f"Bearer {token}":
                status, reply = _failure(401, "send $OPENAI_API_KEY as the bearer token")
            elif not self.path.endswith("/chat/completions"):
                status, reply = _failure(404, "only /chat/completions is served")
            else:
                status, reply = _complete(body, request_model)
            data = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    # It never shuts down, and waking to see whether it should would count as work in settling.
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
    return {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_address[1]}/v1",
        "OPENAI_API_KEY": token,
        "OPENAI_MODEL": _MODEL,
        "SHADOW_GROUNDING_MODEL": f"openai/{_MODEL}",
    }


def _complete(body: bytes, request_model: RequestModel) -> tuple[int, dict[str, Any]]:
    try:
        request = json.loads(body)
        messages = request["messages"]
        # Python's JSON takes NaN and halves of surrogate pairs, which the worker's does not.
        json.dumps(messages, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, LookupError, TypeError):
        return _failure(400, f"send JSON with `messages`, of at most {_REQUEST_BYTES >> 20} MiB")
    if request.get("stream"):
        return _failure(400, "replies are not streamed")
    response = request_model(messages)
    if "error" in response:
        return _failure(400, response["error"])
    message = {"role": "assistant", "content": response["text"]}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return 200, {"object": "chat.completion", "model": _MODEL, "choices": [choice]}


def _failure(status: int, message: str) -> tuple[int, dict[str, Any]]:
    return status, {"error": {"message": message}}
