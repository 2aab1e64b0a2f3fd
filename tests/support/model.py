"""A scripted model behind a real OpenAI-compatible server on loopback.

with ScriptedModel([bash("ls"), Fault(503), gui("pyautogui.click(5, 5)"), done()]) as model:
    run(policy=model.spec())
    assert "ls" in model.requests[-1].text

A script is a list, which is used up in order across all episodes and then repeats its last item, or
a function from `Request` to an item. An item is a reply's text, a `Say`, a `Fault` or a `Hang`.
"""

import base64
import json
import select
import socket
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskfarm.actions.reply_protocol import gui_command, write_reply
from deskfarm.core.spec import PolicySpec

MODEL = "scripted"


def bash(command, say="Run a command.", **parameters):
    return write_reply(say, [{"action": "bash", "command": command, **_strings(parameters)}])


def gui(code, say="Use the mouse and keyboard.", **parameters):
    return bash(gui_command(code), say, **parameters)


def python(code, say="Run a cell."):
    return write_reply(say, [{"action": "python", "code": code}])


def wait(seconds):
    return write_reply("Wait.", [{"action": "wait", "time": str(seconds)}])


def answer(text):
    return write_reply("Answer.", [{"action": "answer", "text": text}])


def done(status="success"):
    return write_reply("Stop.", [{"action": "terminate", "status": status}])


def _strings(parameters):
    return {name: str(value) for name, value in parameters.items()}


@dataclass(frozen=True)
class Say:
    """A completion, with more control than its text alone gives."""

    text: str | None
    finish_reason: str = "stop"
    message: dict = field(default_factory=dict)
    """More fields of the message, such as `tool_calls`."""
    cached_tokens: int = 0
    delay: float = 0


@dataclass(frozen=True)
class Fault:
    """Any status and body. Status 0 drops the connection.

    After a 400 that names no field, a policy asks once more without its optional fields.
    """

    status: int
    message: str = "scripted fault"
    body: bytes | dict | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Hang:
    """No reply until the client hangs up, which sets `ScriptedModel.hung_up`."""


CONTEXT_FULL = Fault(400, "Input length (2076) exceeds model's maximum context length (2048).")


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def turn(self):
        """How many of the model's own replies the prompt shows: 0 at an episode's first step."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def text(self):
        return _text(self.messages)

    @property
    def last_text(self):
        """The newest observation."""
        return _text(self.messages[-1:])

    @property
    def images(self):
        urls = [part["image_url"]["url"] for part in _parts(self.messages) if "image_url" in part]
        return [base64.b64decode(url.partition(",")[2]) for url in urls]


def _parts(messages):
    for message in messages:
        content = message["content"]
        yield from [{"text": content}] if isinstance(content, str) else content or []


def _text(messages):
    return "\n".join(part["text"] for part in _parts(messages) if "text" in part)


def by_turn(*items):
    """A script that gives every episode these items in order, however many run at once."""
    return lambda request: items[min(request.turn, len(items) - 1)]


def tokens(text):
    """The scripted model has a token for each byte."""
    return list(text.encode(errors="replace"))


class ScriptedModel:
    def __init__(self, script, *, key=None, models=(MODEL,), host="127.0.0.1", port=0):
        """With `models=None` there is no `/models` route."""
        self.requests = []
        self.asked = threading.Event()
        self.hung_up = threading.Event()
        self.key = key
        self.models = models
        self.closing = threading.Event()
        self._script = script if callable(script) else list(script)
        self._lock = threading.Lock()
        self._server = _Server((host, port), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def spec(self, **fields):
        return PolicySpec(**{"kind": "openai", "url": self.url, "model": MODEL, **fields})

    @property
    def overrides(self):
        """The arguments of `deskfarm run` that choose this model."""
        return ["policy=openai", f"policy.url={self.url}", f"policy.model={MODEL}"]

    def next_item(self, request):
        with self._lock:
            index = len(self.requests)
            self.requests.append(request)
        self.asked.set()
        if callable(self._script):
            return self._script(request)
        return self._script[min(index, len(self._script) - 1)]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, address, handler):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)

    def handle_error(self, *args):
        if not isinstance(sys.exception(), ConnectionError):  # A test has cut the link.
            super().handle_error(*args)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True  # Or each body would wait 40 ms for the ACK of its headers.

    def do_GET(self):
        model = self.server.model
        if self.path == "/health":
            self._send(200, {})
        elif self.path != "/v1/models" or model.models is None:
            self._send(404, {"detail": "Not Found"})
        elif self._is_authorised():
            self._send(200, {"object": "list", "data": [{"id": name} for name in model.models]})

    def do_POST(self):
        model = self.server.model
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            return  # Its worker was killed.
        body = json.loads(sent)
        if self.path != "/v1/chat/completions":
            self._send(404, {"detail": "Not Found"})
        elif not self._is_authorised():
            return
        elif body["model"] not in (model.models or [MODEL]):
            self._fail(Fault(404, f"The model `{body['model']}` does not exist."))
        elif not body["messages"]:
            self._fail(Fault(400, "messages is empty"))
        else:
            request = Request(body, dict(self.headers))
            self._play(model.next_item(request), request)

    def _is_authorised(self):
        key, given = self.server.model.key, self.headers.get("Authorization")
        if key is None or given == f"Bearer {key}":
            return True
        self._fail(Fault(401, f"Incorrect API key provided: {given}"))
        return False

    def _play(self, item, request):
        model = self.server.model
        if isinstance(item, Fault):
            self._fail(item)
        elif isinstance(item, Hang):
            while not model.closing.is_set():
                if select.select([self.connection], [], [], 0.05)[0]:
                    model.hung_up.set()
                    return
        else:
            say = Say(item) if isinstance(item, str) else item
            model.closing.wait(say.delay)
            self._send(200, _completion(say, request))

    def _fail(self, fault):
        if fault.status:
            error = {"error": {"message": fault.message, "code": fault.status}}
            self._send(fault.status, error if fault.body is None else fault.body, fault.headers)

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        fields = {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
        try:
            self.send_response(status)
            for name, value in fields.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            self.server.model.hung_up.set()

    def log_message(self, *_):
        pass


def _completion(say, request):
    read, written = tokens(request.text), tokens(say.text or "")
    choice = {
        "message": {"role": "assistant", "content": say.text, **say.message},
        "finish_reason": say.finish_reason,
    }
    usage = {
        "prompt_tokens": len(read),
        "completion_tokens": len(written),
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    body = {"model": request.body["model"], "choices": [choice], "usage": usage}
    if request.body.get("logprobs"):
        choice["logprobs"] = {"content": [{"logprob": -token / 256} for token in written]}
    if request.body.get("return_token_ids"):
        choice["token_ids"], body["prompt_token_ids"] = written, read
    return body
